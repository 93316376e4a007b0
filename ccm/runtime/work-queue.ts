import { ApiError, Away, hasCode, messageOf } from '../../informers/api/errors.ts';
import { Contested } from '../../informers/cache/contests.ts';
import { backoff, onAbort, sleep, type Clock } from '../../informers/clock.ts';
import { contained, inBackground } from '../../informers/crashes.ts';
import type { Log } from '../../informers/log.ts';
import type { QueueMetrics } from '../telemetry/meter.ts';
import { faulted, type Outcome } from './outcome.ts';

export interface WorkQueueOptions {
  name: string;
  workers: number;
  /** What it throws counts as `faulted`. */
  reconcile: (key: string) => Promise<Outcome>;
  /** An urgent key goes ahead of all others, has workers of its own, and is retried sooner. */
  isUrgent?: (key: string) => boolean;
  clock: Clock;
  log: Log;
  metrics: QueueMetrics;
  signal: AbortSignal;
}

/** Reconciles that make no request follow each other without a turn of the event loop, so the queue then gives way. */
const SLICE = 10;
const RETRY_BASE = 5;
const URGENT_RETRY_CAP = 3000;
const RETRY_CAP = 15_000;
const REFUSAL_BASE = 250;
const REFUSAL_CAP = 300_000;

/** Keys to look at: each queued once, worked on by one worker at a time, and retried with its own backoff. */
export class WorkQueue {
  /** Both keep the order of arrival, and map a key to when it arrived. */
  private readonly urgent = new Map<string, number>();
  private readonly ordinary = new Map<string, number>();
  private readonly running = new Map<string, { since: number; wokenAgain: boolean }>();
  private readonly timers = new Map<string, () => void>();
  private readonly failures = new Map<string, { count: number; cause: string; refused: boolean }>();
  /** Keys that wait for a server's return, by the promise of it. */
  private readonly parked = new Map<Promise<void>, Set<string>>();
  private runningUrgent = 0;
  private pumpScheduled = false;
  /** The time spent on starting reconciles since the queue was last empty, or gave way. */
  private busy = 0;

  constructor(private readonly options: WorkQueueOptions) {
    options.metrics.track(this, options.signal);
    onAbort(options.signal, () => {
      for (const cancel of this.timers.values()) cancel();
    });
  }

  get depth(): number {
    return this.urgent.size + this.ordinary.size;
  }

  runningFor(): number[] {
    return [...this.running.values()].map(({ since }) => this.options.clock.now() - since);
  }

  /** For a look that no change to the key's own objects calls for: it does not cut short the wait after a refusal. */
  revisit(key: string): void {
    if (!this.failures.get(key)?.refused) this.add(key);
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
      contained(signal, () => this.pump());
    });
  }

  private pump(): void {
    const { clock, metrics, signal, workers } = this.options;
    if (this.pumpScheduled) return;
    for (const lane of ['urgent', 'ordinary'] as const) {
      for (const [key, queuedAt] of this[lane]) {
        // Urgent keys do not count the others, which may all be held up by a slow webhook.
        if (signal.aborted || (lane === 'urgent' ? this.runningUrgent : this.running.size) >= workers) return;
        if (this.busy >= SLICE) {
          this.giveWay();
          return;
        }
        this[lane].delete(key);
        const start = clock.now();
        metrics.waited(start - queuedAt);
        inBackground(signal, this.work(key, lane === 'urgent'));
        this.busy += clock.now() - start;
      }
    }
    this.busy = 0;
  }

  private giveWay(): void {
    const { clock, signal } = this.options;
    this.busy = 0;
    this.pumpScheduled = true;
    const resume = (): void => {
      this.pumpScheduled = false;
      this.pump();
    };
    inBackground(signal, sleep(clock, 0, signal).then(resume));
  }

  private async work(key: string, urgent: boolean): Promise<void> {
    const { clock, metrics, reconcile, signal } = this.options;
    const run = { since: clock.now(), wokenAgain: false };
    this.running.set(key, run);
    if (urgent) this.runningUrgent++;
    this.timers.get(key)?.();
    this.timers.delete(key);
    let outcome: Outcome;
    try {
      outcome = await reconcile(key);
    } catch (error) {
      outcome = faulted(error);
    }
    metrics.worked(clock.now() - run.since);
    this.running.delete(key);
    if (urgent) this.runningUrgent--;
    if (signal.aborted) return;
    const delay = this.settle(key, outcome);
    if (run.wokenAgain) this.add(key);
    else if (delay !== undefined)
      this.timers.set(
        key,
        clock.after(delay, () => this.add(key)),
      );
    this.pump();
  }

  /** Returns when to look again, unless that is for a change or a server's return to decide. */
  private settle(key: string, outcome: Outcome): number | undefined {
    const { isUrgent, log, metrics, name } = this.options;
    if (outcome.kind === 'done' || outcome.kind === 'waiting') {
      if (outcome.kind === 'waiting') log.debug('Waiting', { controller: name, key, reason: outcome.reason });
      this.failures.delete(key);
      return outcome.again;
    }
    const { error } = outcome;
    const before = this.failures.get(key);
    metrics.retried();
    if (error instanceof Away) {
      if (before) before.refused = false;
      this.park(key, error.back);
      return undefined;
    }
    const urgent = isUrgent?.(key) === true;
    const refused = outcome.kind === 'refused' && !urgent;
    const failure = { count: (before?.count ?? 0) + 1, cause: messageOf(error), refused };
    this.failures.set(key, failure);
    // A conflict or a vanished object means only that the cache was a moment behind.
    const quiet = hasCode(error, 404, 409) ? failure.count !== 10 : failure.cause === before?.cause;
    log[quiet ? 'debug' : 'warn']('Reconcile failed; retrying', { controller: name, key, cause: failure.cause });
    if (refused) return backoff(failure.count, REFUSAL_BASE, REFUSAL_CAP);
    const asked = error instanceof ApiError || error instanceof Contested ? (error.retryAfter ?? 0) : 0;
    return Math.max(asked, backoff(failure.count, RETRY_BASE, urgent ? URGENT_RETRY_CAP : RETRY_CAP));
  }

  private park(key: string, until: Promise<void>): void {
    const keys = this.parked.get(until) ?? new Set();
    keys.add(key);
    if (this.parked.has(until)) return;
    this.parked.set(until, keys);
    const resume = (): void => {
      this.parked.delete(until);
      for (const waiting of keys) this.add(waiting);
    };
    inBackground(this.options.signal, until.then(resume));
  }
}
