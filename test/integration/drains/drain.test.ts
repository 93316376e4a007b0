import { expect } from 'chai';
import { isReady } from '../../../hack/lab/pods.ts';
import { EVERYTHING } from '../../../hack/lab/user.ts';
import { addZonalVolume } from '../../../hack/lab/volumes.ts';
import { until } from '../../../hack/lab/wait.ts';
import { need } from '../../support/programs.ts';
import { useWorld } from '../../support/world.ts';
import { metricIs } from '../scene.ts';
import { addBudgeted, HOLD, PLACEMENT, protectedTenant } from './scene.ts';

describe('kubectl drain, with the webhooks on', () => {
  const world = useWorld();
  before(async function () {
    for (const program of ['kube-scheduler', 'kube-controller-manager', 'kubectl'] as const) await need(this, program);
  });
  const MIGRATES = { evictionStrategy: 'LiveMigrate' };

  it('lets a free VM go at once, and migrates a tied one within its zone once there is room', async () => {
    const { virt, ccm, admission, workers, tie, isOn, nothingIsLeft } = await protectedTenant(world, {
      a1: 4,
      a2: 4,
      b1: 4,
    });
    await workers({ db: 'a1', web: 'a1' }, MIGRATES);
    await tie('db', 'a');
    expect((await virt.vms.get('db')).metadata.annotations, 'after a dry run').not.to.have.property(HOLD);
    const deployment = await world.deploy({ rights: { infra: EVERYTHING, tenant: EVERYTHING } });
    const ask = (...args) => world.run(['impact', '--host=a1', '--timeout=60s', ...args], { deployment });
    const [guarded, bare] = await Promise.all([ask(...admission.args), ask()]);
    expect([guarded.code, bare.code], guarded.stdout).to.eql([0, 2]);
    await world.hosts.cordon('a2');

    const drain = await world.drain('a1');
    const line = await drain.printed(/VM db of tenant/);
    expect(line).to.include(`VM db of tenant ${world.namespace}/lab is held`);
    expect(line).to.match(/waiting for room in zone a, since claim default\/data-db needs zone a\. The deadline is \d/);
    expect(line).to.include(`kubectl annotate vmi -n ${world.namespace} db --overwrite ccm.kubevirt.io/leave=a1`);
    await isOn('web', /b1/);
    await metricIs(ccm, 'kubevirt_ccm_held_evictions', 1, { reason: 'NoRoom' });
    expect((await world.event('db', 'EvictionHeld')).message).not.to.include('a1');
    const onVmi = { fieldSelector: 'involvedObject.kind=VirtualMachineInstance,reason=EvictionHeld' };
    await until(async () => (await world.infra.events(world.namespace).list(onVmi)).length === 1);
    const { stdout } = await world.run(['status', '--timeout=60s'], { deployment: ccm.deployment });
    expect(stdout).to.include('db: the drain of a1 is waiting for room in zone a');
    expect((await virt.vmis.get('db')).status).not.to.have.property('evacuationNodeName');

    await world.hosts.uncordon('a2');
    await drain.done();
    expect(virt.hostOf('db')).to.equal('a2');
    await nothingIsLeft();
  });

  it('stops VMs one at a time on two hosts at once, each drained within its budget, and opens them again', async () => {
    const hosts = { a1: 4, a2: 4, b1: 4, b2: 4 };
    const [{ virt, workers, nothingIsLeft }] = await Promise.all([protectedTenant(world, hosts), world.workloads()]);
    await workers({ w1: 'a1', w2: 'b1', w3: 'a2' });
    await addBudgeted(world, 3, { minAvailable: 2 });
    const [pods, vmis] = await Promise.all([world.record(world.tenant.pods('default')), world.record(virt.vmis)]);
    const serving = () =>
      [...pods.items.values()].filter((each) => isReady(each) && !each.metadata.deletionTimestamp).length;
    const running = () =>
      [...vmis.items.values()].filter(
        ({ status, metadata }) => status?.phase === 'Running' && !metadata.deletionTimestamp,
      ).length;
    const least = { pods: 3, vms: 3 };
    const watches = await Promise.all([
      world.tenant.pods('default').watch(() => (least.pods = Math.min(least.pods, serving()))),
      virt.vmis.watch(() => (least.vms = Math.min(least.vms, running()))),
    ]);
    world.defer(() => watches.forEach((watch) => watch.stop()));

    const drains = await Promise.all([world.drain('a1'), world.drain('b1')]);
    await Promise.all(drains.map((drain) => drain.done()));
    await nothingIsLeft();
    expect(drains.map(({ output }) => output).join()).to.match(/waiting for VM w[12], whose turn it is/);
    expect(least).to.eql({ pods: 2, vms: 2 });
    expect([virt.hostOf('w1'), virt.hostOf('w2')], 'each restarts in its zone').to.eql(['a2', 'b2']);
  });

  it('opens the Node that the old CAPK cordons, when the annotation has let its VM go', async () => {
    const scene = await protectedTenant(world, { a1: 4, a2: 4 }, { virt: { capk: 'old' } });
    await scene.workers({ w1: 'a1' }, { evictionStrategy: 'External' });
    await scene.virt.vmis.patch('w1', { metadata: { annotations: { 'ccm.kubevirt.io/leave': 'a1' } } });
    await (await world.drain('a1')).done();
    await scene.isOn('w1', /a2/);
    await world.event('w1', 'EvictionForced');
    await scene.nothingIsLeft();
  });

  it('ends under maintenance.action cordon, though every Node of the tenant is on the host', async () => {
    const config = { maintenance: { action: 'cordon' } };
    const [scene] = await Promise.all([protectedTenant(world, { a1: 4, a2: 4 }, { config }), world.workloads()]);
    await scene.workers({ w1: 'a1', w2: 'a1' });
    await addBudgeted(world, 4, { maxUnavailable: 1 });
    await (await world.drain('a1')).done();
    await Promise.all(['w1', 'w2'].map((name) => scene.isOn(name, /a2/)));
    await scene.nothingIsLeft();
  });

  it('names the Pod and budget that it waits for, undoes all when called off, and obeys the annotation', async () => {
    const [scene] = await Promise.all([protectedTenant(world, { a1: 4, a2: 4 }), world.workloads()]);
    const { virt, workers, isOn, nothingIsLeft, recordOf } = scene;
    await workers({ w1: 'a1', w2: 'a2' });
    await addBudgeted(world, 2, { minAvailable: 2 });
    expect(await virt.evict('w1')).to.include('run kubectl cordon a1 first');
    expect(await recordOf('w1', HOLD)).to.equal(null);

    const drain = await world.drain('a1');
    expect(await drain.printed(/VM w1 /)).to.match(/budget default\/web can never let Pod web-.* That may never come/);
    await until(async () => (await world.node('w1')).spec.unschedulable);
    await drain.callOff();
    await nothingIsLeft();
    expect(virt.hostOf('w1')).to.equal('a1');

    await virt.vmis.patch('w1', { metadata: { annotations: { 'ccm.kubevirt.io/leave': 'a1' } } });
    await (await world.drain('a1')).done();
    await isOn('w1', /a2/);
    expect((await world.event('w1', 'EvictionForced')).type).to.equal('Warning');
    await nothingIsLeft();
  });

  it('lets a tied VM go at the deadline, and brings it home when its host is back', async () => {
    const config = { hostDrain: { maxWait: '1s' } };
    const { virt, ccm, workers, tie, isOn, recordOf, nothingIsLeft } = await protectedTenant(
      world,
      { a1: 4, b1: 4 },
      { config },
    );
    await workers({ db: 'a1' }, MIGRATES);
    await tie('db', 'a');
    expect(await (await world.drain('a1')).done()).to.include('no other host could ever qualify');
    await world.event('db', 'EvictionForced');
    await metricIs(ccm, 'kubevirt_ccm_stranded_volumes', 1);
    expect([virt.hostOf('db'), await recordOf('db', PLACEMENT)]).to.eql(['b1', { zone: 'a' }]);

    await world.hosts.uncordon('a1');
    await isOn('db', /a1/);
    await metricIs(ccm, 'kubevirt_ccm_stranded_volumes', 0);
    await nothingIsLeft();
    expect(await recordOf('db', PLACEMENT)).to.have.keys('zone', 'returnedAt');
  });

  for (const [capk, external] of [
    ['old', 'stops'],
    ['new', 'migrates'],
  ] as const) {
    it(`keeps a tied External VM in its zone beside the ${capk} CAPK, and leaves no cordon`, async () => {
      const options = { virt: { capk }, config: { hostDrain: { external }, maintenance: { action: 'report' } } };
      const [scene] = await Promise.all([protectedTenant(world, { a1: 4, a2: 4, b1: 40 }, options), world.runPods()]);
      await scene.workers({ db: 'a1' }, { evictionStrategy: 'External' });
      await addZonalVolume(world.tenant, 'data', 'a');
      await world.hosts.cordon('a2');
      await world.hosts.cordon('a1');
      await until(async () => (await scene.virt.evict('db', { dryRun: true }))?.includes('claim default/data'), {
        interval: 50,
      });
      await world.hosts.uncordon('a2');
      const { uid } = (await scene.virt.vmis.get('db')).metadata;
      await (await world.drain('a1')).done();
      await scene.isOn('db', /a2/);
      await scene.nothingIsLeft();
      expect((await scene.virt.vmis.get('db')).metadata.uid === uid, 'it migrated').to.equal(external === 'migrates');
    });
  }
});
