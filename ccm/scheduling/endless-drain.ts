import { keyOf } from '../../informers/cache/store.ts';
import type { DisruptionBudget } from './disruption-budget.ts';
import { CannotTell } from './effort.ts';
import { nodesFor, offTheirNodes, tally, withRules } from './fit.ts';
import { append } from './groups.ts';
import { cordoned, type Place } from './layout.ts';
import { belongsToNode, hasSuccessor, type Pod, type Spread } from './pod.ts';
import { valueAt } from './selector.ts';
import type { Snapshot } from './stranded.ts';

// Whether a drain of a Node can never end. Each guess here is the hopeful one, so that "never" is certain.

export interface EndlessDrain {
  pod: Pod;
  budget: DisruptionBudget;
  /** One clause that names both. */
  why: string;
}

/** Of a budget's Ready Pods on the Node, those whose eviction it would never earn back. */
function irreplaceable(
  budget: DisruptionBudget,
  pods: readonly Pod[],
  node: Place,
  snapshot: Snapshot,
): readonly Pod[] {
  const { workloads } = snapshot;
  const layout = snapshot.layout.lasting.with(new Map([[node.name, cordoned({ ...node, taints: [] })]]));
  if (layout.nodes.some(({ labelsCut }) => labelsCut) || pods.some(({ rules }) => rules.unknown)) return [];
  const emptied = offTheirNodes(workloads.podsOn(node.name));
  const takers = (pod: Pod): Place[] =>
    hasSuccessor(pod) ? nodesFor(withRules(pod, { spreads: [], affinities: [] }), workloads, layout, emptied) : [];
  const homeless = pods.filter((pod) => takers(pod).length === 0);

  // If a spread lets no successor be the first, its counts stay as they are, unless other Pods change them.
  const allowedBy = (spread: Spread, pod: Pod): Set<Place> => {
    const counted = workloads.countedBy(spread);
    if (counted.some((other) => other.node === node.name && !pods.includes(other))) return new Set(layout.nodes);
    const itself = spread.selector && counted.includes(pod) ? 1 : 0;
    const { least } = tally(spread, workloads, layout, offTheirNodes([pod]));
    const { counts } = tally(spread, workloads, layout, emptied);
    const skewOn = (place: Place): number => (counts.get(valueAt(place, spread.key) ?? '') ?? 0) + itself - least;
    return new Set(layout.nodes.filter((place) => skewOn(place) <= spread.maxSkew));
  };
  const canBeFirst = (pod: Pod): boolean => {
    const allowed = pod.rules.spreads.map((spread) => allowedBy(spread, pod));
    return takers(pod).some((place) => allowed.every((places) => places.has(place)));
  };
  return budget.healthy < budget.expected || pods.some(canBeFirst) ? homeless : pods;
}

function heldBy(budget: DisruptionBudget, pods: Pod[], node: Place, snapshot: Snapshot): EndlessDrain | undefined {
  if (!budget.observed) return undefined;
  const spare = Math.max(budget.allowed, budget.expected - budget.desired);
  const held = (pod: Pod | undefined, reason: string): EndlessDrain | undefined =>
    pod && { pod, budget, why: `budget ${keyOf(budget)} can never let Pod ${pod.name} go: ${reason}` };
  if (spare <= 0) {
    const pod = pods.find(({ ready }) => ready || !budget.alwaysFreesUnready);
    return held(pod, 'it needs all of its Pods');
  }
  const ready = pods.filter((pod) => pod.ready);
  if (ready.length <= spare) return undefined;
  return held(irreplaceable(budget, ready, node, snapshot)[spare], 'no other Node takes a successor');
}

/**
 * A Pod that the Eviction API will refuse for as long as the tenant's workloads, budgets and Nodes stay what they are,
 * though every Pod turned Ready and every other Node were up and open. Nothing if there is none, or if that is unsure.
 * It spends what `Effort.judge` allows for one object.
 */
export function endlessDrain(snapshot: Snapshot, name: string): EndlessDrain | undefined {
  const { workloads, layout } = snapshot;
  const node = layout.get(name);
  if (!node) return undefined;
  const found = layout.effort.judge(() => {
    const byBudget = new Map<DisruptionBudget, Pod[]>();
    for (const pod of workloads.podsOn(name)) {
      const [budget, second] = belongsToNode(pod) || pod.rules.oversized ? [] : workloads.budgetsOf(pod);
      if (budget && second) {
        return { pod, budget, why: `budgets ${keyOf(budget)} and ${second.name} both select Pod ${pod.name}` };
      }
      if (budget) append(byBudget, budget, pod);
    }
    for (const [budget, pods] of byBudget) {
      const held = heldBy(budget, pods, node, snapshot);
      if (held) return held;
    }
    return undefined;
  });
  return found instanceof CannotTell ? undefined : found;
}
