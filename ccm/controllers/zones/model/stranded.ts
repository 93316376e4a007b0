import { remembered } from './groups.ts';
import type { Layout, Place } from './layout.ts';
import { mentions, unmetByMove, type Moves, type NodeRule } from './node-rule.ts';
import type { Pod } from './pod.ts';
import type { Requirement } from './selector.ts';
import type { Volume } from './volume.ts';
import type { Work } from './work.ts';

// What no longer fits where it is, because of labels that follow a VM.

export interface StrandedPod {
  pod: Pod;
  node: Place;
  unmet: readonly Requirement[];
  /** Whether another Node fits, so that deleting the Pod is a way out. */
  hasHome: boolean;
}

export interface StrandedVolume {
  volume: Volume;
  /** The Pods that use it on a Node that it does not fit. With none, it is stranded because it fits no Node. */
  users: { pod: Pod; node: Place }[];
  unmet: readonly Requirement[];
  hasHome: boolean;
}

export interface Stranded {
  pods: StrandedPod[];
  volumes: StrandedVolume[];
}

/** A Pod on its way out needs no help, and a DaemonSet removes its own Pod from a Node that no longer fits. */
export const canStrand = (pod: Pod): boolean => !pod.terminating && pod.workload.kind !== 'DaemonSet';

function unmetOn(rule: NodeRule, node: Place, layout: Layout, moves: Moves): Requirement[] | undefined {
  if (rule.clauses.length === 0 || layout.allows(rule, node)) return undefined;
  layout.effort.spend(rule.steps * 4);
  return unmetByMove(rule, node, moves);
}

/** What is stranded on these Nodes. */
function strandedOn(nodes: readonly Place[], work: Work, layout: Layout, moves: Moves): Stranded {
  const pods: StrandedPod[] = [];
  const volumes = new Map<Volume, StrandedVolume>();
  for (const node of nodes) {
    for (const pod of work.podsOn(node.name).filter(canStrand)) {
      const own = unmetOn(pod.rules.node, node, layout, moves);
      if (own) pods.push({ pod, node, unmet: own, hasHome: layout.hasNodeFor(pod.rules.node) });
      for (const volume of work.volumesOf(pod)) {
        const unmet = unmetOn(volume.rule, node, layout, moves);
        if (!unmet) continue;
        const make = (): StrandedVolume => ({ volume, users: [], unmet, hasHome: layout.hasNodeFor(volume.rule) });
        remembered(volumes, volume, make).users.push({ pod, node });
      }
    }
  }
  return { pods, volumes: [...volumes.values()] };
}

/** Adds the volumes that fit no Node, though one of `near` would fit if its VM ran elsewhere. */
function withHomeless(
  found: Stranded,
  near: (rule: NodeRule) => readonly Place[],
  { work, layout, moves }: { work: Work; layout: Layout; moves: Moves },
): Stranded {
  const inUse = new Set(found.volumes.map(({ volume }) => volume));
  for (const [rule, volumes] of work.volumesByRule) {
    layout.effort.spend(rule.steps);
    const nodes = mentions(rule, moves) ? near(rule) : [];
    if (nodes.length === 0 || layout.hasNodeFor(rule)) continue;
    const nearest = nodes.find((node) => unmetOn(rule, node, layout, moves));
    const unmet = nearest && unmetOn(rule, nearest, layout, moves);
    if (!unmet) continue;
    for (const volume of volumes)
      if (!inUse.has(volume)) found.volumes.push({ volume, users: [], unmet, hasHome: false });
  }
  return found;
}

/** All that is stranded now. */
export function findStranded(work: Work, layout: Layout, moves: Moves): Stranded {
  return withHomeless(strandedOn(layout.nodes, work, layout, moves), () => layout.nodes, { work, layout, moves });
}

/** Some Nodes get other labels. */
export interface Move {
  before: Layout;
  after: Layout;
  nodes: readonly string[];
}

/** What a move strands that fitted before it. */
export function strandedBy(move: Move, work: Work, moves: Moves): Stranded {
  const { before, after } = move;
  const moved = move.nodes.flatMap((name) => after.get(name) ?? []);
  const fitted = (rule: NodeRule, { name }: Place): boolean => {
    const was = before.get(name);
    return was !== undefined && before.allows(rule, was);
  };
  const { pods, volumes } = strandedOn(moved, work, after, moves);
  const found = {
    pods: pods.filter(({ pod, node }) => fitted(pod.rules.node, node)),
    volumes: volumes.filter(({ volume, users }) => users.some(({ node }) => fitted(volume.rule, node))),
  };
  return withHomeless(found, (rule) => moved.filter((node) => fitted(rule, node)), { work, layout: after, moves });
}
