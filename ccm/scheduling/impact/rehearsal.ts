import { allowsEviction, type DisruptionBudget } from '../disruption-budget.ts';
import { CannotTell } from '../effort.ts';
import { nodesFor, type Moved } from '../fit.ts';
import { remembered } from '../groups.ts';
import { cordoned, type Layout, type Place } from '../layout.ts';
import { hasSuccessor, workloadKey, type Pod } from '../pod.ts';
import { matches } from '../selector.ts';
import { listed } from '../wording.ts';
import { Contest } from './contest.ts';
import { about, type Finding, type Trouble } from './harm.ts';
import { replicasInWords, replicasOn, whollyOn, type LastReplicas } from './loss.ts';
import type { Scene } from './scene.ts';

// A drain of some Nodes, played through: the Eviction API lets Pods go, the scheduler places their successors, and each
// that turns Ready earns its budget an eviction back.

/** The Nodes that are out at one time. */
export interface Stage {
  /** Cordoned, and emptied before their VMs stop. */
  drained: ReadonlySet<string>;
  /** Their VMs stop with no drain. */
  stopped: ReadonlySet<string>;
  /** Of either, those that do not come back. */
  gone: ReadonlySet<string>;
}

interface Ending {
  /** The Pods that were evicted, each with its successor's Node, or the empty name. */
  moved: Map<Pod, string>;
  /** Why a successor has no Node, or may have none. */
  reasons: Map<Pod, string>;
  unsure: Set<Pod>;
}

const ordinalOf = ({ name }: Pod): number => Number(/\d+$/.exec(name)?.[0]);

export class Rehearsal {
  private readonly down: ReadonlySet<string>;
  private readonly contest: Contest;
  private readonly last: LastReplicas[];
  private readonly budgets = new Map<Pod, DisruptionBudget[]>();
  private readonly doubts: string[] = [];
  /** Those whose successors matter, in the worst order: a Pod that has none, or is not Ready, gives nothing back. */
  private readonly pods: Pod[];

  constructor(
    private readonly stage: Stage,
    private readonly scene: Scene,
  ) {
    const { workloads, layout } = scene;
    const evicted = replicasOn(stage.drained, workloads);
    this.down = new Set([...stage.drained, ...stage.stopped]);
    this.contest = new Contest(evicted, workloads);
    this.last = whollyOn(this.down, workloads).filter(({ pods }) => pods.some(({ ready }) => ready));
    const needed = new Set(this.last.flatMap(({ pods }) => pods));
    const playing = new Set<Pod>();
    for (const pod of evicted) {
      const found = layout.effort.judge(() => {
        const budgets = remembered(this.budgets, pod, () => workloads.budgetsOf(pod));
        if (budgets.length > 0) needed.add(pod);
      });
      if (found instanceof CannotTell) this.doubts.push(found.message);
      if (!needed.has(pod)) continue;
      const rivals = layout.effort.judge(() => [...this.contest.rivalsOf(pod), ...this.ahead(pod)]);
      for (const each of [pod, ...(rivals instanceof CannotTell ? [] : rivals)]) playing.add(each);
    }
    this.pods = evicted.filter((pod) => playing.has(pod));
  }

  /** What goes down and what blocks the drain, while the Nodes have these labels. */
  in(labels: Layout): Finding[] {
    const drained = [...this.stage.drained].flatMap((name) => labels.get(name) ?? []);
    const layout = labels.with(new Map(drained.map((node) => [node.name, cordoned(node)])));
    const hoped = this.worstPlay(layout, true);
    const troubles = this.troublesAt(hoped, layout);
    if (hoped.unsure.size === 0) return [...this.doubts, ...troubles];

    // What goes wrong only if the unsure successors get no Node cannot be told.
    const feared = this.worstPlay(layout, false);
    const idOf = ({ kind, subject }: Trouble): string => `${kind} ${workloadKey(subject)}`;
    const known = new Set(troubles.map(idOf));
    const doubts = this.troublesAt(feared, layout)
      .filter((trouble) => !known.has(idOf(trouble)))
      .map(({ kind, subject }) => {
        const unsure = [...feared.unsure];
        const pod = unsure.find(({ workload }) => workloadKey(workload) === workloadKey(subject)) ?? unsure[0];
        return `whether ${workloadKey(subject)} ${kind}: ${(pod && feared.reasons.get(pod)) ?? ''}`;
      });
    return [...this.doubts, ...troubles, ...doubts];
  }

  /** Evictions come in any order. The worst spends a budget on Pods that give nothing back, and asks for unready ones last. */
  private worstPlay(layout: Layout, hopeful: boolean): Ending {
    const { moved } = this.play(this.pods, layout, hopeful, () => true);
    const rank = (pod: Pod): number => (!pod.ready ? 2 : moved.get(pod) ? 1 : 0);
    const order = this.pods.toSorted((a, b) => rank(a) - rank(b));
    const { workloads } = this.scene;
    const silent = [...this.stage.stopped].flatMap((node) => (this.stage.gone.has(node) ? workloads.podsOn(node) : []));
    return this.play(order, layout, hopeful, (pod, evicted) => {
      const [budget, second] = this.budgets.get(pod) ?? [];
      if (!budget) return true;
      const isLost = (other: Pod): boolean =>
        other.ready && other.namespace === budget.namespace && matches(budget.selector ?? [], other);
      const lost = [...silent, ...[...evicted].flatMap(([other, node]) => (node ? [] : other))].filter(isLost);
      return !second && allowsEviction(budget, pod, lost.length);
    });
  }

