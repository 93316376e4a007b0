import { Drains, type HostImpact } from './drain.ts';
import { byVerdict, worstOf, type Verdict } from './harm.ts';
import { inOrder } from '../wording.ts';
import { zoneImpact, type ZoneImpact } from './outage.ts';
import type { Scene } from './scene.ts';

export interface Question {
  host?: string;
  zone?: string;
}

/** The same for one host, one zone, and all of both. Worst first. */
export interface Impact {
  verdict: Verdict;
  hosts: HostImpact[];
  zones: ZoneImpact[];
  /** What could not be read or judged. */
  unknown: string[];
}

/** With neither a host nor a zone, it judges each that is in use. `unknown`: what the scene is known to lack. */
export function impactOn(scene: Scene, { host, zone }: Question, unknown: readonly string[]): Impact {
  const all = host === undefined && zone === undefined;
  const inUse = new Set(scene.guests.map(({ machine }) => machine.host));
  const hosts = scene.hosts.filter(({ name }) => (all ? inUse.has(name) : name === host));
  const zones = all ? [...new Set(scene.zones.values())] : zone === undefined ? [] : [zone];
  const drains = hosts.length > 0 ? new Drains(scene) : undefined;
  const ranked = <T extends { name: string; verdict: Verdict }>(items: T[]): T[] =>
    items
      .map((item) => (unknown.length > 0 ? { ...item, verdict: worstOf([item.verdict, 'unknown']) } : item))
      .sort((a, b) => byVerdict(a, b) || inOrder(a.name, b.name));
  const judged = {
    hosts: ranked(hosts.flatMap((each) => drains?.of(each) ?? [])),
    zones: ranked(zones.map((name) => zoneImpact(name, scene))),
  };
  const verdicts = [...judged.hosts, ...judged.zones].map(({ verdict }) => verdict);
  return {
    verdict: worstOf(unknown.length > 0 ? [...verdicts, 'unknown'] : verdicts),
    ...judged,
    unknown: [...unknown],
  };
}
