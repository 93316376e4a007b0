import { expect } from 'chai';
import { conditionOf } from '../../hack/lab/guests.ts';
import { eventually } from '../../hack/lab/wait.ts';
import { useWorld } from '../support/world.ts';
import { cordonedFor, MAINTENANCE_TAINT, maintenanceOf, shows, UNTOUCHED } from './maintenance-builders.ts';

describe('host maintenance', () => {
  const world = useWorld();
  const start = (maintenance: object) => world.start({ config: { maintenance }, wait: 'leading' });

  beforeEach(async () => {
    await Promise.all([world.hosts.add('metal-a', { zone: 'a' }), world.hosts.add('metal-b', { zone: 'b' })]);
    await world.sim.worker('w1', { host: 'metal-a', evictionStrategy: 'LiveMigrate' });
  });

  for (const [action, tainted, cordoned] of [
    ['report', false, false],
    ['taint', true, false],
    ['cordon', true, true],
  ] as const) {
    it(`goes as far as "${action}" for a cordoned host, without naming it, and is undone`, async () => {
      const ccm = await start({ action });
      const before = await world.initialized('w1');
      await world.hosts.cordon('metal-a');
      const node = await shows(world, 'w1', { reason: 'HostCordoned', tainted, cordoned });
      expect(conditionOf(node, 'HostMaintenance')?.status).to.equal('True');
      expect(node.spec?.taints ?? []).to.deep.equal(tainted ? [{ key: MAINTENANCE_TAINT, effect: 'NoSchedule' }] : []);
      expect(JSON.stringify([node, await world.event('w1', 'HostMaintenance')])).to.not.include('metal-a');
      await eventually(async () => (await ccm.metric('kubevirt_ccm_maintenance_nodes')) === 1);

      await world.hosts.uncordon('metal-a');
      const after = await shows(world, 'w1', UNTOUCHED);
      expect(after.spec).to.deep.equal(before.spec);
      expect(after.status).to.deep.equal(before.status);
      expect(after.metadata?.annotations).to.deep.equal(before.metadata?.annotations);
      await world.event('w1', 'HostMaintenanceEnded');
    });
  }

  it('obeys the triggers and taint key given, and ends with a cancelled eviction or a migration', async () => {
    await world.sim.worker('bystander', { host: 'metal-a' });
    await world.hosts.cordon('metal-a');
    await start({ action: 'cordon', triggers: ['eviction'], taintKey: 'example.com/moving' });
    await world.initialized('w1');
    for (const end of [() => world.sim.cancelEviction('w1'), () => world.sim.migrate('w1', 'metal-b')]) {
      await world.sim.evict('w1');
      await shows(world, 'w1', { reason: 'VMIEvicted', cordoned: true });
      expect(await world.taints('w1')).to.deep.equal(['example.com/moving']);
      await end();
      await shows(world, 'w1', UNTOUCHED);
      expect(await world.taints('w1')).to.deep.equal([]);
    }
    expect(maintenanceOf(await world.node('bystander'))).to.deep.equal(UNTOUCHED);
  });

  it('ends when the host is uncordoned after a failed migration, for a later process too', async () => {
    const first = await start({ action: 'cordon', triggers: ['eviction'] });
    await world.hosts.cordon('metal-a');
    await world.sim.evict('w1');
    await world.sim.migrate('w1', 'metal-b', { fail: true });
    await shows(world, 'w1', cordonedFor('VMIEvicted'));
    await first.stop();
    await world.hosts.uncordon('metal-a');
    await world.start({ deployment: first.deployment });
    await shows(world, 'w1', UNTOUCHED);
    expect((await world.sim.vmis.get('w1')).status?.evacuationNodeName).to.equal('metal-a');
  });

  it('shows an eviction without a cordon, though an earlier migration has failed', async () => {
    await start({ action: 'cordon', triggers: ['eviction'] });
    await world.sim.migrate('w1', 'metal-b', { fail: true });
    await world.sim.setStatus('w1', { migrationState: { endTimestamp: new Date(Date.now() - 60_000) } });
    await world.sim.evict('w1');
    await shows(world, 'w1', cordonedFor('VMIEvicted'));
  });

  it('keeps an earlier cordon, and that of a Node which is on its way out', async () => {
    const taints = [{ key: 'ToBeDeletedByClusterAutoscaler', effect: 'NoSchedule' }];
    await world.sim.worker('earlier', { host: 'metal-a', node: { unschedulable: true } });
    await world.sim.worker('scaled-down', { host: 'metal-a', node: { taints } });
    await world.sim.worker('deleted', { host: 'metal-a' });
    await world.hosts.cordon('metal-a');
    await start({ action: 'cordon' });
    const names = ['earlier', 'scaled-down', 'deleted'];
    for (const name of names) await shows(world, name, cordonedFor('HostCordoned'));
    await world.tenant.nodes.patch('deleted', { metadata: { finalizers: ['example.com/hold'] } });
    await world.tenant.nodes.delete('deleted');
    await world.sim.worker('barrier', { host: 'metal-b' });
    await world.initialized('barrier');

    await world.hosts.uncordon('metal-a');
    await shows(world, 'w1', UNTOUCHED);
    for (const name of names) await shows(world, name, { ...UNTOUCHED, cordoned: true });
  });

  it('is undone by a later process in which it is lowered, and then switched off', async () => {
    await world.hosts.cordon('metal-a');
    const first = await start({ action: 'cordon' });
    await shows(world, 'w1', cordonedFor('HostCordoned'));
    await first.stop();
    const second = await start({ action: 'taint' });
    await shows(world, 'w1', { reason: 'HostCordoned', tainted: true, cordoned: false });
    await second.stop();
    await world.start();
    await shows(world, 'w1', UNTOUCHED);
  });

  it('sees a cordon when it next reads a host that it may only get', async () => {
    await world.start({ config: { maintenance: { action: 'cordon' } }, values: { rbac: { hosts: 'get' } } });
    await world.initialized('w1');
    await world.hosts.cordon('metal-b');
    await world.sim.migrate('w1', 'metal-b');
    await shows(world, 'w1', cordonedFor('HostCordoned'));
  });
});
