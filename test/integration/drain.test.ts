import { expect } from 'chai';
import { conditionOf } from '../../hack/lab/guests.ts';
import { pod, setBudget, SLOW_TO_STOP } from '../../hack/lab/pods.ts';
import { eventually, until } from '../../hack/lab/wait.ts';
import { useWorld } from '../support/world.ts';
import { cordonedFor, maintenanceOf, shows, UNTOUCHED } from './maintenance-builders.ts';

const EXTERNAL = { host: 'metal-a', evictionStrategy: 'External' } as const;
const labels = { app: 'db' };

describe('a drain', () => {
  const world = useWorld();
  const pods = () => world.tenant.pods('default');
  const podNames = async () => (await pods().list()).map(({ metadata }) => metadata?.name);
  const start = (more = {}, args: string[] = []) =>
    world.start({ args, config: { maintenance: { action: 'drain', ...more } }, wait: 'leading' });

  async function run(...[name, spec, metadata]: Parameters<typeof pod>) {
    await pods().create(pod(name, { nodeName: 'w1', ...spec }, metadata));
    await until(async () => (await pods().get(name)).status?.phase === 'Running');
  }

  async function protectedPod() {
    await run('db', {}, { labels });
    await setBudget(world.tenant, 'db', { labels, allowed: 0 });
  }

  beforeEach(async () => {
    await Promise.all([world.hosts.add('metal-a', { zone: 'a' }), world.hosts.add('metal-b', { zone: 'b' })]);
    await Promise.all([world.sim.worker('w1', EXTERNAL), world.runPods()]);
  });

  it('names a Pod that arrives despite the cordon, and evicts it in its turn', async () => {
    await start();
    await world.sim.evict('w1');
    await shows(world, 'w1', cordonedFor('Drained'));
    await pods().create(pod('late', { nodeName: 'w1' }));
    expect((await world.event('w1', 'DrainBlocked')).message).to.include('default/late (arrived despite the cordon)');
    await eventually(async () => expect(await podNames()).to.eql([]));
    await shows(world, 'w1', cordonedFor('Drained'));
  });

  it('starts only for a VM that will stop, and evicts only what must leave, with its grace period', async () => {
    await world.sim.worker('migrates', { host: 'metal-a', evictionStrategy: 'LiveMigrate' });
    await world.sim.worker('cordoned', EXTERNAL);
    const owner = { apiVersion: 'apps/v1', kind: 'DaemonSet', name: 'agent', uid: 'agent', controller: true };
    await Promise.all([
      run('slow', { terminationGracePeriodSeconds: 77 }, { annotations: { [SLOW_TO_STOP]: 'true' } }),
      run('daemon', {}, { ownerReferences: [owner] }),
      run('mirror', {}, { annotations: { 'kubernetes.io/config.mirror': 'x' } }),
      run('finished').then(() => pods().patchStatus('finished', { phase: 'Succeeded' })),
      ...['migrates', 'cordoned'].map((nodeName) => run(nodeName, { nodeName })),
    ]);
    // zone-controller would read all Pods.
    const { deployment } = await start({}, ['--controllers=*,-zone-controller']);
    await world.hosts.cordon('metal-a');
    await world.sim.evict('migrates');
    await shows(world, 'migrates', cordonedFor('VMIEvicted'));
    await shows(world, 'cordoned', cordonedFor('HostCordoned'));

    await world.sim.evict('w1');
    await shows(world, 'w1', cordonedFor('Draining'));
    await eventually(async () => expect((await pods().get('slow')).metadata?.deletionGracePeriodSeconds).to.equal(77));
    await pods().patch('slow', { metadata: { annotations: null } });
    await shows(world, 'w1', cordonedFor('Drained'));
    await world.event('w1', 'Drained');
    expect(await podNames()).to.have.members(['daemon', 'mirror', 'finished', 'migrates', 'cordoned']);
    expect((await world.sim.vmis.get('w1')).status?.phase).to.equal('Running');

    const reads = deployment.users.tenant.requests().filter(({ resource }) => resource === 'pods');
    expect(reads).to.not.have.length(0);
    for (const { verb, uri } of reads)
      expect(`${verb} ${decodeURIComponent(uri)}`).to.match(/^(list|watch) .*nodeName=w1/);
  });

  it("waits for a disruption budget across a restart and a new leader, then lets the host's drain finish", async () => {
    await Promise.all([protectedPod(), run('web')]);
    const first = await start({ deleteVMIAfterDrain: true });
    const { deployment } = first;
    const hostDrained = world.sim.drain('metal-a', { to: 'metal-b', timeout: 110_000 });
    const blocked = await shows(world, 'w1', cordonedFor('DrainBlocked'));
    expect(conditionOf(blocked, 'HostMaintenance')?.message).to.include('default/db');
    await world.event('w1', 'DrainBlocked');
    await eventually(async () => expect(await first.metric('kubevirt_ccm_drains_blocked')).to.equal(1));
    await first.stop();

    const refusals = () => deployment.users.tenant.requests().filter((r) => r.name === 'db' && r.status === 429).length;
    const before = refusals();
    const second = await world.start({ deployment, wait: 'leading' });
    await until(() => refusals() > before);
    const third = await world.start({ deployment });
    await second.stop();
    const atHandOver = refusals();
    await third.leading();
    await until(() => refusals() > atHandOver);
    await eventually(async () => expect(await podNames()).to.deep.equal(['db']));
    expect((await world.sim.vmis.get('w1')).status?.nodeName).to.equal('metal-a');

    await setBudget(world.tenant, 'db', { labels, allowed: 1 });
    await hostDrained;
    expect(await podNames()).to.deep.equal([]);
    await world.event('w1', 'VMIDeleted');
    await shows(world, 'w1', UNTOUCHED);
    await eventually(async () => expect(await third.metric('kubevirt_ccm_drains_blocked')).to.equal(0));
  });

  it('keeps the Node closed until the guest of the next VMI is back', async () => {
    await start({ deleteVMIAfterDrain: true });
    await world.sim.evict('w1');
    await until(async () => !(await world.sim.vmis.find('w1')));
    await world.sim.startup.recreate('w1');
    await world.sim.startup.schedule('w1', 'metal-b');
    await world.sim.startup.run('w1', { ips: ['10.9.0.1'] });
    await until(async () => (await world.node('w1')).status?.addresses?.some(({ address }) => address === '10.9.0.1'));
    await world.sim.worker('barrier', { host: 'metal-b' });
    await world.initialized('barrier');
    expect(maintenanceOf(await world.node('w1'))).to.eql(cordonedFor('Drained'));
    await world.sim.startup.bootGuest('w1');
    await shows(world, 'w1', UNTOUCHED);
  });

  it('keeps a VMI that is migrating, and says how to cancel an evacuation whose host is not cordoned', async () => {
    await start({ deleteVMIAfterDrain: true });
    await world.sim.migration.begin('w1', 'metal-b');
    await world.sim.evict('w1');
    expect((await world.event('w1', 'VMIKept')).message).to.include('it is migrating');
    expect((await world.sim.vmis.get('w1')).metadata?.deletionTimestamp).to.equal(undefined);
    expect(conditionOf(await world.node('w1'), 'HostMaintenance')?.message).to.include('virtctl evacuate-cancel');
  });

  it('with no evictionStrategy, starts for a VM that cannot migrate, and does not guess about one that can', async () => {
    Object.assign(world.sim.settings, { evictionStrategy: 'External', writesEvictionStrategy: false });
    await world.sim.worker('stuck', { host: 'metal-a', migratable: false });
    await world.sim.worker('free', { host: 'metal-a' });
    await start();
    for (const name of ['stuck', 'free']) await world.sim.evict(name);
    await shows(world, 'stuck', cordonedFor('Drained'));
    const free = await shows(world, 'free', cordonedFor('VMIEvicted'));
    expect(conditionOf(free, 'HostMaintenance')?.message).to.include('cannot tell');
  });

  it('is undone when the eviction is cancelled', async () => {
    await protectedPod();
    await start({ deleteVMIAfterDrain: true });
    await world.sim.evict('w1');
    await shows(world, 'w1', cordonedFor('DrainBlocked'));
    await world.sim.cancelEviction('w1');
    await shows(world, 'w1', UNTOUCHED);
    expect(await podNames()).to.deep.equal(['db']);
  });

  it('is undone when the feature is switched off', async () => {
    await protectedPod();
    const first = await start();
    await world.sim.evict('w1');
    await shows(world, 'w1', cordonedFor('DrainBlocked'));
    await first.stop();
    await world.start();
    await shows(world, 'w1', UNTOUCHED);
    expect(await podNames()).to.deep.equal(['db']);
  });

  it('deletes only a VMI that is ours, will come back and is on the evacuated host', async () => {
    const kept = { unlabelled: { cluster: null }, manual: { runStrategy: 'Manual' }, alone: { standalone: true } };
    for (const [name, machine] of Object.entries(kept)) await world.sim.worker(name, { ...EXTERNAL, ...machine });
    await world.sim.worker('moved', { ...EXTERNAL, host: 'metal-b' });
    await world.sim.worker('foreign', { ...EXTERNAL, cluster: 'other', node: { providerID: 'kubevirt://foreign' } });
    const names = [...Object.keys(kept), 'moved', 'foreign'];
    for (const name of names) await world.sim.setStatus(name, { evacuationNodeName: 'metal-a' });
    await start({ deleteVMIAfterDrain: true });
    for (const name of Object.keys(kept)) await world.event(name, 'VMIKept');
    await world.sim.evict('w1');
    await world.event('w1', 'VMIDeleted');
    const spared = (await world.sim.vmis.list()).filter(({ metadata }) => !metadata?.deletionTimestamp);
    expect(spared.map(({ metadata }) => metadata?.name)).to.have.members(names);
  });

  it('spares a VMI that replaced the drained one while the deletion was on its way', async () => {
    const infra = await world.httpRelay('infra');
    const held = infra.hold({ method: 'DELETE' });
    const config = { maintenance: { action: 'drain', deleteVMIAfterDrain: true } };
    const { deployment } = await world.start({ config, via: { infra } });
    await world.sim.evict('w1');
    await until(() => held.hits.length > 0);
    const successor = await world.sim.restart('w1', { host: 'metal-b' });
    held.lift();
    await until(() => deployment.users.infra.requests().some(({ verb }) => verb === 'delete'));
    await shows(world, 'w1', UNTOUCHED);
    const { metadata } = await world.sim.vmis.get('w1');
    expect([metadata?.uid, metadata?.deletionTimestamp]).to.deep.equal([successor.metadata?.uid, undefined]);
  });
});
