import { expect } from 'chai';
import { aNode, aVmi, CLUSTER, refuse, TAINT, ZONE } from '../support/builders.ts';
import { virtualTenant } from '../support/tenant.ts';

const VMIS = 'virtualmachineinstances';
const LEASE = 'cloud-controller-manager';
const CONFIG = {
  maintenance: { action: 'drain', deleteVMIAfterDrain: true },
  loadBalancer: { enableEPSController: true },
};

/** A tenant in which every controller has something to write. */
function busyTenant(options: { leading?: boolean; flags?: string[] }) {
  const world = virtualTenant(CONFIG, { ...options, flags: ['--cluster-name=blue', ...(options.flags ?? [])] });
  const { infra, tenant } = world;
  const labels = { [CLUSTER]: 'blue' };
  const evicted = { labels, spec: { evictionStrategy: 'External' }, evacuationNodeName: 'h1' };
  infra.put('nodes', aNode({ name: 'h1', labels: { [ZONE]: 'a' } }));
  for (const name of ['draining', 'empty']) {
    infra.put('virtualmachines', { metadata: { name }, spec: { runStrategy: 'Always' } });
    infra.put(VMIS, aVmi({ name, ...evicted }));
    tenant.put('nodes', aNode({ name, providerID: `kubevirt://${name}` }));
  }
  infra.put(VMIS, aVmi({ name: 'new', labels }));
  tenant.put('nodes', aNode({ name: 'new', taints: [TAINT] }));
  tenant.put('nodes', aNode({ name: 'gone', ready: false, providerID: 'kubevirt://gone' }));
  tenant.put('pods', { metadata: { name: 'p', namespace: 'default' }, spec: { nodeName: 'draining' } });
  tenant.put('services', {
    metadata: { name: 'web', namespace: 'default' },
    spec: { type: 'LoadBalancer', ports: [{ port: 80, nodePort: 30080, protocol: 'TCP' }] },
  });
  return world;
}

const writesTo = (...apis) => apis.flatMap(({ calls }) => calls.filter(({ method }) => method !== 'GET'));

describe('a busy tenant', () => {
  it('is not written to in a dry run, and nor is its infra cluster', async () => {
    const { infra, tenant, start, clock, lines } = busyTenant({ leading: false, flags: ['--dry-run'] });
    await start();
    await clock.tick(600_000);
    const shown = lines.filter(({ message }) => message === 'Dry run: not writing');
    expect([...new Set(shown.map(({ api, method }) => `${api} ${method}`))]).to.include.members([
      'tenant PATCH',
      'tenant POST',
      'tenant DELETE',
      'infra POST',
    ]);
    expect(writesTo(infra, tenant)).to.eql([]);
  });

  it('has no watch, timer or write left from a lost term, and none at all once it is stopped', async () => {
    const { infra, tenant, start, clock, end, served } = busyTenant({ leading: false });
    const hold = (holderIdentity: string) =>
      tenant.edit('leases', LEASE, { spec: { holderIdentity, leaseDurationSeconds: 1e6 } });
    infra.intercept = refuse(500, /^(POST|DELETE)/);
    tenant.intercept = refuse(429, /eviction/);
    await start();
    await clock.tick(60_000);
    const held = () => ({ watches: tenant.watches.length + infra.watches.length, timers: clock.timers() });
    const asStandby = held();
    for (let term = 0; term < 3; term++) {
      hold('');
      await clock.tick(20_000);
      expect([served.terms.value?.aborted, held().watches > asStandby.watches]).to.eql([false, true]);
      hold('another');
      await clock.tick(20_000);
      const before = writesTo(infra, tenant).length;
      await clock.tick(60_000);
      expect([held(), writesTo(infra, tenant).length]).to.eql([asStandby, before]);
    }
    hold('');
    await clock.tick(20_000);
    end.abort();
    await clock.tick();
    expect(held()).to.eql({ watches: 0, timers: 0 });
  });
});
