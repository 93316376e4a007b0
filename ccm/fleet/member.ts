import { merge, NEVER, tap } from 'rxjs';
import { Client } from '../../informers/api/client.ts';
import { keyOf } from '../../informers/cache/store.ts';
import { backoff, childOf, onAbort, sleep } from '../../informers/clock.ts';
import { inBackground, onCrash } from '../../informers/crashes.ts';
import type { Log } from '../../informers/log.ts';
import { subscribeUntil } from '../../informers/until.ts';
import { CLUSTER_LABEL } from '../../providers/names.ts';
import type { Notice } from '../../providers/terms.ts';
import type { Profile } from '../config/profile.ts';
import { STARTING } from '../controllers/health/contact.ts';
import type { Problem } from '../controllers/health/health.ts';
import { HealthMonitor } from '../controllers/health/monitor.ts';
import { workerHealth } from '../controllers/health/workers.ts';
import type { Tenant } from '../tenant/tenant.ts';
import { ClusterEvents } from './cluster-events.ts';
import type { Cluster } from './cluster.ts';
import { SecretCredentials } from './credentials.ts';
import type { Enrolment } from './plan.ts';
import { secretReader, type SecretFault } from './secret.ts';
import { reportBug, serveSession, type Breakdown, type Shared } from './session.ts';
import { tenantLog } from './tenant-log.ts';
import { unserved } from './unserved.ts';

export type MemberState =
  | Exclude<Enrolment['state'], 'Enrolled' | 'Unlabelled'>
  | SecretFault['reason']
  | Breakdown['reason']
  | 'Starting'
  | 'NoVMs'
  | 'Serving';

/** The first wait after each kind of breakdown, and the longest. */
const PAUSES = { TenantFailed: [1000, 60_000], TenantSuspended: [20_000, 600_000] } as const;
/** A session this long makes the next breakdown a first one. */
const RECOVERED_AFTER = 600_000;

export interface MemberOptions {
  cluster: Cluster;
  enrolment: Exclude<Enrolment, { state: 'Unlabelled' }>;
  /** The same Cluster's last member may still be releasing its Lease. */
  after: Promise<unknown>;
  signal: AbortSignal;
}

/** One labelled Cluster, for as long as the plan for it stays the same. */
export class Member {
  readonly cluster: Cluster;
  readonly enrolment: MemberOptions['enrolment'];
  readonly events: ClusterEvents;
  /** It outlasts sessions, and between them follows what the infra cluster shows. */
  readonly monitor: HealthMonitor;
  /** Settles once it has stopped, and holds no Lease. */
  readonly ended: Promise<void>;
  state: MemberState = 'Starting';
  /** When it entered that state. */
  since: number;
  /** While it is being served. */
  tenant?: Tenant;
  private readonly running: AbortController;
  private judging?: AbortController;

  constructor(
    private readonly shared: Shared,
    { cluster, enrolment, after, signal }: MemberOptions,
  ) {
    this.cluster = cluster;
    this.enrolment = enrolment;
    this.events = new ClusterEvents(cluster, shared.recorders.for(keyOf(cluster)), shared.clock);
    this.running = childOf(signal);
    this.ended = after.then(() => (enrolment.state === 'Enrolled' ? this.keepServing(enrolment.profile) : undefined));
    this.since = shared.clock.now();
    this.monitor = new HealthMonitor(shared.clock, shared.firstLists);
    subscribeUntil(this.running.signal, this.monitor.health, (health) => {
      shared.healthChanges.next(keyOf(cluster));
      const refusal = health?.problems.find(({ reason }) => reason === 'TenantRefuses');
      if (refusal) this.events.mention({ reason: 'TenantRefuses', message: `${refusal.message}. ${refusal.fix}` });
    });
    if (enrolment.state === 'Enrolled') this.judgeFromInfra(STARTING);
    else this.enter(enrolment.state, { reason: enrolment.state, message: enrolment.message });
  }

  stop(): void {
    this.running.abort();
  }

  private enter(state: MemberState, fault?: Notice): void {
    if (this.running.signal.aborted) return;
    if (state !== this.state) this.since = this.shared.clock.now();
    this.state = state;
    // Someone meant these two.
    this.events.stand(state === 'Paused' || state === 'OtherShard' ? undefined : fault);
    if (fault && state !== 'Serving' && state !== 'Starting' && state !== 'OtherShard')
      this.judgeFromInfra(unserved(state, fault.message));
  }

