import type { Settings } from '../config/settings.ts';
import type { Meter } from '../telemetry/meter.ts';
import { connect, type Environment } from './connect.ts';
import { Infra } from './infra.ts';
import { Tenant } from './tenant.ts';

/** The one tenant that flags and a cloud config describe, with an infra side of its own. Nothing is started. */
export function singleTenant(
  { tenant: settings, credentials, namespace }: Settings,
  options: Environment & { meter: Meter; signal: AbortSignal },
): Tenant {
  const api = connect('infra', credentials.infra, options);
  return new Tenant({
    ...options,
    settings,
    infra: new Infra({ ...options, api, tenants: [settings], namespace: () => namespace ?? api.namespace }),
    connect: (signal) => connect('tenant', credentials.tenant, { ...options, signal }),
  });
}
