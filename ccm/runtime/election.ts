import { isDeepStrictEqual } from 'node:util';
import { BehaviorSubject } from 'rxjs';
import type { Permission } from '../../informers/api/access.ts';
import type { Api } from '../../informers/api/api.ts';
import { Client } from '../../informers/api/client.ts';
import { ApiError, Away, hasCode, messageOf } from '../../informers/api/errors.ts';
import { pathOf, type Resource } from '../../informers/api/resource.ts';
import { Informer } from '../../informers/cache/informer.ts';
import { identify, isNewer, type Stored } from '../../informers/cache/store.ts';
import { isFresh } from '../../informers/cache/view.ts';
import { readLive } from '../../informers/cache/writer.ts';
import { backoff, childOf, onAbort, sleep, type Clock } from '../../informers/clock.ts';
import { inBackground } from '../../informers/crashes.ts';
import type { Log } from '../../informers/log.ts';
import { subscribeUntil } from '../../informers/until.ts';
import { gauge } from '../telemetry/meter.ts';
import { IDENTITY_MARK, leasesIn, released, renewed, type Lease } from './lease.ts';

export const LEADER = gauge('leader_election_master_status', '1 on the leader, 0 on a standby.', 'name');

/** What an election needs in the cluster that holds its Lease. */
export function leasePermissions({ namespace, name }: Pick<ElectionSettings, 'namespace' | 'name'>): Permission[] {
  const leases = leasesIn(namespace);
  return [
    { ...leases, name, verbs: ['get', 'update'] },
    { ...leases, verbs: ['create'] },
    { ...leases, name, verbs: ['list', 'watch'], optional: 'a standby polls the Lease, and takes over a little later' },
  ];
}

/** The current term as leader, as a signal that aborts when it ends; `undefined` on a standby. */
export type Terms = BehaviorSubject<AbortSignal | undefined>;

export interface ElectionSettings {
  namespace: string;
  name: string;
  leaseDuration: number;
  renewDeadline: number;
  retryPeriod: number;
}

export interface ElectionOptions extends ElectionSettings {
  api: Api;
  identity: string;
  /** Follows the log's "Leading", for a Lease that is not a tenant's. */
  of?: string;
  clock: Clock;
  log: Log;
}

/**
 * Leader election by client-go's rules, so that the Go controller and this one exclude each other. A Lease's own
 * timestamps are never trusted: it expires when we have seen it unchanged for its duration.
 */
export class Election {
  readonly terms: Terms = new BehaviorSubject<AbortSignal | undefined>(undefined);
  /** Why the Lease cannot be had, if nobody else is seen to hold it either; or that we are refused. */
  readonly faults = new BehaviorSubject<string | undefined>(undefined);
  private readonly resource: Resource;
  private readonly client: Client;
  private lease?: Lease;
  private observedAt = 0;
  private mustRead = true;
  private term?: { end: AbortController; until: number; cancelDeadline: () => void };
  private nap?: AbortController;

  constructor(private readonly options: ElectionOptions) {
    this.resource = leasesIn(options.namespace);
    this.client = new Client({ ...options, urgent: true });
  }

  /** Stands for election, again and again, until the signal aborts. */
  async run(signal: AbortSignal): Promise<void> {
    const { api, clock, log, name, retryPeriod } = this.options;
    const trim = (raw: Lease): Stored & { raw: Lease } => ({ ...identify(raw), raw });
    const informer = new Informer({
      api,
      clock,
      log,
      resource: this.resource,
      name,
      trim,
      optional: true,
      urgent: true,
    });
    const cache = informer.view();
    subscribeUntil(signal, cache.changes, ({ after, via }) => {
      // A list may be of another history, whose versions do not compare with ours.
      if (!after || via !== 'watch') this.mustRead ||= after?.resourceVersion !== this.lease?.metadata?.resourceVersion;
      else if (isNewer(after.resourceVersion, this.lease?.metadata?.resourceVersion ?? '0')) this.observe(after.raw);
      if (!this.term) this.nap?.abort();
    });
    informer.start(signal);
    onAbort(signal, () => this.stepDown('stopping'));

    let failure = { count: 0, cause: '' };
    while (!signal.aborted) {
      const nap = childOf(signal);
      this.nap = nap;
      let wait: number;
      try {
        wait = await this.step(isFresh(cache), signal);
        failure = { count: 0, cause: '' };
        if (this.faults.value) this.faults.next(undefined);
      } catch (error) {
        const cause = messageOf(error);
        const routine =
          error instanceof Away || hasCode(error, 409) || cause === failure.cause || error === signal.reason;
        log[routine ? 'debug' : 'warn']('Cannot read or write the Lease', { lease: name, cause });
        const vacant = !this.term && this.heldFor() <= 0 && !(error instanceof Away) && !hasCode(error, 409);
        if (error !== signal.reason && (vacant || hasCode(error, 403))) this.faults.next(cause);
        this.mustRead = true;
        failure = { count: failure.count + 1, cause };
        wait = backoff(failure.count, 50, retryPeriod);
        // A leader that waited as long as it is asked to might lose the Lease.
        if (error instanceof ApiError && !this.term) wait = Math.max(wait, error.retryAfter ?? 0);
        if (error instanceof Away) {
          inBackground(
            signal,
            error.back.then(() => nap.abort()),
          );
          wait = Infinity;
        }
      }
      await sleep(clock, wait, nap.signal);
      nap.abort();
    }
  }

