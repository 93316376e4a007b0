import manifest from '../../package.json' with { type: 'json' };
import type { CacheStatus } from '../../informers/cache/view.ts';
import { childOf } from '../../informers/clock.ts';
import type { LogFields } from '../../informers/log.ts';
import { subscribeUntil } from '../../informers/until.ts';
import type { Settings } from '../config/settings.ts';
import { UsageError } from '../config/usage-error.ts';
import { measureApi } from '../telemetry/api-metrics.ts';
import { healthOf, onceReady } from '../telemetry/health.ts';
import { Metrics, type MetricsOptions } from '../telemetry/metrics.ts';
import { CannotServe, serveTelemetry } from '../telemetry/servers.ts';
import { connect, type Environment } from '../tenant/connect.ts';
import type { Infra } from '../tenant/infra.ts';

export type ProcessEnvironment = Environment & { log: { readonly dropped?: number } };

/** One tenant, or a fleet. */
export interface Served {
  readonly infra: Infra;
  /** What readiness waits for. */
  readonly caches: readonly CacheStatus[];
  /** Its one infra namespace, if it has only one. */
  readonly namespace?: string;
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

/** Opens the ports, starts the infra caches and serves until `stop` aborts. It rejects only if a port cannot be served. */
export async function serve(program: Program, environment: ProcessEnvironment, stop: AbortSignal): Promise<void> {
  const { clock, log } = environment;
  const { about, ignored, config } = program;
  const { version } = manifest;
  log.info('Starting', { version, ...about });
  if (ignored.length > 0) log.info('Ignoring flags that mean nothing here', { flags: ignored.join(' ') });
  for (const detail of config.warnings) log.warn(`Check the ${config.name}`, { detail });

  const running = childOf(stop);
  const { signal } = running;
  const metrics = new Metrics({ version, metrics: program.metrics, extraLabels: program.extraLabels, log });
  const options = { ...environment, meter: metrics, metrics, signal };
  try {
    const served = program.create(options);
    const { infra, caches } = served;
    const health = healthOf(caches, program.diesIfStuck ? metrics : { longestReconcile: 0 });
    await serveTelemetry(program.serving, {
      ...options,
      health,
      connect: (name, source) => connect(name, source, options),
    });

    const ofInfra = [...caches.filter(({ api }) => api.name === infra.api.name), ...infra.optionalCaches];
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
