import { expect } from 'chai';
import { assess } from '../../../../ccm/commands/impact/assess.ts';
import { status } from '../../../../ccm/commands/status.ts';
import { Metrics } from '../../../../ccm/telemetry/metrics.ts';
import { Infra } from '../../../../ccm/tenant/infra.ts';
import { Tenant, TENANT_METRICS } from '../../../../ccm/tenant/tenant.ts';
import { virtualTenant } from '../../support/tenant.ts';

/** A command's context as `-A` makes it, for a tenant whose only Node has no VMI. */
function amongMany() {
  const { served, infra: api, tenant: own, clock, log, signal } = virtualTenant();
  own.server = 'https://blue';
  own.put('nodes', { metadata: { name: 'w1' }, spec: { providerID: 'kubevirt://w1' } });
  const settings = { ...served.settings, clusterName: 'blue', ofCluster: true };
  const infra = new Infra({ api, tenants: [settings], clock, log });
  infra.start(signal, true);
  const meter = new Metrics({ version: 'test', metrics: TENANT_METRICS });
  const tenant = new Tenant({ settings, infra, namespace: 'team-a', connect: () => own, meter, clock, log, signal });
  return { tenant, warnings: [], timeout: 1000, clock };
}

describe('a command on one of many tenants', () => {
  it('names the label that VMIs need, and no flag that -A refuses', async () => {
    const [first, second] = [amongMany(), amongMany()];
    const answers = Promise.all([status(first), assess(second, {})]);
    await Promise.all([first.clock.tick(1000), second.clock.tick(1000)]);
    const [{ json }, { unknown }] = await answers;
    const expected = [
      'no Node has a VMI in infra namespace "team-a"; its VMIs need the label cluster.x-k8s.io/cluster-name=blue',
    ];
    expect([json.warnings, unknown]).to.eql([expected, expected]);
  });
});