  /** Who holds the Lease, as far as this replica has seen. */
  get leader(): 'ours' | 'other' | 'none' {
    if (this.term) return 'ours';
    if (this.heldFor() <= 0) return 'none';
    return this.lease?.spec?.holderIdentity?.includes(IDENTITY_MARK) ? 'ours' : 'other';
  }

  /** Ends a term that is past its deadline. A process that was frozen may handle other events before that timer. */
  checkTerm(): void {
    if (this.term && this.options.clock.now() >= this.term.until) this.stepDown('the Lease was not renewed in time');
  }

  /** After `run` has ended: frees the Lease if it is ours, so that a standby need not wait for it to expire. */
  async release(signal: AbortSignal): Promise<void> {
    const { clock, identity, log, name } = this.options;
    // A renewal that was cut short may still land in between, hence the second try.
    for (let tries = 2; tries > 0; tries--) {
      try {
        const body = released(await readLive<Lease>(this.client, this.resource, name, signal), identity, clock.wall());
        if (!body) return;
        await this.client.write({ method: 'PUT', path: pathOf(this.resource, name), body, signal });
        log.info('Released the Lease', { lease: name });
        return;
      } catch (error) {
        if (hasCode(error, 409)) continue;
        log.warn('Cannot release the Lease; it will expire', { lease: name, cause: messageOf(error) });
        return;
      }
    }
  }

  /** Takes or renews the Lease if it can be had, and returns how long to wait before the next step. */
  private async step(watching: boolean, signal: AbortSignal): Promise<number> {
    const { clock, identity, leaseDuration, name, renewDeadline, retryPeriod } = this.options;
    if (this.mustRead || !(watching || this.term)) {
      this.observe(await this.client.get<Lease>(this.resource, name, signal));
      this.mustRead = false;
    }
    const { lease } = this;
    const left = this.heldFor();
    if (left > 0) return Math.min(left, retryPeriod * (1 + Math.random() / 5));

    const startedAt = clock.now();
    const written = await this.client.write<Lease>({
      method: lease ? 'PUT' : 'POST',
      path: pathOf(this.resource, lease && name),
      body: renewed(lease ?? { metadata: { name } }, identity, leaseDuration, clock.wall()),
      // Short enough to leave time for a second attempt.
      deadline: Math.max(retryPeriod, renewDeadline / 2),
      signal,
    });
    // The watch may already have shown a later holder.
    if (!isNewer(this.lease?.metadata?.resourceVersion, written?.metadata?.resourceVersion)) this.observe(written);
    // Counted from the request's start: others may have seen the write from then on.
    if (this.lease?.spec?.holderIdentity === identity) this.lead(startedAt + renewDeadline, signal);
    return startedAt + retryPeriod - clock.now();
  }

  /** The milliseconds for which the Lease is still another's. */
  private heldFor(): number {
    const { clock, identity, leaseDuration } = this.options;
    const { holderIdentity: holder, leaseDurationSeconds: seconds } = this.lease?.spec ?? {};
    if (!holder || holder === identity) return 0;
    return this.observedAt + (seconds === undefined ? leaseDuration : seconds * 1000) - clock.now();
  }

  private observe(lease: Lease | undefined): void {
    if (!isDeepStrictEqual(lease?.spec, this.lease?.spec)) this.observedAt = this.options.clock.now();
    this.lease = lease;
    if (lease && lease.spec?.holderIdentity !== this.options.identity) this.stepDown('the Lease was taken');
  }

  private lead(until: number, signal: AbortSignal): void {
    const { clock, identity, log, name, of } = this.options;
    this.checkTerm();
    if (signal.aborted || clock.now() >= until) return;
    const before = this.term;
    before?.cancelDeadline();
    const cancelDeadline = clock.after(until - clock.now(), () => this.stepDown('the Lease was not renewed in time'));
    this.term = { end: before?.end ?? childOf(signal), until, cancelDeadline };
    if (before) return;
    log.info(of ? `Leading ${of}` : 'Leading', { lease: name, identity });
    this.terms.next(this.term.end.signal);
  }

  private stepDown(cause: string): void {
    const { term } = this;
    if (!term) return;
    this.term = undefined;
    term.cancelDeadline();
    term.end.abort(new Error(cause));
    const { log, name, of } = this.options;
    log.info(of ? `Stopped leading ${of}` : 'Stopped leading', { lease: name, cause });
    this.terms.next(undefined);
  }
}
