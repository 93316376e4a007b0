import { isDeepStrictEqual } from 'node:util';
import { firstValueFrom, Subject } from 'rxjs';
import { keyOf, type Change } from '../../informers/cache/store.ts';
import type { Changed } from '../../informers/cache/view.ts';
import { sleep } from '../../informers/clock.ts';
import { inBackground } from '../../informers/crashes.ts';
import { subscribeUntil } from '../../informers/until.ts';
import { CannotTell, Effort } from '../scheduling/effort.ts';
import { workloadKey, type Pod } from '../scheduling/pod.ts';
import { holds, type Requirement } from '../scheduling/selector.ts';
import {
  strandedPod,
  strandedVolume,
  unjudged,
  type Snapshot,
  type Stranded,
  type StrandedWork,
} from '../scheduling/stranded.ts';
import { ZONE } from '../scheduling/topology.ts';
import { isPinned } from '../scheduling/volume.ts';
import { claimKey, indexed, POD_INDEXES, type Contents } from '../scheduling/workloads.ts';
import type { SharedCache, TenantContext } from './context.ts';
import { tenantNodes, type Nodes } from './nodes.ts';
import { isUninitialized, type TenantNode } from './tenant-node.ts';
import { tenantWorkloads, type WorkloadCaches } from './workload-caches.ts';

/** How long a Pod that has gone stands in for the one that its controller will make, so that counts do not dip. */
const SUCCESSION = 30_000;
const MOST_DEPARTED = 200;
const MOST_UNKNOWN = 10;

const POD = 'Pod/';
const CLAIM = 'claim/';

const keysOfPod = ({ namespace, name, claims, ephemeral }: Pod): string[] => [
  POD + keyOf({ namespace, name }),
  ...[...claims, ...ephemeral].map((claim) => CLAIM + claimKey({ namespace, name: claim })),
];
const placeOf = (node: TenantNode | undefined): unknown =>
  node && !isUninitialized(node) ? [node.labels, node.taints] : undefined;

/** What is stranded now, on every replica. A change names the Pods and claims to judge again, and each is judged alone. */
export class Stranding {
  /** The keys of findings that have changed. It also fires, perhaps with none, whenever a round of judging ends. */
  readonly changes = new Subject<Changed>();
  readonly findings = new Map<string, StrandedWork>();
  /** Which caches had been filled when everything was last judged. */
  private surveyedWith?: string;
  private readonly unjudged = new Map<string, string>();
  private readonly departed = new Map<string, Pod>();
  private readonly due = new Set<string>();
  private allDue = true;
  private judging = false;
  private readonly nodes: Nodes;
  private readonly state: WorkloadCaches;

  constructor(private readonly context: TenantContext) {
    const { signal, use } = context;
    const state = use(tenantWorkloads);
    this.nodes = use(tenantNodes);
    this.state = state;
    subscribeUntil(signal, state.trustChanges, () => this.name([], true));
    subscribeUntil(signal, state.podChanges, (change) => this.podChanged(change));
    subscribeUntil(signal, state.volumeChanges, ({ before, after }) => {
      const claims = [before, after].flatMap((volume) => (volume && isPinned(volume) ? claimKey(volume.claim) : []));
      const users = claims.flatMap((claim) => state.contents.pods.by('claim', claim));
      this.name([...claims.map((claim) => CLAIM + claim), ...users.map((pod) => POD + keyOf(pod))]);
    });
    subscribeUntil(signal, this.nodes.cache.changes, ({ key, before, after }) => {
      if (isDeepStrictEqual(placeOf(before), placeOf(after))) return;
      // Its own Pods go first, though any other may have gained or lost its last home.
      this.name(state.contents.pods.by('node', key).flatMap(keysOfPod), true);
    });
    this.name([], true);
  }

  /** Whether something has changed that is yet to be judged. */
  get pending(): boolean {
    return this.state.loading || this.judging;
  }

  /** Whether everything has been judged since the caches were filled. */
  get surveyed(): boolean {
    return this.surveyedWith === this.filled;
  }

  private get filled(): string {
    const { state } = this;
    return [state.loading, state.has('pods'), state.has('volumes')].join();
  }

  /** Resolves once all that could be read has been judged. */
  async settled(): Promise<void> {
    while (this.pending) await firstValueFrom(this.changes);
  }

  survey(): Stranded {
    const all = [...this.findings.values()];
    const doubts = [...this.unjudged.values()];
    const more = doubts.length > MOST_UNKNOWN ? [`${doubts.length - MOST_UNKNOWN} more cannot be judged`] : [];
    return {
      pods: all.filter((found) => 'pod' in found),
      volumes: all.filter((found) => 'volume' in found),
      unknown: [...this.faults, ...doubts.slice(0, MOST_UNKNOWN), ...more],
    };
  }

  /** The caches that are not up to date, and the objects that cannot be judged. */
  get unknowns(): number {
    return this.faults.length + this.unjudged.size;
  }

  private get faults(): string[] {
    const faults = this.state.faults();
    return faults.length > 0 || this.surveyed ? faults : ['the Pods and volumes have not all been judged yet'];
  }

