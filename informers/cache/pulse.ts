import { every, type Clock } from '../clock.ts';

const INTERVAL = 15_000;
/** A busy process is not this late. */
const LATE = 5000;

/** A slow beat, whose lateness shows that the process has stood still: for 20 s always, and often for less. */
export class Pulse {
  private beatAt: number;
  private thawedAt = -Infinity;

  constructor(
    private readonly clock: Clock,
    signal: AbortSignal,
    beat: () => void,
  ) {
    this.beatAt = clock.now();
    every(clock, INTERVAL, signal, () => {
      if (this.overdue) this.thawedAt = clock.now();
      this.beatAt = clock.now();
      beat();
    });
  }

  /** If so, what has just been read from a socket may have lain there for all that time. */
  get justThawed(): boolean {
    // Sockets may be read before a late timer fires.
    return this.overdue || this.clock.now() - this.thawedAt < LATE;
  }

  private get overdue(): boolean {
    return this.clock.now() - this.beatAt >= INTERVAL + LATE;
  }
}
