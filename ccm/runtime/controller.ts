import type { Observable } from 'rxjs';
import { onAbort, type Clock } from '../../informers/clock.ts';
import type { Log } from '../../informers/log.ts';
import type { Changed } from '../../providers/cloud.ts';
import type { Metrics } from '../telemetry/metrics.ts';
import type { Recorder } from './events.ts';
import { WorkQueue, type Reconcile } from './work-queue.ts';

/** What every controller is given. */
export interface Runtime {
  clock: Clock;
  log: Log;
  metrics: Metrics;
  recorder: Recorder;
  /** Ends the controller, and its requests in flight. */
  signal: AbortSignal;
}

/** A change only says which key to look at; `reconcile` reads the caches, plans and writes. */
export interface Controller {
  readonly name: string;
  readonly wakeUps: Observable<Changed>;
  keys(): readonly string[];
  reconcile: Reconcile;
  isUrgent?(key: string): boolean;
  /** A quick test that spares the queue the keys with nothing to do, now or left over. */
  concerns?(key: string): boolean;
}

export function runController(controller: Controller, workers: number, { clock, log, metrics, signal }: Runtime): void {
  const queue = new WorkQueue({
    name: controller.name,
    workers,
    reconcile: (key) => controller.reconcile(key, signal),
    isUrgent: (key) => controller.isUrgent?.(key) === true,
    metrics: metrics.queue(controller.name),
    clock,
    log,
    signal,
  });
  const wake = (changed: Changed): void => {
    for (const key of changed === 'all' ? controller.keys() : changed) {
      if (controller.concerns?.(key) ?? true) queue.add(key);
    }
  };
  const subscription = controller.wakeUps.subscribe(wake);
  onAbort(signal, () => subscription.unsubscribe());
  wake('all');
}
