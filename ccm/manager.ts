import { randomUUID } from 'node:crypto';
import type { LookupFunction } from 'node:net';
import { hostname } from 'node:os';
import { BehaviorSubject, filter, merge, take } from 'rxjs';
import { Client } from '../informers/api/client.ts';
import { childOf, onAbort, sleep, type Clock } from '../informers/clock.ts';
import { Connection } from '../informers/api/connection.ts';
import { Credentials, type CredentialSource } from '../informers/api/credentials.ts';
import type { InformerHealth } from '../informers/cache/informer.ts';
import type { Log } from '../informers/log.ts';
import { channelOpener } from '../informers/api/transport/open.ts';
import manifest from '../package.json' with { type: 'json' };
import type { Cloud } from '../providers/cloud.ts';
import { kubeVirtCloud } from '../providers/kubevirt/provider.ts';
import type { KubeVirtSettings } from '../providers/kubevirt/settings.ts';
import { LifecycleController } from './controllers/lifecycle/controller.ts';
import { collectMaintenance, MaintenanceController } from './controllers/maintenance/controller.ts';
import { NodeController } from './controllers/node/controller.ts';
import { Nodes } from './controllers/node/nodes.ts';
import { nodePolicy, REGION, ZONE, type NodePolicy } from './controllers/node/policy.ts';
import { runController, type Runtime } from './runtime/controller.ts';
import { Election, type Terms } from './runtime/election.ts';
import { EventRecorder } from './runtime/events.ts';
import { IDENTITY_MARK } from './runtime/lease.ts';
import { Backends } from './controllers/service/backends.ts';
import { ServiceController } from './controllers/service/controller.ts';
import { EndpointsController } from './controllers/service/endpoints-controller.ts';
import { Services } from './controllers/service/services.ts';
import type { Settings } from './config/settings.ts';
import { healthOf } from './telemetry/health.ts';
import { Metrics } from './telemetry/metrics.ts';
import { serveTelemetry } from './telemetry/servers.ts';

/** What the manager takes from the process around it. */
export interface Environment {
  clock: Clock;
  log: Log;
  env: NodeJS.ProcessEnv;
  /** Replaces the system's resolver. */
  lookup?: LookupFunction;
}

const RELEASE_DEADLINE = 3000;

function providerSettings({ config, features, flags }: Settings, policy: NodePolicy): KubeVirtSettings {
  const { action, triggers, deleteVMIAfterDrain } = config.maintenance;
  const cordons = features.maintenance && action !== 'none' && triggers.includes('cordon');
  const hosts = {
    label: (key: string) => key === ZONE[0] || key === REGION[0] || policy.copiesLabel(key),
    taint: policy.copiesTaint,
    spec: cordons || config.host.taints.length > 0,
  };
  return {
    clusterName: flags['cluster-name'],
    addresses: config.addresses,
    services: {
      ...config.loadBalancer,
      infraLabels: config.infraLabels,
      clusterName: flags['cluster-name'] ?? 'kubernetes',
    },
    needs: {
      instances: features.node || features.lifecycle || features.maintenance || features.endpoints,
      machines: features.lifecycle,
      restarts: features.maintenance && action === 'drain' && deleteVMIAfterDrain,
      hosts: cordons || (features.node && policy.needsHost) ? hosts : undefined,
      loadBalancers: features.services,
      endpoints: features.endpoints,
    },
  };
}

/** Builds everything for one tenant, and owns start and stop. The read-only commands use its caches and never `run`. */
export class Manager {
  readonly settings: Settings;
  readonly policy: NodePolicy;
  readonly metrics = new Metrics(manifest.version);
  readonly tenant: Connection;
  readonly infra: Connection;
  readonly cloud: Cloud;
  /** Each is there only if a feature that is on needs it. */
  readonly nodes?: Nodes;
  readonly services?: Services;
  readonly informers: readonly InformerHealth[];
  private readonly backends?: Backends;
  private readonly environment: Environment;
  /** Connections outlive the work, so that the Lease can be released. */
  private readonly open = childOf(new AbortController().signal);
  private readonly working = childOf(this.open.signal);

  constructor(settings: Settings, environment: Environment) {
    const { clock, log } = environment;
    this.settings = settings;
    this.environment = environment;
    this.policy = nodePolicy(settings.config);
    this.tenant = this.connect('tenant', settings.tenant);
    this.infra = this.connect('infra', settings.infra);
    this.cloud = kubeVirtCloud({
      api: this.infra,
      client: new Client({ api: this.infra, clock, log, dryRun: settings.flags['dry-run'] }),
      namespace: () => this.namespace,
      settings: providerSettings(settings, this.policy),
      clock,
      log,
      signal: this.working.signal,
    });
    const { instances, loadBalancers, endpoints } = this.cloud;
    const common = { api: this.tenant, clock, log };
    this.nodes = instances && new Nodes(instances, common);
    this.services = loadBalancers && new Services(loadBalancers, common);
    this.backends = endpoints && this.services && this.nodes && new Backends(this.services, this.nodes, common);
    const tenantInformers = [this.nodes, this.services, this.backends].flatMap((part) => part?.informer ?? []);
    this.informers = [...tenantInformers, ...this.cloud.informers];
  }

