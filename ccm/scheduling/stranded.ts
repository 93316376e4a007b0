import { keyOf } from '../../informers/cache/store.ts';
import { CannotTell } from './effort.ts';
import { hasHomeIn } from './fit.ts';
import type { Layout, Place } from './layout.ts';
import { mentions, unmetByMove, type IsHostLabel, type NodeRule } from './node-rule.ts';
import { belongsToNode, type Pod } from './pod.ts';
import type { Requirement } from './selector.ts';
import { TOO_LONG } from './shapes.ts';
import { TOPOLOGY_LABELS } from './topology.ts';
import type { Volume } from './volume.ts';
import type { Workloads } from './workloads.ts';

// What no longer fits where it is, because of labels that follow a VM.

/** A tenant at one moment, real or foreseen. */
export interface Snapshot {
  workloads: Workloads;
  layout: Layout;
  isHostLabel: IsHostLabel;
}

export interface StrandedPod {
  pod: Pod;
  /** Absent if it needs a Node, and none fits. */
  node?: Place;
  unmet: readonly Requirement[];
  /** Whether another Node takes it, with its volumes, so that deleting the Pod is a way out. */
  hasHome: boolean;
}

export interface StrandedVolume {
  volume: Volume;
  /** The Pods that use it on a Node that it does not fit. With none, no Node that it fits would take its Pod. */
  users: { pod: Pod; node: Place }[];
  unmet: readonly Requirement[];
  /** Whether each user has a home. */
  hasHome: boolean;
}

export type StrandedWork = StrandedPod | StrandedVolume;

export const nameOfStranded = (found: StrandedWork): string =>
  'pod' in found ? `Pod ${keyOf(found.pod)}` : `claim ${keyOf(found.volume.claim)}`;

export interface Stranded {
  pods: StrandedPod[];
  volumes: StrandedVolume[];
  /** What could not be read or judged, so that there may be more. */
  unknown: string[];
}

/** A Pod on its way out needs no help, and a DaemonSet removes its own Pod from a Node that no longer fits. */
export const canStrand = (pod: Pod): boolean => !pod.terminating && pod.workload.kind !== 'DaemonSet';

function unmetOn(rule: NodeRule, node: Place, { layout, isHostLabel }: Snapshot): Requirement[] | undefined {
  if (layout.allows(rule, node)) return undefined;
  layout.effort.spend(rule.steps * 4);
  if (node.labelsCut && mentions(rule, (key) => !isHostLabel(key))) {
    throw new CannotTell(`Node ${node.name} has too many labels`);
  }
  if (node.tooLarge && mentions(rule, (key) => !TOPOLOGY_LABELS.includes(key))) {
    throw new CannotTell(`Node ${node.name} is too large`);
  }
  return unmetByMove(rule, node, isHostLabel);
}

/** What keeps a rule from the first of these Nodes that would fit it if its VM ran elsewhere. */
function unmetOnNearest(rule: NodeRule, nodes: readonly Place[], snapshot: Snapshot): Requirement[] | undefined {
  const nearest = nodes.find((node) => unmetOn(rule, node, snapshot));
  return nearest && unmetOn(rule, nearest, snapshot);
}

/** It has none yet; or it is going, by itself or with its Node, and stands in for the Pod that its controller will make. */
function needsNode(pod: Pod, layout: Layout): boolean {
  if (belongsToNode(pod)) return false;
  if (!pod.node && !pod.terminating) return true;
  return pod.workload.kind !== 'Pod' && (pod.terminating || !layout.get(pod.node));
}

/** Throws `CannotTell`, as does `strandedVolume`. */
export function strandedPod(pod: Pod, snapshot: Snapshot): StrandedPod | undefined {
  const { workloads, layout, isHostLabel } = snapshot;
  const { node: rule, tolerations, oversized } = pod.rules;
  if (oversized) throw new CannotTell(TOO_LONG);
  layout.effort.spend(rule.steps);
  if (!mentions(rule, isHostLabel)) return undefined;
  if (needsNode(pod, layout)) {
    const { lasting } = layout;
    if (lasting.hasNodeForAll([rule], tolerations)) return undefined;
    const takers = lasting.nodes.filter((node) => layout.tolerates(tolerations, node));
    const unmet = unmetOnNearest(rule, takers, snapshot);
    return unmet && { pod, unmet, hasHome: false };
  }
  const node = layout.get(pod.node);
  const unmet = node && canStrand(pod) ? unmetOn(rule, node, snapshot) : undefined;
  return unmet && { pod, node, unmet, hasHome: hasHomeIn(layout, pod, workloads) };
}

