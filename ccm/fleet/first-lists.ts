import { defer, EMPTY, first, merge, type Observable } from 'rxjs';
import { isLoading, type CacheStatus } from '../../informers/cache/view.ts';
import { STARTING } from '../controllers/health/contact.ts';
import type { HealthSource, Problem } from '../controllers/health/health.ts';

/** A replica's first lists of the infra cluster. Until they end, a VM, a dead host or a launcher Pod may only seem absent. */
export class FirstLists implements HealthSource {
  /** Fires once they have all ended or failed, unless they already had. */
  readonly changes: Observable<unknown>;

  constructor(private readonly caches: readonly CacheStatus[]) {
    const freshnesses = merge(...caches.map((cache) => cache.freshnesses));
    this.changes = defer(() => (this.pending ? freshnesses.pipe(first(() => !this.pending)) : EMPTY));
  }

  get pending(): boolean {
    return this.caches.some(isLoading);
  }

  problems(): Problem[] {
    return this.pending ? [STARTING] : [];
  }
}
