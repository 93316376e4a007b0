import { append } from './groups.ts';
import type { Layout, Place } from './layout.ts';
import type { NodeRule } from './node-rule.ts';
import type { Pod, Spread } from './pod.ts';
import { matches, stepsOf, valueAt } from './selector.ts';
import type { Workloads } from './workloads.ts';

// Where kube-scheduler would let a Pod go, leaving aside room, ports and Pod affinity.

export interface Tally {
  /** The counted Pods in each domain that has any. */
  counts: ReadonlyMap<string, number>;
  /** What skew is measured from. */
  least: number;
  most: number;
}

export function tally(spread: Spread, workloads: Workloads, layout: Layout): Tally {
  const domains = layout.domains(spread);
  const pods = workloads.countedBy(spread);
  const counts = new Map<string, number>();
  layout.effort.spend(pods.length);
  for (const { node } of pods) {
    const domain = domains.byNode.get(node);
    if (domain !== undefined) counts.set(domain, (counts.get(domain) ?? 0) + 1);
  }
  let [least, most] = [Infinity, 0];
  for (const count of counts.values()) [least, most] = [Math.min(least, count), Math.max(most, count)];
  const someEmpty = counts.size < domains.count || domains.count < spread.minDomains;
  return { counts, least: someEmpty ? 0 : least, most };
}

function spreadTest(spread: Spread, pod: Pod, workloads: Workloads, layout: Layout): (node: Place) => boolean {
  const { counts, least } = tally(spread, workloads, layout);
  const itself = spread.selector && matches(spread.selector, pod) ? 1 : 0;
  return (node) => {
    const domain = valueAt(node, spread.key);
    return domain !== undefined && (counts.get(domain) ?? 0) + itself - least <= spread.maxSkew;
  };
}

/** By topology key, the domains that anti-affinity closes to a Pod: its own, and that of the Pods already there. */
function closedDomains(pod: Pod, workloads: Workloads, layout: Layout): [string, Set<string>][] {
  const closed = new Map<string, string[]>();
  const close = (key: string, other: Pod): void => {
    const node = layout.get(other.node);
    const domain = node && valueAt(node, key);
    if (domain !== undefined) append(closed, key, domain);
  };
  for (const term of pod.rules.antiAffinities) for (const other of workloads.shunnedBy(term)) close(term.key, other);
  for (const other of workloads.podsWith('antiAffinity')) {
    for (const term of other.rules.antiAffinities) {
      layout.effort.spend(stepsOf(term.selector));
      if (matches(term.selector, pod) && workloads.reaches(term, pod.namespace)) close(term.key, other);
    }
  }
  return [...closed].map(([key, domains]) => [key, new Set(domains)]);
}

const nodeRulesOf = (pod: Pod, workloads: Workloads): NodeRule[] => [
  pod.rules.node,
  ...workloads.volumesOf(pod).map(({ rule }) => rule),
];

/** Whether some Node takes the Pod with all of its volumes, leaving other Pods aside. */
export const hasHomeIn = (layout: Layout, pod: Pod, workloads: Workloads): boolean =>
  layout.hasNodeForAll(nodeRulesOf(pod, workloads), pod.rules.tolerations);

/** The Nodes for a Pod that is not yet among the scheduled ones of `workloads`. */
export function nodesFor(pod: Pod, workloads: Workloads, layout: Layout): Place[] {
  const rules = nodeRulesOf(pod, workloads);
  const spreads = pod.rules.spreads.map((spread) => spreadTest(spread, pod, workloads, layout));
  const closed = closedDomains(pod, workloads, layout);
  const isClosed = (node: Place): boolean =>
    closed.some(([key, domains]) => {
      const domain = valueAt(node, key);
      return domain !== undefined && domains.has(domain);
    });
  layout.effort.spend(layout.nodes.length * (spreads.length + closed.length));
  return layout.nodes.filter(
    (node) =>
      layout.tolerates(pod.rules.tolerations, node) &&
      rules.every((rule) => layout.allows(rule, node)) &&
      spreads.every((test) => test(node)) &&
      !isClosed(node),
  );
}
