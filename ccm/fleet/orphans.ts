import { Subject } from 'rxjs';
import { Client } from '../../informers/api/client.ts';
import { keyOf } from '../../informers/cache/store.ts';
import type { Changed, View } from '../../informers/cache/view.ts';
import { readLive } from '../../informers/cache/writer.ts';
import { every } from '../../informers/clock.ts';
import type { Leftover } from '../../providers/kubevirt/leftovers.ts';
import { keyMatcher } from '../../providers/names.ts';
import { needsOf } from '../controllers/all.ts';
import type { Controller, ReconcileContext } from '../runtime/controller.ts';
import { done, type Outcome } from '../runtime/outcome.ts';
import type { Infra } from '../tenant/infra.ts';
import type { Cluster } from './cluster.ts';
import type { Shared } from './session.ts';

/** The caches are kept by namespace, and no stream spans them. A look makes no request. */
const LOOK_INTERVAL = 5000;

/** Nothing while that cannot be told. A Cluster counts whatever its labels, and also while it is paused. */
export function orphansIn(infra: Infra, clusters: View<Cluster>, only?: string): Leftover[] | undefined {
  const current = clusters.fresh();
  return (
    current && infra.leftovers.find((namespace, name) => current.get(keyOf({ namespace, name })) !== undefined, only)
  );
}

/** Closes, and later deletes, the infra Services of Clusters that ended unseen. For one term of the fleet's Lease. */
export class Orphans implements Controller {
  readonly wakeUps = new Subject<Changed>();

  constructor(
    private readonly shared: Shared,
    private readonly clusters: View<Cluster>,
    term: AbortSignal,
  ) {
    every(shared.clock, LOOK_INTERVAL, term, () => this.wakeUps.next('all'));
  }

  keys(): string[] {
    return (orphansIn(this.shared.infra, this.clusters) ?? []).filter((orphan) => this.isDue(orphan)).map(keyOf);
  }

  async reconcile(key: string, ctx: ReconcileContext): Promise<Outcome> {
    const { infra, infraShare, effects, clock } = this.shared;
    const [namespace = ''] = key.split('/');
    const find = (): Leftover | undefined =>
      orphansIn(infra, this.clusters, namespace)?.find((orphan) => keyOf(orphan) === key && this.isDue(orphan));
    const cluster = find()?.cluster;
    if (cluster === undefined) return done();
    const client = new Client({ api: effects.through(infraShare.for('orphans')), clock });
    const because = await readLive(client, { ...this.clusters.resource, namespace }, cluster, ctx.signal);
    const [orphan, deleteAfter] = [find(), this.deleteAfterIn(namespace)];
    if (because.found || !orphan || deleteAfter === undefined) return done();

    const now = infra.api.serverTime();
    const taken = await infra.leftovers.settle(orphan, { client, because, now, deleteAfter, signal: ctx.signal });
    const verb = taken?.step === 'delete' ? 'Deleted' : 'Closed';
    if (taken) ctx.report({ log: [`${verb} an infra Service whose Cluster is gone`, { service: key, cluster }] });
    return done();
  }

  private isDue(orphan: Leftover): boolean {
    const { infra } = this.shared;
    const deleteAfter = this.deleteAfterIn(orphan.namespace);
    if (!orphan.recorded || deleteAfter === undefined) return false;
    return infra.leftovers.due(orphan, infra.api.serverTime(), deleteAfter)?.step !== 'wait';
  }

  /** The Cluster's profile went with it, so the most patient of those that it could have had decides. 0 is never. */
  private deleteAfterIn(namespace: string): number | undefined {
    const { settings } = this.shared;
    const waits = [...settings.profiles.values()]
      .filter((profile) => keyMatcher(profile.namespaces)(namespace))
      .map((profile) => settings.forTenant(profile, { namespace, name: 'gone' }))
      .filter((tenant) => needsOf(tenant).cloud.loadBalancers)
      .map(({ config }) => config.loadBalancer.deleteOrphansAfter);
    if (waits.length === 0) return undefined;
    return waits.includes(0) ? 0 : Math.max(...waits);
  }
}
