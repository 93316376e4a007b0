import { append } from './groups.ts';
import type { Layout, Place } from './layout.ts';
import type { NodeRule } from './node-rule.ts';
import type { Pod, Rules, Spread } from './pod.ts';
import { matches, valueAt } from './selector.ts';
import type { Workloads } from './workloads.ts';

// Where kube-scheduler would let a Pod go, leaving aside room and the rules that `Rules.unknown` names.

/** Pods that are taken to be on another Node than they are; the empty name is none. */
export type Moved = ReadonlyMap<Pod, string>;
const UNMOVED: Moved = new Map();

type Test = (node: Place) => boolean;

export interface Tally {
  /** The counted Pods in each domain that has any. */
  counts: ReadonlyMap<string, number>;
  /** What skew is measured from. */
  least: number;
  most: number;
}

export function tally(spread: Spread, workloads: Workloads, layout: Layout, moved = UNMOVED): Tally {
  const domains = layout.domains(spread);
  const pods = workloads.countedBy(spread);
  const counts = new Map<string, number>();
  layout.effort.spend(pods.length);
  for (const pod of pods) {
    const domain = domains.byNode.get(moved.get(pod) ?? pod.node);
    if (domain !== undefined) counts.set(domain, (counts.get(domain) ?? 0) + 1);
  }
  let [least, most] = [Infinity, 0];
  for (const count of counts.values()) [least, most] = [Math.min(least, count), Math.max(most, count)];
  const someEmpty = counts.size < domains.count || domains.count < spread.minDomains;
  return { counts, least: someEmpty ? 0 : least, most };
}

function spreadTest(spread: Spread, pod: Pod, { counts, least }: Tally): Test {
  const itself = spread.selector && matches(spread.selector, pod) ? 1 : 0;
  return (node) => {
    const domain = valueAt(node, spread.key);
    return domain !== undefined && (counts.get(domain) ?? 0) + itself - least <= spread.maxSkew;
  };
}

function domainOf(pod: Pod, key: string, layout: Layout, moved: Moved): string | undefined {
  const node = layout.get(moved.get(pod) ?? pod.node);
  return node && valueAt(node, key);
}

/** Anti-affinity closes domains to a Pod: its own, and that of the Pods already there. */
function antiAffinityTests(pod: Pod, workloads: Workloads, layout: Layout, moved: Moved): Test[] {
  const closed = new Map<string, (string | undefined)[]>();
  const close = (key: string, other: Pod): void => append(closed, key, domainOf(other, key, layout, moved));
  for (const term of pod.rules.antiAffinities) for (const other of workloads.selectedBy(term)) close(term.key, other);
  for (const other of workloads.podsWith('antiAffinity')) {
    for (const term of other.rules.antiAffinities) if (workloads.selects(term, pod)) close(term.key, other);
  }
  return [...closed].map(([key, all]) => {
    const domains = new Set(all.filter((domain) => domain !== undefined));
    return (node) => {
      const domain = valueAt(node, key);
      return domain === undefined || !domains.has(domain);
    };
  });
}

/** Only a Pod that every term selects counts. With none anywhere, a Pod that selects itself may be the first. */
function affinityTests(pod: Pod, workloads: Workloads, layout: Layout, moved: Moved): Test[] {
  const { affinities } = pod.rules;
  if (!affinities[0]) return [];
  const isSought = (other: Pod): boolean => affinities.every((term) => workloads.selects(term, other));
  const sought = workloads.selectedBy(affinities[0]).filter(isSought);
  const open = affinities.map(({ key }) => ({
    key,
    domains: new Set(sought.flatMap((other) => domainOf(other, key, layout, moved) ?? [])),
  }));
  const isFirst = open.every(({ domains }) => domains.size === 0) && isSought(pod);
  return open.map(({ key, domains }) => (node) => {
    const domain = valueAt(node, key);
    return domain !== undefined && (isFirst || domains.has(domain));
  });
}

export const nodeRulesOf = (pod: Pod, workloads: Workloads): NodeRule[] => [
  pod.rules.node,
  ...workloads.volumesOf(pod).map(({ rule }) => rule),
];

/** Whether some Node takes the Pod with all of its volumes, leaving other Pods aside. */
export const hasHomeIn = (layout: Layout, pod: Pod, workloads: Workloads): boolean =>
  layout.hasNodeForAll(nodeRulesOf(pod, workloads), pod.rules.tolerations);

/** The Nodes for a Pod that has none: it is not among the scheduled ones of `workloads`, or `moved` takes it off. */
export function nodesFor(pod: Pod, workloads: Workloads, layout: Layout, moved = UNMOVED): Place[] {
  const rules = nodeRulesOf(pod, workloads);
  const tests = [
    ...pod.rules.spreads.map((spread) => spreadTest(spread, pod, tally(spread, workloads, layout, moved))),
    ...antiAffinityTests(pod, workloads, layout, moved),
    ...affinityTests(pod, workloads, layout, moved),
  ];
  layout.effort.spend(layout.nodes.length * tests.length);
  return layout.nodes.filter(
    (node) =>
      layout.tolerates(pod.rules.tolerations, node) &&
      rules.every((rule) => layout.allows(rule, node)) &&
      tests.every((test) => test(node)),
  );
}

/** The same Pod with some of its rules replaced. */
export const withRules = (pod: Pod, rules: Partial<Rules>): Pod => ({ ...pod, rules: { ...pod.rules, ...rules } });

export const offTheirNodes = (pods: readonly Pod[]): Map<Pod, string> => new Map(pods.map((pod) => [pod, '']));
