import { backoff, childOf, sleep, type Clock } from '../clock.ts';
import { isOverload, messageOf } from './errors.ts';

/** Together these keep the time from a server's return to our noticing it under 2.5 s. */
const PROBE_CAP = 2000;
const PROBE_PATIENCE = 2000;

export interface OutageOptions {
  /** Outages in a row that only a probe's success divided. */
  relapses: number;
  clock: Clock;
  signal: AbortSignal;
  /** Resolves if the server is back. */
  probe: (signal: AbortSignal) => Promise<void>;
  onFailure: (cause: string) => void;
}

/** One spell of an API server being away. A single probe retries; everything else waits on `over`. */
export class Outage {
  readonly over: Promise<void>;
  /** What went wrong most recently. */
  cause = '';
  /**
   * What urgent requests wait on. It is absent while the server answers 429 or 5xx: priority and fairness may well
   * serve the Lease and refuse the probe.
   */
  unreachable?: Promise<void>;
  private reached?: () => void;
  private readonly ended: AbortController;
  private notBefore = 0;

  constructor(
    error: unknown,
    private readonly options: OutageOptions,
  ) {
    this.ended = childOf(options.signal);
    this.note(error);
    this.over = this.run().then(() => this.reached?.());
  }

  end(): void {
    this.ended.abort();
  }

  /** Probes now, whatever the backoff says. */
  async attempt(): Promise<void> {
    const { signal } = this.ended;
    try {
      await this.options.probe(signal);
      this.end();
    } catch (error) {
      if (!signal.aborted) this.note(error);
    }
  }

  private note(error: unknown): void {
    this.cause = messageOf(error);
    if (isOverload(error)) {
      this.reached?.();
      this.unreachable = undefined;
      if (error.retryAfter) this.notBefore = this.options.clock.now() + error.retryAfter + Math.random() * 250;
    } else this.unreachable ??= new Promise((resolve) => (this.reached = resolve));
    this.options.onFailure(this.cause);
  }

  private async run(): Promise<void> {
    const { clock, relapses } = this.options;
    const { signal } = this.ended;
    const running = (): boolean => !signal.aborted;
    await sleep(clock, backoff(relapses + 1, 100, PROBE_CAP), signal);
    for (let failures = relapses + 2; running(); failures++) {
      while (running() && clock.now() < this.notBefore) await sleep(clock, this.notBefore - clock.now(), signal);
      if (!running()) return;
      const pause = sleep(clock, backoff(failures, 100, PROBE_CAP), signal);
      // An attempt that hangs may be on a dead path or a slow one, so the next starts while it is left to finish.
      await Promise.all([pause, Promise.race([this.attempt(), sleep(clock, PROBE_PATIENCE, signal)])]);
    }
  }
}
