import { Subject } from 'rxjs';
import type { Api } from '../../informers/api/api.ts';
import { messageOf } from '../../informers/api/errors.ts';
import type { Informer } from '../../informers/cache/informer.ts';
import { keyOf } from '../../informers/cache/store.ts';
import type { CacheStatus } from '../../informers/cache/view.ts';
import { every, rootController } from '../../informers/clock.ts';
import { inBackground } from '../../informers/crashes.ts';
import { subscribeUntil } from '../../informers/until.ts';
import type { FleetSettings } from '../config/fleet-settings.ts';
import type { TenantSettings } from '../config/settings.ts';
import { runController } from '../runtime/controller.ts';
import { dryEffects, realEffects } from '../runtime/effects.ts';
import { LONGEST_START } from '../state/workload-caches.ts';
import type { SetGauge } from '../telemetry/meter.ts';
import type { Metrics } from '../telemetry/metrics.ts';
import type { Environment } from '../tenant/connect.ts';
import { Infra } from '../tenant/infra.ts';
import type { Tenant } from '../tenant/tenant.ts';
import { ClusterRecorders } from './cluster-recorders.ts';
import { PROFILE_LABEL, type Cluster, type RawCluster } from './cluster.ts';
import { clusterCache } from './clusters.ts';
import { FairShare } from './fair-share.ts';
import { FirstLists } from './first-lists.ts';
import { InfraShare } from './infra-share.ts';
import { FleetLease } from './lease.ts';
import { Member } from './member.ts';
import { FLEET_METRICS, tenantLabels } from './metrics.ts';
import { Orphans, orphansIn } from './orphans.ts';
import { PageShare } from './pages.ts';
import { planEnrolment, type Enrolment } from './plan.ts';
import { Removals } from './removals.ts';
import { abandonReports, keepReports } from './reports/keeping.ts';
import { independentLookup } from './resolver.ts';
import type { Shared } from './session.ts';

export interface FleetOptions extends Environment {
  settings: FleetSettings;
  /** The infra cluster. The connection must outlast `serve`. */
  api: Api;
  /** Where the fleet runs; known once `api` is available. */
  ownNamespace: () => string;
  metrics: Metrics;
  signal: AbortSignal;
}

const TIME_TO_LEAVE = 10_000;
/** Events expire, after an hour by default. */
const REPEAT_INTERVAL = 1_800_000;
/** Hundreds of handshakes and lists at once would miss their deadlines together, and renew their Leases in step. */
const STARTS = { slots: 16, each: 1, rate: { qps: 100, burst: 1 } };
/** Stands in for a tenant where only its profile matters. */
export const ANY_TENANT = { name: 'any', namespace: 'any' };

/** Which tenants exist. It starts and stops them as their Clusters say. */
export class Fleet {
  readonly infra: Infra;
  /** Those of the infra cluster; no tenant's is among them. */
  readonly caches: readonly CacheStatus[];
  private readonly shared: Shared;
  private readonly signal: AbortSignal;
  private readonly clusters: Informer<RawCluster, Cluster>;
  private readonly lease: FleetLease;
  private readonly members = new Map<string, Member>();
  /** By Cluster, the end of a member that has been told to stop. */
  private readonly leaving = new Map<string, Promise<void>>();

  constructor(options: FleetOptions) {
    const { settings, api, metrics, clock, log, signal } = options;
    const [first, ...others] = [...settings.profiles.values()].map((profile) =>
      settings.forTenant(profile, ANY_TENANT),
    );
    if (!first) throw new Error('a fleet needs a profile');
    const infra = new Infra({ api, tenants: [first, ...others], clock, log });
    const infraShare = new InfraShare(api, clock);
    const effects = (settings.dryRun ? dryEffects : realEffects)({ identity: '', meter: metrics, clock, log, signal });
    const recorders = new ClusterRecorders({
      infraShare: settings.dryRun ? undefined : infraShare,
      metrics: metrics.queue('events'),
      clock,
      log,
      signal,
    });
    this.shared = {
      ...options,
      lookup: options.lookup ?? independentLookup(),
      infra,
      infraShare,
      firstLists: new FirstLists([...infra.caches, ...infra.optionalCaches]),
      healthChanges: new Subject(),
      pages: new PageShare(clock),
      starts: new FairShare({ ...STARTS, clock }),
      recorders,
      effects,
    };
    this.signal = signal;
    this.clusters = clusterCache(api, options);
    this.infra = infra;
    const election = { ...first.election, elect: first.election.elect && !settings.dryRun };
    this.lease = new FleetLease({ ...options, namespace: options.ownNamespace, selector: settings.selector, election });
    this.caches = [this.clusters.status, ...infra.caches];
  }

