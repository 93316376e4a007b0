import { CannotTell } from '../effort.ts';
import type { Layout } from '../layout.ts';
import { lostSpread } from '../lost-spread.ts';
import type { Pod } from '../pod.ts';
import { strandedBy, type Move, type StrandedPod, type StrandedVolume } from '../stranded.ts';
import { needsInWords, spreadInWords } from '../wording.ts';
import { about, ownersOf, type Finding, type Trouble } from './harm.ts';
import { movedBy, type Landing, type Outcome } from './outcomes.ts';
import type { Scene } from './scene.ts';

// What one way of landing strands or breaks.

/** A Pod that leaves its Node, and the Nodes that may take its successor. */
export interface Successor {
  pod: Pod;
  takers: ReadonlySet<string>;
}

/** What every way of landing starts from. */
export interface Start {
  scene: Scene;
  before: Layout;
  /** Their Pods have left by then, and suffer only if no Node is left for them. */
  drained: ReadonlySet<string>;
  successors: readonly Successor[];
  /** The topology keys that bear on those. */
  keys: ReadonlySet<string>;
}

function stranded(move: Move, { scene: { workloads, isHostLabel }, drained }: Start): Finding[] {
  const { before } = move;
  const { pods, volumes, unknown } = strandedBy(move, workloads, isHostLabel);
  const stays = ({ pod }: { pod: Pod }): boolean => !drained.has(pod.node);
  const why = (name: string, { unmet, hasHome }: StrandedPod | StrandedVolume): string =>
    `${name} needs ${needsInWords(unmet)}${hasHome ? '' : '; no Node would fit'}`;

  const ofVolume = (found: StrandedVolume): Trouble[] => {
    const { volume, users, hasHome } = found;
    const claim = volume.claim.name;
    const common = { kind: 'volume stranded', claim, why: why(claim, found), homeless: !hasHome } as const;
    if (hasHome) return users.filter(stays).map(({ pod }) => ({ ...common, ...about(pod) }));
    const nodes = move.nodes.filter((name) => {
      const was = before.get(name);
      return was !== undefined && before.allows(volume.rule, was);
    });
    return ownersOf(volume, workloads).map((owner) => ({ ...common, ...owner, nodes }));
  };
  const ofPod = (found: StrandedPod): Trouble => {
    return { kind: 'Pod stranded', ...about(found.pod), why: why(found.pod.name, found), homeless: !found.hasHome };
  };
  return [
    ...unknown,
    ...volumes.flatMap(ofVolume),
    ...pods.filter((found) => stays(found) || !found.hasHome).map(ofPod),
  ];
}

/** A successor may start on a Node that then moves too, with no drain. */
function overtaken({ place, changes }: Landing, { scene, drained, successors, keys }: Start): Finding[] {
  const { workloads, layout } = scene;
  if (drained.has(place.name)) return [];
  const troubles = successors.flatMap(({ pod, takers }): Trouble[] => {
    if (!takers.has(place.name)) return [];
    const claim = workloads.volumesOf(pod).find(({ rule }) => !layout.allows(rule, place))?.claim.name;
    if (claim === undefined && layout.allows(pod.rules.node, place)) return [];
    const why = `the successor of ${pod.name} may start on ${place.name}, which then moves too`;
    const kind = claim === undefined ? 'Pod stranded' : 'volume stranded';
    return [{ kind, ...about(pod), claim, why, advice: `cordon Node ${place.name} first` }];
  });
  const spread = changes.some((key) => keys.has(key));
  return spread
    ? [...troubles, `whether evicted Pods stay spread, since Node ${place.name} moves meanwhile`]
    : troubles;
}

export function troublesOf(outcome: Outcome, start: Start): Finding[] {
  const { scene, before, drained } = start;
  const move = movedBy(outcome, before);
  const spreads = [...lostSpread(move, scene.workloads, scene.isHostLabel)].flatMap((step): Finding[] =>
    step instanceof CannotTell
      ? [`whether a spread is lost: ${step.message}`]
      : step
          .filter(({ pod }) => !drained.has(pod.node))
          .map((lost) => ({ kind: 'spread lost', ...about(lost.pod), why: `${lost.pod.name} ${spreadInWords(lost)}` })),
  );
  return [...stranded(move, start), ...spreads, ...outcome.flatMap((landing) => overtaken(landing, start))];
}
