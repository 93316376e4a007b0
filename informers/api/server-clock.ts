import type { Clock } from '../clock.ts';

/** A server may keep the text of its Date header a little past the second that it names. */
const SLACK = 100;

/** An API server's wall time, as its Date headers bound it. */
export class ServerClock {
  /** Bounds on its time less our monotonic time, which a step of our own wall clock leaves true. */
  private low = -Infinity;
  private high = Infinity;

  constructor(private readonly clock: Clock) {}

  /** Takes the header of an answer that has just begun, to a request sent at the monotonic time `sentAt`. */
  observe(date: string | undefined, sentAt: number): void {
    const second = Date.parse(date ?? '');
    if (Number.isNaN(second)) return;
    const low = second - this.clock.now() - SLACK;
    const high = second + 1000 - sentAt + SLACK;
    const stepped = low > this.high || high < this.low;
    this.low = stepped ? low : Math.max(low, this.low);
    this.high = stepped ? high : Math.min(high, this.high);
  }

  /** Our own wall time, moved only as far as the headers demand. */
  time(): number {
    const now = this.clock.now();
    return Math.round(Math.min(Math.max(this.clock.wall(), now + this.low), now + this.high));
  }
}