  /** `why` the tenant itself is not being read. */
  private judgeFromInfra(why: Problem): void {
    const { infra, clock, log } = this.shared;
    const judging = childOf(this.running.signal);
    onCrash(judging.signal, (error) => reportBug(error, log));
    this.judging?.abort();
    this.judging = judging;
    const workers = workerHealth({
      machines: infra.machinesOf(this.cluster),
      time: () => infra.api.serverTime(),
      clock,
    });
    this.monitor.follow([{ changes: NEVER, problems: () => [why] }, workers], judging.signal);
  }

  /** A bug outside a session, as in following the Secret, is this tenant's alone too. */
  private async keepServing(profile: Profile): Promise<void> {
    const { clock } = this.shared;
    const { signal } = this.running;
    const key = keyOf(this.cluster);
    const log = tenantLog(this.shared.log, key, clock);
    for (let failures = 1; !signal.aborted; failures++) {
      const attempt = childOf(signal);
      const failed = (error: unknown): void => {
        attempt.abort();
        this.enter('TenantFailed', reportBug(error, log));
      };
      onCrash(attempt.signal, failed);
      await this.serve(profile, log, attempt.signal).catch(failed);
      await sleep(clock, backoff(failures, ...PAUSES.TenantFailed), signal);
    }
  }

  private async serve(profile: Profile, log: Log, signal: AbortSignal): Promise<void> {
    const { cluster, events, monitor, shared } = this;
    const { clock } = shared;
    const running = (): boolean => !signal.aborted;
    const client = new Client({ api: shared.infraShare.for(keyOf(cluster)), clock, urgent: true });
    const read = secretReader(client, cluster, profile);
    // One that is stopped while it waits gives up its place, so a label that flips takes no turns from others.
    const firstRead: typeof read = (until) => shared.starts.run(keyOf(cluster), until, () => read(until));
    const credentials = new SecretCredentials({ read, firstRead, clock, log });
    inBackground(signal, credentials.follow(signal));
    await this.untilServable(credentials, signal);
    subscribeUntil(signal, credentials.changes, () => {
      if (this.state === 'Serving') this.enter('Serving', credentials.fault);
    });

    for (let breakdowns = 0; running();) {
      this.enter('Serving', credentials.fault);
      events.normal({
        reason: 'TenantServed',
        message: `The fleet serves this Cluster with the profile "${cluster.profile ?? ''}"`,
      });
      const startedAt = clock.now();
      const started = (tenant: Tenant): unknown => (this.tenant = tenant);
      const breakdown = await serveSession(shared, {
        cluster,
        profile,
        credentials,
        events,
        monitor,
        started,
        log,
        signal,
      });
      this.tenant = undefined;
      if (!breakdown) return;
      this.enter(breakdown.reason, breakdown);
      breakdowns = clock.now() - startedAt > RECOVERED_AFTER ? 1 : breakdowns + 1;
      const [first, longest] = PAUSES[breakdown.reason];
      await sleep(clock, backoff(breakdowns, first, longest), signal);
    }
  }

  /** Until a VM has been seen we leave the tenant alone: its VMs may be elsewhere, and its Lease another install's. */
  private untilServable(credentials: SecretCredentials, signal: AbortSignal): Promise<void> {
    const { infra, firstLists } = this.shared;
    const waiting = childOf(signal);
    let hasMachines = false;
    const machines = infra.sightingsOf(this.cluster).pipe(
      tap(() => {
        hasMachines = true;
        credentials.expect();
      }),
    );
    subscribeUntil(waiting.signal, merge(machines, credentials.changes, firstLists.changes), () => {
      const { endpoint, fault } = credentials;
      if (endpoint && hasMachines) waiting.abort();
      else if (fault) this.enter(fault.reason, fault);
      else if (endpoint && !firstLists.pending)
        this.enter('NoVMs', {
          reason: 'NoVMs',
          message: `No VM or VMI in this namespace has the label ${CLUSTER_LABEL}=${this.cluster.name} yet`,
        });
    });
    return new Promise((resolve) => onAbort(waiting.signal, resolve));
  }
}
