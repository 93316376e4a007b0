import type { Place } from '../scheduling/layout.ts';
import type { IsHostLabel } from '../scheduling/node-rule.ts';
import { HOST_NAME_LABEL, REGION, TOPOLOGY_LABELS } from '../scheduling/topology.ts';
import { planLabels, type Placement } from './node-labels.ts';
import { neverCrosses, type NodePolicy } from './node-policy.ts';
import { LABELS_RECORD, readList } from './node-records.ts';
import type { Nodes } from './nodes.ts';
import type { TenantNode } from './tenant-node.ts';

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

/** A Node as the node controller would label it, if its VM ran there. */
export function placeOn(node: TenantNode, placement: Placement, policy: NodePolicy): Place {
  return { ...node, labels: planLabels(node, placement, policy).labels };
}
