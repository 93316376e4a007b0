import { CannotTell } from '../effort.ts';
import type { Layout } from '../layout.ts';
import { lostSpread, type LostSpread } from '../lost-spread.ts';
import type { Pod } from '../pod.ts';
import { strandedBy, type StrandedPod, type StrandedVolume } from '../stranded.ts';
import { needsInWords, spreadInWords } from '../wording.ts';
import { ownersOf, type Trouble } from './harm.ts';
import type { Landing } from './outcomes.ts';
import type { Scene } from './scene.ts';

/** What every way of landing starts from. */
interface Start {
  scene: Scene;
  before: Layout;
  /** Their Pods have left by then, and suffer only if no Node is left for them. */
  drained: ReadonlySet<string>;
}

/** What one way of landing strands or breaks. */
export function troublesOf(outcome: readonly Landing[], { scene, before, drained }: Start): Trouble[] {
  const { workloads, isHostLabel } = scene;
  const places = outcome.map(({ place }) => place);
  const after = before.with(new Map(places.map((place) => [place.name, place])));
  const move = { before, after, nodes: places.map(({ name }) => name) };
  const { pods, volumes, unknown } = strandedBy(move, workloads, isHostLabel);
  if (unknown[0]) throw new CannotTell(unknown[0]);
  const broken = [...lostSpread(move, workloads, isHostLabel)].flatMap((step) => {
    if (step instanceof CannotTell) throw step;
    return step;
  });
  const stays = ({ pod }: { pod: Pod }): boolean => !drained.has(pod.node);
  const about = ({ workload, name, node }: Pod): Pick<Trouble, 'subject' | 'pod' | 'nodes'> => ({
    subject: workload,
    pod: name,
    nodes: [node],
  });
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
  const ofSpread = (lost: LostSpread): Trouble => {
    return { kind: 'spread lost', ...about(lost.pod), why: `${lost.pod.name} ${spreadInWords(lost)}` };
  };
  return [
    ...volumes.flatMap(ofVolume),
    ...pods.filter((found) => stays(found) || !found.hasHome).map(ofPod),
    ...broken.filter(stays).map(ofSpread),
  ];
}
