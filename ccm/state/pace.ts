import { Bucket } from '../../informers/api/bucket.ts';
import { sleep, type Clock } from '../../informers/clock.ts';

/** In milliseconds of work: without a break, and then a fifth of the time once a burst is spent. */
const SLICE = 10;
const SHARE = { qps: 200, burst: 5000 };

/** Cuts long work for one tenant into slices, so that it holds up neither other tenants nor the Lease. */
export class Pace {
  private readonly time: Bucket;

  constructor(private readonly clock: Clock) {
    this.time = new Bucket(SHARE, clock);
  }

  async each<T>(items: Iterable<T>, signal: AbortSignal, step: (item: T) => unknown): Promise<void> {
    function* steps(): Generator {
      for (const item of items) yield step(item);
    }
    await this.run(steps(), signal);
  }

  /** Takes steps until there are none left. `beginSlice` is called before the first, and after each break. */
  async run(steps: Iterator<unknown>, signal: AbortSignal, beginSlice?: () => void): Promise<void> {
    const { clock, time } = this;
    for (let more = true; more;) {
      await sleep(clock, time.waitFor(0), signal);
      if (signal.aborted) return;
      const start = clock.now();
      beginSlice?.();
      do more = steps.next().done !== true;
      while (more && clock.now() - start < SLICE);
      time.take(clock.now() - start);
    }
  }
}
