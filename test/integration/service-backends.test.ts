import { expect } from 'chai';
import { useWorld } from '../support/world.ts';
import { useNarrowRoles } from './narrow-roles.ts';
import { servicesIn, WITH_SLICES } from './service-builders.ts';

const EXCLUDE = 'node.kubernetes.io/exclude-from-external-load-balancers';
const CONTROL_PLANE = { 'cluster.x-k8s.io/role': 'control-plane' };
const SELECTOR = { selector: { app: 'web' } };

describe("a load balancer's backends", () => {
  const world = useWorld();
  const lb = servicesIn(world);
  const start = useNarrowRoles(world);
  const worker = (index: number, more = {}) =>
    world.sim.worker(`w${index}`, { host: 'a', ips: [`10.1.0.${index}`], ...more });
  const label = (name: string, value: string | null) =>
    world.tenant.nodes.patch(name, { metadata: { labels: { [EXCLUDE]: value } } });

  beforeEach(() => Promise.all([world.hosts.add('a', { zone: 'a' }), world.hosts.add('b', { zone: 'b' })]));

  it('are the workers that have joined, if the Service has no selector and no slice or its endpoints name no Node', async () => {
    await Promise.all([worker(1), worker(3, { labels: CONTROL_PLANE })]);
    const late = await world.sim.boot('w2', { host: 'a', ips: ['10.1.0.2'] });
    const [gateway, nodeless, idle] = [
      await lb.create('gateway'),
      await lb.create('nodeless'),
      await lb.create('idle', SELECTOR),
    ];
    await lb.backends('nodeless', [undefined]);
    await start({ config: WITH_SLICES });
    const bothHave = (...endpoints: string[]) =>
      Promise.all([gateway, nodeless].map((each) => lb.hasEndpoints(each, endpoints)));
    await bothHave('10.1.0.1 a ready');
    await world.sim.join(late);
    await bothHave('10.1.0.1 a ready', '10.1.0.2 a ready');
    await world.tenant.nodes.delete('w1');
    await bothHave('10.1.0.2 a ready');
    await lb.hasEndpoints(idle, []);
    await lb.backends('gateway', []);
    await lb.hasEndpoints(gateway, []);
  });

  it('leave out a Node that is labelled as excluded, unless no ready one would remain', async () => {
    await Promise.all([worker(1, { node: { labels: { [EXCLUDE]: '' } } }), worker(2)]);
    const [web, gateway] = [await lb.create('web', SELECTOR), await lb.create('gateway')];
    await lb.backends('web', ['w1', 'w2']);
    await start({ config: WITH_SLICES });
    for (const service of [web, gateway]) await lb.hasEndpoints(service, ['10.1.0.2 a ready']);
    await lb.backends('web', ['w1']);
    await lb.hasEndpoints(web, ['10.1.0.1 a ready']);
    await lb.backends('web', ['w1', 'w2'], ['w2']);
    await lb.hasEndpoints(web, ['10.1.0.1 a ready', '10.1.0.2 a unready']);
    await label('w1', null);
    await lb.hasEndpoints(gateway, ['10.1.0.1 a ready', '10.1.0.2 a ready']);
  });

  it('are terminating while their VMI shuts down, and not ready on a dead host', async () => {
    await Promise.all([worker(1), worker(2, { host: 'b' })]);
    const web = await lb.create('web');
    await lb.backends('web', ['w1', 'w2']);
    await start({ config: WITH_SLICES });
    await lb.hasEndpoints(web, ['10.1.0.1 a ready', '10.1.0.2 b ready']);
    world.sim.shutdown.hold('w1');
    await world.sim.shutdown.deleteVMI('w1');
    await lb.hasEndpoints(web, ['10.1.0.1 a unready', '10.1.0.2 b ready']);
    const [{ endpoints }] = await lb.slicesOf(web);
    expect(endpoints.find(({ nodeName }) => nodeName === 'a').conditions).to.include({
      ready: false,
      terminating: true,
    });
    await world.sim.outage.loseHost('b');
    await world.sim.outage.unreadyVMIs('b');
    await lb.hasEndpoints(web, ['10.1.0.1 a unready', '10.1.0.2 b unready']);
  });

  it('are said to be missing, by an Event, status and doctor, while the selector fits no VMI', async () => {
    await worker(1, { labels: CONTROL_PLANE });
    await world.sim.boot('neighbour', { host: 'a', cluster: 'other' });
    const { deployment } = await start();
    await lb.create('web');
    const { type, message } = await world.event('web', 'NoBackends');
    expect([type, message.includes('role=worker')]).to.eql(['Warning', true]);
    const [status, doctor] = await Promise.all(['status', 'doctor'].map((name) => world.run([name], { deployment })));
    expect(status.stdout).to.include(`default/web: NoBackends: ${message}`);
    expect(doctor.stdout).to.match(/WARN +services +NoBackends for: default\/web/);
    await worker(2);
    const { stdout } = await world.run(['status', '-o', 'json'], { deployment });
    expect(JSON.parse(stdout).services[0]).to.not.have.property('obstacles');
  });

  it('are said to be missing while none of our endpoints is ready, with the side that is at fault', async () => {
    await worker(1);
    await Promise.all(['lost', 'idle', 'fine'].map((name) => lb.create(name, SELECTOR)));
    await Promise.all([lb.backends('lost', ['unknown']), lb.backends('fine', ['w1'])]);
    const { deployment } = await start({
      config: { loadBalancer: { ...WITH_SLICES.loadBalancer, creationPollTimeout: 1 } },
    });
    expect((await world.event('idle', 'NoBackends')).message).to.include('no ready endpoint');
    expect((await world.event('lost', 'NoBackends')).message).to.include('running VM');
    const { stdout } = await world.run(['status', '-o', 'json'], { deployment });
    const reasons = JSON.parse(stdout).services.map(({ name, obstacles }) => [name, obstacles?.[0].reason]);
    expect(reasons).to.eql([
      ['default/fine', undefined],
      ['default/idle', 'NoBackends'],
      ['default/lost', 'NoBackends'],
    ]);
    expect(await world.events('fine', 'NoBackends')).to.eql([]);
  });
});
