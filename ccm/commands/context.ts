import { filter, firstValueFrom } from 'rxjs';
import type { CacheStatus } from '../../informers/cache/view.ts';
import { rootController, sleep, type Clock } from '../../informers/clock.ts';
import manifest from '../../package.json' with { type: 'json' };
import { CLUSTER_LABEL } from '../../providers/names.ts';
import type { Settings } from '../config/settings.ts';
import { configWarningsOf } from '../controllers/all.ts';
import { Metrics } from '../telemetry/metrics.ts';
import type { Environment } from '../tenant/connect.ts';
import { singleTenant } from '../tenant/single.ts';
import { TENANT_METRICS, type Tenant } from '../tenant/tenant.ts';
import { timedOutAfter } from './deadline.ts';

/** A tenant and its infra side, read once through the controller's own caches. */
export interface CommandContext {
  tenant: Tenant;
  /** What is odd about the config without being wrong. */
  warnings: readonly string[];
  timeout: number;
  clock: Clock;
}

/** Gives a command its context for the one tenant that the settings describe, and closes it afterwards. */
export async function withContext<T>(
  settings: Settings,
  environment: Environment,
  use: (context: CommandContext) => Promise<T>,
): Promise<T> {
  const open = rootController();
  const { signal } = open;
  try {
    const meter = new Metrics({ version: manifest.version, metrics: TENANT_METRICS });
    const tenant = singleTenant(settings, { ...environment, meter, signal });
    tenant.infra.start(signal, true);
    const warnings = [...settings.warnings, ...configWarningsOf(settings.tenant)];
    return await use({ tenant, warnings, timeout: settings.timeout, clock: environment.clock });
  } finally {
    open.abort();
  }
}

type Patience = Pick<CommandContext, 'timeout' | 'clock'>;

/** Waits until every cache has been filled or has failed once, and then for `more`; or until the time is up. */
export async function settle(
  { timeout, clock }: Patience,
  caches: readonly CacheStatus[],
  more?: () => Promise<void>,
): Promise<void> {
  const done = rootController();
  const unreachable = async (api: CacheStatus['api']): Promise<void> => {
    while (api.fault === undefined && !done.signal.aborted) await sleep(clock, 50, done.signal);
  };
  const settled = ({ api, freshnesses }: CacheStatus): Promise<unknown> =>
    Promise.race([
      firstValueFrom(
        freshnesses.pipe(filter((freshness) => freshness.state === 'fresh' || freshness.cause !== undefined)),
      ),
      unreachable(api),
    ]);
  await Promise.race([Promise.all(caches.map(settled)).then(more), sleep(clock, timeout, done.signal)]);
  done.abort();
}

/** Lists each of the tenant's caches, and waits for those and the infra side's. */
export function fillCaches(context: CommandContext): Promise<void> {
  const { tenant } = context;
  tenant.sharedCaches.start(true);
  return settle(context, [...tenant.caches, ...tenant.infra.optionalCaches], () => tenant.cloud.hostsRead());
}

/** Why a cache is not filled, if it is not. */
export function faultOf({ timeout }: Patience, { api, resource, freshness, polled }: CacheStatus): string | undefined {
  if (freshness.state !== 'unknown' || polled) return undefined;
  const cause = api.fault ?? freshness.cause ?? timedOutAfter(timeout);
  const hint = cause.startsWith('HTTP 404')
    ? `; is ${resource.group} installed there, and is that the right cluster?`
    : '';
  return `cannot list ${resource.plural} on the ${api.name} API server${api.server && ` ${api.server}`}: ${cause}${hint}`;
}

/** Why no Node may have a VMI. For a Cluster there are no flags to correct, and a VMI without the label is nobody's. */
export function missingVmisHint({ settings }: Tenant, flags: string): string {
  return settings.ofCluster ? `its VMIs need the label ${CLUSTER_LABEL}=${settings.clusterName ?? ''}` : `see ${flags}`;
}

/** What happens when a context is forgotten: the hosts are then taken for the tenant's Nodes. */
export function sameServer({ api, infra }: Tenant): string | undefined {
  return api.server && api.server === infra.api.server
    ? `the tenant and the infra cluster are both ${api.server}`
    : undefined;
}
