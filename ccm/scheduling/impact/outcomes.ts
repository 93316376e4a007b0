import type { WholeHost } from '../../../providers/placement.ts';
import { CannotTell } from '../effort.ts';
import { nodeRulesOf } from '../fit.ts';
import { remembered } from '../groups.ts';
import type { Layout, Place } from '../layout.ts';
import type { Pod } from '../pod.ts';
import { valueAt } from '../selector.ts';
import type { Move, Snapshot } from '../stranded.ts';
import { zoneOf } from '../topology.ts';
import type { Guest } from './scene.ts';

// The ways in which VMs could land, cut down to those that differ for the tenant.

/** Hosts that would give a Node the same labels, as far as any rule can tell. */
export interface Landing {
  /** Equal for equal labels, whichever Node gets them. */
  id: string;
  place: Place;
  hosts: WholeHost[];
  /** The labels that would change, of those that matter. */
  changes: string[];
  /** The VM prefers another place, and has one. */
  unlikely: boolean;
}

/** The landings that change something, of some VMs. The other Nodes are as they were. */
export type Outcome = readonly Landing[];

/** The topology keys of the spreads and affinities that these Pods have, or that count them. */
export function topologyKeysOf(pods: readonly Pod[], { workloads, layout }: Snapshot): Set<string> {
  const these = new Set(pods);
  const own = pods.flatMap(({ rules }) => [...rules.spreads, ...rules.antiAffinities, ...rules.affinities]);
  const keys = new Set(own.map(({ key }) => key));
  const owners = [...workloads.podsWith('spread'), ...workloads.podsWith('antiAffinity')];
  for (const term of new Set(owners.flatMap(({ rules }) => [...rules.spreads, ...rules.antiAffinities]))) {
    if (keys.has(term.key)) continue;
    const counted = layout.effort.judge(() =>
      'maxSkew' in term ? workloads.countedBy(term) : workloads.selectedBy(term),
    );
    if (counted instanceof CannotTell || counted.some((pod) => these.has(pod))) keys.add(term.key);
  }
  return keys;
}

/** The labels of these Nodes whose change some Pod or volume could notice. */
export function keysThatMatter(nodes: readonly string[], snapshot: Snapshot): string[] {
  const { workloads, layout, isHostLabel } = snapshot;
  const pods = [...nodes, ''].flatMap((node) => workloads.podsOn(node));
  const rest = layout.with(new Map(nodes.map((node) => [node, undefined])));
  const rules = new Set([
    ...pods.flatMap((pod) => nodeRulesOf(pod, workloads)),
    ...[...workloads.volumesByRule.keys()].filter((rule) => !rest.hasNodeFor(rule)),
  ]);
  const keys = topologyKeysOf(pods, snapshot);
  for (const { clauses } of rules) for (const { key } of clauses.flat(2)) keys.add(key);
  return [...keys].filter(isHostLabel);
}

/** `staysIn`: the zone that the VM is likely to stay in. */
export function landingsOn(
  hosts: readonly WholeHost[],
  guest: Guest,
  { now, keys, staysIn }: { now: Place; keys: readonly string[]; staysIn?: string },
): Landing[] {
  const byId = new Map<string, Landing>();
  for (const host of hosts) {
    const place = { ...now, labels: guest.placeOn(host).labels };
    const id = JSON.stringify(keys.map((key) => valueAt(place, key)));
    const changes = keys.filter((key) => valueAt(place, key) !== valueAt(now, key));
    const landing = remembered(byId, id, () => ({ id, place, hosts: [], changes, unlikely: true }));
    landing.hosts.push(host);
    landing.unlikely &&= staysIn !== undefined && zoneOf(host) !== staysIn;
  }
  return [...byId.values()];
}

const changesSome = ({ changes }: Landing): boolean => changes.length > 0;

/** Each VM by itself, which is also how a drain begins; then all as near to each place as they can, which empties a zone or crowds one. */
export function firstOutcomes(byVm: readonly (readonly Landing[])[]): Outcome[] {
  const together = [...new Set(byVm.flat().map(({ id }) => id))].map((id) =>
    byVm.flatMap((own) => own.find((landing) => landing.id === id) ?? own.find(changesSome) ?? []).filter(changesSome),
  );
  const alone = byVm.flat().filter(changesSome);
  return [...alone.map((landing) => [landing]), ...together.filter(({ length }) => length > 1)];
}

/** Every combination in which several Nodes change, or nothing if there are too many. */
export function allOutcomes(byVm: readonly (readonly Landing[])[], most: number): Outcome[] | undefined {
  let outcomes: Outcome[] = [[]];
  for (const own of byVm.filter(({ length }) => length > 0)) {
    if (outcomes.length * own.length > most) return undefined;
    outcomes = outcomes.flatMap((outcome) => own.map((landing) => [...outcome, landing].filter(changesSome)));
  }
  return outcomes.filter(({ length }) => length > 1);
}

export const movedBy = (outcome: Outcome, before: Layout): Move => ({
  before,
  after: before.with(new Map(outcome.map(({ place }) => [place.name, place]))),
  nodes: outcome.map(({ place }) => place.name),
});
