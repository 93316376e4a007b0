import type { Clock } from '../../../informers/clock.ts';
import { waitingFor, type Outcome } from '../../runtime/outcome.ts';

/** The milliseconds of work that may be done in one go. */
const BURST = 60_000;
/** After that, the part of the time that it may take. */
const SHARE = 0.2;

/** Bounds a kind of work that a tenant can cause at will, by relabelling its Nodes. */
export class Pace {
  private readonly clock: Clock;
  /** When all that has been spent will have been earned back. */
  private evenAt = -Infinity;

  constructor(clock: Clock) {
    this.clock = clock;
  }

  /** Does the work, or asks to be called again when it is due. */
  async run(workloads: () => Outcome | Promise<Outcome>): Promise<Outcome> {
    const start = this.clock.now();
    const wait = this.evenAt - start - BURST / SHARE;
    if (wait > 0) return waitingFor('looks have taken much of the time', wait);
    try {
      return await workloads();
    } finally {
      this.evenAt = Math.max(this.evenAt, start) + (this.clock.now() - start) / SHARE;
    }
  }
}