/** What keeps a volume from the Nodes that would take its Pod, as when only a control plane's is left in its zone. */
function unmetForWaiting({ rule }: Volume, pod: Pod, snapshot: Snapshot): Requirement[] | undefined {
  const { lasting } = snapshot.layout;
  if (hasHomeIn(lasting, pod, snapshot.workloads)) return undefined;
  const { node: own, tolerations } = pod.rules;
  const taker = lasting.nodes.find((node) => lasting.allows(own, node) && lasting.tolerates(tolerations, node));
  return taker && unmetOn(rule, taker, snapshot);
}

export function strandedVolume(volume: Volume, snapshot: Snapshot): StrandedVolume | undefined {
  const { workloads, layout, isHostLabel } = snapshot;
  const { rule } = volume;
  if (volume.oversized) throw new CannotTell(TOO_LONG);
  layout.effort.spend(rule.steps);
  if (!mentions(rule, isHostLabel) || workloads.isEphemeral(volume)) return undefined;
  const pods = workloads.usersOf(volume);
  const users = pods.flatMap((pod) => {
    const node = layout.get(pod.node);
    const unmet = node && canStrand(pod) ? unmetOn(rule, node, snapshot) : undefined;
    return node && unmet ? { pod, node, unmet } : [];
  });
  if (users[0]) {
    const hasHome = users.every(({ pod }) => hasHomeIn(layout, pod, workloads));
    return { volume, users, unmet: users[0].unmet, hasHome };
  }
  let unmet = layout.hasNodeFor(rule) ? undefined : unmetOnNearest(rule, layout.nodes, snapshot);
  for (const pod of pods) if (needsNode(pod, layout)) unmet ??= unmetForWaiting(volume, pod, snapshot);
  return unmet && { volume, users, unmet, hasHome: false };
}

export const unjudged = (object: Pod | Volume, { message }: CannotTell): string =>
  `${'claim' in object ? 'volume' : 'Pod'} ${keyOf(object)}: ${message}`;

/** Some Nodes get other labels. */
export interface Move {
  before: Layout;
  after: Layout;
  nodes: readonly string[];
}

/** What a move strands that was not stranded before it. */
export function strandedBy({ before, after, nodes }: Move, workloads: Workloads, isHostLabel: IsHostLabel): Stranded {
  const unknown: string[] = [];
  function newly<T extends Pod | Volume, S>(
    objects: Iterable<T>,
    verdict: (object: T, at: Snapshot) => S | undefined,
  ): S[] {
    return [...objects].flatMap((object) => {
      const on = (layout: Layout): S | undefined => verdict(object, { workloads, layout, isHostLabel });
      const found = after.effort.judge(() => {
        const now = on(after);
        return now && !on(before) ? [now] : [];
      });
      if (!(found instanceof CannotTell)) return found;
      unknown.push(unjudged(object, found));
      return [];
    });
  }
  const pods = [...nodes, ''].flatMap((node) => workloads.podsOn(node));
  const left = nodes.flatMap((name) => before.get(name) ?? []);
  const losesItsLast = (rule: NodeRule): boolean =>
    mentions(rule, isHostLabel) && left.some((node) => before.allows(rule, node)) && !after.hasNodeFor(rule);
  const unused = [...workloads.volumesByRule].flatMap(([rule, all]) => (losesItsLast(rule) ? all : []));
  const volumes = new Set([...pods.flatMap((pod) => workloads.volumesOf(pod)), ...unused]);
  return { pods: newly(pods, strandedPod), volumes: newly(volumes, strandedVolume), unknown };
}
