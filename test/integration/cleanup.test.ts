import { expect } from 'chai';
import type { Cleanup } from '../../ccm/commands/cleanup/print.ts';
import { addressOf, infraName, loadBalancer } from '../../hack/lab/balancers.ts';
import { ZONE } from '../../hack/lab/hosts.ts';
import { CLUSTER_NAME } from '../../hack/lab/kubevirt/definition.ts';
import { pod } from '../../hack/lab/pods.ts';
import { until } from '../../hack/lab/wait.ts';
import { useWorld } from '../support/world.ts';
import { CONTROL_CHARACTER, ESCAPES, fromLaptop, holdLease, keepRenewing, OURS } from './command-builders.ts';
import { cordonedFor, maintenanceOf, shows, UNTOUCHED } from './maintenance-builders.ts';
import { FINALIZER, servicesIn } from './service-builders.ts';

const GPU = 'example.com/gpu';

describe('cleanup', () => {
  const world = useWorld();
  const lb = servicesIn(world);

  /** The JSON, once it is seen to agree with the exit status. */
  async function cleanup(...args: string[]): Promise<Cleanup> {
    const { code, stdout, stderr } = await fromLaptop(world, ['cleanup', '-o', 'json'], args);
    expect(stderr).to.equal('');
    const result = JSON.parse(stdout);
    expect(code).to.equal(result.ok ? 0 : 1);
    return result;
  }

  const cordonAsOurs = (name: string) =>
    world.tenant.nodes.patch(name, {
      metadata: { annotations: { 'ccm.kubevirt.io/maintenance': 'cordon' } },
      spec: { unschedulable: true },
    });
  const isCordoned = async (name: string) => maintenanceOf(await world.node(name)).cordoned;
  const infraNames = async () => (await lb.infra().list()).map(({ metadata }) => metadata!.name);

  beforeEach(async () => {
    await world.hosts.add('metal-a', { zone: 'a', region: 'eu' });
    await world.sim.worker('w1', { host: 'metal-a' });
  });

  it('lists what a controller left, says what that strands, and removes exactly that, once', async () => {
    const taints = [{ key: GPU, effect: 'PreferNoSchedule' }];
    await world.infra.nodes.patch('metal-a', { metadata: { labels: { [GPU]: 'a100' } }, spec: { taints } });
    await world.sim.worker('w2', { host: 'metal-a', node: { labels: { [GPU]: 'mine' } } });
    await world.tenant.nodes.patch('w2', { spec: { unschedulable: true } });
    await world.hosts.cordon('metal-a');
    const config = {
      host: { labels: [GPU], taints: [GPU], exposeName: true },
      maintenance: { action: 'cordon' },
      topology: { keepZone: 'prefer' },
    };
    const ccm = await world.start({ config, wait: 'leading' });
    const web = await lb.twin(await lb.create('web'));
    for (const name of ['w1', 'w2']) {
      await world.initialized(name);
      await shows(world, name, cordonedFor('HostCordoned'));
    }
    const vms = world.infra.vms(world.namespace);
    const isKept = async (name: string) => JSON.stringify((await vms.get(name)).spec).includes(ZONE);
    await until(async () => (await isKept('w1')) && (await isKept('w2')));
    const pods = world.tenant.pods('default');
    await pods.create(pod('trainer', { nodeName: 'w1', nodeSelector: { [GPU]: 'a100' } }));
    await pods.create(pod('zonal', { nodeName: 'w1', nodeSelector: { [ZONE]: 'a' } }));

    const refused = await cleanup('--yes');
    expect(refused.refusals.join()).to.include('is renewing the Lease kube-system/cloud-controller-manager');
    await ccm.stop();
    const before = await world.node('w1');
    const [listed, table] = await Promise.all([cleanup(), fromLaptop(world, ['cleanup'])]);
    expect(await world.node('w1')).to.deep.equal(before);
    expect(listed.items[0]).to.deep.include({ kind: 'Node', name: 'w1', state: 'listed' });
    expect(listed.items[0].remove).to.have.members([
      'cordon',
      `taint ${GPU}:PreferNoSchedule`,
      'taint ccm.kubevirt.io/host-maintenance:NoSchedule',
      'label ccm.kubevirt.io/host',
      `label ${GPU}`,
      'condition HostMaintenance',
    ]);
    expect(listed.items[2]).to.deep.include({ kind: 'VirtualMachine', name: 'w1', remove: ['affinity for zone a'] });
    expect(listed.stranded.map(({ name }) => name)).to.deep.equal(['trainer']);
    expect(table.stdout).to.match(/WOULD BE STRANDED.*\nPod default\/trainer +w1 +example.com\/gpu a100/);
    expect(table.stdout).to.match(/^Warning: a controller with --leader-elect=false .* cannot be noticed/m);

    expect(await cleanup('--yes')).to.include({ ok: true });
    const [w1, w2] = await Promise.all([world.node('w1'), world.node('w2')]);
    expect(maintenanceOf(w1)).to.deep.equal(UNTOUCHED);
    expect(w1.metadata!.labels).to.include({ [ZONE]: 'a' });
    expect(w1.metadata!.labels).to.not.have.any.keys(GPU, 'ccm.kubevirt.io/host');
    expect(w1.spec!.providerID).to.equal('kubevirt://w1');
    expect(await world.taints('w1')).to.not.include(GPU);
    expect(maintenanceOf(w2)).to.deep.equal({ ...UNTOUCHED, cordoned: true });
    expect(w2.metadata!.labels).to.include({ [GPU]: 'mine' });
    expect(await isKept('w1')).to.equal(false);
    expect(await infraNames()).to.deep.equal([web.metadata!.name]);

    expect(await cleanup('--yes')).to.deep.include({ ok: true, items: [] });
    expect(await world.node('w1')).to.deep.equal(w1);
  });

  it('refuses for one of ours under any Lease, and waits out one that is dead', async () => {
    await cordonAsOurs('w1');
    const stops = await Promise.all(
      ['kubevirt-ccm', 'custom'].map((name) => keepRenewing(world, OURS + ESCAPES, name)),
    );
    const { code, stdout } = await fromLaptop(world, ['cleanup', '--yes']);
    expect(code).to.equal(1);
    expect(stdout)
      .to.match(/^Refused: .*kube-system\/kubevirt-ccm/m)
      .and.match(/^Refused: .*kube-system\/custom/m);
    expect(stdout).to.not.match(CONTROL_CHARACTER);
    expect(await isCordoned('w1')).to.equal(true);

    await Promise.all(stops.map((stop) => stop()));
    await holdLease(world, OURS, { name: 'kubevirt-ccm', seconds: 1, renewTime: '2999-01-01T00:00:00.000000Z' });
    await keepRenewing(world, 'upstream_1', 'cloud-controller-manager');
    expect((await cleanup('--yes', '--services')).refusals.join()).to.include('upstream_1 is renewing');
    expect(await isCordoned('w1')).to.equal(true);
    expect(await cleanup('--yes')).to.include({ ok: true });
    expect(await isCordoned('w1')).to.equal(false);
  });

  it("goes on past a Node that is refused, and under the chart's roles leaves Services alone", async () => {
    await world.sim.worker('w2', { host: 'metal-a' });
    await Promise.all(['w1', 'w2'].map(cordonAsOurs));
    const decide = async ({ name }: { name: string }) => (name === 'w1' ? 'frozen' : undefined);
    await world.webhook('tenant', { resources: ['nodes'], operations: ['UPDATE'], decide });
    const deployment = await world.deploy();
    const refused = await world.run(['cleanup', '--yes', '--services'], { deployment });
    expect(refused.stdout).to.include('Refused: cannot read the Lease kube-system/kubevirt-ccm');
    const { code, stdout } = await world.run(['cleanup', '--yes'], { deployment });
    expect(code).to.equal(1);
    expect(stdout)
      .to.match(/^Failed on Node w1: .*frozen/m)
      .and.include('Warning: may not read the Lease');
    expect([await isCordoned('w1'), await isCordoned('w2')]).to.deep.equal([true, false]);
  });

  it("with --services, removes this cluster's infra Services, and each finalizer only after its own", async () => {
    const [web, slow, foreign] = await Promise.all(['web', 'slow', 'foreign'].map((name) => lb.create(name)));
    await lb.servedByUpstream(web, '192.0.2.1');
    await lb.servedByUpstream(slow, '192.0.2.2');
    await lb.servedByUpstream(foreign, '192.0.2.3', { cluster: 'other' });
    await lb.infra().patch(infraName(slow), { metadata: { finalizers: ['example.com/hold'] } });
    await lb.tenant().patch('web', { metadata: { finalizers: [FINALIZER, 'example.com/mine'] } });
    await lb.create('classed', { loadBalancerClass: 'example.com/other' });
    await lb.tenant().patch('classed', { metadata: { finalizers: [FINALIZER] } });
    await lb.stray(`a${'0'.repeat(31)}`);
    await lb.infra().create({ ...loadBalancer('api'), metadata: { name: 'api', labels: { [CLUSTER_NAME]: 'lab' } } });
    const finalizersOf = async (name: string) => (await lb.tenant().get(name)).metadata!.finalizers ?? [];
    const hasAddress = async (name: string) => addressOf(await lb.tenant().get(name)) !== undefined;

    // What is ours does not depend on which controllers the flags leave on.
    const running = cleanup('--services', '--yes', '--controllers=zone-controller');
    await until(async () => !(await hasAddress('slow')) && (await finalizersOf('web')).length === 1);
    expect(await finalizersOf('web')).to.deep.equal(['example.com/mine']);
    expect(await hasAddress('web')).to.equal(false);
    expect(await finalizersOf('slow')).to.deep.equal([FINALIZER]);

    await lb.infra().patch(infraName(slow), { metadata: { finalizers: null } });
    const { items, kept } = await running;
    expect(items.map(({ name, state }) => `${name} ${state}`)).to.deep.equal([
      `a${'0'.repeat(31)} removed`,
      'default/slow removed',
      'default/web removed',
    ]);
    expect(kept.map(({ name }) => name)).to.deep.equal(['default/foreign']);
    expect(await finalizersOf('slow')).to.deep.equal([]);
    for (const name of ['foreign', 'classed']) expect(await finalizersOf(name)).to.deep.equal([FINALIZER]);
    expect(await infraNames()).to.have.members(['api', infraName(foreign)]);
  });

  it('with --services, refuses the wrong tenant, the wrong namespace and no cluster name', async () => {
    const web = await lb.create('web');
    await lb.servedByUpstream(web, '192.0.2.1');
    const wrongTenant = `--kubeconfig=${world.file('b', (await world.addTenant('b')).kubeconfig())}`;
    const [tenant, namespace, unnamed] = await Promise.all([
      cleanup('--services', '--yes', wrongTenant, '--context='),
      cleanup('--services', '--yes', '--namespace=default'),
      fromLaptop(world, ['cleanup', '--services', '--yes'], ['--cluster-name=']),
    ]);
    for (const { refusals } of [tenant, namespace]) expect(refusals.join()).to.include('no Node or Service of this');
    expect(unnamed.stderr).to.include('--services needs --cluster-name');
    expect(await infraNames()).to.deep.equal([infraName(web)]);
    expect((await lb.tenant().get('web')).metadata!.finalizers).to.deep.equal([FINALIZER]);
  });
});
