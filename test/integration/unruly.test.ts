import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import { infraName, loadBalancer } from '../../hack/lab/balancers.ts';
import { ZONE } from '../../hack/lab/hosts.ts';
import { inParallel, until } from '../../hack/lab/wait.ts';
import { useWorld } from '../support/world.ts';
import { QUICK_RENEWALS, renewals, useScene, writesOf } from './scene.ts';
import { SERVICE_NAME, servicesIn, WITH_SLICES } from './service-builders.ts';

const range = (length: number) => [...Array(length).keys()];

describe('an unruly tenant', () => {
  const world = useWorld();
  const { joins, moves, label } = useScene(world);
  const lb = servicesIn(world);

  it("stays within --infra-api-qps while a Node's instance-id flaps under many Services", async () => {
    const [qps, burst, id] = [30, 20, 'node.kubernetes.io/instance-id'];
    for (const n of [1, 2, 3]) await world.sim.boot(`vm${n}`, { host: 'host-a', ips: [`10.1.0.${n}`], instant: true });
    await world.guests.join('fickle', { tainted: false, labels: { [id]: 'vm1' } });
    const services = await Promise.all(range(25).map((n) => lb.create(`web-${n}`)));
    await Promise.all(range(25).map((n) => lb.backends(`web-${n}`, ['fickle'])));
    const allReach = async (ip: string) => {
      for (const service of services) await lb.hasEndpoints(service, [`${ip} host-a ready`]);
    };
    const relay = await world.httpRelay('infra');
    const args = [`--infra-api-qps=${qps}`, `--infra-api-burst=${burst}`];
    await world.start({ config: WITH_SLICES, args, via: { infra: relay } });
    await allReach('10.1.0.1');

    const since = performance.now();
    for (const n of range(12)) {
      await label('fickle', { [id]: `vm${2 - (n % 2)}` });
      await sleep(150);
    }
    await label('fickle', { [id]: 'vm3' });
    await Promise.all([joins('w1'), allReach('10.1.0.3')]);
    const made = relay.seen(({ at, watch, path }) => at > since && !watch && /services|endpointslices/.test(path));
    // Each of the eight workers may have had its turn before the count began.
    expect(made.length).to.be.within(services.length, burst + 8 + (qps * (made.at(-1)!.at - since)) / 1000);
  });

  it('has Services over its quota tried less and less often, and served once there is room', async () => {
    const trial = () => world.infra.request('POST', `${lb.infra().path}?dryRun=All`, loadBalancer('trial'));
    const makeRoom = await lb.fillQuota('services.loadbalancers', 0, trial);
    const relay = await world.httpRelay('infra');
    await world.start({ via: { infra: relay }, wait: 'leading' });
    const services = await Promise.all(range(8).map((n) => lb.create(`web-${n}`)));
    const attempts = () =>
      services.map((service) =>
        relay.seen(({ method, body }) => method === 'POST' && body.includes(infraName(service))),
      );
    await until(() => attempts().every((made) => made.length > 0 && made.at(-1)!.at > made[0]!.at + 1500));
    for (const made of attempts()) {
      const doublings = Math.log2((made.at(-1)!.at - made[0]!.at) / 250 + 1);
      // Beyond those: the first attempt, one for the finalizer's own echo, and jitter.
      expect(made.length).to.be.at.most(doublings + 3);
    }
    expect((await world.event('web-0', 'SyncLoadBalancerFailed')).message).to.include('exceeded quota');

    await makeRoom();
    for (const service of services) await lb.twin(service);
  });

  it('has a Service with 30,000 ports or 2,000 annotations refused once, and keeps what it had', async () => {
    const ccm = await world.start({ config: WITH_SLICES, args: QUICK_RENEWALS, wait: 'leading' });
    const { infra, tenant } = ccm.deployment.users;
    const grown = await Promise.all(['ports', 'annotations'].map((name) => lb.create(name, {}, { kept: 'yes' })));
    const before = await Promise.all(grown.map((service) => lb.twin(service)));
    const cpu = async () => (await ccm.metric('process_cpu_seconds_total'))!;
    const spent = await cpu();

    const ports = range(30_000).map((n) => ({ name: `p${n}`, port: n + 1 }));
    const annotations = Object.fromEntries(range(2000).map((n) => [`example.org/key-${n}`, 'x'.repeat(80)]));
    const [, , born] = await Promise.all([
      lb.tenant().update('ports', ({ spec }) => Object.assign(spec!, { ports, allocateLoadBalancerNodePorts: false })),
      lb.tenant().patch('annotations', { metadata: { annotations } }),
      lb.create('heavy', {}, { one: 'x'.repeat(200_000) }),
    ]);
    const limits = { ports: /\b1,?000\b/, annotations: /\b256\b/, heavy: /\b128 KiB/ };
    for (const [name, limit] of Object.entries(limits)) {
      const { type, message } = await world.event(name, 'LoadBalancerTooLarge');
      expect(type).to.equal('Warning');
      expect(message).to.match(limit);
    }
    await Promise.all([lb.barrier(), joins('w1'), renewals(tenant, 3)]);
    expect((await cpu()) - spent).to.be.below(3);
    for (const name of Object.keys(limits)) {
      expect((await world.events(name, 'LoadBalancerTooLarge')).map(({ count = 1 }) => count)).to.deep.equal([1]);
    }
    const closed = before[0].spec.ports.map((port) => ({ ...port, targetPort: 'no-route' }));
    await lb.twin(grown[0], ({ spec }) => expect(spec).to.deep.equal({ ...before[0].spec, ports: closed }));
    expect(await lb.twin(grown[1])).to.deep.equal(before[1]);
    expect(await lb.infra().find(infraName(born))).to.equal(undefined);
    expect(writesOf(infra).filter(({ status }) => status >= 400)).to.deep.equal([]);

    await lb.tenant().patch('heavy', { metadata: { annotations: { one: 'x' } } });
    await Promise.all([lb.twin(born), lb.tenant().delete('annotations')]);
    await until(async () => !(await lb.infra().find(infraName(grown[1]!))), { what: 'its infra Service to go' });
  });

  it('makes changes to a Node and its VMI no dearer by having 20,000 slices with an endpoint there', async () => {
    await world.sim.worker('w1', { host: 'host-a', ips: ['10.1.0.1'], instant: true });
    const web = await lb.create('web');
    await lb.backends('web', ['w1']);
    const ccm = await world.start({ config: WITH_SLICES, wait: 'leading' });
    await lb.hasEndpoints(web, ['10.1.0.1 host-a ready']);
    const cpu = async () => (await ccm.metric('process_cpu_seconds_total'))!;
    async function costOfEdits(ip: string) {
      const before = await cpu();
      for (const n of range(200)) {
        const labels = { 'cluster.x-k8s.io/role': n % 2 ? 'worker' : 'spare' };
        await label('w1', { 'node.kubernetes.io/instance-id': `${n}` });
        await world.sim.vmis.patch('w1', { metadata: { labels } });
      }
      await world.sim.setIPs('w1', [ip]);
      await lb.hasEndpoints(web, [`${ip} host-a ready`]);
      return (await cpu()) - before;
    }
    const without = await costOfEdits('10.1.0.2');

    const slices = range(20_000).map((n) => ({
      apiVersion: 'discovery.k8s.io/v1',
      kind: 'EndpointSlice',
      metadata: { name: `s${n}`, labels: { [SERVICE_NAME]: `s${n}` } },
      addressType: 'IPv4',
      endpoints: [{ addresses: ['10.32.0.1'], nodeName: 'w1' }],
    }));
    world.defer(await world.lab.tenant.seed('endpointslices', 'crowd', slices));
    await lb.backends('web', ['w1'], ['w1']);
    await lb.hasEndpoints(web, ['10.1.0.2 host-a unready'], 90_000);
    await lb.backends('web', ['w1']);
    const crowded = await costOfEdits('10.1.0.3');
    expect(crowded).to.be.below(2 * without + 0.25);
  });

  it('has a Node with more than we keep of one left as it is, and its other Nodes served', async () => {
    const taints = range(1000).map((n) => ({ key: `example.org/${n}`.padEnd(70, 'k'), effect: 'NoSchedule' }));
    await world.start({ wait: 'leading' });
    const { spec } = await world.sim.worker('thorny', { host: 'host-a', instant: true, node: { taints } });
    await joins('w1');
    expect((await world.event('thorny', 'NodeTooLarge')).message).to.include('64 KiB');
    expect((await world.node('thorny')).spec).to.deep.equal(spec);

    await world.tenant.nodes.patch('thorny', { spec: { taints: spec!.taints!.slice(-2) } });
    await world.initialized('thorny');
  });

  it('is served in under 256 MiB when 280 Nodes each carry 250 KB of labels or annotations', async function () {
    if (process.platform !== 'linux') this.skip();
    const prefix = range(3)
      .map(() => 'p'.repeat(63))
      .join('.');
    const ballast = (n: number) => {
      const labels = range(800).map((i) => [`${prefix}/${`${n}-${i}`.padEnd(58, 'k')}`, `${n}-${i}`.padEnd(63, 'v')]);
      return n % 4 === 0
        ? { labels: Object.fromEntries(labels) }
        : { annotations: { note: `${n}`.padEnd(250_000, 'x') } };
    };
    await world.sim.boot('fat-0', { host: 'host-a', instant: true });
    await inParallel(range(280), (n) => world.guests.join(`fat-${n}`, { tainted: n === 0, ...ballast(n) }), 4);
    const ccm = await world.start({ wait: false });
    await ccm.waitForLog('Caches synced', { timeout: 90_000 });
    await Promise.all([world.initialized('fat-0'), joins('w1')]);
    await moves('fat-0', 'b');
    expect(await world.labels('fat-0')).to.include({ ...ballast(0).labels, [ZONE]: 'b' });
    expect(ccm.process.memory().peak).to.be.below(256);
  });
});
