import { expect } from 'chai';
import { addressOf, infraName } from '../../hack/lab/balancers.ts';
import { eventually, until } from '../../hack/lab/wait.ts';
import { need } from '../support/programs.ts';
import { useWorld } from '../support/world.ts';
import { useNarrowRoles } from './narrow-roles.ts';
import { SERVICE_NAME, servicesIn, WITH_SLICES, WORKERS } from './service-builders.ts';

describe('Services, with the default filters', () => {
  const world = useWorld();
  const lb = servicesIn(world);
  const start = useNarrowRoles(world);
  const ssh = { allocateLoadBalancerNodePorts: false, ports: [{ name: 'ssh', port: 22, targetPort: 2222 }] };
  /** The ports that the infra cluster's slices, whoever wrote them, send a Service's traffic to. */
  const routesAre = (service, expected: number[]) =>
    eventually(async () => {
      const slices = await lb.slices().list({ labelSelector: `${SERVICE_NAME}=${infraName(service)}` });
      const routes = slices.flatMap(({ endpoints, ports }) => (endpoints?.length ? (ports ?? []) : []));
      expect(routes.map(({ port }) => port)).to.eql(expected);
    });

  beforeEach(async () => {
    await world.hosts.add('a', { zone: 'a' });
    await world.sim.worker('w1', { host: 'a', ips: ['10.244.0.1'] });
    await world.assignAddresses();
  });

  it("take no host's address, and no more node ports than maxPorts", async () => {
    const { deployment } = await start({ args: ['--concurrent-service-syncs=4'] });
    const grab = await lb.create('grab', { loadBalancerIP: '192.0.2.1' });
    const ports = Array.from({ length: 300 }, (_, index) => ({ name: `p${index}`, port: index + 1 }));
    const first = await lb.create('first', { ports, externalIPs: ['192.0.2.1'] });
    expect((await lb.twin(first)).spec).to.not.have.property('externalIPs');
    const second = await lb.create('second', { ports });
    for (const [name, reason, setting] of [
      ['grab', 'LoadBalancerRefused', 'allowedIPs'],
      ['first', 'LoadBalancerFiltered', 'allowExternalIPs'],
      ['second', 'LoadBalancerRefused', 'maxPorts'],
    ]) {
      const { type, message } = await world.event(name, reason);
      expect(`${type} ${message}`).to.match(new RegExp(`^Warning .*loadBalancer.${setting}`));
    }
    expect(await lb.infra().list()).to.have.length(1);
    expect((await world.run(['doctor'], { deployment })).stdout).to.include(
      'Refused for: default/grab, default/second',
    );
    await lb.tenant().delete('first');
    await lb.twin(second);
    expect(await lb.tenant().get('grab')).to.eql(grab);
  });

  for (const [route, config] of [
    ['a selector', {}],
    ['our slices', WITH_SLICES],
  ] as const) {
    it(`lead only to their own node ports through ${route}, also once deleted unseen`, async function () {
      if (config !== WITH_SLICES) {
        need(this, 'kube-controller-manager');
        await world.controllerManager(['endpointslice-controller'], 'infra');
        const pods = world.infra.pods(world.namespace);
        for (const { metadata } of await pods.list())
          await pods.patch(metadata.name, { metadata: { labels: WORKERS } });
      }
      const first = await start({ config });
      const [web, bare] = [await lb.create('web'), await lb.create('bare', ssh)];
      for (const name of ['web', 'bare']) await lb.backends(name, ['w1']);
      await routesAre(web, [web.spec.ports[0].nodePort]);
      const { spec } = await lb.tenant().patch('bare', { spec: { allocateLoadBalancerNodePorts: true } });
      await routesAre(bare, [spec.ports[0].nodePort]);
      await lb.tenant().patch('bare', { spec: { ...ssh, ports: [{ name: 'shell', port: 22 }] } });
      await routesAre(bare, []);
      const address = await until(async () => addressOf(await lb.tenant().get('web')));

      await first.stop();
      await lb.tenant().patch('web', { metadata: { finalizers: null } });
      await lb.tenant().delete('web');
      const { deployment } = first;
      const { stdout } = await world.run(['doctor'], { deployment });
      expect(stdout).to.match(new RegExp(`WARN +services +traffic will end for .*${infraName(web)}`));
      const second = await world.start({ deployment });
      await routesAre(web, []);
      expect(addressOf(await lb.twin(web))).to.equal(address);

      await second.stop();
      await start({ config: { loadBalancer: { ...config.loadBalancer, deleteOrphansAfter: '1ms' } } });
      await until(async () => !(await lb.infra().find(infraName(web))));
    });
  }
});
