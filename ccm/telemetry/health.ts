import { filter, merge, take, type Observable } from 'rxjs';
import { isFilled, type CacheStatus } from '../../informers/cache/view.ts';
import type { Metrics } from './metrics.ts';

/** Each answers with what is wrong, or with nothing. */
export interface Health {
  liveness(): string | undefined;
  readiness(): string | undefined;
}

/** Every request has a deadline far below this, so a reconcile that outlasts it is stuck for good. */
export const STUCK_AFTER = 600_000;

/** Liveness never looks at a remote server: a restart would not bring it back, and would empty our caches. */
export function healthOf(caches: readonly CacheStatus[], metrics: Pick<Metrics, 'longestReconcile'>): Health {
  return {
    liveness: () => (metrics.longestReconcile > STUCK_AFTER ? 'a reconcile is stuck' : undefined),
    readiness() {
      const waiting = caches.filter((cache) => !isFilled(cache) && !cache.polled);
      const names = waiting.map(({ api, resource }) => `${api.name} ${resource.plural}`);
      return names.length > 0 ? `caches not synced: ${names.join(', ')}` : undefined;
    },
  };
}

/** Emits when the process first becomes ready. */
export function onceReady(caches: readonly CacheStatus[], health: Health): Observable<unknown> {
  return merge(...caches.map(({ freshnesses }) => freshnesses)).pipe(
    filter(() => !health.readiness()),
    take(1),
  );
}
