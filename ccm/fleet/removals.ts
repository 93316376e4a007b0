import { map, type Observable } from 'rxjs';
import { Client } from '../../informers/api/client.ts';
import type { Change } from '../../informers/cache/store.ts';
import type { Changed, View } from '../../informers/cache/view.ts';
import { readLive } from '../../informers/cache/writer.ts';
import { needsOf } from '../controllers/all.ts';
import type { Controller, ReconcileContext } from '../runtime/controller.ts';
import { done, waitingFor, type Outcome } from '../runtime/outcome.ts';
import type { Cluster } from './cluster.ts';
import { planRemoval } from './plan.ts';
import type { Shared } from './session.ts';

/** Another replica may have been making one more as it learnt of the deletion. */
const SECOND_LOOK = 5000;

interface Removal {
  cluster: Cluster;
  removed: number;
  foundNone: boolean;
}

/** Removes the load balancers of Clusters that were seen to be deleted. Every replica does; the deletes are guarded. */
export class Removals implements Controller {
  readonly wakeUps: Observable<Changed>;
  private readonly pending = new Map<string, Removal>();

  constructor(
    private readonly shared: Shared,
    private readonly clusters: View<Cluster>,
  ) {
    this.wakeUps = clusters.changes.pipe(map((change) => this.observe(change)));
  }

  keys(): string[] {
    return [...this.pending.keys()];
  }

  async reconcile(key: string, { signal }: ReconcileContext): Promise<Outcome> {
    const { infra, infraShare, effects, settings, clock } = this.shared;
    const removal = this.pending.get(key);
    if (!removal) return done();
    const { cluster } = removal;
    const { name, namespace } = cluster;
    const client = new Client({ api: effects.through(infraShare.for(key)), clock });
    const read = await readLive(client, { ...this.clusters.resource, namespace }, name, signal);
    // The answer may be older than a new Cluster of this name.
    if (this.pending.get(key) !== removal) return done();
    if (read.found) return this.finish(key, removal);

    const removed = await infra.leftovers.removeAll(cluster, { client, because: read, signal });
    if (removed === undefined) return waitingFor('the cache of Services is not fresh', SECOND_LOOK);
    if (settings.dryRun || (removed === 0 && removal.foundNone)) return this.finish(key, removal);
    removal.removed += removed;
    removal.foundNone = removed === 0;
    return done(removed === 0 ? SECOND_LOOK : 0);
  }

  private observe(change: Change<Cluster>): Changed {
    const { settings } = this.shared;
    const { key, before, after } = change;
    // A new Cluster of the same name takes over what is left.
    if (after) this.pending.delete(key);
    const profile = planRemoval(change, settings);
    if (!before || !profile || !needsOf(settings.forTenant(profile, before)).cloud.loadBalancers) return [];
    this.pending.set(key, { cluster: before, removed: 0, foundNone: false });
    return [key];
  }

  private finish(key: string, removal: Removal): Outcome {
    if (this.pending.get(key) === removal) this.pending.delete(key);
    if (removal.removed > 0) this.shared.log.info("Removed a deleted Cluster's load balancers", { cluster: key });
    return done();
  }
}
