import type { V1Taint } from '@kubernetes/client-node';
import type { Existence } from '../../../providers/instances.ts';
import { hasTaint, type TenantNode } from '../../state/tenant-node.ts';

export const SHUTDOWN_TAINT = 'node.cloudprovider.kubernetes.io/shutdown';

export type LifecyclePlan =
  | { kind: 'none' | 'foreign' }
  | { kind: 'taints'; taints: V1Taint[] }
  /** After the grace period and a live read. */
  | { kind: 'delete' }
  /** Gone, by all appearances; but a wrong namespace looks just the same. */
  | { kind: 'hold' };

/** What becomes of a Node with our providerID. `othersMatch` says whether any Node has a VMI, and may be costly. */
export function planLifecycle(node: TenantNode, existence: Existence, othersMatch: () => boolean): LifecyclePlan {
  const tainted = hasTaint(node, SHUTDOWN_TAINT);
  if (node.ready) {
    return tainted
      ? { kind: 'taints', taints: node.taints.filter(({ key }) => key !== SHUTDOWN_TAINT) }
      : { kind: 'none' };
  }
  if (existence.state === 'gone' && !node.deleting)
    return { kind: existence.seen || othersMatch() ? 'delete' : 'hold' };
  if (existence.state === 'down' && !tainted) {
    return { kind: 'taints', taints: [...node.taints, { key: SHUTDOWN_TAINT, effect: 'NoSchedule' }] };
  }
  return { kind: existence.state === 'foreign' ? 'foreign' : 'none' };
}
