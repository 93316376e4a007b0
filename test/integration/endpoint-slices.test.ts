import { expect } from 'chai';
import { eventually, inParallel, until } from '../../hack/lab/wait.ts';
import { need } from '../support/programs.ts';
import { useWorld } from '../support/world.ts';
import { metricIs } from './scene.ts';
import { endpointsOf, servicesIn, WITH_SLICES } from './service-builders.ts';

describe('the infra EndpointSlices', () => {
  const world = useWorld();
  const lb = servicesIn(world);
  const start = () => world.start({ config: WITH_SLICES });

  beforeEach(async () => {
    await Promise.all([world.hosts.add('a', { zone: 'a' }), world.hosts.add('b', { zone: 'b' })]);
    await world.sim.worker('w1', { host: 'a', ips: ['10.1.0.1'] });
    await world.sim.worker('w2', { host: 'b', ips: ['10.1.0.2'] });
  });

  it("follow the tenant's endpoints, their readiness and the VMIs' state", async () => {
    await start();
    const web = await lb.create('web', { selector: { app: 'web' } });
    await lb.backends('web', ['w1', 'w1']);
    await lb.hasEndpoints(web, ['10.1.0.1 a ready']);
    await lb.backends('web', ['w1', 'w2'], ['w1']);
    await lb.hasEndpoints(web, ['10.1.0.1 a unready', '10.1.0.2 b ready']);
    await world.sim.setStatus('w2', { phase: 'Failed' });
    await eventually(async () => expect(endpointsOf(await lb.slicesOf(web))).to.not.include('10.1.0.2 b ready'));
    await world.sim.restart('w2', { host: 'a', ips: ['10.1.0.3'] });
    await lb.hasEndpoints(web, ['10.1.0.1 a unready', '10.1.0.3 a ready']);
    await world.tenant.endpointSlices('default').delete('web');
    await lb.hasEndpoints(web, []);
  });

  it("take over from a real kube-controller-manager's when the selector goes, leaving none stale", async function () {
    const kubeconfig = world.file('infra-admin', world.lab.infra.kubeconfig());
    const args = ['--secure-port=0', '--leader-elect=false', '--controllers=endpointslice-controller'];
    world.spawn(await need(this, 'kube-controller-manager'), [`--kubeconfig=${kubeconfig}`, ...args]);
    await world.start({ config: { loadBalancer: { enableEPSController: true } } });
    const web = await lb.create('web');
    await lb.backends('web', ['w1']);
    const all = async () => endpointsOf(await lb.slices().list());
    await eventually(async () => expect(await all()).to.have.members(['10.1.0.1 a ready', '10.1.0.2 b ready']));

    await lb.tenant().patch('web', { spec: { externalTrafficPolicy: 'Local' } });
    await lb.twin(web, ({ spec }) => expect(spec.selector).to.equal(undefined));
    await eventually(async () => expect(await all()).to.eql(['10.1.0.1 a ready']));
  });

  it("leave out a VMI without the cluster's label, and both doctor and an Event say so", async () => {
    await world.sim.vmis.patch('w2', { metadata: { labels: null } });
    const { code, stdout } = await world.run(['doctor'], { config: WITH_SLICES });
    expect([code, /FAIL.*no traffic.*w2/.test(stdout)]).to.eql([1, true]);
    await start();
    const web = await lb.create('web');
    await lb.backends('web', ['w1', 'w2']);
    await world.event('web', 'EndpointsExcluded');
    await lb.hasEndpoints(web, ['10.1.0.1 a ready']);
  });

  it('show a watcher one ready endpoint at every moment of a migration', async () => {
    await start();
    const web = await lb.create('web');
    await lb.backends('web', ['w1']);
    await lb.hasEndpoints(web, ['10.1.0.1 a ready']);
    const watch = await world.record(lb.slices());
    const states: string[] = [];
    watch.onChange(() => states.push(endpointsOf([...watch.items.values()]).join()));
    await world.sim.migrate('w1', 'b', { fail: true });
    await world.sim.beginMigration('w1', 'b');
    await world.sim.setIPs('w1', []);
    // KubeVirt copies this from a Pod, and the guest is between two.
    const { conditions } = (await world.sim.vmis.get('w1')).status;
    await world.sim.setStatus('w1', { conditions: [{ type: 'Ready', status: 'False' }] });
    await world.sim.finishMigration('w1', 'b');
    await until(() => states.some((state) => state.startsWith('10.1.0.1 b')));
    await world.sim.setStatus('w1', { conditions });
    await world.sim.setIPs('w1', ['10.1.0.9']);
    await until(() => states.includes('10.1.0.9 b ready'));
    expect(states).to.deep.equal(['10.1.0.1 b ready', '10.1.0.9 b ready']);
  });

  it("take addresses from this cluster's VMIs alone, Multus-only ones included", async () => {
    await world.sim.worker('multus', {
      host: 'a',
      spec: {
        networks: [{ name: 'vlan', multus: { networkName: 'vlan' } }],
        domain: { devices: { interfaces: [{ name: 'vlan', bridge: {} }] } },
      },
      interfaces: [{ ipAddress: '10.32.0.1' }, { name: 'vlan', ipAddress: '10.2.0.1', ipAddresses: ['10.2.0.1'] }],
      node: { nodeIP: '192.0.2.66' },
    });
    await world.sim.worker('foreign', { host: 'a', cluster: 'other', node: { providerID: 'kubevirt://foreign' } });
    await world.sim.worker('unlabelled', { host: 'a', cluster: null });
    await world.sim.boot('master', { host: 'a', labels: { 'cluster.x-k8s.io/role': 'control-plane' } });
    await world.sim.boot('unplaced');
    await start();
    const web = await lb.create('web');
    await lb.backends('web', ['multus', 'foreign', 'unlabelled', 'unknown']);
    await lb.hasEndpoints(web, ['10.2.0.1 a ready']);
    await lb.backends('web', [undefined]);
    await lb.hasEndpoints(web, ['10.1.0.1 a ready', '10.1.0.2 b ready', '10.2.0.1 a ready']);
  });

  it('hold at most 100 endpoints each, and only one is written when one VMI moves', async () => {
    const names = Array.from({ length: 105 }, (_, index) => `n${index}`);
    const machine = { host: 'a', instant: true, standalone: true, node: { tainted: false } };
    await inParallel(names, (name) => world.sim.worker(name, machine));
    const web = await lb.create('web');
    await lb.backends('web', names);
    await world.start({ config: { ...WITH_SLICES, instancesV2: { enabled: false } } });
    const sizes = async () => (await lb.slicesOf(web)).map(({ endpoints }) => endpoints?.length);
    await eventually(async () => expect(await sizes()).to.have.members([100, 5]));

    const watch = await world.record(lb.slices());
    const listed = watch.changes.length;
    const moved = () => endpointsOf([...watch.items.values()]).filter((line) => line.includes(' b ')).length;
    for (const [index, name] of ['n0', 'n99'].entries()) {
      await world.sim.migrate(name, 'b');
      await watch.until(() => moved() === index + 1);
    }
    expect(watch.changes).to.have.length(listed + 2);
  });

  it("leave alone another manager's slice, and another tenant's default/web in the same namespace", async () => {
    const neighbour = await lb.stray(`a${'1'.repeat(31)}`, 'other', 'web');
    const web = await lb.create('web');
    const own = await lb.servedByUpstream(web, '192.0.2.1', { selectorless: true });
    const slices = [await lb.slice(neighbour, '10.9.0.1', 'a'), await lb.slice(own, '10.9.0.2', 'a', 'example.com')];
    await lb.backends('web', ['w1']);
    const ccm = await start();
    await lb.hasEndpoints(web, ['10.1.0.1 a ready']);
    await lb.tenant().delete('web');
    await until(async () => !(await lb.tenant().find('web')));
    await lb.barrier();
    expect(await lb.infra().get(neighbour.metadata!.name!)).to.deep.equal(neighbour);
    for (const slice of slices) expect(await lb.slices().get(slice.metadata!.name!)).to.deep.equal(slice);
    await metricIs(ccm, 'kubevirt_ccm_load_balancers_orphaned', 0);
  });
});
