import { keyOf } from '../../informers/cache/store.ts';
import { CannotTell } from './effort.ts';
import { groupBy } from './groups.ts';
import { Layout, type Place } from './layout.ts';
import { TOO_LONG } from './shapes.ts';
import { canStrand, strandedBy, unjudged, type Snapshot } from './stranded.ts';
import type { Volume } from './volume.ts';
import { needsInWords } from './wording.ts';

/** A Node is tied while some of its tenant's work would be stranded on some host. */
export interface Tie<H> {
  /** The Node's labels that decide it. */
  keys: string[];
  /** The hosts on which nothing is stranded. */
  hosts: H[];
  /** One thing that would be, in words. */
  by: string;
}

export interface TieQuestion<H> {
  /** The Node as it should be on its present host. Its own labels do not count: the tenant can write those. */
  node: Place;
  hosts: readonly H[];
  /** Equal for hosts that would give these labels the same values. */
  classOf(host: H, keys: readonly string[]): string;
  placeOn(host: H): Place;
  /** Whether another Node may be about to leave its place. */
  isLeaving(node: string): boolean;
}

function keysThatMatter(node: string, { workloads, layout, isHostLabel }: Snapshot): string[] {
  const pods = [...workloads.podsOn(node).filter(canStrand), ...workloads.podsOn('')];
  const tooLong = pods.find(({ rules }) => rules.oversized);
  if (tooLong) throw new CannotTell(unjudged(tooLong, new CannotTell(TOO_LONG)));
  const keys = new Set<string>();
  for (const { clauses, steps } of new Set([
    ...pods.map(({ rules }) => rules.node),
    ...workloads.volumesByRule.keys(),
  ])) {
    layout.effort.spend(steps);
    for (const { key } of clauses.flat(2)) keys.add(key);
  }
  const volume = pods.flatMap((pod) => workloads.volumesOf(pod)).find(({ oversized }) => oversized);
  if (volume) throw new CannotTell(unjudged(volume, new CannotTell(TOO_LONG)));
  return [...keys].filter(isHostLabel);
}

/**
 * Nothing for a Node that is free to go anywhere. A volume that is not in use, or a Pending Pod, ties the first by name of
 * the Nodes that fit it: each alone could leave, but a drain moves several at once. Throws `CannotTell`.
 */
export function tieOf<H>(question: TieQuestion<H>, snapshot: Snapshot): Tie<H> | undefined {
  const { node, hosts } = question;
  const { workloads, layout, isHostLabel } = snapshot;
  const keys = keysThatMatter(node.name, snapshot);
  if (keys.length === 0) return undefined;
  const ahead = layout.nodes.filter(({ name }) => name < node.name && !question.isLeaving(name));
  const before = new Layout([...ahead, node], layout.effort);
  const usedElsewhere = (volume: Volume): boolean =>
    workloads.usersOf(volume).every((pod) => pod.node !== node.name) &&
    workloads.usersOf(volume).some((pod) => !pod.terminating && layout.get(pod.node) !== undefined);
  const tie: Tie<H> = { keys, hosts: [], by: '' };
  for (const [first, ...others] of groupBy(hosts, (host) => question.classOf(host, keys)).values()) {
    if (!first) continue;
    const after = new Layout([...ahead, question.placeOn(first)], layout.effort);
    const { pods, volumes, unknown } = strandedBy({ before, after, nodes: [node.name] }, workloads, isHostLabel);
    const [volume, pod] = [volumes.find((found) => !usedElsewhere(found.volume)), pods[0]];
    if (volume) tie.by ||= `claim ${keyOf(volume.volume.claim)} needs ${needsInWords(volume.unmet)}`;
    else if (pod) tie.by ||= `Pod ${keyOf(pod.pod)} needs ${needsInWords(pod.unmet)}`;
    else if (unknown[0]) throw new CannotTell(unknown[0]);
    else tie.hosts.push(first, ...others);
  }
  return tie.by ? tie : undefined;
}
