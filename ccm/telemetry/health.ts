import { filter, merge, take, type Observable } from 'rxjs';
import { isFilled, type CacheStatus } from '../../informers/cache/view.ts';
import type { Metrics } from './metrics.ts';

/** Each answers with what is wrong, or with nothing. */
export interface Health {
  /** Those that readiness waits for. */
  readonly caches: readonly CacheStatus[];
  liveness(): string | undefined;
  readiness(): string | undefined;
}

/** Every request has a deadline far below this, so a reconcile that outlasts it is stuck for good. */
export const STUCK_AFTER = 600_000;

const isAwaited = (cache: CacheStatus): boolean => !isFilled(cache) && !cache.polled;

/** Liveness never looks at a remote server: a restart would not bring it back, and would empty our caches. */
export function healthOf(caches: readonly CacheStatus[], metrics: Pick<Metrics, 'longestReconcile'>): Health {
  return {
    caches,
    liveness: () => (metrics.longestReconcile > STUCK_AFTER ? 'a reconcile is stuck' : undefined),
    readiness() {
      const waiting = caches.filter(isAwaited);
      const names = waiting.map(({ api, resource }) => `${api.name} ${resource.plural}`);
      return names.length > 0 ? `caches not synced: ${names.join(', ')}` : undefined;
    },
  };
}

/** Emits when the process is first ready with `caches` filled too. */
export function onceReady(caches: readonly CacheStatus[], health: Health): Observable<unknown> {
  const all = [...caches, ...health.caches];
  return merge(...all.map(({ freshnesses }) => freshnesses)).pipe(
    filter(() => !all.some(isAwaited)),
    take(1),
  );
}
