import { inOrder, listed } from '../wording.ts';
import { drainImpact, type HostImpact } from './drain.ts';
import { byVerdict, worstOf, type Verdict } from './harm.ts';
import { HostFilter } from './landings.ts';
import { zoneImpact, type ZoneImpact } from './outage.ts';
import type { Scene } from './scene.ts';

export interface Question {
  /** They are drained together. */
  hosts?: readonly string[];
  zone?: string;
}

/** The same for some hosts, one zone, and all of both. Worst first. */
export interface Impact {
  verdict: Verdict;
  hosts: HostImpact[];
  zones: ZoneImpact[];
  /** What could not be read or judged. */
  unknown: string[];
  /** What was judged on less than the whole. */
  notes: string[];
}

const MOST_UNKNOWN = 20;

function notesOn({ guests }: Scene, hosts: readonly HostImpact[]): string[] {
  const judged = new Set(hosts.flatMap(({ vms }) => vms.map(({ name }) => name)));
  const bare = guests.flatMap(({ machine: { name, launcher } }) => (judged.has(name) && !launcher ? name : []));
  return bare.length > 0
    ? [`no launcher Pod of ${listed(bare)} could be read, so the VMI's own rules are used; fewer hosts may fit`]
    : [];
}

/** With neither hosts nor a zone, it judges each that is in use, by itself. `lacking`: what the scene is known to lack. */
export function impactOn(scene: Scene, { hosts: asked, zone }: Question, lacking: readonly string[]): Impact {
  const all = asked === undefined && zone === undefined;
  const wanted = new Set(all ? scene.guests.map(({ machine }) => machine.host) : asked);
  const named = scene.hosts.filter(({ name }) => wanted.has(name));
  const drains = all ? named.map((host) => [host]) : [named];
  const hostFilter = new HostFilter(scene);
  const ranked = <T extends { name: string; verdict: Verdict }>(items: T[]): T[] =>
    items
      .map((item) => (lacking.length > 0 ? { ...item, verdict: worstOf([item.verdict, 'unknown']) } : item))
      .sort((a, b) => byVerdict(a, b) || inOrder(a.name, b.name));
  const zoneNames = all ? [...new Set(scene.zones.values())] : zone === undefined ? [] : [zone];
  const zones = ranked(zoneNames.map((name) => zoneImpact(name, scene)));
  const hosts = ranked(
    drains.flatMap((together) => (together.length > 0 ? drainImpact(together, scene, hostFilter) : [])),
  );
  const doubts = [...new Set([...lacking, ...hosts.flatMap((host) => host.unknown)])];
  const unknown = doubts.slice(0, MOST_UNKNOWN);
  if (doubts.length > MOST_UNKNOWN) unknown.push(`${doubts.length - MOST_UNKNOWN} more`);
  const verdict = worstOf([
    ...[...hosts, ...zones].map((each) => each.verdict),
    unknown.length > 0 ? 'unknown' : 'none',
  ]);
  return { verdict, hosts, zones, unknown, notes: notesOn(scene, hosts) };
}
