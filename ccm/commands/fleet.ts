import manifest from '../../package.json' with { type: 'json' };
import { childOf } from '../../informers/clock.ts';
import { subscribeUntil } from '../../informers/until.ts';
import type { FleetSettings } from '../config/fleet-settings.ts';
import { UsageError } from '../config/usage-error.ts';
import { configWarningsOf } from '../controllers/all.ts';
import { ANY_TENANT, Fleet } from '../fleet/fleet.ts';
import { FLEET_METRICS, isPerTenant, TENANT_LABELS } from '../fleet/metrics.ts';
import { healthOf, onceReady } from '../telemetry/health.ts';
import { Metrics } from '../telemetry/metrics.ts';
import { CannotServe, serveTelemetry } from '../telemetry/servers.ts';
import { connect, type Environment } from '../tenant/connect.ts';
import { TENANT_METRICS } from '../tenant/tenant.ts';

/** Serves every labelled Cluster until `stop` aborts. It rejects only if a port cannot be served. */
export async function fleet(
  settings: FleetSettings,
  environment: Environment & { log: { readonly dropped?: number } },
  stop: AbortSignal,
): Promise<void> {
  const { log } = environment;
  const { profiles, selector, dryRun, ignored, warnings } = settings;
  log.info('Starting', {
    version: manifest.version,
    profiles: [...profiles.keys()].join(','),
    selector: selector?.text,
    dryRun: dryRun || undefined,
  });
  if (ignored.length > 0) log.info('Ignoring flags that mean nothing here', { flags: ignored.join(' ') });
  const configWarnings = [...profiles].flatMap(([name, profile]) =>
    configWarningsOf(settings.forTenant(profile, ANY_TENANT)).map((warning) => `profile "${name}": ${warning}`),
  );
  for (const detail of [...warnings, ...configWarnings]) log.warn('Check the fleet config', { detail });

  const running = childOf(stop);
  const { signal } = running;
  const reported = [...TENANT_METRICS, ...Object.values(FLEET_METRICS)];
  const metrics = new Metrics({
    version: manifest.version,
    metrics: reported,
    extraLabels: (metric) => (isPerTenant(metric) ? TENANT_LABELS : []),
    log,
  });
  const options = { ...environment, meter: metrics, metrics, signal };
  try {
    const tenants = new Fleet({ ...options, settings, api: connect('infra', settings.infra, options) });
    // A tenant's stuck reconcile restarts that tenant, and never the process.
    const health = healthOf(tenants.caches, { longestReconcile: 0 });
    await serveTelemetry(settings.serving, {
      ...options,
      health,
      connect: (name, source) => connect(name, source, options),
    });
    subscribeUntil(signal, onceReady(tenants.caches, health), () => log.info('Caches synced'));
    await tenants.serve();
  } catch (error) {
    throw error instanceof CannotServe ? new UsageError(error.message) : error;
  } finally {
    running.abort();
  }
}
