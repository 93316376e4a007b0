import { Client } from '../../informers/api/client.ts';
import { keyOf } from '../../informers/cache/store.ts';
import type { CacheStatus } from '../../informers/cache/view.ts';
import { readLive } from '../../informers/cache/writer.ts';
import { done, waitingFor, type Outcome } from '../runtime/outcome.ts';
import { WorkQueue } from '../runtime/work-queue.ts';
import type { Cluster } from './cluster.ts';
import type { Shared } from './session.ts';

/** Another replica may have been making one more as it learnt of the deletion. */
const SECOND_LOOK = 5000;

interface Removal {
  cluster: Cluster;
  removed: number;
  foundNone: boolean;
}

/** Removes the load balancers of Clusters that were seen to be deleted. Every replica does; the deletes are guarded. */
export class Removals {
  private readonly shared: Shared;
  private readonly clusters: Pick<CacheStatus, 'resource'>;
  private readonly signal: AbortSignal;
  private readonly pending = new Map<string, Removal>();
  private readonly queue: WorkQueue;

  constructor(shared: Shared, clusters: Pick<CacheStatus, 'resource'>, signal: AbortSignal) {
    const { clock, log } = shared;
    const metrics = shared.metrics.queue('removal');
    this.shared = shared;
    this.clusters = clusters;
    this.signal = signal;
    this.queue = new WorkQueue({
      name: 'removal',
      workers: 8,
      reconcile: (key) => this.reconcile(key),
      clock,
      log,
      metrics,
      signal,
    });
  }

  add(cluster: Cluster): void {
    this.pending.set(keyOf(cluster), { cluster, removed: 0, foundNone: false });
    this.queue.add(keyOf(cluster));
  }

  /** A new Cluster of the same name takes over what is left. */
  cancel(key: string): void {
    this.pending.delete(key);
  }

  private async reconcile(key: string): Promise<Outcome> {
    const { infra, infraShare, effects, settings, clock } = this.shared;
    const { signal } = this;
    const removal = this.pending.get(key);
    if (!removal) return done();
    const { cluster } = removal;
    const client = new Client({ api: effects.through(infraShare.for(key)), clock });
    const read = await readLive(
      client,
      { ...this.clusters.resource, namespace: cluster.namespace },
      cluster.name,
      signal,
    );
    // The answer may be older than a new Cluster of this name.
    if (this.pending.get(key) !== removal) return done();
    if (read.found) return this.finish(key, removal);

    const removed = await infra.removeLoadBalancers(cluster, { client, because: read, signal });
    if (removed === undefined) return waitingFor('the cache of Services is not fresh', SECOND_LOOK);
    if (settings.dryRun || (removed === 0 && removal.foundNone)) return this.finish(key, removal);
    removal.removed += removed;
    removal.foundNone = removed === 0;
    return done(removed === 0 ? SECOND_LOOK : 0);
  }

  private finish(key: string, removal: Removal): Outcome {
    if (this.pending.get(key) === removal) this.pending.delete(key);
    if (removal.removed > 0) this.shared.log.info("Removed a deleted Cluster's load balancers", { cluster: key });
    return done();
  }
}
