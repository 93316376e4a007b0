import { BehaviorSubject } from 'rxjs';
import type { Api, ApiRequest } from '../../informers/api/api.ts';
import type { Rate } from '../../informers/api/bucket.ts';
import { Client } from '../../informers/api/client.ts';
import type { MemoryBudget } from '../../informers/cache/memory-budget.ts';
import type { CacheStatus } from '../../informers/cache/view.ts';
import { onAbort, rootController, sleep, type Clock } from '../../informers/clock.ts';
import { inheritOwner } from '../../informers/crashes.ts';
import type { Log } from '../../informers/log.ts';
import { subscribeUntil } from '../../informers/until.ts';
import type { Cloud } from '../../providers/kubevirt/cloud.ts';
import type { TenantSettings } from '../config/settings.ts';
import { CONTROLLERS, controllersOn, needsOf } from '../controllers/all.ts';
import type { ControllerDescriptor } from '../controllers/descriptor.ts';
import { contactHealth, leaseHealth } from '../controllers/health/contact.ts';
import type { HealthSource } from '../controllers/health/health.ts';
import { HEALTH_METRICS, HealthMonitor } from '../controllers/health/monitor.ts';
import { workerHealth } from '../controllers/health/workers.ts';
import { runController } from '../runtime/controller.ts';
import { dryEffects, realEffects, type Effects } from '../runtime/effects.ts';
import { Election, LEADER, type Terms } from '../runtime/election.ts';
import type { RecorderOptions } from '../runtime/events.ts';
import { newIdentity } from '../runtime/lease.ts';
import type { TenantContext } from '../state/context.ts';
import { tenantNodes } from '../state/nodes.ts';
import type { ServedCluster } from '../state/served-cluster.ts';
import { tenantTies } from '../state/ties.ts';
import { API_METRICS, measureApi } from '../telemetry/api-metrics.ts';
import type { Meter, Metric, SetGauge } from '../telemetry/meter.ts';
import type { Infra } from './infra.ts';
import { SharedCaches } from './shared-caches.ts';

/** All that a tenant and its infra side may report. */
export const TENANT_METRICS: readonly Metric[] = [
  ...CONTROLLERS.flatMap(({ metrics }) => metrics),
  ...Object.values(HEALTH_METRICS),
  LEADER,
  ...Object.values(API_METRICS),
];

const RELEASE_DEADLINE = 3000;

export interface TenantOptions {
  settings: TenantSettings;
  infra: Infra;
  /** Its infra namespace, where the infra side spans several. */
  namespace?: string;
  /** What its own requests to the infra cluster go through, where that is shared. */
  infraApi?: Api;
  /** For its caches. */
  budget?: MemoryBudget;
  yieldToStarts?: TenantContext['yieldToStarts'];
  /** Hears of each Warning that is recorded in the tenant. */
  onWarning?: RecorderOptions['onWarning'];
  /** Where its health goes, if that is kept beyond its own life. */
  monitor?: HealthMonitor;
  /** Opens the connection to the tenant, which must close when this signal aborts. */
  connect: (signal: AbortSignal) => Api;
  meter: Meter;
  clock: Clock;
  log: Log;
  /** Ends the tenant, and all that it has started. */
  signal: AbortSignal;
}

/** One tenant: its connection, caches, Lease and controllers. A command that only looks starts `sharedCaches` and never serves. */
export class Tenant {
  readonly settings: TenantSettings;
  readonly infra: Infra;
  readonly api: Api;
  readonly cloud: Cloud;
  readonly sharedCaches: SharedCaches;
  readonly controllers: readonly ControllerDescriptor[];
  readonly terms: Terms;
  private readonly election?: Election;
  private readonly effects: Effects;
  /** The connection outlives the tenant's signal for as long as it takes to release the Lease. */
  private readonly connected = rootController();
  private serving = false;

  constructor(private readonly options: TenantOptions) {
    const { settings, infra, infraApi = infra.api, namespace, budget, onWarning, meter, clock, log, signal } = options;
    const identity = newIdentity();
    inheritOwner(this.connected.signal, signal);
    const api = options.connect(this.connected.signal);
    this.settings = settings;
    this.infra = infra;
    this.api = api;
    this.controllers = controllersOn(settings);
    onAbort(signal, () => {
      if (!this.serving) this.connected.abort();
    });

    const elects = settings.election.elect && !settings.dryRun;
    this.election = elects ? new Election({ ...settings.election, api, identity, clock, log }) : undefined;
    this.terms = this.election?.terms ?? new BehaviorSubject<AbortSignal | undefined>(signal);
    const client = new Client({ api, clock, rate: settings.tenantRate });
    this.effects = (settings.dryRun ? dryEffects : realEffects)({
      client,
      identity,
      onWarning,
      meter,
      clock,
      log,
      signal,
    });

    const clients = {
      machines: this.clientOf(infraApi),
      nodes: this.clientOf(infraApi, settings.infraRate),
      services: this.clientOf(infraApi, settings.infraRate),
    };
    this.cloud = infra.cloudFor({ settings, namespace, clients, log, signal });
    this.sharedCaches = new SharedCaches(
      { settings, cloud: this.cloud, api, budget, yieldToStarts: options.yieldToStarts, clock, log, signal },
      needsOf(settings).sharedCaches,
    );
  }

