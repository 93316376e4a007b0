import { merge, NEVER, Subject, type Observable } from 'rxjs';
import { wakeUps, type Changed } from '../../../informers/cache/view.ts';
import { onAbort, type Clock } from '../../../informers/clock.ts';
import { contained } from '../../../informers/crashes.ts';
import { subscribeUntil } from '../../../informers/until.ts';
import type { NodeIdentity } from '../../../providers/instances.ts';
import { AUTOSCALER_DELETION_TAINT } from '../../state/node-policy.ts';
import type { Nodes } from '../../state/nodes.ts';
import { EXCLUDE_FROM_LOAD_BALANCERS, hasTaint, type TenantNode } from '../../state/tenant-node.ts';

/** How long a Node must be left alone before its next change counts. */
const STILLNESS = 2000;

/** As in Kubernetes, any value but one that reads as false excludes. */
export const isExcluded = ({ labels }: NodeIdentity): boolean =>
  !/^(0|f|F|false|False|FALSE)$/.test(labels[EXCLUDE_FROM_LOAD_BALANCERS] ?? 'false');

/** Kubernetes' other reasons to drop a Node from a load balancer. They concern traffic that any Node could take. */
export const isUnfit = (node: TenantNode): boolean =>
  node.deleting || !node.ready || hasTaint(node, AUTOSCALER_DELETION_TAINT);

/**
 * The tenant's Nodes as endpoints see them. One Node can be behind every load balancer, so a label that flaps would
 * rewrite them all each time. A change counts at once; those close behind it wait until the Node is still.
 */
export class SteadyNodes {
  /** Names of Nodes that changed in a way that matters to endpoints. */
  readonly changes: Observable<Changed>;
  private readonly held = new Map<string, { node: TenantNode | undefined; cancel: () => void }>();

  constructor(
    private readonly nodes: Nodes,
    clock: Clock,
    signal: AbortSignal,
  ) {
    const changes = new Subject<Changed>();
    const { cache, instances } = nodes;
    this.changes = merge(
      changes,
      wakeUps({ changes: NEVER, freshnesses: cache.freshnesses }, () => []),
    );
    const gist = (node: TenantNode | undefined): string =>
      node ? JSON.stringify([node.providerID, instances.aliasesOf(node), isExcluded(node), isUnfit(node)]) : '';
    const release = (name: string, node: TenantNode | undefined): void => {
      this.held.delete(name);
      if (gist(node) !== gist(cache.get(name))) changes.next([name]);
    };
    subscribeUntil(signal, cache.changes, ({ key, before, after, via }) => {
      // A list is followed by a look at everything.
      if (via === 'list' || via === 'new-history' || gist(before) === gist(after)) return;
      const earlier = this.held.get(key);
      const node = earlier ? earlier.node : after;
      earlier?.cancel();
      const cancel = clock.after(STILLNESS, () => contained(signal, () => release(key, node)));
      this.held.set(key, { node, cancel });
      if (!earlier) changes.next([key]);
    });
    onAbort(signal, () => {
      for (const { cancel } of this.held.values()) cancel();
    });
  }

  get(name: string): TenantNode | undefined {
    const held = this.held.get(name);
    return held ? held.node : this.nodes.cache.get(name);
  }

  all(): TenantNode[] {
    return [...new Set([...this.nodes.cache.keys(), ...this.held.keys()])].flatMap((name) => this.get(name) ?? []);
  }

  /** The names of those that could match an instance with one of these aliases. */
  namesFor(aliases: readonly string[]): string[] {
    const { cache, instances } = this.nodes;
    const wanted = new Set(aliases);
    const held = [...this.held.values()].flatMap(({ node }) =>
      node && instances.aliasesOf(node).some((alias) => wanted.has(alias)) ? node : [],
    );
    return [...aliases.flatMap((alias) => cache.by('alias', alias)), ...held].map(({ name }) => name);
  }
}
