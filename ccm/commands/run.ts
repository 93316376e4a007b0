import manifest from '../../package.json' with { type: 'json' };
import type { Api } from '../../informers/api/api.ts';
import type { CredentialSource } from '../../informers/api/credentials.ts';
import { childOf } from '../../informers/clock.ts';
import { subscribeUntil } from '../../informers/until.ts';
import type { Settings } from '../config/settings.ts';
import { UsageError } from '../config/usage-error.ts';
import { controllersOn, configWarningsOf } from '../controllers/all.ts';
import { measureApi } from '../telemetry/api-metrics.ts';
import { healthOf, onceReady } from '../telemetry/health.ts';
import { Metrics } from '../telemetry/metrics.ts';
import { CannotServe, serveTelemetry } from '../telemetry/servers.ts';
import { connect, type Environment } from '../tenant/connect.ts';
import { singleTenant } from '../tenant/single.ts';
import { TENANT_METRICS } from '../tenant/tenant.ts';

/** Serves one tenant until `stop` aborts. It rejects only if a port cannot be served. */
export async function run(
  settings: Settings,
  environment: Environment & { log: { readonly dropped?: number } },
  stop: AbortSignal,
): Promise<void> {
  const { clock, log } = environment;
  log.info('Starting', {
    version: manifest.version,
    controllers: controllersOn(settings.tenant)
      .map(({ name }) => name)
      .join(','),
    dryRun: settings.tenant.dryRun || undefined,
  });
  if (settings.ignored.length > 0)
    log.info('Ignoring flags that mean nothing here', { flags: settings.ignored.join(' ') });
  for (const detail of [...settings.warnings, ...configWarningsOf(settings.tenant)])
    log.warn('Check the cloud config', { detail });

  const running = childOf(stop);
  const { signal } = running;
  const metrics = new Metrics({ version: manifest.version, metrics: TENANT_METRICS, log });
  const options = { ...environment, meter: metrics, signal };
  try {
    const tenant = singleTenant(settings, options);
    const { caches, infra } = tenant;
    const health = healthOf(caches, metrics);
    const connectTo = (name: string, source: CredentialSource): Api => connect(name, source, options);
    await serveTelemetry(settings.serving, { ...options, health, metrics, connect: connectTo });

    metrics.onScrape(signal, (set) =>
      measureApi(set, infra.api, [...infra.caches, ...infra.optionalCaches], clock.wall()),
    );
    subscribeUntil(signal, onceReady(caches, health), () => log.info('Caches synced', { namespace: tenant.namespace }));
    infra.start(signal);
    await tenant.serve();
  } catch (error) {
    throw error instanceof CannotServe ? new UsageError(error.message) : error;
  } finally {
    running.abort();
  }
}