  /** The infra namespace; known once the infra connection is available. */
  get namespace(): string {
    return this.settings.namespace ?? this.infra.namespace;
  }

  startCaches(): void {
    for (const informer of this.informers) informer.start(this.working.signal);
  }

  close(): void {
    this.open.abort();
  }

  /** Runs the controllers until `stop` aborts. It rejects only if a port cannot be served. */
  async run(stop: AbortSignal): Promise<void> {
    const { clock, log } = this.environment;
    const { flags, election: lease } = this.settings;
    const { metrics, informers } = this;
    const { signal } = this.working;
    onAbort(stop, () => this.working.abort());
    try {
      const health = healthOf(informers, metrics, signal);
      const connect = (name: string, source: CredentialSource): Connection => this.connect(name, source);
      await serveTelemetry(this.settings, { ...this.environment, health, metrics, connect, signal });

      const identity = `${hostname()}${IDENTITY_MARK}${randomUUID()}`;
      const election =
        lease && !flags['dry-run'] ? new Election({ ...lease, api: this.tenant, identity, clock, log }) : undefined;
      const terms = election?.terms ?? new BehaviorSubject<AbortSignal | undefined>(signal);
      const recorder = new EventRecorder({
        client: this.tenantClient(),
        identity,
        clock,
        log,
        metrics: metrics.queue('events'),
        signal,
      });
      this.startControllers({ clock, log, metrics, recorder, signal }, terms);
      metrics.onScrape(signal, () => this.collect(terms));
      merge(...informers.map(({ states }) => states))
        .pipe(
          filter(() => !health.readiness()),
          take(1),
        )
        .subscribe(() => log.info('Caches synced', { namespace: this.namespace }));
      this.startCaches();

      await (election?.run(signal) ?? new Promise<void>((resolve) => onAbort(signal, resolve)));
      if (election)
        await Promise.race([election.release(this.open.signal), sleep(clock, RELEASE_DEADLINE, this.open.signal)]);
    } finally {
      this.close();
    }
  }

  private startControllers(runtime: Runtime, terms: Terms): void {
    const { config, features, flags } = this.settings;
    const { nodes, services, backends } = this;
    const { endpoints } = this.cloud;
    const { 'concurrent-node-syncs': nodeWorkers, 'concurrent-service-syncs': serviceWorkers } = flags;
    if (nodes && features.node) {
      const timing = { waitFor: config.topology.waitFor, standbyDelay: flags['standby-init-delay'] };
      const options = { ...runtime, ...timing, nodes, client: this.tenantClient(), terms, policy: this.policy };
      runController(new NodeController(options), nodeWorkers, runtime);
    }
    terms.pipe(filter((term) => term !== undefined)).subscribe((signal) => {
      const term = { ...runtime, signal };
      if (nodes && features.lifecycle) {
        const gracePeriod = config.lifecycle.deletionGracePeriod;
        runController(
          new LifecycleController({ ...term, nodes, client: this.tenantClient(), gracePeriod }),
          nodeWorkers,
          term,
        );
      }
      if (nodes && features.maintenance) {
        const options = { ...term, nodes, api: this.tenant, client: this.tenantClient(), policy: config.maintenance };
        runController(new MaintenanceController(options), nodeWorkers, term);
      }
      if (services && features.services) {
        const pendingTimeout = config.loadBalancer.creationPollTimeout * 1000;
        runController(
          new ServiceController({ ...term, services, client: this.tenantClient(), pendingTimeout }),
          serviceWorkers,
          term,
        );
      }
      if (endpoints && backends) {
        runController(new EndpointsController(endpoints, backends, runtime.recorder), serviceWorkers, term);
      }
    });
  }

  private collect(terms: Terms): void {
    const { metrics, nodes, services } = this;
    metrics.leader.set({ name: this.settings.flags['leader-elect-resource-name'] }, Number(terms.value !== undefined));
    for (const { name, fault } of [this.tenant, this.infra])
      metrics.apiUp.set({ api: name }, Number(fault === undefined));
    if (nodes) collectMaintenance(nodes, metrics);
    services?.collect(metrics);
  }

  private tenantClient(): Client {
    const { 'kube-api-qps': qps = 0, 'kube-api-burst': burst, 'dry-run': dryRun } = this.settings.flags;
    const rate = qps > 0 ? { qps, burst: Math.max(1, burst) } : undefined;
    return new Client({ ...this.environment, api: this.tenant, dryRun, rate });
  }

  private connect(name: string, source: CredentialSource): Connection {
    const { clock, log, env, lookup } = this.environment;
    return new Connection({
      name,
      credentials: new Credentials(source, env, clock),
      open: channelOpener(clock, lookup),
      userAgent: `${manifest.name}/${manifest.version}`,
      onRequest: (method, code, server) =>
        this.metrics.requests.inc({ code, method, host: server.split('/')[2] ?? '' }),
      clock,
      log,
      signal: this.open.signal,
    });
  }
}
