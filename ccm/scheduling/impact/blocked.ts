import { allowsEviction, type DisruptionBudget } from '../disruption-budget.ts';
import { nodesFor } from '../fit.ts';
import { append, remembered } from '../groups.ts';
import type { Pod } from '../pod.ts';
import type { Trouble } from './harm.ts';
import { replicasOn } from './loss.ts';
import type { Scene } from './scene.ts';

// The disruption budgets that would hold up the drain of some Nodes, and so of their host.

function whyBlocked(
  budget: DisruptionBudget,
  pods: readonly Pod[],
  hasNodeLeft: (pod: Pod) => boolean,
): string | undefined {
  const held = pods.filter((pod) => pod.ready || !allowsEviction(budget, pod, budget.allowed));
  if (held.length <= budget.allowed) return undefined;
  if (budget.allowed === 0) return `budget ${budget.name} allows no eviction`;
  // An eviction is earned back only when the Pod's successor is Ready.
  const stuck = held.filter((pod) => !hasNodeLeft(pod));
  return stuck.length >= budget.allowed ? `budget ${budget.name} waits for Pods that fit no other Node` : undefined;
}

export function blockedByBudgets(drained: ReadonlySet<string>, { workloads, layout }: Scene): Trouble[] {
  if (drained.size === 0) return [];
  const leaving = new Map<DisruptionBudget, Pod[]>();
  for (const pod of replicasOn(drained, workloads))
    for (const budget of workloads.budgetsOf(pod)) append(leaving, budget, pod);
  const rest = layout.with(new Map([...drained].map((name) => [name, undefined])));
  const troubles: Trouble[] = [];
  const blocks = ({ workload: subject, name: pod, node }: Pod, why: string, advice: string): void => {
    troubles.push({ kind: 'blocks the drain', subject, pod, nodes: [node], why, advice });
  };

  const firstBudget = new Map<Pod, DisruptionBudget>();
  for (const [budget, pods] of leaving) {
    const why = whyBlocked(budget, pods, (pod) => nodesFor(pod, workloads, rest).length > 0);
    for (const pod of pods) {
      const first = remembered(firstBudget, pod, () => budget);
      // The Eviction API refuses a Pod that has two budgets.
      if (first !== budget)
        blocks(pod, `budgets ${first.name} and ${budget.name} both select it`, 'remove one of them');
      else if (why) blocks(pod, why, 'add a replica on another Node, or loosen the budget');
    }
  }
  return troubles;
}