  /**
   * Whether something stranded asks for this zone: a Pod on the Node, a volume in use there, or either that fits no
   * Node. It needs no memory of the move, so it holds after a restart. `blind`: nothing does, of what could be read.
   */
  needsZone(node: string, zone: string): 'yes' | 'no' | 'pending' | 'blind' {
    const there = { name: node, labels: Object.fromEntries(ZONE.map((key) => [key, zone])) };
    const asks = (each: Requirement): boolean => Object.hasOwn(there.labels, each.key) && holds(each, there);
    const concerns = (found: StrandedWork): boolean =>
      'pod' in found
        ? !found.node || found.node.name === node
        : !found.hasHome || found.users.some(({ pod }) => pod.node === node);
    if ([...this.findings.values()].some((found) => concerns(found) && found.unmet.some(asks))) return 'yes';
    if (this.pending) return 'pending';
    return this.unknowns > 0 ? 'blind' : 'no';
  }

  private podChanged({ key, before, after }: Change<Pod>): void {
    const { clock, signal } = this.context;
    const keys = [before, after].flatMap((pod) => (pod ? keysOfPod(pod) : []));
    const isNew = after !== undefined && before?.uid !== after.uid;
    for (const [old, pod] of isNew ? this.departed : []) {
      if (workloadKey(pod.workload) === workloadKey((after ?? pod).workload)) this.forget(old, pod);
    }
    const ended = before && !before.finished && (!after || after.finished);
    if (ended && keys.some((each) => this.findings.has(each)) && this.departed.size < MOST_DEPARTED) {
      const standIn = { ...before, terminating: true };
      this.departed.set(key, standIn);
      const forget = (): void => this.forget(key, standIn);
      inBackground(signal, sleep(clock, SUCCESSION, signal).then(forget));
    }
    const hasRule = [before, after].some((pod) => pod && (pod.rules.node.clauses.length > 0 || pod.rules.oversized));
    this.name(hasRule ? keys : keys.filter((each) => each.startsWith(CLAIM)));
  }

  private forget(key: string, pod: Pod): void {
    if (this.departed.get(key) === pod && this.departed.delete(key)) this.name(keysOfPod(pod));
  }

  private name(keys: readonly string[], all = false): void {
    const { signal } = this.context;
    if (this.state.loading) return;
    for (const key of keys) this.due.add(key);
    this.allDue ||= all;
    if (this.judging || (this.due.size === 0 && !this.allDue)) return;
    this.judging = true;
    const slice: { snapshot?: Snapshot } = {};
    const steps = this.steps(() => (slice.snapshot ??= this.snapshot()));
    inBackground(
      signal,
      this.state.pace.run(steps, signal, () => delete slice.snapshot),
    );
  }

  /** In rounds, each of which ends however much changes meanwhile. */
  private *steps(snapshot: () => Snapshot): Generator<void> {
    while (this.due.size > 0 || this.allDue) {
      const surveying = this.allDue && !this.state.loading ? this.filled : undefined;
      if (this.allDue) this.nameAll();
      for (const key of [...this.due]) {
        this.due.delete(key);
        this.judge(key, snapshot());
        yield;
      }
      this.surveyedWith = surveying ?? this.surveyedWith;
      if (this.due.size > 0 || this.allDue) this.changes.next([]);
    }
    this.judging = false;
    this.changes.next([]);
  }

  private nameAll(): void {
    const { pods, volumes } = this.state.contents;
    this.allDue = false;
    for (const key of [...this.findings.keys(), ...this.unjudged.keys()]) this.due.add(key);
    for (const claim of volumes.indexed('claim')) this.due.add(CLAIM + claim);
    for (const pod of pods.by('rule', 'node')) this.due.add(POD + keyOf(pod));
  }

  private snapshot(): Snapshot {
    const { contents } = this.state;
    const departed = indexed([...this.departed.values()], POD_INDEXES);
    const pods: Contents['pods'] = {
      by: (index, value) => [...contents.pods.by(index, value), ...departed.by(index, value)],
      indexed: (index) => contents.pods.indexed(index),
    };
    return this.state.snapshot(new Effort(), { ...contents, pods });
  }

  private judge(key: string, snapshot: Snapshot): void {
    const name = key.slice(key.indexOf('/') + 1);
    const object = key.startsWith(POD)
      ? (this.departed.get(name) ?? this.state.caches?.pods.get(name))
      : this.state.contents.volumes.by('claim', name)[0];
    const before = this.findings.get(key);
    const verdict =
      object &&
      snapshot.layout.effort.judge(() =>
        'claim' in object ? strandedVolume(object, snapshot) : strandedPod(object, snapshot),
      );
    this.findings.delete(key);
    this.unjudged.delete(key);
    if (object && verdict instanceof CannotTell) this.unjudged.set(key, unjudged(object, verdict));
    else if (verdict && !(verdict instanceof CannotTell)) this.findings.set(key, verdict);
    if (before ?? this.findings.get(key)) this.changes.next([key]);
  }
}

export const tenantStranding: SharedCache<Stranding> = (context) => new Stranding(context);
