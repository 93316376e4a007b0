import { expect } from 'chai';
import { assignAddress, infraName } from '../../hack/lab/balancers.ts';
import { eventually, until } from '../../hack/lab/wait.ts';
import { useWorld } from '../support/world.ts';
import { useNarrowRoles } from './narrow-roles.ts';
import { servicesIn, WITH_SLICES } from './service-builders.ts';

const RANGES = 'service.beta.kubernetes.io/load-balancer-source-ranges';

describe('what an infra Service is given', () => {
  const world = useWorld();
  const lb = servicesIn(world);
  const start = useNarrowRoles(world);
  const has = (service, spec: object) => lb.twin(service, (twin) => expect(twin.spec).to.deep.include(spec));

  it("includes infraAnnotations, on adopted Services too, whatever the tenant's say", async () => {
    const pool = (value: string) => ({ 'example.com/pool': value });
    const hasPool = (service, value: string | undefined) =>
      lb.twin(service, ({ metadata }) => expect(metadata.annotations['example.com/pool']).to.equal(value));
    const adopted = await lb.create('adopted', {}, pool('public'));
    await lb.servedByUpstream(adopted, '192.0.2.1');
    const first = await start({ config: { infraAnnotations: pool('tenants') } });
    const [plain, pushy] = [await lb.create('plain'), await lb.create('pushy', {}, pool('public'))];
    for (const service of [adopted, plain, pushy]) await hasPool(service, 'tenants');
    expect((await world.event('pushy', 'LoadBalancerFiltered')).message).to.include('example.com/pool');
    await lb
      .tenant()
      .patch('pushy', { metadata: { annotations: pool('admin') }, spec: { sessionAffinity: 'ClientIP' } });
    expect((await has(pushy, { sessionAffinity: 'ClientIP' })).metadata.annotations).to.include(pool('tenants'));

    await first.stop();
    await start({ config: { loadBalancer: { allowedAnnotations: ['example.com/pool'] } } });
    await Promise.all([hasPool(plain, undefined), hasPool(pushy, 'admin')]);
  });

  it('includes infraClass when it is new, and a class of the tenant is served only while it is listed', async () => {
    const adopted = await lb.create('adopted');
    const { metadata } = await lb.servedByUpstream(adopted, '192.0.2.1');
    const first = await start({
      config: { loadBalancer: { classes: ['example.com/ours'], infraClass: 'example.com/metal' } },
    });
    const other = await lb.create('other', { loadBalancerClass: 'example.com/other' });
    const [classed, plain] = [
      await lb.create('classed', { loadBalancerClass: 'example.com/ours' }),
      await lb.create('plain'),
    ];
    for (const service of [classed, plain]) await has(service, { loadBalancerClass: 'example.com/metal' });
    await assignAddress(world.infra, world.namespace, infraName(classed), '192.0.2.2');
    await lb.hasAddress('classed', '192.0.2.2');
    await lb.tenant().patch('adopted', { spec: { sessionAffinity: 'ClientIP' } });
    const kept = await has(adopted, { sessionAffinity: 'ClientIP' });
    expect([kept.metadata.uid, kept.spec.loadBalancerClass]).to.eql([metadata.uid, undefined]);
    expect(await lb.tenant().get('other')).to.eql(other);
    const { stdout } = await world.run(['doctor'], { deployment: first.deployment });
    expect(stdout).to.match(/WARN +services .*class example.com\/metal for: default\/adopted$/m);
    expect(stdout, stdout)
      .to.match(/OK +tenant-permissions|WARN +tenant-permissions/)
      .and.not.match(/FAIL/);

    await first.stop();
    const before = await lb.twin(classed);
    await start();
    expect((await world.event('classed', 'LoadBalancerLeftBehind')).message).to.include('loadBalancer.classes');
    expect(await lb.twin(classed)).to.eql(before);
    await lb.tenant().delete('classed');
    await until(async () => !(await lb.tenant().find('classed')));
    expect(await lb.infra().find(infraName(classed))).to.equal(undefined);
  });

  it('includes annotated source ranges, at creation, adoption and each edit, unless the field is set', async () => {
    const annotate = (name: string, ranges: string | null) =>
      lb.tenant().patch(name, { metadata: { annotations: { [RANGES]: ranges } } });
    const adopted = await lb.create('adopted', {}, { [RANGES]: '192.0.2.0/24' });
    await lb.servedByUpstream(adopted, '192.0.2.1');
    await start();
    const web = await lb.create('web', {}, { [RANGES]: ' 192.0.2.0/24, 198.51.100.0/24' });
    await has(web, { loadBalancerSourceRanges: ['192.0.2.0/24', '198.51.100.0/24'] });
    await lb.tenant().patch('web', { spec: { loadBalancerSourceRanges: ['203.0.113.0/24'] } });
    await has(web, { loadBalancerSourceRanges: ['203.0.113.0/24'] });

    await has(adopted, { loadBalancerSourceRanges: ['192.0.2.0/24'] });
    await annotate('adopted', '198.51.100.0/24');
    await has(adopted, { loadBalancerSourceRanges: ['198.51.100.0/24'] });
    await annotate('adopted', null);
    await lb.twin(adopted, ({ spec }) => expect(spec).to.not.have.property('loadBalancerSourceRanges'));
  });

  it("includes a port's appProtocol, in the slices too, until the tenant removes it", async () => {
    await world.hosts.add('a', { zone: 'a' });
    await world.sim.worker('w1', { host: 'a', instant: true });
    await start({ config: WITH_SLICES });
    const web = await lb.create('web', { ports: [{ name: 'http', port: 80, appProtocol: 'kubernetes.io/h2c' }] });
    const protocolsAre = (expected: string | undefined) =>
      eventually(async () => {
        const ports = [(await lb.twin(web)).spec.ports, ...(await lb.slicesOf(web)).map((slice) => slice.ports)];
        expect(ports.flat().map(({ appProtocol }) => appProtocol)).to.eql([expected, expected]);
      });
    await protocolsAre('kubernetes.io/h2c');
    await lb.tenant().patch('web', { spec: { ports: [{ name: 'http', port: 80 }] } });
    await protocolsAre(undefined);
  });

  it('stays as it is while the Service is past a limit, which one Event names', async () => {
    const many = Object.fromEntries(Array.from({ length: 2000 }, (_, index) => [`example.com/n${index}`, 'x']));
    const ports = Array.from({ length: 1001 }, (_, index) => ({ name: `p${index}`, port: index + 1 }));
    const ccm = await start();
    const wide = await lb.create('wide', { ports, allocateLoadBalancerNodePorts: false });
    const web = await lb.create('web');
    const before = await lb.twin(web);
    await lb.tenant().patch('web', { metadata: { annotations: many }, spec: { sessionAffinity: 'ClientIP' } });
    expect((await world.event('wide', 'LoadBalancerTooLarge')).message).to.include('1,000 ports');
    expect((await world.event('web', 'LoadBalancerTooLarge')).message).to.include('256 annotations');
    await assignAddress(world.infra, world.namespace, infraName(web), '192.0.2.1');
    await lb.hasAddress('web', '192.0.2.1');
    expect((await lb.twin(web)).spec).to.eql(before.spec);
    expect(await lb.tenant().get('wide')).to.eql(wide);
    expect(ccm.logs('LoadBalancerTooLarge')).to.have.length(2);
    expect(await ccm.metric('kubevirt_ccm_load_balancers', { state: 'pending' })).to.equal(1);

    await lb.tenant().patch('web', { metadata: { annotations: null } });
    await has(web, { sessionAffinity: 'ClientIP' });
  });
});
