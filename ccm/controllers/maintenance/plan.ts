import type { Patch } from '../../../informers/cache/writer.ts';
import { withoutStale, type InstanceLookup } from '../../../providers/instances.ts';
import type { Config } from '../../config/schema.ts';
import { AUTOSCALER_DELETION_TAINT } from '../node/policy.ts';
import { MAINTENANCE_RECORD, readList, writeList } from '../node/records.ts';
import { hasTaint, type TenantNode } from '../node/tenant-node.ts';

export type MaintenancePolicy = Config['maintenance'];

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
}

const ACTIONS = ['none', 'report', 'taint', 'cordon', 'drain'];
const TAINT_ENTRY = 'taint=';
const CONDITIONS = {
  cordon: { reason: 'HostCordoned', message: 'The host under this Node is cordoned; maintenance may follow.' },
  migrates: { reason: 'VMIEvicted', message: 'The host under this Node is being drained; the VM will live-migrate.' },
  stops: { reason: 'VMIEvicted', message: 'The host under this Node is being drained; the VM will be stopped.' },
} as const;

const STOPPED_EARLY: Condition = { reason: 'VMIEvicted', message: 'The VM stopped before the drain was complete.' };

type Trigger = keyof typeof CONDITIONS | 'healthy' | 'unknown' | 'down';

function triggerOf(lookup: InstanceLookup, { action, triggers }: MaintenancePolicy): Trigger {
  if (action === 'none' || triggers.length === 0) return 'healthy';
  if (lookup.state === 'missing') return lookup.reason === 'VMINotFound' ? 'down' : 'unknown';
  const { instance, host } = lookup;
  // A VMI that has stopped is not on a healthy host again: its successor will tell.
  if (!instance.host || instance.power === 'stopped') return 'down';
  if (instance.eviction && triggers.includes('eviction')) return instance.eviction;
  if (!triggers.includes('cordon')) return 'healthy';
  if (host.state !== 'known') return 'unknown';
  return host.host.cordoned ? 'cordon' : 'healthy';
}

/** What a Node should show of its host's maintenance. It undoes only what our record says that we did. */
export function planMaintenance(node: TenantNode, lookup: InstanceLookup, policy: MaintenancePolicy): MaintenancePlan {
  const trigger = triggerOf(withoutStale(lookup), policy);
  const recorded = readList(node, MAINTENANCE_RECORD);
  const record = new Set<string>();
  const spec: Record<string, unknown> = {};
  const wants = (action: string, entry: string): boolean =>
    ACTIONS.indexOf(policy.action) >= ACTIONS.indexOf(action) &&
    (trigger === 'unknown' || trigger === 'down' ? recorded.has(entry) : trigger !== 'healthy');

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
  if (trigger === 'unknown' || trigger === 'down') {
    const cutShort = trigger === 'down' && ['Draining', 'DrainBlocked'].includes(node.maintenance?.reason ?? '');
    return { patch, condition: cutShort ? STOPPED_EARLY : 'keep' };
  }
  return { patch, condition: trigger === 'stops' && policy.action === 'drain' ? 'drain' : CONDITIONS[trigger] };
}
