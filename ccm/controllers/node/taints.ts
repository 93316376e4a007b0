import type { V1Taint } from '@kubernetes/client-node';
import type { Host } from '../../../providers/instances.ts';
import type { Difference } from '../../state/node-labels.ts';
import { neverCrosses, type NodePolicy } from '../../state/node-policy.ts';
import { readList, TAINTS_RECORD } from '../../state/node-records.ts';
import type { TenantNode } from '../../state/tenant-node.ts';

export interface TaintPlan {
  taints: V1Taint[];
  owned: Set<string>;
  changes: Difference[];
}

/** A Node may have one taint for each key and effect. */
const idOf = ({ key, effect }: V1Taint): string => `${key}:${effect}`;

/** The Node's taints with the host's copied onto them. With no `host`, only those taken off the list go. */
export function planTaints(node: TenantNode, host: Host | undefined, policy: NodePolicy, mayAdd: boolean): TaintPlan {
  const recorded = readList(node, TAINTS_RECORD);
  const missing = new Map(
    host?.taints.filter(({ key }) => policy.copiesTaint(key)).map((taint) => [idOf(taint), taint]),
  );
  const plan: TaintPlan = { taints: [], owned: new Set(), changes: [] };
  const settle = (key: string, is: V1Taint | undefined, wanted: V1Taint | undefined): void => {
    const [before, after] = [is, wanted].map((taint) => taint && (taint.value ?? ''));
    if (before !== after) plan.changes.push({ key: `taint ${key}`, is: before, wanted: after });
    if (!wanted) return;
    plan.taints.push(is && before === after ? is : wanted);
    plan.owned.add(key);
  };

  for (const taint of node.taints) {
    const id = idOf(taint);
    if (!recorded.has(id) || neverCrosses(taint.key)) plan.taints.push(taint);
    else settle(id, taint, !host && policy.copiesTaint(taint.key) ? taint : missing.get(id));
    missing.delete(id);
  }
  for (const [id, taint] of missing) if (mayAdd || recorded.has(id)) settle(id, undefined, taint);
  return plan;
}
