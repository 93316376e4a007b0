import type { V1Node } from '@kubernetes/client-node';
import { map, share, type Observable } from 'rxjs';
import type { Current } from '../../informers/cache/freshness.ts';
import { wakeUps, type Changed, type Source } from '../../informers/cache/view.ts';
import { mergeLasting } from '../../informers/merge.ts';
import type { Instance } from '../../providers/instances.ts';
import type { Instances } from '../../providers/kubevirt/instances/instances.ts';
import { aliasesOfVmi } from '../../providers/kubevirt/instances/match.ts';
import type { Vmi } from '../../providers/kubevirt/instances/vmi.ts';
import { needed, type SharedCache, type TenantContext } from './context.ts';
import { Matches } from './matches.ts';
import { labelsInUse, nodePolicy, type NodePolicy } from './node-policy.ts';
import { hasOptedOut, isUninitialized, trimNode, type TenantNode } from './tenant-node.ts';

export const NODES = { group: '', version: 'v1', plural: 'nodes' };

/** The tenant's Nodes beside their instances, shared by every controller that looks at them. */
export class Nodes {
  readonly cache: Source<TenantNode, 'alias'>;
  readonly policy: NodePolicy;
  readonly instances: Instances;
  /** Names of Nodes that changed, or whose instance or host did. A late subscriber gets no `all` to begin with. */
  readonly wakeUps: Observable<Changed>;
  readonly matches = new Matches();
  private readonly turns = new Map<string, Promise<unknown>>();

  constructor({ cloud, settings, watch }: TenantContext) {
    const instances = needed(cloud.instances, 'instances');
    this.instances = instances;
    this.policy = nodePolicy(settings.config);
    const keys = labelsInUse(this.policy, instances.identityLabels);
    this.cache = watch({
      resource: NODES,
      trim: (raw: V1Node) => trimNode(raw, keys),
      indexes: { alias: (node: TenantNode) => instances.aliasesOf(node) },
      urgent: true,
    });
    const known = (alias: string): string[] => [
      ...this.cache.by('alias', alias).map(({ name }) => name),
      ...[this.matches.nodeOf(alias)].filter((name) => name !== undefined),
    ];
    const namesOf = (aliases: Changed): Changed => (aliases === 'all' ? aliases : [...new Set(aliases.flatMap(known))]);
    // Otherwise each controller would hold a chain of its own: a third of a tenant's heap, and the same work again.
    this.wakeUps = mergeLasting(
      wakeUps(this.cache, ({ name }) => [name]),
      instances.changes.pipe(map(namesOf)),
    ).pipe(share());
  }

  /** False for a Node that belongs to someone else, and is never written, deleted or counted. */
  isManaged(node: TenantNode): boolean {
    return !hasOptedOut(node) && (node.providerID === undefined || this.instances.serves(node.providerID));
  }

  /** For a Node that keeps its taint only because its providerID is another's: the instance that it would match. */
  wouldMatch(node: TenantNode): Instance | undefined {
    if (this.isManaged(node) || hasOptedOut(node) || !isUninitialized(node)) return undefined;
    const lookup = this.instances.lookup({ ...node, providerID: undefined });
    return lookup.state === 'found' ? lookup.instance : undefined;
  }

  /** Its own, or for a waiting Node that matches nothing any more, that of the instance which it last did. */
  providerIDOf(node: TenantNode): string | undefined {
    if (node.providerID || !isUninitialized(node)) return node.providerID;
    const lookup = this.instances.lookup(node);
    return lookup.state === 'missing' && lookup.reason === 'VMINotFound' ? this.matches.providerIDOf(node) : undefined;
  }

  /** A Node that may be written. */
  get(name: string): TenantNode | undefined {
    const node = this.cache.get(name);
    return node && this.isManaged(node) && !node.tooLarge ? node : undefined;
  }

  /** The same, or nothing unless the cache is fresh. */
  current(name: string): Current<TenantNode> | undefined {
    return this.get(name) && this.cache.fresh()?.get(name);
  }

  all(): TenantNode[] {
    return this.cache.values().filter((node) => this.isManaged(node));
  }

  /** The Nodes of ours that a VM is behind, also while it is down. */
  behind(name: string, vmi?: Vmi): TenantNode[] {
    return (vmi ? aliasesOfVmi(vmi) : [name])
      .flatMap((alias) => this.cache.by('alias', alias))
      .filter((node) => {
        const lookup = this.instances.lookup(node);
        return this.isManaged(node) && (lookup.state !== 'found' || lookup.instance.name === name);
      });
  }

  /** Every Node, ours or not, that matches this instance. */
  sharing(instance: Instance): TenantNode[] {
    return this.cache.values().filter((node) => {
      const lookup = this.instances.lookup(node);
      return lookup.state === 'found' && lookup.instance.name === instance.name;
    });
  }

  /** Our controllers take turns at a Node, so that each plans on the other's write instead of conflicting with it. */
  async inTurn<T>(name: string, work: () => Promise<T>): Promise<T> {
    const turn = this.turns.get(name)?.then(work, work) ?? work();
    this.turns.set(name, turn);
    try {
      return await turn;
    } finally {
      if (this.turns.get(name) === turn) this.turns.delete(name);
    }
  }
}

export const tenantNodes: SharedCache<Nodes> = (context) => new Nodes(context);
