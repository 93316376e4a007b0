import type { InstanceLookup } from '../../../../providers/instances.ts';
import type { Doubt, Downtime } from '../../../../providers/kubevirt/downtime/downtimes.ts';
import { hasTaint, OUT_OF_SERVICE_TAINT, type TenantNode } from '../../../state/tenant-node.ts';
import { guestIsBack } from '../../node/guest.ts';
import { hasRecord, LAST_HOST_RECORD, LEFT_BEHIND_RECORD, OUT_OF_SERVICE_RECORD, ownTaint } from './taint.ts';

/** `kubelet-reports`: some guest still runs under this Node's name, whatever the cloud says. */
export type Hold = Doubt | 'kubelet-reports';

export type OutOfServicePlan =
  | { kind: 'none' }
  /** Take away our taint, if it is there, and our records. */
  | { kind: 'lift' }
  | { kind: 'record'; annotations: Record<string, string | null> }
  /** The VM is down, but not for long enough, or the Node still reads Ready. */
  | { kind: 'wait' }
  | { kind: 'hold'; doubt: Hold }
  /** After live reads. */
  | { kind: 'taint' };

export interface Facts {
  /** `lifecycle.outOfServiceAfter`; 0 is off. */
  after: number;
  now: number;
  downtime: Downtime;
  /** The cloud's record of earlier guests, as it should be. */
  leftBehind?: string;
  lookup: InstanceLookup;
  /** False once the Node has opted out. Only a taint that we had set concerns us then. */
  managed: boolean;
}

export function planOutOfService(node: TenantNode, facts: Facts): OutOfServicePlan {
  const { after, now, downtime, leftBehind, lookup, managed } = facts;
  const own = ownTaint(node);
  if (own) {
    // Ready or not: the taint may be what keeps the network plugin away.
    const before = { instance: '', bootID: own.bootID };
    const isBack = lookup.state === 'found' && !lookup.stale && guestIsBack(node, lookup.instance, before);
    if (isBack || after <= 0) return { kind: 'lift' };
  }
  if (!managed) return { kind: 'none' };
  if (node.annotations[LEFT_BEHIND_RECORD] !== leftBehind) {
    return { kind: 'record', annotations: { [LEFT_BEHIND_RECORD]: leftBehind ?? null } };
  }
  if (own) return { kind: 'none' };
  const nothing = { kind: hasRecord(node) ? 'lift' : 'none' } as const;
  if (after <= 0) return nothing;
  if (OUT_OF_SERVICE_RECORD in node.annotations || hasTaint(node, OUT_OF_SERVICE_TAINT)) return nothing;
  if (downtime.state === 'unknown') return { kind: 'none' };
  if (downtime.state === 'doubtful' && !node.ready) return { kind: 'hold', doubt: downtime.doubt };
  if (downtime.state !== 'down') return nothing;
  const { sealedRecord, since } = downtime;
  if (node.annotations[LAST_HOST_RECORD] !== sealedRecord)
    return { kind: 'record', annotations: { [LAST_HOST_RECORD]: sealedRecord } };
  if (node.ready || now - since < after) return { kind: 'wait' };
  return node.complains ? { kind: 'hold', doubt: 'kubelet-reports' } : { kind: 'taint' };
}
