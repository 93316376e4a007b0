import { backoff, childOf, sleep, type Clock } from '../clock.ts';
import { messageOf } from './errors.ts';

/** Together these keep the time from a server's return to our noticing it under 2.5 s. */
const PROBE_CAP = 2000;
const PROBE_PATIENCE = 2000;
const LONGEST_RETRY_AFTER = 300_000;

type Probe = (signal: AbortSignal) => Promise<void>;

/** One spell of an API server being away. A single probe retries; everything else waits on `over`. */
export class Outage {
  readonly over: Promise<void>;
  /** What went wrong most recently. */
  cause: string;
  private readonly clock: Clock;
  private notBefore = 0;

  /** `probe` resolves if the server is back. `relapses`: outages in a row that only a probe's success divided. */
  constructor(cause: string, relapses: number, clock: Clock, signal: AbortSignal, probe: Probe) {
    this.cause = cause;
    this.clock = clock;
    this.over = this.run(childOf(signal), relapses, probe);
  }

  /** Obeys a Retry-After header, in seconds or as a date. */
  postpone(retryAfter: string | undefined): void {
    if (retryAfter === undefined) return;
    const ms = /^\d+$/.test(retryAfter) ? Number(retryAfter) * 1000 : Date.parse(retryAfter) - this.clock.wall();
    if (!(ms > 0)) return;
    const wait = Math.min(ms, LONGEST_RETRY_AFTER) + Math.random() * 250;
    this.notBefore = Math.max(this.notBefore, this.clock.now() + wait);
  }

  private async run(ended: AbortController, relapses: number, probe: Probe): Promise<void> {
    const { clock } = this;
    const { signal } = ended;
    const running = (): boolean => !signal.aborted;
    await sleep(clock, backoff(relapses + 1, 100, PROBE_CAP), signal);
    for (let failures = relapses + 2; running(); failures++) {
      while (running() && clock.now() < this.notBefore) await sleep(clock, this.notBefore - clock.now(), signal);
      if (!running()) return;
      const pause = sleep(clock, backoff(failures, 100, PROBE_CAP), signal);
      const attempt = probe(signal).then(
        () => ended.abort(),
        (error: unknown) => {
          if (running()) this.cause = messageOf(error);
        },
      );
      // An attempt that hangs may be on a dead path or a slow one, so the next starts while it is left to finish.
      await Promise.all([pause, Promise.race([attempt, sleep(clock, PROBE_PATIENCE, signal)])]);
    }
  }
}
