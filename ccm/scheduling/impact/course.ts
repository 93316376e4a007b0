import { CannotTell } from '../effort.ts';
import { nodeRulesOf } from '../fit.ts';
import { hasSuccessor, workloadKey } from '../pod.ts';
import { listed } from '../wording.ts';
import { Contest } from './contest.ts';
import type { Fate } from './fate.ts';
import { ownersOf, type Finding, type Trouble } from './harm.ts';
import { boundTo, localVolumes, replicasOn } from './loss.ts';
import { movedBy, topologyKeysOf, type Outcome } from './outcomes.ts';
import { Rehearsal, type Stage } from './rehearsal.ts';
import type { Scene } from './scene.ts';
import { troublesOf, type Start } from './troubles.ts';

// One course that a drain can take: each VM has one fate, and may land on any of its hosts.

function blockingVm({ guest: { machine, node } }: Fate): Trouble {
  const subject = { kind: 'VM', namespace: '', name: machine.name };
  const [why, advice] =
    machine.eviction === 'unattended'
      ? [
          'its strategy is External, and it has no Machine whose provider would act',
          `drain Node ${node}, then restart the VM`,
        ]
      : machine.migratable
        ? ['it must live-migrate, and no other host fits it', 'uncordon or add a host that fits']
        : ['it must live-migrate, and cannot', `drain Node ${node}, then restart the VM`];
  return { kind: 'blocks the drain', subject, nodes: [node], why, advice };
}

/** Cluster API's provider fails the Machine of an evicted VM that cannot migrate, and a health check then replaces it. */
function lostVolumes({ guest: { machine, node } }: Fate, scene: Scene): Trouble[] {
  const place = machine.eviction === 'external' && !machine.migratable && scene.layout.get(node);
  return (place ? localVolumes(place, scene) : []).flatMap((volume) =>
    ownersOf(volume, scene.workloads).map((owner): Trouble => {
      const why = `${owner.claim} is on the disks of ${node}, whose Machine may be replaced`;
      return { kind: 'volume lost', ...owner, nodes: [node], why, advice: 'copy its data elsewhere first' };
    }),
  );
}

function stayingDown(nodes: ReadonlySet<string>, scene: Scene): Trouble[] {
  const advice = `make sure that the VM of ${listed(nodes)} can start on another host`;
  return boundTo(nodes, scene, 'Nodes that stay down', { volume: advice, pod: advice });
}

export class Course {
  private readonly start: Start;
  private readonly gone: ReadonlySet<string>;
  private readonly stages: readonly { stage: Stage; rehearsal: Rehearsal }[];

  constructor(
    readonly fates: readonly Fate[],
    scene: Scene,
  ) {
    const nodesOf = (test: (fate: Fate) => boolean): Set<string> =>
      new Set(fates.filter(test).map(({ guest }) => guest.node));
    const drained = nodesOf(({ onDrain }) => onDrain === 'waits');
    const stopped = nodesOf(({ onDrain }) => onDrain === 'stops');
    const gone = nodesOf(({ onDrain, hosts }) => onDrain !== 'blocks' && hosts.length === 0);
    const inTurns = nodesOf(({ onDrain, guest }) => onDrain === 'waits' && guest.protection?.drainsNode === true);
    const atOnce = [...drained].filter((node) => !inTurns.has(node));
    // One that does not come back stays out through the turns after it.
    const out = [...atOnce, ...[...inTurns].filter((node) => gone.has(node))];
    const turns = inTurns.size > 0 ? [...inTurns].map((node) => [...out, node]) : [out];
    this.gone = gone;
    this.stages = turns.map((nodes) => {
      const stage = { drained: new Set(nodes), stopped, gone };
      return { stage, rehearsal: new Rehearsal(stage, scene) };
    });

    const { workloads, layout } = scene;
    const pods = replicasOn(new Set([...drained, ...gone]), workloads).filter(hasSuccessor);
    const contest = new Contest(pods, workloads);
    const successors = pods.map((pod) => {
      const places = layout.effort.judge(() => contest.mayTake(pod, layout, [pod]));
      return { pod, takers: new Set((places instanceof CannotTell ? layout.nodes : places).map(({ name }) => name)) };
    });
    const before = layout.with(new Map([...gone].map((node) => [node, undefined])));
    this.start = { scene, before, drained, successors, keys: topologyKeysOf(pods, scene) };
  }

  /** What follows wherever the VMs land. */
  anyhow(): Finding[] {
    const { scene } = this.start;
    return [
      ...this.fates.flatMap((fate) => (fate.onDrain === 'blocks' ? blockingVm(fate) : lostVolumes(fate, scene))),
      ...this.fates.flatMap((fate) => this.doubtAbout(fate)),
      ...stayingDown(this.gone, scene),
      ...this.rehearsed([]),
    ];
  }

  after(outcome: Outcome): Finding[] {
    return [...troublesOf(outcome, this.start), ...this.rehearsed(outcome), ...this.withNoWayBack(outcome)];
  }

  /** A Node that is drained by itself is still in its old place while its Pods go. */
  private rehearsed(outcome: Outcome): Finding[] {
    return this.stages.flatMap(({ stage: { drained }, rehearsal }) => {
      const others = outcome.filter(({ place }) => drained.size > 1 || !drained.has(place.name));
      const isNew = outcome.length === 0 || (others.length > 0 && drained.size > 0);
      return isNew ? rehearsal.in(movedBy(others, this.start.scene.layout).after) : [];
    });
  }

  /** In turns, a Pod may go to a Node whose own turn comes later, and must then go back. */
  private withNoWayBack(outcome: Outcome): string[] {
    const { scene, drained, successors } = this.start;
    if (this.stages.length < 2) return [];
    return successors.flatMap(({ pod, takers }) => {
      const place = outcome.find((landing) => landing.place.name === pod.node)?.place;
      const fits = !place || nodeRulesOf(pod, scene.workloads).every((rule) => scene.layout.allows(rule, place));
      if (fits || [...takers].some((node) => !drained.has(node))) return [];
      return `whether ${workloadKey(pod.workload)} goes down: each Node that takes ${pod.name} is drained in its turn`;
    });
  }

  /** That a VM may not start again matters only to what needs it back. */
  private doubtAbout({ guest: { machine, node }, onDrain, doubt }: Fate): string[] {
    if (doubt === undefined) return [];
    if (onDrain === 'migrates') return [`whether VM ${machine.name} can migrate: ${doubt}`];
    const isAwaited = this.stages.length > 1 || (onDrain === 'stops' && this.start.drained.size > 0);
    const matters = isAwaited || stayingDown(new Set([...this.gone, node]), this.start.scene).length > 0;
    return matters ? [`whether VM ${machine.name} can start again: ${doubt}`] : [];
  }
}
