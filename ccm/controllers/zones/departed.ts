import { childOf, every, type Clock } from '../../../informers/clock.ts';
import type { Pod } from '../../scheduling/pod.ts';

/** How long a Pod's controller is given to make its successor. */
const SUCCESSION = 30_000;

/** Stranded Pods that have gone. Each stands in for its successor until that has been looked for, so that counts do not dip. */
export class Departed {
  private readonly byUid = new Map<string, { pod: Pod; at: number }>();
  private timer?: AbortController;
  private readonly clock: Clock;
  private readonly signal: AbortSignal;
  private readonly remind: () => void;

  /** `remind` is called now and then while there are any. */
  constructor(clock: Clock, signal: AbortSignal, remind: () => void) {
    this.clock = clock;
    this.signal = signal;
    this.remind = remind;
  }

  get pods(): Pod[] {
    return [...this.byUid.values()].map(({ pod }) => pod);
  }

  /** Those whose successors should be there by now. */
  get overdue(): Pod[] {
    const now = this.clock.now();
    return [...this.byUid.values()].flatMap(({ pod, at }) => (now - at >= SUCCESSION ? pod : []));
  }

  has(pod: Pod): boolean {
    return this.byUid.get(pod.uid)?.pod === pod;
  }

  add(pod: Pod): void {
    this.byUid.set(pod.uid, { pod: { ...pod, terminating: true }, at: this.clock.now() });
    if (this.timer) return;
    this.timer = childOf(this.signal);
    every(this.clock, SUCCESSION, this.timer.signal, this.remind);
  }

  forget(pods: readonly Pod[]): void {
    for (const { uid } of pods) this.byUid.delete(uid);
    if (this.byUid.size > 0) return;
    this.timer?.abort();
    this.timer = undefined;
  }
}
