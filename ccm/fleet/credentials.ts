import { isDeepStrictEqual } from 'node:util';
import { Subject, type Observable } from 'rxjs';
import type { EndpointSource } from '../../informers/api/current-endpoint.ts';
import type { Endpoint } from '../../informers/api/endpoint.ts';
import { Away, messageOf } from '../../informers/api/errors.ts';
import { backoff, childOf, sleep, type Clock } from '../../informers/clock.ts';
import { inBackground } from '../../informers/crashes.ts';
import type { Log } from '../../informers/log.ts';
import { subscribeUntil } from '../../informers/until.ts';
import type { SecretFault, SecretRead } from './secret.ts';

/** Between reads while all is well. A watch for each Secret would grow with the fleet. */
const ROUTINE = 60_000;
/** While a Secret is awaited, soon after a sign that a Node may need it; and after that. */
const EAGER = 2000;
const EAGER_FOR = 300_000;
const PATIENT = 30_000;
/** While the tenant cannot be reached, or refuses what we have. */
const SUSPICIOUS = 10_000;

export interface SecretCredentialsOptions {
  read: (signal: AbortSignal) => Promise<SecretRead>;
  /** Takes the place of the first `read`. */
  firstRead?: (signal: AbortSignal) => Promise<SecretRead>;
  clock: Clock;
  log: Log;
}

/** A tenant's credentials, which follow its Secret. When that goes bad, the last good ones stay. */
export class SecretCredentials implements EndpointSource {
  endpoint?: Endpoint;
  fault?: SecretFault;
  /** Of either of those. */
  readonly changes: Observable<void>;
  private readonly changed = new Subject<void>();
  private nap?: AbortController;
  private readAt = -Infinity;
  private eagerUntil = -Infinity;
  /** Reads in a row that a connection in trouble asked for, and that brought nothing new. */
  private fruitless = 0;

  constructor(private readonly options: SecretCredentialsOptions) {
    this.changes = this.changed.asObservable();
  }

  async follow(signal: AbortSignal): Promise<void> {
    const { clock } = this.options;
    for (let failures = 0; !signal.aborted;) {
      failures = (await this.refresh(signal)) ? 0 : failures + 1;
      const awaited = failures > 0 && !this.endpoint;
      const eager = awaited && clock.now() < this.eagerUntil;
      const usual = (failures > 0 ? PATIENT : ROUTINE) * (1 - Math.random() / 3);
      const nap = (this.nap = childOf(signal));
      await sleep(clock, eager ? backoff(failures, 250, EAGER) : usual, nap.signal);
      if (!nap.signal.aborted) this.fruitless = 0;
      nap.abort(null);
    }
  }

  /** A Node may be on its way. */
  expect(): void {
    const now = this.options.clock.now();
    const patient = now >= this.eagerUntil;
    this.eagerUntil = now + EAGER_FOR;
    if (patient && !this.endpoint) this.nap?.abort(null);
  }

  /** A connection loads when it starts, and before each probe during an outage, whose cause may be a rotation. */
  load(): Promise<Endpoint> {
    this.rejected();
    return this.endpoint ? Promise.resolve(this.endpoint) : Promise.reject(new Error('the Secret has not been read'));
  }

  rejected(): void {
    const gap = Math.min(SUSPICIOUS, 1000 * 2 ** this.fruitless);
    if (this.options.clock.now() - this.readAt < gap || !this.nap || this.nap.signal.aborted) return;
    this.fruitless++;
    this.nap.abort(null);
  }

  onChange(call: () => void, signal: AbortSignal): void {
    subscribeUntil(signal, this.changes, call);
  }

  /** Resolves with whether the Secret was good. */
  private async refresh(signal: AbortSignal): Promise<boolean> {
    const { read, firstRead = read, clock, log } = this.options;
    let result: SecretRead;
    try {
      result = await (this.readAt === -Infinity ? firstRead : read)(signal);
    } catch (error) {
      if (error instanceof Away)
        inBackground(
          signal,
          error.back.then(() => this.expect()),
        );
      else if (!signal.aborted) log.warn('Cannot read the Secret', { cause: messageOf(error) });
      return false;
    } finally {
      this.readAt = clock.now();
    }
    const { endpoint = this.endpoint, fault } = result;
    if (!isDeepStrictEqual([endpoint, fault], [this.endpoint, this.fault])) {
      this.endpoint = endpoint;
      this.fault = fault;
      this.fruitless = 0;
      this.changed.next();
    }
    return !fault;
  }
}
