import { Client } from '../../informers/api/client.ts';
import { messageOf } from '../../informers/api/errors.ts';
import type { CacheStatus } from '../../informers/cache/view.ts';
import { childOf, onAbort } from '../../informers/clock.ts';
import type { LogFields } from '../../informers/log.ts';
import { subscribeUntil } from '../../informers/until.ts';
import manifest from '../../package.json' with { type: 'json' };
import { ClusterVms } from '../../providers/kubevirt/cluster-vms.ts';
import { FAILS_OPEN } from '../admission/rotation.ts';
import { ADMISSION_DURATION, serveAdmission, type AdmissionOptions } from '../admission/server.ts';
import { webhooksFor } from '../admission/webhooks.ts';
import type { Settings, TenantSettings } from '../config/settings.ts';
import { UsageError } from '../config/usage-error.ts';
import { EventRecorder } from '../runtime/events.ts';
import { newIdentity } from '../runtime/lease.ts';
import type { ServedCluster } from '../state/served-cluster.ts';
import { measureApi } from '../telemetry/api-metrics.ts';
import { healthOf, onceReady, type Health } from '../telemetry/health.ts';
import { Metrics, type MetricsOptions } from '../telemetry/metrics.ts';
import { CannotServe, serveTelemetry, type AdmissionPort } from '../telemetry/servers.ts';
import { connect, type Environment } from '../tenant/connect.ts';
import type { Infra } from '../tenant/infra.ts';
import type { Tenant } from '../tenant/tenant.ts';

export type ProcessEnvironment = Environment & { log: { readonly dropped?: number } };

/** One tenant, or a fleet. */
export interface Served {
  readonly infra: Infra;
  /** What readiness waits for. */
  readonly caches: readonly CacheStatus[];
  /** Its one infra namespace, if it has only one. */
  readonly namespace?: string;
  find(
    namespace: string,
    cluster: string,
  ): { settings: TenantSettings; tenant?: Tenant; connecting?: boolean } | undefined;
  /** Runs until the signal that it was made with aborts, and its Leases are released. */
  serve(): Promise<void>;
}

/** All that differs between `run` and `fleet`. */
export interface Program
  extends Pick<Settings, 'ignored' | 'serving'>, Pick<MetricsOptions, 'metrics' | 'extraLabels'> {
  /** For the first line of the log. */
  about: LogFields;
  config: { name: 'cloud config' | 'fleet config'; warnings: readonly string[] };
  /** Whether a reconcile that is stuck fails the liveness probe. */
  diesIfStuck: boolean;
  /** Starts nothing. */
  create(options: Environment & { meter: Metrics; metrics: Metrics; signal: AbortSignal }): Served;
}

/** API servers go on calling a Pod that is told to stop, until they learn that it has left its Service. */
const LINGER = 5000;

async function serveWebhooks(
  port: AdmissionPort,
  served: Served,
  health: Health,
  options: Omit<AdmissionOptions, 'webhooks' | 'api'>,
): Promise<void> {
  const { clock, log, meter, signal } = options;
  const { api, shared: caches } = served.infra;
  // No tenant's rate limit applies: it could otherwise keep an eviction from being recorded.
  const client = new Client({ api, clock, urgent: true });
  const metrics = meter.queue('events');
  const recorder = new EventRecorder({
    client: new Client({ api, clock }),
    identity: newIdentity(),
    metrics,
    clock,
    log,
    signal,
  });
  const clusterOf = (namespace: string, clusterName: string): ServedCluster | undefined => {
    const found = served.find(namespace, clusterName);
    const vms = found && new ClusterVms({ caches, namespace, clusterName, client });
    return vms && { ...found, vms, time: () => api.serverTime(), tenant: found.tenant?.forWebhooks };
  };
  const webhooks = webhooksFor({
    served: clusterOf,
    caches,
    isReady: () => !health.readiness(),
    recorder,
    clock,
    log,
    signal,
  });
  try {
    log.info('Listening', { server: 'admission', port: await serveAdmission(port, { ...options, api, webhooks }) });
  } catch (error) {
    throw new CannotServe(`cannot serve ${port.setting}: ${messageOf(error)}`);
  }
}

/** Opens the ports, starts the infra caches and serves until `stop` aborts. It rejects only if a port cannot be served. */
export async function serve(program: Program, environment: ProcessEnvironment, stop: AbortSignal): Promise<void> {
  const { clock, log } = environment;
  const { about, ignored, config } = program;
  const { version } = manifest;
  log.info('Starting', { version, ...about });
  if (ignored.length > 0) log.info('Ignoring flags that mean nothing here', { flags: ignored.join(' ') });
  for (const detail of config.warnings) log.warn(`Check the ${config.name}`, { detail });

  const { admission } = program.serving;
  const running = childOf(admission ? new AbortController().signal : stop);
  const { signal } = running;
  if (admission) onAbort(stop, () => clock.after(LINGER, () => running.abort()));
  const metrics = new Metrics({
    version,
    metrics: [...program.metrics, ADMISSION_DURATION, FAILS_OPEN],
    extraLabels: program.extraLabels,
    log,
  });
  const options = { ...environment, meter: metrics, metrics, signal };
  try {
    const served = program.create(options);
    const { infra, caches } = served;
    const ofInfra = [...caches.filter(({ api }) => api.name === infra.api.name), ...infra.optionalCaches];
    // The webhooks must be reached while the tenant is down too.
    const health = healthOf(admission ? ofInfra : caches, program.diesIfStuck ? metrics : { longestReconcile: 0 });
    await serveTelemetry(program.serving, {
      ...options,
      health,
      connect: (name, source) => connect(name, source, options),
    });
    if (admission) await serveWebhooks(admission, served, health, { ...options, stopping: stop });

    metrics.onScrape(signal, (set) => measureApi(set, infra.api, ofInfra, clock.wall()));
    subscribeUntil(signal, onceReady(caches, health), () => log.info('Caches synced', { namespace: served.namespace }));
    infra.start(signal);
    await served.serve();
  } catch (error) {
    throw error instanceof CannotServe ? new UsageError(error.message) : error;
  } finally {
    running.abort();
  }
}
