import type { Clock } from '../../../informers/clock.ts';
import type { Metrics } from '../../telemetry/metrics.ts';
import type { Nodes } from './nodes.ts';
import { QUEUED, WAIT_REASONS, type WaitReason } from './reasons.ts';
import { isUninitialized, type TenantNode } from './tenant-node.ts';

/** One Node's wait. Times are on the monotonic clock. */
export interface Wait {
  /** When it began, which may be before this process did. */
  readonly since: number;
  readonly seenAt: number;
  hostUnreadableSince?: number;
  writeFailed?: boolean;
  announced?: { reason: WaitReason; at: number };
}

const SLOWEST_WINDOW = 15 * 60_000;

/** The Nodes that have the taint, and for how long. It follows the cache itself, so it is right during an outage too. */
export class Waiting {
  private readonly waits = new Map<string, Wait>();
  private readonly clock: Clock;
  private readonly metrics: Metrics;
  /** Recent clearings that no later one outlasted; the first is the slowest. */
  private slowest: { at: number; seconds: number }[] = [];

  constructor(nodes: Nodes, clock: Clock, metrics: Metrics) {
    this.clock = clock;
    this.metrics = metrics;
    nodes.informer.changes.subscribe(({ key, before, after }) => {
      const same = before?.uid === after?.uid;
      if (!after || !nodes.isManaged(after) || !isUninitialized(after)) this.waits.delete(key);
      else if (!same || !this.waits.has(key)) this.waits.set(key, this.begin(after, same));
    });
  }

  get(name: string): Wait | undefined {
    return this.waits.get(name);
  }

  /** Records that this process removed a taint, and returns how many seconds the Node waited. */
  cleared({ since }: Wait): number {
    const at = this.clock.now();
    const seconds = (at - since) / 1000;
    this.metrics.taintDelay.observe(seconds);
    while ((this.slowest.at(-1)?.seconds ?? Infinity) <= seconds) this.slowest.pop();
    this.slowest.push({ at, seconds });
    this.expire();
    return seconds;
  }

  collect(reasonOf: (name: string) => WaitReason | undefined): void {
    const groups = new Map<string, number[]>(Object.keys(WAIT_REASONS).map((reason) => [reason, []]));
    for (const [name, { since }] of this.waits) {
      const reason = reasonOf(name) ?? QUEUED;
      if (!groups.has(reason)) groups.set(reason, []);
      groups.get(reason)?.push((this.clock.now() - since) / 1000);
    }
    const longest = (ages: number[]): number => ages.reduce((most, age) => Math.max(most, age), 0);
    for (const [reason, ages] of groups) {
      this.metrics.uninitialized.set({ reason }, ages.length);
      this.metrics.longestWait.set({ reason }, longest(ages));
    }
    this.metrics.oldestUninitialized.set(longest([...groups.values()].flat()));
    this.expire();
    this.metrics.slowestTaintDelay.set(this.slowest[0]?.seconds ?? 0);
  }

  private expire(): void {
    const cutoff = this.clock.now() - SLOWEST_WINDOW;
    if ((this.slowest[0]?.at ?? cutoff) < cutoff) this.slowest = this.slowest.filter(({ at }) => at >= cutoff);
  }

  /** `known`: the Node was there before, and has only now been tainted or handed to us. */
  private begin({ createdAt }: TenantNode, known: boolean): Wait {
    const seenAt = this.clock.now();
    // A creation time is cut to whole seconds, so within that second the moment that we saw it is the better guess.
    const age = this.clock.wall() - (createdAt + 1000);
    return { seenAt, since: !known && age > 0 ? seenAt - age : seenAt };
  }
}
