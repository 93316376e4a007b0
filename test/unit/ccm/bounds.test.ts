import { expect } from 'chai';
import { tenantNodes } from '../../../ccm/state/nodes.ts';
import { aNode, aVmi, refuse, TAINT, ZONE } from '../support/builders.ts';
import { virtualTenant } from '../support/tenant.ts';

const VMIS = 'virtualmachineinstances';
const many = (count: number, prefix = 'k') =>
  Object.fromEntries(Array.from({ length: count }, (_, index) => [`${prefix}${index}`, 'v'.repeat(60)]));

function setUp(config = {}) {
  const world = virtualTenant(config);
  world.infra.put('nodes', aNode({ name: 'h1', labels: { [ZONE]: 'a' } }));
  world.infra.put(VMIS, aVmi());
  world.infra.put(VMIS, aVmi({ name: 'w2', interfaces: [{ name: 'default', ipAddress: '10.1.0.2' }] }));
  const tainted = (name: string) => world.tenant.get('nodes', name).spec.taints.length > 0;
  return { ...world, tainted, patches: () => world.tenant.calls.filter(({ method }) => method === 'PATCH').length };
}

describe('what a tenant can make us hold and do', () => {
  it('does not include labels or annotations that we do not use', async () => {
    const { tenant, start, served, tainted } = setUp();
    tenant.put('nodes', aNode({ taints: [TAINT], labels: many(4000), annotations: many(4000) }));
    await start();
    const kept = served.sharedCaches.built(tenantNodes).get('w1');
    expect([tainted('w1'), JSON.stringify(kept).length < 1000]).to.eql([false, true]);
  });

  it('stops at 64 KiB for one Node, which is told so and left as it is', async () => {
    const { tenant, start, clock, tainted, events, metric } = setUp({ host: { labels: ['*'] } });
    tenant.put('nodes', aNode({ taints: [TAINT], labels: many(1000) }));
    tenant.put('nodes', aNode({ name: 'w2', taints: [TAINT] }));
    await start();
    await clock.tick(60_000);
    expect([tainted('w1'), tainted('w2'), events().map(({ reason }) => reason)]).to.eql([
      true,
      false,
      ['NodeTooLarge'],
    ]);
    expect(await metric('kubevirt_ccm_uninitialized_nodes{reason="NodeTooLarge"}')).to.equal(1);
  });

  it('does not include writing back a list of taints that we have cut short', async () => {
    const { infra, tenant, start, clock, patches } = setUp();
    const taints = Object.keys(many(1000, 'example.org/a-rather-long-key-for-a-taint-')).map((key) => ({
      key,
      effect: 'NoSchedule',
    }));
    infra.put(VMIS, aVmi({ phase: 'Failed' }));
    tenant.put('nodes', aNode({ taints, ready: false, providerID: 'kubevirt://w1' }));
    await start();
    await clock.tick(60_000);
    expect(patches()).to.equal(0);
  });

  it('does not include a stream of refused writes: they slow to one in 5 minutes, until the Node changes', async () => {
    const { tenant, start, clock, patches } = setUp();
    tenant.put('nodes', aNode({ ips: ['10.1.0.1'] }));
    tenant.intercept = refuse(422, /^PATCH/);
    await start();
    await clock.tick(1_800_000);
    const before = patches();
    await clock.tick(1_500_000);
    expect(patches() - before).to.be.within(5, 10);
    tenant.intercept = () => undefined;
    tenant.edit('nodes', 'w1', { spec: { unschedulable: true } });
    await clock.tick();
    expect(tenant.get('nodes', 'w1').metadata.labels[ZONE]).to.equal('a');
  });

  it('does not include more reads of the infra cluster than its rate, through Nodes that never had a VM', async () => {
    const flags = ['--infra-api-qps=2', '--infra-api-burst=10'];
    const { infra, tenant, start, clock } = virtualTenant({ lifecycle: { deletionGracePeriod: '0s' } }, { flags });
    infra.put(VMIS, aVmi());
    tenant.put('nodes', aNode({ providerID: 'kubevirt://w1' }));
    await start();
    const before = infra.calls.length;
    const names = Array.from({ length: 50 }, (_, index) => `fake${index}`);
    for (const name of names) tenant.put('nodes', aNode({ name, ready: false, providerID: `kubevirt://${name}` }));
    await clock.tick(10_000);
    expect(infra.calls.length - before).to.be.within(10, 30);
    await clock.tick(60_000);
    expect(names.filter((name) => tenant.get('nodes', name))).to.eql([]);
  });

  it('does not include a fight over addresses at full speed', async () => {
    const { tenant, start, clock, patches, events } = setUp();
    tenant.put('nodes', aNode({ taints: [TAINT] }));
    await start();
    const before = patches();
    for (let step = 0; step < 100; step++) {
      tenant.edit('nodes', 'w1', { status: aNode({ ips: ['192.0.2.9'] }).status });
      await clock.tick(100);
    }
    expect([patches() - before, events().map(({ reason }) => reason)]).to.eql([5, ['AddressesContested']]);
  });

  it("does not include an older Node through a slow clock: ages are judged on the server's", async () => {
    const { infra, tenant, start, clock, metric, tainted } = setUp();
    await clock.tick(600_000);
    tenant.skew = -600_000;
    infra.delete('nodes', 'h1');
    tenant.put('nodes', aNode({ taints: [TAINT] }));
    await start();
    await clock.tick(20_000);
    expect([tainted('w1'), await metric('kubevirt_ccm_oldest_uninitialized_node_age_seconds')]).to.eql([true, 20]);
  });
});
