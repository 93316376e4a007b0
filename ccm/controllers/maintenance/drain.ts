import { from, lastValueFrom, mergeMap, toArray } from 'rxjs';
import { ApiError, Away, isAbsent, messageOf } from '../../../informers/api/errors.ts';
import { fieldEquals, pathOf } from '../../../informers/api/resource.ts';
import type { Current, Evidence } from '../../../informers/cache/freshness.ts';
import { keyOf } from '../../../informers/cache/store.ts';
import { isFilled, wakeUps, type View } from '../../../informers/cache/view.ts';
import { childOf } from '../../../informers/clock.ts';
import { inBackground } from '../../../informers/crashes.ts';
import { subscribeUntil } from '../../../informers/until.ts';
import { PODS } from '../../../providers/service-api.ts';
import { readPod, type Pod } from '../../scheduling/pod.ts';
import { Shapes } from '../../scheduling/shapes.ts';
import type { ControllerContext } from '../descriptor.ts';
import type { Condition } from './plan.ts';
import { drainCondition, mustLeave } from './pods.ts';

export const EVICTION_RETRY = 3000;
const EVICTIONS_AT_ONCE = 8;
/** How long the Pods may be unreadable, on a server that is not away, before the drain counts as blocked. */
const BLIND_LIMIT = 60_000;

/** One Node's drain. It holds nothing that the next leader could not learn again from the Pods. */
export class Drain {
  private readonly end: AbortController;
  private readonly pods: View<Pod>;
  /** All by the Pod's UID. */
  private readonly latecomers = new Set<string>();
  private readonly askedAt = new Map<string, number>();
  private readonly refusals = new Map<string, string>();
  private evicting = false;
  private blindSince?: number;

  constructor(
    nodeName: string,
    private readonly context: ControllerContext,
    private readonly wake: () => void,
  ) {
    this.end = childOf(context.signal);
    // A watch of its own, so that a drain also works where all Pods together are too many to keep.
    const shapes = new Shapes();
    const fieldSelector = fieldEquals('spec.nodeName', nodeName);
    this.pods = context.watchUntil(this.end.signal, {
      resource: PODS,
      fieldSelector,
      trim: (raw) => readPod(raw, shapes),
    });
    subscribeUntil(this.end.signal, this.pods.changes, ({ before, after }) => {
      if (before && (before.uid !== after?.uid || (after.goneBy !== undefined && !this.latecomers.has(after.uid)))) {
        for (const memory of [this.askedAt, this.refusals, this.latecomers]) memory.delete(before.uid);
      }
      // A Pod that comes after the first list tolerates the cordon, and so may its successor: it
      // is evicted in its turn, and named until it has gone.
      if (after && before?.uid !== after.uid && isFilled(this.pods)) {
        this.latecomers.add(after.uid);
        this.askedAt.set(after.uid, context.clock.now());
        this.refusals.set(after.uid, 'arrived despite the cordon');
      }
    });
    subscribeUntil(
      this.end.signal,
      wakeUps(this.pods, () => []),
      wake,
    );
  }

  /** Also cancels evictions in flight. */
  stop(): void {
    this.end.abort();
  }

  /** Starts the evictions that are due, and returns the drain's progress unless that is not known yet. */
  advance(): Condition | undefined {
    const { api, clock } = this.context;
    const pods = this.pods.fresh()?.values();
    this.blindSince = pods || api.fault !== undefined ? undefined : (this.blindSince ?? clock.now());
    if (!pods) return this.withoutPods();
    const staying = pods.filter((pod) => mustLeave(pod) && !pod.terminating);
    const due = staying.filter(({ uid }) => clock.now() - (this.askedAt.get(uid) ?? -Infinity) >= EVICTION_RETRY);
    if (due.length > 0 && !this.evicting) inBackground(this.end.signal, this.evictAll(due));
    const condition = drainCondition(pods, this.refusals, api.serverTime());
    // Until every Pod has been asked once, a blocked drain that a new leader resumes would look unblocked.
    return condition.reason === 'Draining' && staying.some(({ uid }) => !this.askedAt.has(uid)) ? undefined : condition;
  }

  /** Evidence that no Pod which must leave is left. */
  drained(): Evidence | undefined {
    const pods = this.pods.fresh();
    return pods?.values().some(mustLeave) ? undefined : pods;
  }

  private withoutPods(): Condition | undefined {
    const { freshness } = this.pods;
    const now = this.context.clock.now();
    if (freshness.state !== 'fresh' && freshness.denied) {
      return { reason: 'DrainBlocked', message: 'The controller may not list and watch Pods.' };
    }
    if (now - (this.blindSince ?? now) < BLIND_LIMIT) return undefined;
    return { reason: 'DrainBlocked', message: "The controller cannot read this Node's Pods; its log says why." };
  }

  private async evictAll(pods: Pod[]): Promise<void> {
    // Each is looked up again when its turn comes, which may be minutes later.
    const evictIfThere = async (planned: Pod): Promise<void> => {
      const pod = this.pods.fresh()?.get(keyOf(planned));
      if (pod?.uid === planned.uid) await this.evict(pod);
    };
    this.evicting = true;
    await lastValueFrom(from(pods).pipe(mergeMap(evictIfThere, EVICTIONS_AT_ONCE), toArray()));
    this.evicting = false;
    if (!this.end.signal.aborted) this.wake();
  }

  private async evict(pod: Current<Pod>): Promise<void> {
    const { client, clock, report, log } = this.context;
    const { name, namespace, uid } = pod;
    try {
      // No grace period is given, so the Pod's own applies.
      await client.write({
        method: 'POST',
        path: pathOf({ ...PODS, namespace }, name, 'eviction'),
        body: {
          apiVersion: 'policy/v1',
          kind: 'Eviction',
          metadata: { name, namespace },
          deleteOptions: { preconditions: { uid } },
        },
        refusalIsLocal: true,
        signal: this.end.signal,
      });
      if (!this.latecomers.has(uid)) this.refusals.delete(uid);
      report({ log: ['Evicted Pod', { pod: keyOf(pod) }] });
    } catch (error) {
      if (error instanceof ApiError && !isAbsent(error, name) && error.code !== 409) {
        if (!this.refusals.has(uid)) log.warn('Cannot evict a Pod yet', { pod: keyOf(pod), cause: error.message });
        this.refusals.set(uid, error.code === 429 ? 'disruption budget' : `eviction refused with HTTP ${error.code}`);
      } else if (!(error instanceof Away)) log.debug('Eviction failed', { pod: keyOf(pod), cause: messageOf(error) });
    }
    // The watch may have reported its end already, and nothing would forget it then.
    if (this.pods.get(keyOf(pod))?.uid === uid) this.askedAt.set(uid, clock.now());
    else this.refusals.delete(uid);
  }
}
