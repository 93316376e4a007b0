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

/** Ready or not: the taint may be what keeps the network plugin away, and only a kubelet that runs says NotReady. */
export function planLifting(node: TenantNode, existence: Existence): LifecyclePlan | undefined {
  const isBack = node.ready || (node.complains && existence.state === 'up');
  return isBack && hasTaint(node, SHUTDOWN_TAINT)
    ? { kind: 'taints', taints: node.taints.filter(({ key }) => key !== SHUTDOWN_TAINT) }
    : undefined;
}

/** What becomes of a Node with our providerID. `othersMatch` says whether any Node has a VMI, and may be costly. */
export function planLifecycle(node: TenantNode, existence: Existence, othersMatch: () => boolean): LifecyclePlan {
  const lifting = planLifting(node, existence);
  if (lifting ?? node.ready) return lifting ?? { kind: 'none' };
  if (existence.state === 'gone' && !node.deleting)
    return { kind: existence.seen || othersMatch() ? 'delete' : 'hold' };
  if (existence.state === 'down' && !hasTaint(node, SHUTDOWN_TAINT)) {
    return { kind: 'taints', taints: [...node.taints, { key: SHUTDOWN_TAINT, effect: 'NoSchedule' }] };
  }
  return { kind: existence.state === 'foreign' ? 'foreign' : 'none' };
}
