import type { Clock } from '../clock.ts';

export interface Rate {
  qps: number;
  burst: number;
}

/** A token bucket that can be overdrawn, for what is paid after it has happened. */
export class Bucket {
  /** When it would be full again if nothing more were taken. */
  private fullAt = -Infinity;

  constructor(
    private readonly rate: Rate,
    private readonly clock: Clock,
  ) {}

  take(tokens: number): void {
    this.fullAt = Math.max(this.fullAt, this.clock.now()) + (tokens * 1000) / this.rate.qps;
  }

  /** The milliseconds until it holds this many; 0 if it does. */
  waitFor(tokens: number): number {
    return Math.max(0, this.fullAt - this.clock.now() - ((this.rate.burst - tokens) * 1000) / this.rate.qps);
  }
}
