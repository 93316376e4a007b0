import { parseArguments } from '../../../ccm/config/arguments.ts';
import { tenantSettingsFrom } from '../../../ccm/config/settings.ts';
import { CONTROLLER_NAMES } from '../../../ccm/controllers/all.ts';
import { Metrics } from '../../../ccm/telemetry/metrics.ts';
import { Infra } from '../../../ccm/tenant/infra.ts';
import { Tenant, TENANT_METRICS } from '../../../ccm/tenant/tenant.ts';
import { configOf } from './builders.ts';
import { testContext } from './context.ts';
import { FakeApi } from './fake-api.ts';

/** A whole tenant and its infra side, on a virtual clock. */
export function virtualTenant(config = {}, { leading = true, flags = [], ...more } = {}) {
  const context = testContext();
  const { clock, signal } = context;
  const [infra, tenant] = [new FakeApi(clock, 'infra'), new FakeApi(clock, 'tenant')];
  const invocation = parseArguments([`--leader-elect=${!leading}`, ...flags], CONTROLLER_NAMES, () => undefined);
  const settings = tenantSettingsFrom(invocation.flags, configOf(config));
  const held = { holderIdentity: 'another', leaseDurationSeconds: 1e6 };
  if (!leading) tenant.put('leases', { metadata: { name: settings.election.name }, spec: held });
  const meter = new Metrics({ version: 'test', metrics: TENANT_METRICS });
  const side = new Infra({ ...context, api: infra, tenants: [settings], namespace: () => 'ns' });
  const served = new Tenant({ ...context, settings, infra: side, meter, connect: () => tenant, ...more });

  return {
    ...context,
    infra,
    tenant,
    served,
    /** Each Event as it was recorded, before repeats are folded. */
    events: () =>
      context.lines.flatMap(({ reason, detail, ...line }) =>
        reason && detail ? { ...line, reason, message: detail } : [],
      ),
    async start() {
      side.start(signal);
      void served.serve();
      await clock.tick();
    },
    async metric(series: string) {
      const line = (await meter.render()).split('\n').find((each) => each.startsWith(`${series} `));
      return line === undefined ? undefined : Number(line.slice(series.length));
    },
  };
}
