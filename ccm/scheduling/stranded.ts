import { OWN_PREFIX } from '../../providers/names.ts';
import { hasHomeIn } from './fit.ts';
import { remembered } from './groups.ts';
import { Layout, type Place } from './layout.ts';
import { mentions, unmetByMove, type IsHostLabel, type NodeRule } from './node-rule.ts';
import { belongsToNode, type Pod, type Rules } from './pod.ts';
import type { Requirement } from './selector.ts';
import type { Volume } from './volume.ts';
import type { Workloads } from './workloads.ts';

// What no longer fits where it is, because of labels that follow a VM.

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
  /** The Pods that use it on a Node that it does not fit. With none, it is stranded because it fits no Node. */
  users: { pod: Pod; node: Place }[];
  /** Or because no Node that it fits takes this Pod, which needs one. */
  waiting?: Pod;
  unmet: readonly Requirement[];
  /** Whether each user has a home. */
  hasHome: boolean;
}

export interface Stranded {
  pods: StrandedPod[];
  volumes: StrandedVolume[];
}

/** A Pod on its way out needs no help, and a DaemonSet removes its own Pod from a Node that no longer fits. */
export const canStrand = (pod: Pod): boolean => !pod.terminating && pod.workload.kind !== 'DaemonSet';

function unmetOn(rule: NodeRule, node: Place, layout: Layout, isHostLabel: IsHostLabel): Requirement[] | undefined {
  if (rule.clauses.length === 0 || layout.allows(rule, node)) return undefined;
  layout.effort.spend(rule.steps * 4);
  return unmetByMove(rule, node, isHostLabel);
}

/** What is stranded on these Nodes. */
function strandedOn(nodes: readonly Place[], workloads: Workloads, layout: Layout, isHostLabel: IsHostLabel): Stranded {
  const pods: StrandedPod[] = [];
  const volumes = new Map<Volume, StrandedVolume>();
  for (const node of nodes) {
    for (const pod of workloads.podsOn(node.name).filter(canStrand)) {
      const own = unmetOn(pod.rules.node, node, layout, isHostLabel);
      if (own) pods.push({ pod, node, unmet: own, hasHome: hasHomeIn(layout, pod, workloads) });
      for (const volume of workloads.volumesOf(pod)) {
        const unmet = unmetOn(volume.rule, node, layout, isHostLabel);
        if (!unmet) continue;
        const found = remembered(volumes, volume, (): StrandedVolume => ({ volume, users: [], unmet, hasHome: true }));
        found.users.push({ pod, node });
        found.hasHome &&= hasHomeIn(layout, pod, workloads);
      }
    }
  }
  return { pods, volumes: [...volumes.values()] };
}

/** Adds the volumes that fit no Node, though one of `near` would fit if its VM ran elsewhere. */
function withHomeless(
  found: Stranded,
  near: (rule: NodeRule) => readonly Place[],
  { workloads, layout, isHostLabel }: { workloads: Workloads; layout: Layout; isHostLabel: IsHostLabel },
): Stranded {
  const inUse = new Set(found.volumes.map(({ volume }) => volume));
  for (const [rule, volumes] of workloads.volumesByRule) {
    layout.effort.spend(rule.steps);
    const nodes = mentions(rule, isHostLabel) ? near(rule) : [];
    if (nodes.length === 0 || layout.hasNodeFor(rule)) continue;
    const nearest = nodes.find((node) => unmetOn(rule, node, layout, isHostLabel));
    const unmet = nearest && unmetOn(rule, nearest, layout, isHostLabel);
    if (!unmet) continue;
    for (const volume of volumes)
      if (!inUse.has(volume)) found.volumes.push({ volume, users: [], unmet, hasHome: false });
  }
  return found;
}

/** Taints with these prefixes tell of a state, such as a cordon or a restart, and go when it does. */
const PASSING = ['node.kubernetes.io/', 'node.cloudprovider.kubernetes.io/', OWN_PREFIX];

