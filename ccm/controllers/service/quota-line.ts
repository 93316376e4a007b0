import { Subject, type Observable } from 'rxjs';
import { hasCode } from '../../../informers/api/errors.ts';
import type { Changed } from '../../../informers/cache/view.ts';
import { sleep, type Clock } from '../../../informers/clock.ts';
import { inBackground } from '../../../informers/crashes.ts';
import { subscribeUntil } from '../../../informers/until.ts';
import type { Outcome } from '../../runtime/outcome.ts';

/** Kubernetes takes a moment to count a deleted Service out of its quota. */
const RECOUNT = 2000;

/**
 * The load balancers that a quota has refused. Their retries grow minutes apart, so each one that goes lets the next in
 * line try at once: one request for each, however long the line.
 */
export class QuotaLine {
  readonly wakeUps: Observable<Changed>;
  private readonly waiting = new Set<string>();

  constructor(removals: Observable<unknown>, clock: Clock, signal: AbortSignal) {
    const wakeUps = new Subject<Changed>();
    this.wakeUps = wakeUps;
    const admitNext = (): void => {
      const [next] = this.waiting;
      if (next !== undefined && this.waiting.delete(next)) wakeUps.next([next]);
    };
    subscribeUntil(signal, removals, () => {
      if (this.waiting.size > 0) inBackground(signal, sleep(clock, RECOUNT, signal).then(admitNext));
    });
  }

  /** Call it after each look at a load balancer. */
  note(name: string, outcome: Outcome): void {
    const error = outcome.kind === 'refused' ? outcome.error : undefined;
    if (hasCode(error, 403) && error.message.includes('exceeded quota')) this.waiting.add(name);
    else this.waiting.delete(name);
  }
}
