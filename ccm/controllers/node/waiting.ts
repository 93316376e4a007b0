import { subscribeUntil } from '../../../informers/until.ts';
import type { SetGauge } from '../../telemetry/meter.ts';
import type { ControllerContext } from '../descriptor.ts';
import { NODE_METRICS } from './metrics.ts';
import type { Nodes } from '../../state/nodes.ts';
import { QUEUED, WAIT_REASONS, type WaitReason } from './reasons.ts';
import { isUninitialized, type TenantNode } from '../../state/tenant-node.ts';

/** One Node's wait. Times are on the monotonic clock. */
export interface Wait {
  /** When it began, which may be before this process did. */
  readonly since: number;
  readonly seenAt: number;
  hostUnreadableSince?: number;
  /** Set once a write has failed: to the server's answer, or to nothing if it gave none. */
  writeFault?: string;
  /** What the last reconcile found in its way. */
  reason?: WaitReason;
  announced?: { reason: WaitReason; at: number };
}

const SLOWEST_WINDOW = 15 * 60_000;

/** The Nodes that have the taint, and for how long. It follows the cache itself, so it is right during an outage too. */
export class Waiting {
  private readonly waits = new Map<string, Wait>();
  /** Recent clearings that no later one outlasted; the first is the slowest. */
  private slowest: { at: number; seconds: number }[] = [];

  constructor(
    nodes: Nodes,
    private readonly context: ControllerContext,
  ) {
    subscribeUntil(context.signal, nodes.cache.changes, ({ key, before, after }) => {
      const same = before?.uid === after?.uid;
      if (!after || !nodes.isManaged(after) || !isUninitialized(after)) this.waits.delete(key);
      else if (!same || !this.waits.has(key)) this.waits.set(key, this.begin(after, same));
    });
  }

  get(name: string): Wait | undefined {
    return this.waits.get(name);
  }

  /** Records that this process removed a taint. */
  cleared(seconds: number): void {
    this.context.meter.observe(NODE_METRICS.taintDelay, seconds);
    this.slowest = [
      ...this.recent().filter((each) => each.seconds > seconds),
      { at: this.context.clock.now(), seconds },
    ];
  }

  measure(set: SetGauge): void {
    const now = this.context.clock.now();
    const none = { count: 0, longest: 0 };
    const groups = new Map(Object.keys(WAIT_REASONS).map((reason) => [reason, none]));
    for (const { since, reason = QUEUED } of this.waits.values()) {
      const { count, longest } = groups.get(reason) ?? none;
      groups.set(reason, { count: count + 1, longest: Math.max(longest, (now - since) / 1000) });
    }
    for (const [reason, { count, longest }] of groups) {
      set(NODE_METRICS.uninitialized, count, { reason });
      set(NODE_METRICS.longestWait, longest, { reason });
    }
    set(NODE_METRICS.oldest, Math.max(...[...groups.values()].map(({ longest }) => longest)));
    set(NODE_METRICS.slowest, this.recent()[0]?.seconds ?? 0);
  }

  private recent(): { at: number; seconds: number }[] {
    const cutoff = this.context.clock.now() - SLOWEST_WINDOW;
    return this.slowest.filter(({ at }) => at >= cutoff);
  }

  /** `known`: the Node was there before, and has only now been tainted or handed to us. */
  private begin({ createdAt }: TenantNode, known: boolean): Wait {
    const seenAt = this.context.clock.now();
    // A creation time is cut to whole seconds, so within that second the moment that we saw it is the better guess.
    const age = this.context.api.serverTime() - (createdAt + 1000);
    return { seenAt, since: !known && age > 0 ? seenAt - age : seenAt };
  }
}
