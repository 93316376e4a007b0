import type { MapPatch } from '../../informers/cache/writer.ts';
import type { Host, Instance } from '../../providers/instances.ts';
import { pickKeys } from '../../providers/names.ts';
import type { Labels } from '../../providers/terms.ts';
import type { Nodes } from './nodes.ts';
import { planNode } from '../controllers/node/plan.ts';
import { neverCrosses, type NodePolicy } from './node-policy.ts';
import { HOST_NAME_LABEL, REGION, TOPOLOGY_LABELS } from '../scheduling/topology.ts';
import { LABELS_RECORD, readList } from './node-records.ts';
import type { TenantNode } from './tenant-node.ts';
import { Layout, type Place } from '../scheduling/layout.ts';
import type { Effort } from '../scheduling/limits.ts';
import type { IsHostLabel } from '../scheduling/node-rule.ts';
import type { LabelsByNode } from '../controllers/zones/reads.ts';

// Which of a Node's labels follow its VM, and what they would be on another host.

export function hostLabelsUnder({ copiesLabel, exposeName }: NodePolicy): IsHostLabel {
  return (key) => TOPOLOGY_LABELS.includes(key) || copiesLabel(key) || (exposeName && key === HOST_NAME_LABEL);
}

/** For a command that has not been given the controller's config: what the Nodes' records show that it copies. */
export function recordedPolicy({ policy, cache, instances }: Nodes): NodePolicy {
  const nodes = cache.values();
  const recorded = new Set(nodes.flatMap((node) => [...readList(node, LABELS_RECORD)]));
  const defaulted = nodes.find((node) => {
    const lookup = instances.lookup(node);
    const bare = lookup.state === 'found' && lookup.host.state === 'known' && !lookup.host.host.labels[REGION[0]];
    return bare && readList(node, LABELS_RECORD).has(REGION[0]);
  });
  return {
    ...policy,
    defaultRegion: defaulted?.labels[REGION[0]] ?? '',
    exposeName: recorded.has(HOST_NAME_LABEL),
    copiesLabel: (key) => recorded.has(key) && !neverCrosses(key),
  };
}

/** A Node with the labels that the cache lacks taken from a live read. Those that move are the cache's, however old that is. */
export function placeOf(node: TenantNode, live: Labels | undefined, isHostLabel: IsHostLabel): Place {
  const others = pickKeys(live, (key) => node.tooLarge === true || !isHostLabel(key));
  return { name: node.name, taints: node.taints, labels: { ...others, ...node.labels } };
}

export function layoutOf(
  nodes: readonly TenantNode[],
  live: LabelsByNode,
  isHostLabel: IsHostLabel,
  effort: Effort,
): Layout {
  return new Layout(
    nodes.map((node) => placeOf(node, live.get(node.name), isHostLabel)),
    effort,
  );
}

/** What the node controller's own plan would do to a Node's labels if its VM ran on this host. */
export function relabelling(
  node: TenantNode,
  instance: Instance,
  host: Host & { name: string },
  policy: NodePolicy,
): MapPatch {
  const moved = { ...instance, host: host.name };
  const plan = planNode(node, { state: 'found', instance: moved, host: { state: 'known', host } }, policy);
  const patch = plan.kind === 'wait' ? undefined : (plan.patch?.metadata?.labels as MapPatch | undefined);
  return pickKeys(patch, hostLabelsUnder(policy));
}

export function relabelled(place: Place, patch: MapPatch): Place {
  const pairs = Object.entries({ ...place.labels, ...patch });
  return { ...place, labels: Object.fromEntries(pairs.filter((pair): pair is [string, string] => pair[1] !== null)) };
}
