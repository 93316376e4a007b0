import { HOSTNAME } from '../../../providers/names.ts';
import { nodeRulesOf, nodesFor, offTheirNodes, withRules } from '../fit.ts';
import { remembered } from '../groups.ts';
import type { Layout, Place } from '../layout.ts';
import type { Pod } from '../pod.ts';
import { amountOf, sumOf, type Resources } from '../../../providers/resources.ts';
import { valueAt } from '../selector.ts';
import { listed } from '../wording.ts';
import type { Workloads } from '../workloads.ts';

// Pods that need a new place at the same time may take each other's, in an order that nobody can foresee.

/** Some Pods that leave their Nodes together: a tenant's replicas, or launcher Pods. */
export class Contest {
  private readonly used = new Map<string, Resources>();
  private readonly demands = new Map<string, number[]>();
  private readonly rivals = new Map<Pod, Pod[]>();

  constructor(
    private readonly leaving: readonly Pod[],
    private readonly workloads: Workloads,
  ) {}

  /** Those of the others whose place bears on where this one may go. */
  rivalsOf(pod: Pod): Pod[] {
    const { workloads } = this;
    const { spreads, antiAffinities, affinities } = pod.rules;
    const isRival = (other: Pod): boolean =>
      spreads.some((spread) => workloads.countedBy(spread).includes(other)) ||
      [...antiAffinities, ...affinities].some((term) => workloads.selects(term, other)) ||
      other.rules.antiAffinities.some((term) => workloads.selects(term, pod));
    return remembered(this.rivals, pod, () => this.leaving.filter((other) => other.uid !== pod.uid && isRival(other)));
  }

  /** Whether it fits beside what is there now. */
  hasRoom(pod: Pod, place: Place): boolean {
    return this.slack(pod, place).every(([, left]) => left >= 0);
  }

  /** Every place that may take it at some time, wherever its rivals go. `self` is the Pod that it replaces, if that ends first. */
  mayTake(pod: Pod, layout: Layout, self: readonly Pod[]): Place[] {
    const rivals = this.rivalsOf(pod);
    const hopeful = rivals.length > 0 ? withRules(pod, { spreads: [], affinities: [] }) : pod;
    const places = nodesFor(hopeful, this.workloads, layout, offTheirNodes([...self, ...rivals]));
    return places.filter((place) => this.hasRoom(pod, place));
  }

  /** Why it may get none of these places, if so. `inOrder`: the places are those left by rivals that have gone before. */
  doubtAbout(pod: Pod, places: readonly Place[], inOrder: boolean): string | undefined {
    if (pod.rules.unknown) return `it has ${pod.rules.unknown}`;
    const rivals = this.rivalsOf(pod);
    if (rivals.length > 0 && !(inOrder && this.areAlike(pod, rivals)) && !outnumber(places, pod, rivals)) {
      return `that depends on where ${listed(rivals.map(({ name }) => name))} will go`;
    }
    let toFill = 0;
    const hasSpare = places.some((place) => (toFill += this.podsToFill(pod, place)) >= this.leaving.length);
    return hasSpare ? undefined : 'there may not be room for all that must move';
  }

  /** Replicas fill the domains of one key to the same level, whichever the scheduler picks first. */
  private areAlike(pod: Pod, rivals: readonly Pod[]): boolean {
    const { spreads, antiAffinities, affinities } = pod.rules;
    const keys = new Set([...spreads, ...antiAffinities.filter(({ key }) => key !== HOSTNAME)].map(({ key }) => key));
    const shapeOf = (each: Pod): string =>
      JSON.stringify([each.workload, each.rules, nodeRulesOf(each, this.workloads)]);
    const shape = shapeOf(pod);
    return keys.size <= 1 && affinities.length === 0 && rivals.every((rival) => shapeOf(rival) === shape);
  }

  /** What would be left of each resource that the Pod asks for. */
  private slack({ rules: { requests } }: Pod, { name, allocatable }: Place): [string, number][] {
    if (!allocatable) return [];
    const used = remembered(this.used, name, () =>
      sumOf(this.workloads.podsOn(name).map(({ rules }) => rules.requests)),
    );
    return Object.entries(requests).flatMap(([resource, amount]): [string, number][] =>
      amount > 0 ? [[resource, amountOf(allocatable, resource) - amountOf(used, resource) - amount]] : [],
    );
  }

  /** The fewest of the others that could leave no room for it there. */
  private podsToFill(pod: Pod, place: Place): number {
    const counts = this.slack(pod, place).map(([resource, left]) => {
      const largestFirst = remembered(this.demands, resource, () =>
        this.leaving.map(({ rules }) => amountOf(rules.requests, resource)).sort((a, b) => b - a),
      );
      const own = largestFirst.indexOf(amountOf(pod.rules.requests, resource));
      let sum = 0;
      return largestFirst.filter((_, i) => i !== own).findIndex((amount) => (sum += amount) > left) + 1 || Infinity;
    });
    return Math.min(...counts);
  }
}

/** Under anti-affinity by one key, each rival closes one domain. */
function outnumber(places: readonly Place[], pod: Pod, rivals: readonly Pod[]): boolean {
  const { spreads, affinities } = pod.rules;
  const [key, second] = new Set([pod, ...rivals].flatMap(({ rules }) => rules.antiAffinities.map((term) => term.key)));
  if (key === undefined || second !== undefined || spreads.length + affinities.length > 0) return false;
  return new Set(places.map((place) => valueAt(place, key) ?? place)).size > rivals.length;
}
