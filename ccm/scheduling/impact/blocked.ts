import type { DisruptionBudget } from '../disruption-budget.ts';
import { nodesFor } from '../fit.ts';
import { groupBy, remembered } from '../groups.ts';
import type { Pod } from '../pod.ts';
import { matches, stepsOf } from '../selector.ts';
import type { Trouble } from './harm.ts';
import { replicasOn } from './loss.ts';
import type { Scene } from './scene.ts';

// The disruption budgets that would hold up the drain of some Nodes, and so of their host.

function whyBlocked(
  budget: DisruptionBudget,
  pods: readonly Pod[],
  hasNodeLeft: (pod: Pod) => boolean,
): string | undefined {
  const held = pods.filter(({ ready }) => ready || !budget.freesUnready);
  if (held.length <= budget.allowed) return undefined;
  if (budget.allowed === 0) return `budget ${budget.name} allows no eviction`;
  // An eviction is earned back only when the Pod's successor is Ready.
  const stuck = held.filter((pod) => !hasNodeLeft(pod));
  return stuck.length >= budget.allowed ? `budget ${budget.name} waits for Pods that fit no other Node` : undefined;
}

export function blockedByBudgets(drained: ReadonlySet<string>, { workloads, layout, budgets }: Scene): Trouble[] {
  if (drained.size === 0) return [];
  const leaving = groupBy(replicasOn(drained, workloads), ({ namespace }) => namespace);
  const rest = layout.with(new Map([...drained].map((name) => [name, undefined])));
  const troubles: Trouble[] = [];
  const blocks = ({ workload: subject, name: pod, node }: Pod, why: string, advice: string): void => {
    troubles.push({ kind: 'blocks the drain', subject, pod, nodes: [node], why, advice });
  };

  const firstBudget = new Map<Pod, DisruptionBudget>();
  for (const budget of budgets) {
    const near = leaving.get(budget.namespace) ?? [];
    layout.effort.spend(1 + near.length * stepsOf(budget.selector));
    const pods = near.filter((pod) => matches(budget.selector, pod));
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
