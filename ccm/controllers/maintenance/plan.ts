import type { Patch } from '../../../informers/cache/writer.ts';
import { withoutStale, type InstanceLookup } from '../../../providers/instances.ts';
import { AUTOSCALER_DELETION_TAINT } from '../../state/node-policy.ts';
import { MAINTENANCE_RECORD, readList, writeList } from '../../state/node-records.ts';
import { hasTaint, type TenantNode } from '../../state/tenant-node.ts';
import { isUncordoned, triggerOf, type Episode, type MaintenancePolicy } from './trigger.ts';

export const MAINTENANCE_REASONS = ['HostCordoned', 'VMIEvicted', 'Draining', 'DrainBlocked', 'Drained'] as const;

export interface Condition {
  reason: (typeof MAINTENANCE_REASONS)[number];
  message: string;
}

export interface MaintenancePlan {
  /** The taint, the cordon and our record of them. */
  patch?: Patch;
  /** `drain`: the drain's progress decides. `keep`: not enough is known to change it. */
  condition: Condition | 'drain' | 'keep' | 'none';
  /** To follow the condition's message. */
  advice?: string;
}

const ACTIONS = ['none', 'report', 'taint', 'cordon', 'drain'];
const TAINT_ENTRY = 'taint=';
const CONDITIONS = {
  cordon: { reason: 'HostCordoned', message: 'The host under this Node is cordoned; maintenance may follow.' },
  migrates: { reason: 'VMIEvicted', message: 'The host under this Node is being drained; the VM will live-migrate.' },
  stops: { reason: 'VMIEvicted', message: 'The host under this Node is being drained; the VM will be stopped.' },
  unknown: {
    reason: 'VMIEvicted',
    message:
      'The host under this Node is being drained. We cannot tell whether the VM will live-migrate or be stopped, since its VMI has no evictionStrategy.',
  },
} as const;

const STALLED: Condition = {
  reason: 'VMIEvicted',
  message:
    'The host under this Node is being drained, and the VM is not migrating: no other host has room for it, or other VMs go first.',
};

const STOPPED_EARLY: Condition = { reason: 'VMIEvicted', message: 'The VM stopped before the drain was complete.' };

const HOW_TO_CANCEL =
  ' The host is not cordoned: if its drain was called off, run `virtctl evacuate-cancel vmi` for this VM on the infra cluster (KubeVirt 1.7 or later), or restart the VM.';

/** What a Node should show of its host's maintenance. It undoes only what our record says that we did. */
export function planMaintenance(
  node: TenantNode,
  lookup: InstanceLookup,
  policy: MaintenancePolicy,
  episode: Episode = {},
): MaintenancePlan {
  const known = withoutStale(lookup);
  const trigger = triggerOf(node, known, policy, episode);
  const recorded = readList(node, MAINTENANCE_RECORD);
  if (episode.wasOpen && node.unschedulable) recorded.add('cordon');
  const record = new Set<string>();
  const spec: Record<string, unknown> = {};
  const chosen = episode.turn ? 'drain' : episode.queued ? 'report' : policy.action;
  const wants = (action: string, entry: string): boolean =>
    ACTIONS.indexOf(chosen) >= ACTIONS.indexOf(action) &&
    (trigger === 'unseen' || trigger === 'down' ? recorded.has(entry) : trigger !== 'healthy');

  const taintEntry = TAINT_ENTRY + policy.taintKey;
  const wantsTaint = wants('taint', taintEntry);
  const taints = node.taints.filter(({ key, effect }) => {
    const ours = effect === 'NoSchedule' && recorded.has(TAINT_ENTRY + key);
    return !ours || (wantsTaint && key === policy.taintKey);
  });
  const add = wantsTaint && !taints.some(({ key, effect }) => key === policy.taintKey && effect === 'NoSchedule');
  if (add || (wantsTaint && recorded.has(taintEntry))) record.add(taintEntry);
  if (add) spec.taints = [...taints, { key: policy.taintKey, effect: 'NoSchedule' }];
  else if (taints.length < node.taints.length) spec.taints = taints;

  const wantsCordon = wants('cordon', 'cordon');
  const ourCordon = node.unschedulable && recorded.has('cordon');
  // Whoever is removing the Node relies on its cordon. The record stays, in case they change their mind.
  const doomed = node.deleting || hasTaint(node, AUTOSCALER_DELETION_TAINT);
  if (wantsCordon && !node.unschedulable) spec.unschedulable = true;
  else if (ourCordon && !wantsCordon && !doomed) spec.unschedulable = null;
  if (spec.unschedulable === true || (ourCordon && spec.unschedulable === undefined)) record.add('cordon');

  const annotations = writeList(node, MAINTENANCE_RECORD, record);
  const patch = Object.keys({ ...annotations, ...spec }).length > 0 ? { metadata: { annotations }, spec } : undefined;
  if (trigger === 'healthy') return { patch, condition: 'none' };
  if (trigger === 'unseen' || trigger === 'down') {
    const cutShort = trigger === 'down' && ['Draining', 'DrainBlocked'].includes(node.maintenance?.reason ?? '');
    return { patch, condition: cutShort ? STOPPED_EARLY : 'keep' };
  }
  if (trigger === 'migrates' && episode.stalled) return { patch, condition: STALLED };
  const mayLinger =
    (trigger === 'stops' || trigger === 'unknown') &&
    known.state === 'found' &&
    known.instance.eviction !== undefined &&
    isUncordoned(known.host);
  const condition = trigger === 'stops' && chosen === 'drain' ? 'drain' : CONDITIONS[trigger];
  return { patch, condition, advice: mayLinger ? HOW_TO_CANCEL : undefined };
}
