import { backoff, onAbort, type Clock } from '../../informers/clock.ts';
import { Away, hasCode, messageOf } from '../../informers/api/errors.ts';
import type { Log } from '../../informers/log.ts';
import type { QueueMetrics } from '../telemetry/metrics.ts';

/** Resolves with the milliseconds after which to look at the key again, if it should be without being woken. */
export type Reconcile = (key: string, signal: AbortSignal) => Promise<number | undefined>;

export interface WorkQueueOptions {
  name: string;
  workers: number;
  reconcile: Reconcile;
  /** An urgent key goes ahead of all others, and is retried sooner. */
  isUrgent?: (key: string) => boolean;
  clock: Clock;
  log: Log;
  metrics: QueueMetrics;
  signal: AbortSignal;
}

const RETRY_BASE = 5;
const URGENT_RETRY_CAP = 3000;
const RETRY_CAP = 15_000;

/** Keys to look at: each queued once, worked on by one worker at a time, and retried with its own backoff. */
export class WorkQueue {
  private readonly options: WorkQueueOptions;
  /** Both keep the order of arrival, and map a key to when it arrived. */
  private readonly urgent = new Map<string, number>();
  private readonly ordinary = new Map<string, number>();
  private readonly running = new Map<string, { since: number; wokenAgain: boolean }>();
  private readonly timers = new Map<string, () => void>();
  private readonly failures = new Map<string, { count: number; cause: string }>();
  /** Keys that wait for a server's return, by the promise of it. */
  private readonly parked = new Map<Promise<void>, Set<string>>();
  private pumpScheduled = false;

  constructor(options: WorkQueueOptions) {
    this.options = options;
    options.metrics.track(this, options.signal);
    onAbort(options.signal, () => {
      for (const cancel of this.timers.values()) cancel();
    });
  }

  get depth(): number {
    return this.urgent.size + this.ordinary.size;
  }

  /** For how many milliseconds each running reconcile has run. */
  runningFor(): number[] {
    return [...this.running.values()].map(({ since }) => this.options.clock.now() - since);
  }

  add(key: string): void {
    const { clock, isUrgent, metrics, signal } = this.options;
    const running = this.running.get(key);
    if (running) running.wokenAgain = true;
    if (running || signal.aborted || this.urgent.has(key)) return;
    const queuedAt = this.ordinary.get(key);
    if (queuedAt === undefined) metrics.added();
    const urgent = isUrgent?.(key) === true;
    if (urgent) this.ordinary.delete(key);
    (urgent ? this.urgent : this.ordinary).set(key, queuedAt ?? clock.now());

    // Not at once: every subscriber to the change that woke us must have seen it first.
    if (this.pumpScheduled) return;
    this.pumpScheduled = true;
    queueMicrotask(() => {
      this.pumpScheduled = false;
      this.pump();
    });
  }

  private pump(): void {
    const { clock, metrics, signal, workers } = this.options;
    for (const lane of [this.urgent, this.ordinary]) {
      for (const [key, queuedAt] of lane) {
        if (signal.aborted || this.running.size >= workers) return;
        lane.delete(key);
        metrics.waited(clock.now() - queuedAt);
        void this.work(key);
      }
    }
  }

  private async work(key: string): Promise<void> {
    const { clock, metrics, reconcile, signal } = this.options;
    const run = { since: clock.now(), wokenAgain: false };
    this.running.set(key, run);
    this.timers.get(key)?.();
    this.timers.delete(key);
    let delay: number | undefined;
    try {
      delay = await reconcile(key, signal);
      this.failures.delete(key);
    } catch (error) {
      delay = signal.aborted ? undefined : this.failed(key, error);
    }
    metrics.worked(clock.now() - run.since);
    this.running.delete(key);
    if (run.wokenAgain) this.add(key);
    else if (delay !== undefined && !signal.aborted)
      this.timers.set(
        key,
        clock.after(delay, () => this.add(key)),
      );
    this.pump();
  }

  /** Returns when to retry, unless that is for a server's return to decide. */
  private failed(key: string, error: unknown): number | undefined {
    const { isUrgent, log, metrics, name } = this.options;
    metrics.retried();
    if (error instanceof Away) {
      this.park(key, error.back);
      return undefined;
    }
    const before = this.failures.get(key);
    const failure = { count: (before?.count ?? 0) + 1, cause: messageOf(error) };
    this.failures.set(key, failure);
    // A conflict or a vanished object means only that the cache was a moment behind.
    const quiet = hasCode(error, 404, 409) ? failure.count !== 10 : failure.cause === before?.cause;
    log[quiet ? 'debug' : 'warn']('Reconcile failed; retrying', { controller: name, key, cause: failure.cause });
    return backoff(failure.count, RETRY_BASE, isUrgent?.(key) ? URGENT_RETRY_CAP : RETRY_CAP);
  }

  private park(key: string, until: Promise<void>): void {
    const keys = this.parked.get(until) ?? new Set();
    keys.add(key);
    if (this.parked.has(until)) return;
    this.parked.set(until, keys);
    void until.then(() => {
      this.parked.delete(until);
      for (const waiting of keys) this.add(waiting);
    });
  }
}
