import { Bucket, type Rate } from '../../informers/api/bucket.ts';
import { onAbort, type Clock } from '../../informers/clock.ts';

export interface FairShareOptions {
  /** Jobs that may run at once. Half are kept for owners that have none running. */
  slots: number;
  /** The most that one owner may have. */
  each: number;
  /** For all owners together. */
  rate?: Rate;
  clock: Clock;
}

interface Account {
  running: number;
  waiting: Set<() => void>;
}

/** A cap that owners share by taking turns, so that one with a long queue holds up no other for more than a turn. */
export class FairShare {
  private readonly accounts = new Map<string, Account>();
  /** Those with a job waiting, in the order of their turns. */
  private readonly line = new Set<Account>();
  private running = 0;
  private readonly bucket?: Bucket;
  private cancelTimer?: () => void;

  constructor(private readonly options: FairShareOptions) {
    this.bucket = options.rate && new Bucket(options.rate, options.clock);
  }

  /** Whether a job of this owner's would find a slot now. */
  hasRoom(owner: string): boolean {
    return this.admits(this.accounts.get(owner)?.running ?? 0);
  }

  /** Runs the job in its turn. If the signal aborts before that, it rejects and the job never runs. */
  async run<T>(owner: string, signal: AbortSignal, job: () => Promise<T>): Promise<T> {
    signal.throwIfAborted();
    const account = this.accounts.get(owner) ?? { running: 0, waiting: new Set() };
    this.accounts.set(owner, account);
    const admitted = await this.turn(account, signal);
    try {
      signal.throwIfAborted();
      return await job();
    } finally {
      if (admitted) {
        this.running--;
        account.running--;
      }
      const idle = account.running === 0 && account.waiting.size === 0;
      if (idle && this.accounts.get(owner) === account) this.accounts.delete(owner);
      this.admit();
    }
  }

  private turn(account: Account, signal: AbortSignal): Promise<boolean> {
    return new Promise((resolve) => {
      const start = (): void => {
        release();
        resolve(true);
      };
      const release = onAbort(signal, () => {
        account.waiting.delete(start);
        if (account.waiting.size === 0) this.line.delete(account);
        resolve(false);
      });
      account.waiting.add(start);
      this.line.add(account);
      this.admit();
    });
  }

  private admits(own: number): boolean {
    const { slots, each } = this.options;
    return own < each && this.running < (own === 0 ? slots : slots / 2);
  }

  private admit(): void {
    this.cancelTimer?.();
    // An account that is put back at the end of a Set is visited again.
    for (const account of this.line) {
      if (this.running >= this.options.slots) return;
      const [start] = account.waiting;
      if (!start || !this.admits(account.running)) continue;
      if (!this.takeToken()) return;
      account.waiting.delete(start);
      this.line.delete(account);
      if (account.waiting.size > 0) this.line.add(account);
      this.running++;
      account.running++;
      start();
    }
  }

  private takeToken(): boolean {
    const wait = this.bucket?.waitFor(1) ?? 0;
    if (wait > 0) this.cancelTimer = this.options.clock.after(wait, () => this.admit());
    else this.bucket?.take(1);
    return wait === 0;
  }
}