  /** The infra namespace; known once the infra connection is available. */
  get namespace(): string {
    return this.options.namespace ?? this.infra.namespace ?? '';
  }

  /** Its own caches, and the infra side's. */
  get caches(): CacheStatus[] {
    return [...this.sharedCaches.caches, ...this.infra.caches];
  }

  /** All that its health is made of. A command has no election to ask, and reads the Lease itself. */
  healthSources(): HealthSource[] {
    const { cloud, election, sharedCaches } = this;
    const { machines } = cloud;
    const { clock } = this.options;
    const nodes = sharedCaches.built(tenantNodes);
    return [
      contactHealth(this.caches, clock),
      election && leaseHealth(election.faults),
      machines && workerHealth({ machines, nodes, time: () => cloud.time(), clock }),
      ...this.controllers.map((controller) => controller.health?.(sharedCaches.context)),
    ].filter((source) => source !== undefined);
  }

  /** What the webhooks know of it. */
  get forWebhooks(): ServedCluster['tenant'] {
    const { effects, election, sharedCaches } = this;
    return {
      ties: sharedCaches.built(tenantTies),
      leader: election?.leader ?? 'ours',
      report: (report) => effects.report(report),
    };
  }

  /** Its one cluster, in a process that serves no other. */
  find(namespace: string, name: string): { settings: TenantSettings; tenant: Tenant } | undefined {
    const { settings } = this;
    return namespace === this.namespace && name === settings.clusterName ? { settings, tenant: this } : undefined;
  }

  /** Runs the controllers until the tenant's signal aborts, then releases the Lease. */
  async serve(): Promise<void> {
    const { clock, meter, signal } = this.options;
    const { controllers, election } = this;
    this.serving = true;
    try {
      for (const controller of controllers) if (!controller.needsLease) this.start(controller, signal);
      subscribeUntil(signal, this.terms, (term) => {
        for (const controller of controllers) if (term && controller.needsLease) this.start(controller, term);
      });
      meter.onScrape(signal, (set) => this.measure(set));
      const monitor = this.options.monitor ?? new HealthMonitor(clock);
      if (!this.options.monitor) meter.onScrape(signal, (set) => monitor.measure(set));
      monitor.follow(this.healthSources(), signal);
      this.sharedCaches.start();
      if (!election) {
        await new Promise<void>((resolve) => onAbort(signal, resolve));
        return;
      }
      await election.run(signal);
      const { signal: connected } = this.connected;
      await Promise.race([election.release(connected), sleep(clock, RELEASE_DEADLINE, connected)]);
    } finally {
      this.connected.abort();
    }
  }

  private start(descriptor: ControllerDescriptor, signal: AbortSignal): void {
    const { settings, meter, clock, log } = this.options;
    const { api, effects, terms } = this;
    const controller = descriptor.create({
      ...this.sharedCaches.context,
      client: this.clientOf(api, settings.tenantRate),
      urgentClient: this.clientOf(api, settings.tenantRate, true),
      terms,
      meter,
      report: (report) => effects.report(report),
      signal,
    });
    const workers = settings.workers[descriptor.workers];
    runController(controller, { name: descriptor.name, workers, effects, meter, clock, log, signal });
  }

  /** Its requests obey a dry run, and none is sent in a term that is past its deadline. */
  private clientOf(api: Api, rate?: Rate, urgent = false): Client {
    const through = this.effects.through(api);
    const request = <T>(request: ApiRequest): Promise<T> => {
      this.election?.checkTerm();
      request.signal.throwIfAborted();
      return through.request(request);
    };
    return new Client({ api: { request }, clock: this.options.clock, rate, urgent });
  }

  private measure(set: SetGauge): void {
    set(LEADER, Number(this.terms.value !== undefined), { name: this.settings.election.name });
    measureApi(set, this.api, this.sharedCaches.caches, this.options.clock.wall());
    for (const controller of CONTROLLERS) controller.measure?.((cache) => this.sharedCaches.built(cache), set);
  }
}
