import type { V1NodeAddress } from '@kubernetes/client-node';
import { diffMaps, type Patch } from '../../../informers/cache/writer.ts';
import { withoutStale, type InstanceLookup } from '../../../providers/instances.ts';
import { valueOf } from '../../../providers/names.ts';
import { awaitsHost, mayAddTo, planLabels, type Difference, type Placement } from '../../state/node-labels.ts';
import { neverCrosses, type NodePolicy } from '../../state/node-policy.ts';
import { INITIALIZED_RECORD, LABELS_RECORD, readList, TAINTS_RECORD, writeList } from '../../state/node-records.ts';
import { isUninitialized, UNINITIALIZED_TAINT, type TenantNode } from '../../state/tenant-node.ts';
import { planAddresses } from './addresses.ts';
import type { WaitReason } from './reasons.ts';
import { planTaints } from './taints.ts';

export interface SyncPlan {
  kind: 'initialise' | 'resync';
  /** Written first, to the status. */
  addresses?: V1NodeAddress[];
  /** Labels, taints, providerID and our records, in one write. */
  patch?: Patch;
  /** What the patch puts right. */
  changes: Difference[];
  /** What stays different. */
  drift: Difference[];
  /** Whether we initialised the Node, and so are the author of its addresses. */
  ours: boolean;
  /** The Node was let go without its host's labels, and still lacks them. */
  withoutHost: boolean;
  /** Why not everything about the Node's place is known. */
  unknown?: WaitReason;
  unreportedIPs: string[];
  refusedIPs: readonly string[];
}

export type NodePlan = { kind: 'wait'; reason: WaitReason } | SyncPlan;

function placementOf(lookup: InstanceLookup, policy: NodePolicy): Placement & { unknown?: WaitReason } {
  if (lookup.state === 'missing') return { unknown: lookup.reason };
  const { instance, host } = lookup;
  if (!instance.host) return { unknown: 'VMINotPlaced' };
  if (!policy.needsHost) return { instance };
  if (host.state === 'known') return { instance, host: host.host };
  return { instance, unknown: host.state === 'pending' ? 'CacheNotSynced' : 'HostUnreadable' };
}

/**
 * What must change on a Node for it to match its instance. Initialisation, migration and repair are all this one plan.
 * `hostOverdue`: the Node has waited long enough for an unreadable host.
 */
export function planNode(node: TenantNode, lookup: InstanceLookup, policy: NodePolicy, hostOverdue = false): NodePlan {
  if (node.tooLarge) return { kind: 'wait', reason: 'NodeTooLarge' };
  const initialising = isUninitialized(node);
  const placement = placementOf(initialising ? lookup : withoutStale(lookup), policy);
  const { instance, host, unknown } = placement;
  if (initialising && unknown && !(unknown === 'HostUnreadable' && hostOverdue))
    return { kind: 'wait', reason: unknown };

  const record = node.annotations[INITIALIZED_RECORD];
  const first = awaitsHost(node);
  const ours = initialising || record !== undefined;
  const withoutHost = first && unknown !== undefined;
  const labels = planLabels(node, placement, policy);
  const taints = planTaints(node, host, policy, mayAddTo(node, policy));
  const addresses = instance && planAddresses(node, instance.addresses, ours);

  const labelPatch = diffMaps(node.labels, labels.labels);
  const newRecord = withoutHost ? 'without-host' : 'true';
  const annotations = {
    ...(first && newRecord !== record && { [INITIALIZED_RECORD]: newRecord }),
    ...writeList(node, LABELS_RECORD, labels.owned),
    ...writeList(node, TAINTS_RECORD, taints.owned),
  };
  const spec = {
    ...(initialising && !node.providerID && { providerID: instance?.providerID }),
    ...((initialising || taints.changes.length > 0) && {
      taints: taints.taints.filter(({ key }) => key !== UNINITIALIZED_TAINT),
    }),
  };
  const relabelled = Object.entries(labelPatch).map(([key, value]) => ({
    key,
    is: valueOf(node.labels, key),
    wanted: value ?? undefined,
  }));
  const needed = [labelPatch, annotations, spec].some((part) => Object.keys(part).length > 0);
  return {
    kind: initialising ? 'initialise' : 'resync',
    addresses: addresses?.addresses,
    patch: needed ? { metadata: { labels: labelPatch, annotations }, spec } : undefined,
    changes: [...relabelled, ...taints.changes],
    drift: labels.drift,
    unreportedIPs: addresses?.unreported ?? [],
    refusedIPs: addresses?.refused ?? [],
    ours,
    withoutHost,
    unknown,
  };
}

/** After a fight over these changes: the patch that leaves copied labels to the other writer, if any are among them. */
export function planGivingUp(node: TenantNode, changes: readonly Difference[]): Patch | undefined {
  const owned = readList(node, LABELS_RECORD);
  for (const { key, is } of changes) if (is !== undefined && !neverCrosses(key)) owned.delete(key);
  const annotations = writeList(node, LABELS_RECORD, owned);
  return LABELS_RECORD in annotations ? { metadata: { annotations } } : undefined;
}
