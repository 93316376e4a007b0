import type { Subject } from 'rxjs';
import type { Api } from '../../informers/api/api.ts';
import type { EndpointSource } from '../../informers/api/current-endpoint.ts';
import { messageOf } from '../../informers/api/errors.ts';
import { MemoryBudget } from '../../informers/cache/memory-budget.ts';
import { keyOf } from '../../informers/cache/store.ts';
import { childOf, every, type Clock } from '../../informers/clock.ts';
import { contained, onCrash } from '../../informers/crashes.ts';
import type { Log } from '../../informers/log.ts';
import type { Notice } from '../../providers/terms.ts';
import type { FleetSettings } from '../config/fleet-settings.ts';
import { largestObjectOf, type Profile } from '../config/profile.ts';
import type { HealthMonitor } from '../controllers/health/monitor.ts';
import type { Effects } from '../runtime/effects.ts';
import { STUCK_AFTER } from '../telemetry/health.ts';
import type { Metrics } from '../telemetry/metrics.ts';
import { connectWith, type Environment } from '../tenant/connect.ts';
import type { Infra } from '../tenant/infra.ts';
import { Tenant } from '../tenant/tenant.ts';
import type { ClusterEvents } from './cluster-events.ts';
import type { ClusterRecorders } from './cluster-recorders.ts';
import type { Cluster } from './cluster.ts';
import type { FairShare } from './fair-share.ts';
import type { FirstLists } from './first-lists.ts';
import type { InfraShare } from './infra-share.ts';
import { withBoundedIntake } from './intake.ts';
import { FLEET_METRICS, TenantMeter } from './metrics.ts';
import type { PageShare } from './pages.ts';

/** What all of a fleet's tenants have in common. */
export interface Shared extends Environment {
  settings: FleetSettings;
  infra: Infra;
  infraShare: InfraShare;
  firstLists: FirstLists;
  pages: PageShare;
  metrics: Metrics;
  /** Turns to start. */
  starts: FairShare;
  recorders: ClusterRecorders;
  /** The keys of Clusters whose health has changed. */
  healthChanges: Subject<string>;
  /** For writes on behalf of a tenant that is gone. */
  effects: Effects;
}

export interface SessionOptions {
  cluster: Cluster;
  profile: Profile;
  credentials: EndpointSource;
  started: (tenant: Tenant) => void;
  events: ClusterEvents;
  monitor: HealthMonitor;
  log: Log;
  signal: AbortSignal;
}

/** Why a tenant was stopped while its Cluster still asked to be served. */
export interface Breakdown extends Notice {
  reason: 'TenantSuspended' | 'TenantFailed';
}

/** As many as Kubernetes itself is made for. With more, taking in one list would hold up the other tenants. */
const MOST_OBJECTS: Partial<Record<string, number>> = { nodes: 5000, services: 10_000, endpointslices: 20_000 };
const CHECK_INTERVAL = 5000;

const kibibytes = (bytes: number): string => `${Math.ceil(bytes / 1024)} KiB`;

/** Logs an exception with its stack, and words it for the Cluster. */
export function reportBug(error: unknown, log: Log): Breakdown {
  log.error('A tenant failed', { cause: error instanceof Error ? error.stack : String(error) });
  return { reason: 'TenantFailed', message: `The tenant is being started again after an error: ${messageOf(error)}` };
}

export function budgetFor({ profile, events }: SessionOptions, stop: (why: Breakdown) => void): MemoryBudget {
  const total = profile.memoryBudget;
  const largest = largestObjectOf(profile);
  const tooLarge = `The tenant's objects take more than the profile's memoryBudget of ${Number((total / 2 ** 20).toFixed(1))}Mi`;
  const why = (kind?: string): string =>
    kind ? `The tenant has more than ${MOST_OBJECTS[kind] ?? 0} ${kind}` : tooLarge;
  return new MemoryBudget({
    total,
    largest,
    most: MOST_OBJECTS,
    exceeded: (kind) => stop({ reason: 'TenantSuspended', message: `${why(kind)}; it will be tried again later` }),
    refused: (item, { plural }, bytes) =>
      events.mention({
        reason: 'ObjectTooLarge',
        message: `In the tenant, ${plural} ${keyOf(item)} takes ${kibibytes(bytes)}; changes to it are ignored while it is over ${kibibytes(largest)}`,
      }),
  });
}

/** Tells of a server that is away at two checks in a row, and gives up on a reconcile that will never end. */
function keepChecking(api: Api, meter: TenantMeter, options: SessionOptions & { clock: Clock }): void {
  let wasAway = false;
  every(options.clock, CHECK_INTERVAL, options.signal, () => {
    if (meter.longestReconcile > STUCK_AFTER) throw new Error('a reconcile is stuck');
    const { fault, server } = api;
    if (fault && wasAway) options.events.mention({ reason: 'TenantUnreachable', message: `${server}: ${fault}` });
    wasAway = fault !== undefined;
  });
}

function boundedTenant(shared: Shared, options: SessionOptions, stop: (why: Breakdown) => void): Tenant {
  const { cluster, profile, credentials, events, log, signal } = options;
  const key = keyOf(cluster);
  const clock: Clock = { ...shared.clock, after: (ms, call) => shared.clock.after(ms, () => contained(signal, call)) };
  const meter = new TenantMeter(shared.metrics, cluster, signal);
  const budget = budgetFor(options, stop);
  const throttled = (kind: string): void =>
    events.mention({
      reason: 'TenantThrottled',
      message: `The tenant's ${kind} change faster than one tenant may, so changes are seen a few seconds late`,
    });
  const tenant = new Tenant({
    settings: shared.settings.forTenant(profile, cluster),
    infra: shared.infra,
    infraApi: shared.infraShare.for(key),
    namespace: cluster.namespace,
    monitor: options.monitor,
    connect(until) {
      const connection = connectWith('tenant', credentials, { ...shared, meter, clock, log, signal: until });
      return shared.pages.for(key, withBoundedIntake(connection, { clock, throttled }));
    },
    onWarning: (subject, { reason, message }) =>
      events.mention({ reason, message: `In the tenant, ${subject.kind ?? ''} ${keyOf(subject)}: ${message}` }),
    budget,
    yieldToStarts: () => shared.starts.run(key, signal, () => Promise.resolve()).catch(() => undefined),
    meter,
    clock,
    log,
    signal,
  });
  meter.onScrape(signal, (set) => set(FLEET_METRICS.budget, budget.used));
  keepChecking(tenant.api, meter, { ...options, clock });
  return tenant;
}

/** Serves a tenant within its bounds, until the signal aborts or it breaks down. Then its Lease is released. */
export async function serveSession(shared: Shared, options: SessionOptions): Promise<Breakdown | undefined> {
  const session = childOf(options.signal);
  let breakdown: Breakdown | undefined;
  const stop = (why: Breakdown): void => {
    if (!session.signal.aborted) breakdown = why;
    session.abort();
  };
  const failed = (error: unknown): void => stop(reportBug(error, options.log));
  onCrash(session.signal, failed);
  try {
    const tenant = boundedTenant(shared, { ...options, signal: session.signal }, stop);
    options.started(tenant);
    await tenant.serve();
  } catch (error) {
    failed(error);
  }
  return breakdown;
}
