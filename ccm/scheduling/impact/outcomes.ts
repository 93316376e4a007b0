import type { WholeHost } from '../../../providers/placement.ts';
import { remembered } from '../groups.ts';
import type { Place } from '../layout.ts';
import type { IsHostLabel } from '../node-rule.ts';
import { valueAt } from '../selector.ts';
import { zoneOf } from '../topology.ts';
import type { Workloads } from '../workloads.ts';
import type { Landings } from './landings.ts';
import type { Guest } from './scene.ts';

// The ways in which a host's VMs could land, cut down to those that differ for the tenant.

/** Hosts that would give a Node the same labels, as far as any rule can tell. */
export interface Landing {
  /** Equal for equal labels, whichever Node gets them. */
  id: string;
  place: Place;
  hosts: WholeHost[];
  leavesZone: boolean;
  /** The VM prefers another place, and has one. */
  unlikely: boolean;
}

/** The labels that some Pod or volume is placed by. */
export function keysInUse(workloads: Workloads, isHostLabel: IsHostLabel): string[] {
  const keys = new Set<string>();
  const rules = new Set(workloads.volumesByRule.keys());
  for (const { node, spreads, antiAffinities } of new Set(
    (['node', 'spread', 'antiAffinity'] as const).flatMap((kind) => workloads.podsWith(kind)).map((pod) => pod.rules),
  )) {
    rules.add(node);
    for (const { key } of [...spreads, ...antiAffinities]) keys.add(key);
  }
  for (const { clauses } of rules) for (const { key } of clauses.flat(2)) keys.add(key);
  return [...keys].filter(isHostLabel);
}

export function landingsOf(
  guest: Guest,
  { hosts, staysInZone }: Landings,
  { keys, zone }: { keys: readonly string[]; zone: string | undefined },
): Landing[] {
  const byId = new Map<string, Landing>();
  for (const host of hosts) {
    const place = guest.placeOn(host);
    const id = JSON.stringify([zoneOf(host), ...keys.map((key) => valueAt(place, key))]);
    const leavesZone = zoneOf(host) !== zone;
    remembered(byId, id, () => ({ id, place, hosts: [], leavesZone, unlikely: leavesZone && staysInZone })).hosts.push(
      host,
    );
  }
  return [...byId.values()];
}

/**
 * Trying every combination would take too long. Each VM lands everywhere by itself, which is also how a drain begins;
 * then all land together, as near to each place as they can, which is what empties a zone or crowds one.
 */
export function outcomesOf(byVm: readonly (readonly Landing[])[]): Landing[][] {
  const alone = byVm.flat().map((landing) => [landing]);
  if (byVm.length < 2) return alone;
  const together = (choices: readonly (readonly Landing[])[]): Landing[][] =>
    [...new Set(choices.flat().map(({ id }) => id))].map((id) =>
      choices.flatMap((own) => own.find((landing) => landing.id === id) ?? farthest(own) ?? []),
    );
  const likely = byVm.map((own) => own.filter(({ unlikely }) => !unlikely));
  return [...alone, ...together(byVm), ...(byVm.flat().some(({ unlikely }) => unlikely) ? together(likely) : [])];
}

const farthest = (landings: readonly Landing[]): Landing | undefined =>
  landings.find(({ leavesZone }) => leavesZone) ?? landings[0];