  /** Runs until the signal aborts and every Lease is released. */
  async serve(): Promise<void> {
    const { shared, signal, members, lease } = this;
    const { infra, recorders, metrics, clock } = shared;
    const clusters = this.clusters.view();
    metrics.onScrape(signal, (set) => this.measure(set));
    every(clock, REPEAT_INTERVAL, signal, () => members.forEach(({ events }) => events.standing.repeat()));
    this.clusters.start(signal);

    // Before that, every tenant would seem to have no VMs.
    await infra.machinesKnown(signal);
    subscribeUntil(signal, clusters.changes, ({ key, after }) => {
      this.place(key, after);
      if (!after) recorders.forget(key);
    });
    runController(new Removals(shared, clusters), { ...shared, name: 'removal', workers: 8, meter: metrics, signal });
    for (const cluster of signal.aborted ? [] : clusters.values()) this.place(keyOf(cluster), cluster);
    await lease.run((term) => {
      inBackground(term, keepReports(shared, { clusters, members, lease: lease.key }, term));
      const orphans = new Orphans(shared, clusters, term);
      runController(orphans, { ...shared, name: 'orphan', workers: 4, meter: metrics, signal: term });
    });
    await Promise.all([this.leave(), ...this.leaving.values(), ...[...members.values()].map(({ ended }) => ended)]);
  }

  /** An enrolled Cluster, whether or not its tenant can be reached. */
  find(
    namespace: string,
    name: string,
  ): { settings: TenantSettings; tenant?: Tenant; connecting: boolean } | undefined {
    const member = this.members.get(keyOf({ namespace, name }));
    if (member?.enrolment.state !== 'Enrolled') return undefined;
    const { tenant, enrolment, cluster, state, since } = member;
    const { settings, clock } = this.shared;
    const connecting = state === 'Starting' && clock.now() - since < LONGEST_START;
    return { settings: tenant?.settings ?? settings.forTenant(enrolment.profile, cluster), tenant, connecting };
  }

  private async leave(): Promise<void> {
    const { shared, lease } = this;
    const { settings, clock, log } = shared;
    if (settings.dryRun || !lease.stood) return;
    const leaving = rootController();
    const cancel = clock.after(TIME_TO_LEAVE, () => leaving.abort(new Error('the time is up')));
    try {
      await lease.release(leaving.signal);
      await abandonReports(shared, lease, leaving.signal);
    } catch (error) {
      log.warn('Cannot mark the TenantReports as no longer kept', { cause: messageOf(error) });
    } finally {
      cancel();
    }
  }

  /** Gives a Cluster the member that its plan calls for. */
  private place(key: string, cluster: Cluster | undefined): void {
    const { shared, signal } = this;
    const member = this.members.get(key);
    const enrolment = cluster && planEnrolment(cluster, shared.settings);
    if (member) {
      const same = member.cluster.uid === cluster?.uid;
      if (same && member.cluster.profile === cluster.profile && member.enrolment.state === enrolment?.state) return;
      this.letGo(key, member, same ? enrolment : undefined);
    }
    if (!cluster || !enrolment || enrolment.state === 'Unlabelled') return;
    const after = this.leaving.get(key) ?? Promise.resolve();
    this.members.set(key, new Member(shared, { cluster, enrolment, after, signal }));
  }

  /** `next` is absent if the Cluster is gone. */
  private letGo(key: string, member: Member, next: Enrolment | undefined): void {
    const { state, ended } = member;
    member.stop();
    this.members.delete(key);
    this.leaving.set(key, ended);
    const forget = (): unknown => this.leaving.get(key) === ended && this.leaving.delete(key);
    inBackground(this.signal, ended.then(forget));
    if (state !== 'Serving' || next?.state === 'Enrolled') return;
    if (!next) {
      this.shared.log.info('The Cluster is gone', { cluster: key });
      return;
    }
    const why = next.state === 'Unlabelled' ? `The Cluster has lost the label ${PROFILE_LABEL}` : next.message;
    member.events.normal({ reason: 'TenantReleased', message: `${why}. Its Nodes and Services stay as they are` });
  }

  private measure(set: SetGauge): void {
    const orphans = orphansIn(this.infra, this.clusters.view());
    if (orphans) set(FLEET_METRICS.orphans, orphans.length);
    for (const { cluster, state, monitor } of this.members.values()) {
      const tenant = tenantLabels(cluster);
      set(FLEET_METRICS.tenant, 1, { ...tenant, profile: cluster.profile ?? '', state });
      if (state !== 'OtherShard')
        monitor.measure((metric, value, labels) => set(metric, value, { ...labels, ...tenant }));
    }
  }
}
