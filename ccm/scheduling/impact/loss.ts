import { hasHomeIn } from '../fit.ts';
import { groupBy } from '../groups.ts';
import { Layout, type Place } from '../layout.ts';
import { mentions, type NodeRule } from '../node-rule.ts';
import { belongsToNode, workloadKey, type Pod } from '../pod.ts';
import type { Volume } from '../volume.ts';
import type { Workloads } from '../workloads.ts';
import { ownersOf, type Trouble } from './harm.ts';
import type { Scene } from './scene.ts';

// What goes with some Nodes, for a while or for good.

/** The Pods that would have to start again if their Node went. */
export const replicasOn = (nodes: Iterable<string>, workloads: Workloads): Pod[] =>
  [...nodes].flatMap((node) => workloads.podsOn(node)).filter((pod) => !pod.terminating && !belongsToNode(pod));

/** The replicas that a workload cannot do without. */
export interface LastReplicas {
  pods: Pod[];
  /** It has more elsewhere, but none of those is Ready. */
  othersUnready: boolean;
}

/** Each workload that has all of its replicas on these Nodes, or all that are Ready. */
export function whollyOn(nodes: ReadonlySet<string>, workloads: Workloads): LastReplicas[] {
  const groups = groupBy(replicasOn(nodes, workloads), ({ workload }) => workloadKey(workload));
  return [...groups.values()].flatMap((here): LastReplicas[] => {
    const all = here[0] ? workloads.replicasOf(here[0].workload) : [];
    if (here.length === all.length) return [{ pods: here, othersUnready: false }];
    const pods = here.filter(({ ready }) => ready);
    const survives = all.some(({ ready, node }) => ready && !nodes.has(node));
    return pods.length > 0 && !survives ? [{ pods, othersUnready: true }] : [];
  });
}

export function replicasInWords({ pods: { length }, othersUnready }: LastReplicas): string {
  const replica = othersUnready ? 'Ready replica' : 'replica';
  return length === 1 ? `its only ${replica} is` : `all ${length} ${replica}s are`;
}

/** The volumes, and the Pods of these Nodes, that fit no other Node. `where` ends "fits only ...". */
export function boundTo(
  nodes: ReadonlySet<string>,
  { workloads, layout, isHostLabel }: Scene,
  where: string,
  advice: { volume: string; pod: string },
): Trouble[] {
  if (nodes.size === 0) return [];
  const lost = [...nodes].flatMap((name) => layout.get(name) ?? []);
  const [those, rest] = [new Layout(lost, layout.effort), layout.with(new Map([...nodes].map((n) => [n, undefined])))];
  const onlyThere = (rule: NodeRule): boolean => those.hasNodeFor(rule) && !rest.hasNodeFor(rule);

  const volumes = [...workloads.volumesByRule].flatMap(([rule, all]) => {
    if (!onlyThere(rule)) return [];
    const fitting = lost.filter((node) => layout.allows(rule, node)).map(({ name }) => name);
    return all
      .filter((volume) => !workloads.isEphemeral(volume))
      .flatMap((volume) =>
        ownersOf(volume, workloads).map((owner): Trouble => {
          const why = `${owner.claim} fits only ${where}`;
          return { kind: 'volume stranded', ...owner, nodes: fitting, why, homeless: true, advice: advice.volume };
        }),
      );
  });
  // Another Node may fit each rule, and still not take the Pod: it is tainted, or fits only some of them.
  const isTurnedAway = (pod: Pod): boolean =>
    rest.hasNodeForAll([], pod.rules.tolerations) &&
    !hasHomeIn(rest, pod, workloads) &&
    hasHomeIn(those, pod, workloads) &&
    !workloads.volumesOf(pod).some(({ rule }) => onlyThere(rule));
  const pods = replicasOn(nodes, workloads)
    .filter((pod) => (mentions(pod.rules.node, isHostLabel) && onlyThere(pod.rules.node)) || isTurnedAway(pod))
    .map(({ workload: subject, name: pod, node }): Trouble => {
      const why = `${pod} fits only ${where}`;
      return { kind: 'Pod stranded', subject, pod, nodes: [node], why, homeless: true, advice: advice.pod };
    });
  return [...volumes, ...pods];
}

/** The volumes on a Node's own disks: they fit no other Node, wherever its VM runs. */
export function localVolumes(node: Place, { workloads, layout, isHostLabel }: Scene): Volume[] {
  const rest = layout.with(new Map([[node.name, undefined]]));
  return [...workloads.volumesByRule].flatMap(([rule, all]) =>
    mentions(rule, (key) => !isHostLabel(key)) && layout.allows(rule, node) && !rest.hasNodeFor(rule)
      ? all.filter((volume) => !workloads.isEphemeral(volume))
      : [],
  );
}
