import type { InformerHealth } from '../../informers/cache/informer.ts';
import type { Metrics } from './metrics.ts';

/** Each answers with what is wrong, or with nothing. */
export interface Health {
  liveness(): string | undefined;
  readiness(): string | undefined;
}

/** Every request has a deadline far below this, so a reconcile that outlasts it is stuck for good. */
const STUCK_AFTER = 600_000;

/** An informer without permission is replaced by single reads, and has no cache to wait for. */
const inUse = (informers: readonly InformerHealth[]): InformerHealth[] =>
  informers.filter(({ state }) => state !== 'forbidden');

/** Liveness never looks at a remote server: a restart would not bring it back, and would empty our caches. */
export function healthOf(informers: readonly InformerHealth[], metrics: Metrics, signal: AbortSignal): Health {
  metrics.onScrape(signal, () => {
    for (const { api, resource, synced, lastContact } of inUse(informers)) {
      const labels = { api: api.name, resource: resource.plural };
      metrics.informerSynced.set(labels, Number(synced));
      metrics.informerContact.set(labels, lastContact / 1000);
    }
  });
  return {
    liveness: () => (metrics.longestReconcile > STUCK_AFTER ? 'a reconcile is stuck' : undefined),
    readiness() {
      const waiting = inUse(informers).filter(({ synced }) => !synced);
      const names = waiting.map(({ api, resource }) => `${api.name} ${resource.plural}`);
      return names.length > 0 ? `caches not synced: ${names.join(', ')}` : undefined;
    },
  };
}