  private play(pods: Pod[], layout: Layout, hopeful: boolean, mayGo: (pod: Pod, moved: Moved) => boolean): Ending {
    const ending: Ending = { moved: new Map(), reasons: new Map(), unsure: new Set() };
    const { moved } = ending;
    for (let progress = true; progress;) {
      progress = false;
      for (const pod of pods) if (!moved.has(pod) && mayGo(pod, moved)) moved.set(pod, '');
      for (const pod of pods.filter((each) => moved.get(each) === '')) {
        const { node, reason, unsure } = this.successor(pod, layout, moved);
        if (reason) ending.reasons.set(pod, reason);
        if (unsure) ending.unsure.add(pod);
        if (node === undefined || (unsure && !hopeful)) continue;
        moved.set(pod, node);
        progress = true;
      }
    }
    return ending;
  }

  private successor(pod: Pod, layout: Layout, moved: Moved): { node?: string; reason?: string; unsure?: true } {
    const { contest, down, scene } = this;
    const maybe = (node: string, doubt: string): ReturnType<Rehearsal['successor']> => ({
      node,
      reason: `the successor of ${pod.name} may get no Node, since ${doubt}`,
      unsure: true,
    });
    if (!hasSuccessor(pod)) return { reason: `nothing starts ${pod.name} again` };
    const found = layout.effort.judge(() => {
      const isUp = (other: Pod): boolean =>
        other.ready && (moved.has(other) ? !!moved.get(other) : !this.stage.stopped.has(other.node));
      const first = this.ahead(pod).find((other) => !isUp(other));
      if (first) return { reason: `the successor of ${pod.name} may have to wait for ${first.name}` };
      const places = nodesFor(pod, scene.workloads, layout, moved).filter(
        (place) => !down.has(place.name) && contest.hasRoom(pod, place),
      );
      if (!places[0]) return { reason: `no other Node takes the successor of ${pod.name}` };
      const doubt = contest.doubtAbout(pod, places, true);
      return doubt ? maybe(places[0].name, doubt) : { node: places[0].name };
    });
    return found instanceof CannotTell ? maybe('(unknown)', found.message) : found;
  }

  /** Unless it is told otherwise, a StatefulSet makes a Pod only when those before it are Ready. */
  private ahead(pod: Pod): Pod[] {
    if (pod.workload.kind !== 'StatefulSet') return [];
    const { workloads } = this.scene;
    const waiting = workloads.podsOn('').filter(({ workload }) => workloadKey(workload) === workloadKey(pod.workload));
    return [...workloads.replicasOf(pod.workload), ...waiting].filter((other) => ordinalOf(other) < ordinalOf(pod));
  }

  private troublesAt(ending: Ending, layout: Layout): Trouble[] {
    const refused = this.pods.filter((pod) => !ending.moved.has(pod));
    return [
      ...refused.map((pod) => this.blocking(pod, ending)),
      ...this.last.flatMap((last) => this.outage(last, ending, layout)),
    ];
  }

  private blocking(pod: Pod, { moved, reasons }: Ending): Trouble {
    const [budget, second] = this.budgets.get(pod) ?? [];
    const name = budget?.name ?? '';
    const awaited = this.pods.find((other) => moved.get(other) === '' && this.budgets.get(other)?.[0] === budget);
    const [why, advice] = second
      ? [`budgets ${name} and ${second.name} both select it`, 'remove one of them']
      : [
          `budget ${name} allows no ${awaited ? `more: ${reasons.get(awaited) ?? ''}` : 'eviction'}`,
          awaited ? 'add a Node that fits, or loosen the budget' : 'add a Ready replica, or loosen the budget',
        ];
    return { kind: 'blocks the drain', ...about(pod), why, advice };
  }

  /** A workload goes on if a successor starts, and cannot start on a Node that is about to stop. */
  private outage(last: LastReplicas, { moved, reasons }: Ending, layout: Layout): Trouble[] {
    const { pods } = last;
    const trapFor = (pod: Pod): Place | undefined => {
      const places = layout.effort.judge(() => this.contest.mayTake(pod, layout, [pod]));
      return places instanceof CannotTell ? undefined : places.find(({ name }) => this.down.has(name));
    };
    const saved = pods.filter((pod) => pod.ready && moved.get(pod));
    if (saved.some((pod) => !trapFor(pod))) return [];
    const where = listed(pods.map(({ node }) => node));
    const trap = saved[0] && trapFor(saved[0]);
    const evicted = pods.find(({ node, ready }) => ready && this.stage.drained.has(node));
    const [cause, advice] = trap
      ? [`, and its successor may land on ${trap.name}, which stops too`, `cordon Node ${trap.name} first`]
      : !evicted
        ? ['', `drain Node ${where} first`]
        : moved.has(evicted)
          ? [`, and ${reasons.get(evicted) ?? ''}`, 'run a replica on another Node first']
          : [', and a budget holds it there until the deadline', 'run a replica on another Node first'];
    const why = `${replicasInWords(last)} on ${where}${cause}`;
    return pods.map((pod) => ({ kind: 'goes down', ...about(pod), why, advice }));
  }
}
