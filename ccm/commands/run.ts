import type { Settings } from '../config/settings.ts';
import { configWarningsOf, controllersOn } from '../controllers/all.ts';
import { singleTenant } from '../tenant/single.ts';
import { TENANT_METRICS } from '../tenant/tenant.ts';
import { serve, type ProcessEnvironment, type Program } from './serve.ts';

/** Serves one tenant. */
export function run(settings: Settings, environment: ProcessEnvironment, stop: AbortSignal): Promise<void> {
  const { tenant, ignored, serving, warnings } = settings;
  const controllers = controllersOn(tenant).map(({ name }) => name);
  const program: Program = {
    about: { controllers: controllers.join(','), dryRun: tenant.dryRun || undefined },
    config: { name: 'cloud config', warnings: [...warnings, ...configWarningsOf(tenant)] },
    ignored,
    serving,
    metrics: TENANT_METRICS,
    diesIfStuck: true,
    create: (options) => singleTenant(settings, options),
  };
  return serve(program, environment, stop);
}
