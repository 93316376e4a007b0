import type { Observable } from 'rxjs';
import type { Changed } from '../../informers/cache/view.ts';
import type { Clock } from '../../informers/clock.ts';
import type { Log } from '../../informers/log.ts';
import { subscribeUntil } from '../../informers/until.ts';
import type { Notice } from '../../providers/terms.ts';
import type { Meter, SetGauge } from '../telemetry/meter.ts';
import type { Report, Effects } from './effects.ts';
import type { Outcome } from './outcome.ts';
import { StandingWarnings, type Subject } from './recorder.ts';
import { WorkQueue } from './work-queue.ts';

/** One reconcile of one key, and the ways to tell of it. */
export interface ReconcileContext {
  /** Ends the controller, and its requests in flight. */
  signal: AbortSignal;
  /** Call it after the write that it tells of. */
  report(report: Report): void;
  /** Replaces the key's standing Warnings. Each is recorded when it begins, so an unchanged state makes no request. */
  warn(subject: Subject, notices: readonly Notice[]): void;
  clearWarnings(): void;
}

/** A change only says which key to look at; `reconcile` reads the caches, plans and writes. */
export interface Controller {
  readonly wakeUps: Observable<Changed>;
  keys(): readonly string[];
  reconcile(key: string, ctx: ReconcileContext): Promise<Outcome>;
  isUrgent?(key: string): boolean;
  /** A quick test that spares the queue the keys with nothing to do, now or left over. */
  concerns?(key: string): boolean;
  /** Reports what only the running controller knows. */
  measure?(set: SetGauge): void;
}

export interface RunOptions {
  /** The queue's name in logs and metrics. */
  name: string;
  workers: number;
  effects: Effects;
  meter: Meter;
  clock: Clock;
  log: Log;
  signal: AbortSignal;
}

/** Runs a controller until the signal aborts, and turns its outcomes into Events and, through its queue, retries. */
export function runController(controller: Controller, options: RunOptions): void {
  const { name, effects, meter, signal } = options;
  const warnings = new StandingWarnings(effects.recorder);
  const queue = new WorkQueue({
    ...options,
    metrics: meter.queue(name),
    isUrgent: (key) => controller.isUrgent?.(key) === true,
    async reconcile(key) {
      const outcome = await controller.reconcile(key, {
        signal,
        report: (report) => effects.report(report),
        warn: (subject, notices) => warnings.set(subject, notices, key),
        clearWarnings: () => warnings.clear(key),
      });
      if ('error' in outcome && outcome.warning) effects.recorder.warning(outcome.warning.subject, outcome.warning);
      return outcome;
    },
  });
  const wake = (changed: Changed): void => {
    for (const key of changed === 'all' ? controller.keys() : changed) {
      if (controller.concerns?.(key) === false) continue;
      if (changed === 'all') queue.revisit(key);
      else queue.add(key);
    }
  };
  meter.onScrape(signal, (set) => controller.measure?.(set));
  subscribeUntil(signal, controller.wakeUps, wake);
  wake('all');
}