function withoutPassingTaints(node: Place): Place {
  return { ...node, taints: node.taints.filter(({ key }) => !PASSING.some((prefix) => key.startsWith(prefix))) };
}

/** It has none yet; or it is going, by itself or with its Node, and stands in for the Pod that its controller will make. */
function needsNode(pod: Pod, layout: Layout): boolean {
  if (belongsToNode(pod)) return false;
  if (!pod.node && !pod.terminating) return true;
  return pod.workload.kind !== 'Pod' && (pod.terminating || !layout.get(pod.node));
}

/** What keeps a Pod's own rule from every Node, if one would take it with its VM elsewhere. */
function unmetEverywhere(
  { node: rule, tolerations }: Rules,
  layout: Layout,
  isHostLabel: IsHostLabel,
): Requirement[] | undefined {
  if (!mentions(rule, isHostLabel) || layout.hasNodeForAll([rule], tolerations)) return undefined;
  const nearest = layout.nodes.find(
    (node) => layout.tolerates(tolerations, node) && unmetOn(rule, node, layout, isHostLabel),
  );
  return nearest && unmetOn(rule, nearest, layout, isHostLabel);
}

/** Adds the Pods that wait in vain, and their volumes if the Nodes that those fit do not take them, as a control plane's do not. */
function withAwaited(found: Stranded, workloads: Workloads, now: Layout, isHostLabel: IsHostLabel): Stranded {
  const waiting = workloads.pods.filter((pod) => needsNode(pod, now));
  if (waiting.length === 0) return found;
  const layout = new Layout(now.nodes.map(withoutPassingTaints), now.effort);
  const unmetOf = new Map<Rules, Requirement[] | undefined>();
  const known = new Set(found.volumes.map(({ volume }) => volume));
  for (const pod of waiting) {
    const own = remembered(unmetOf, pod.rules, () => unmetEverywhere(pod.rules, layout, isHostLabel));
    if (own) found.pods.push({ pod, unmet: own, hasHome: false });
    const volumes = workloads
      .volumesOf(pod)
      .filter((volume) => !known.has(volume) && mentions(volume.rule, isHostLabel));
    if (volumes.length === 0 || hasHomeIn(layout, pod, workloads)) continue;
    const { node: rule, tolerations } = pod.rules;
    const taker = layout.nodes.find((node) => layout.allows(rule, node) && layout.tolerates(tolerations, node));
    for (const volume of volumes) {
      const unmet = taker && unmetOn(volume.rule, taker, layout, isHostLabel);
      if (!unmet) continue;
      known.add(volume);
      found.volumes.push({ volume, users: [], waiting: pod, unmet, hasHome: false });
    }
  }
  return found;
}

/** All that is stranded now. */
export function findStranded(workloads: Workloads, layout: Layout, isHostLabel: IsHostLabel): Stranded {
  const placed = strandedOn(layout.nodes, workloads, layout, isHostLabel);
  return withAwaited(
    withHomeless(placed, () => layout.nodes, { workloads, layout, isHostLabel }),
    workloads,
    layout,
    isHostLabel,
  );
}

/** Some Nodes get other labels. */
export interface Move {
  before: Layout;
  after: Layout;
  nodes: readonly string[];
}

/** What a move strands that fitted before it. */
export function strandedBy(move: Move, workloads: Workloads, isHostLabel: IsHostLabel): Stranded {
  const { before, after } = move;
  const moved = move.nodes.flatMap((name) => after.get(name) ?? []);
  const fitted = (rule: NodeRule, { name }: Place): boolean => {
    const was = before.get(name);
    return was !== undefined && before.allows(rule, was);
  };
  const { pods, volumes } = strandedOn(moved, workloads, after, isHostLabel);
  const found = {
    pods: pods.filter(({ pod, node }) => node && fitted(pod.rules.node, node)),
    volumes: volumes.filter(({ volume, users }) => users.some(({ node }) => fitted(volume.rule, node))),
  };
  return withHomeless(found, (rule) => moved.filter((node) => fitted(rule, node)), {
    workloads,
    layout: after,
    isHostLabel,
  });
}
