import type { MapPatch } from '../../../informers/cache/writer.ts';
import { withoutStale, type Host, type Instance } from '../../../providers/instances.ts';
import type { Placements } from '../../../providers/placement.ts';
import type { Notice } from '../../../providers/terms.ts';
import type { ReconcileContext } from '../../runtime/controller.ts';
import { done, type Outcome } from '../../runtime/outcome.ts';
import type { Nodes } from '../../state/nodes.ts';
import { isUninitialized, type TenantNode } from '../../state/tenant-node.ts';
import { MOST_COMPARISONS, type Looks } from './looks.ts';
import { remembered } from '../../scheduling/groups.ts';
import type { Place } from '../../scheduling/layout.ts';
import { Effort } from '../../scheduling/limits.ts';
import { strandedBy } from '../../scheduling/stranded.ts';
import { Workloads } from '../../scheduling/workloads.ts';
import { layoutOf, hostLabelsUnder, relabelled, relabelling } from '../../state/moving.ts';
import { changeAhead } from './notices.ts';
import type { Pace } from './pace.ts';

/** Warns of a migration that will strand something, while there is time to cancel it. */
export class Ahead {
  private readonly nodes: Nodes;
  private readonly placements: Placements;
  private readonly looks: Looks;
  private readonly pace: Pace;
  private turn: Promise<unknown> = Promise.resolve();
  /** By Node, the target that has been looked at. */
  private readonly judged = new Map<string, string>();

  constructor(nodes: Nodes, placements: Placements, looks: Looks, pace: Pace) {
    this.pace = pace;
    this.nodes = nodes;
    this.placements = placements;
    this.looks = looks;
  }

  concerns(name: string): boolean {
    return this.judged.get(name) !== this.migration(name)?.target;
  }

  /** One at a time: a tenant can have any number of Nodes claim a VM that is migrating. */
  reconcile(name: string, ctx: ReconcileContext): Promise<Outcome> {
    const outcome = this.turn.then(() => this.pace.run(() => this.look(name, ctx)));
    this.turn = outcome.catch(() => undefined);
    return outcome;
  }

  private async look(name: string, ctx: ReconcileContext): Promise<Outcome> {
    if (!this.concerns(name)) return done();
    const migration = this.migration(name);
    ctx.clearWarnings();
    this.judged.delete(name);
    if (!migration) return done();
    const notice = await this.foresee(name, ctx.signal);
    if (notice) ctx.warn(migration.node, [notice]);
    this.judged.set(name, migration.target);
    return done();
  }

  private migration(name: string): { node: TenantNode; instance: Instance; target: string } | undefined {
    const node = this.nodes.get(name);
    // It has no zone to leave yet, and each target is judged only once.
    if (!node || isUninitialized(node)) return undefined;
    const lookup = withoutStale(this.nodes.instances.lookup(node));
    if (lookup.state !== 'found' || !lookup.instance.targetHost) return undefined;
    return { node, instance: lookup.instance, target: lookup.instance.targetHost };
  }

  /** Nothing if the Node is not migrating, or its labels will stay. */
  private async labelsAhead(
    name: string,
    read: (host: string) => Promise<Host | undefined>,
  ): Promise<MapPatch | undefined> {
    const { instances, policy } = this.nodes;
    const migration = this.migration(name);
    if (!migration) return undefined;
    const { node, instance, target } = migration;
    const lookup = instances.host(target);
    let host: Host | undefined = { labels: {}, taints: [], cordoned: false };
    // Where hosts may not be watched, only those that already have a VM are known.
    if (policy.needsHost) host = lookup.state === 'known' ? lookup.host : await read(target);
    const patch = host && relabelling(node, instance, { ...host, name: target }, policy);
    return patch && Object.keys(patch).length > 0 ? patch : undefined;
  }

  private async foresee(name: string, signal: AbortSignal): Promise<Notice | undefined> {
    const nodes = this.nodes.cache.values();
    const hosts = new Map<string, Promise<Host | undefined>>();
    const read = (host: string): Promise<Host | undefined> =>
      remembered(hosts, host, () => this.placements.host(host, signal));
    const own = await this.labelsAhead(name, read);
    if (!own) return undefined;
    // A drain moves several VMs at once, and they may be the last of their zone.
    const others = nodes.filter((node) => node.name !== name && this.migration(node.name));
    const [seen, patches] = await Promise.all([
      this.looks.near([name]),
      Promise.all(others.map(async (node) => [node.name, await this.labelsAhead(node.name, read)] as const)),
    ]);
    const [isHostLabel, effort] = [hostLabelsUnder(this.nodes.policy), new Effort(MOST_COMPARISONS)];
    const before = layoutOf(nodes, seen.labels ?? new Map(), isHostLabel, effort);
    const changes = new Map<string, Place>();
    for (const [node, patch] of [[name, own] as const, ...patches]) {
      const place = before.get(node);
      if (place && patch) changes.set(node, relabelled(place, patch));
    }
    const found = strandedBy(
      { before, after: before.with(changes), nodes: [name] },
      new Workloads(seen, effort),
      isHostLabel,
    );
    const place = changes.get(name);
    return place && changeAhead(found, place);
  }
}
