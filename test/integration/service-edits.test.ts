import { expect } from 'chai';
import { infraName } from '../../hack/lab/balancers.ts';
import { eventually } from '../../hack/lab/wait.ts';
import { useWorld } from '../support/world.ts';
import { servicesIn, WORKERS } from './service-builders.ts';

describe("a tenant's edit of a Service", () => {
  const world = useWorld();
  const { tenant, infra, create, twin, servedByUpstream, fillQuota } = servicesIn(world);

  it('reaches the infra Service in part when another part is refused', async () => {
    await world.start();
    const web = await create('web');
    await twin(web);
    const ports = [...web.spec.ports, { name: 'more', port: 81 }];
    const makeRoom = await fillQuota('services.nodeports', 1, () => {
      const spec = { ports: ports.map(({ name, port }) => ({ name, port })) };
      return infra().patch(`${infraName(web)}?dryRun=All`, { spec });
    });

    const ranges = { loadBalancerSourceRanges: ['198.51.100.0/24'] };
    await tenant().patch('web', { spec: { ...ranges, ports } });
    expect((await twin(web, ({ spec }) => expect(spec).to.deep.include(ranges))).spec.ports).to.have.length(1);
    await world.event('web', 'SyncLoadBalancerFailed');
    await makeRoom();
    await twin(web, ({ spec }) => expect(spec.ports).to.have.length(2));
  });

  it('is cleaned up after even if the Service gained a class while the controller was down', async () => {
    const web = await create('web');
    await servedByUpstream(web, '192.0.2.1');
    await tenant().patch('web', { spec: { type: 'ClusterIP' } });
    await tenant().patch('web', { spec: { type: 'LoadBalancer', loadBalancerClass: 'example.com/other' } });
    await world.start();
    await eventually(async () => expect((await tenant().get('web')).metadata.finalizers).to.equal(undefined));
    expect(await infra().list()).to.eql([]);
  });

  it('reaches the infra Service, which keeps its node ports and what others wrote', async () => {
    const loadBalancer = {
      allowExternalIPs: true,
      allowedIPs: ['192.0.2.0/24'],
      allowedAnnotations: ['example.com/*'],
    };
    await world.start({ config: { loadBalancer } });
    const ranges = { loadBalancerSourceRanges: ['198.51.100.0/24'] };
    const web = await create('web', ranges, { 'example.com/old': '1' });
    const born = await twin(web);
    expect(born.spec).to.deep.include(ranges);
    const theirs = { 'balancer.example/pool': 'public' };
    await infra().patch(infraName(web), { metadata: { annotations: theirs, labels: theirs } });

    for (const spec of [
      { loadBalancerSourceRanges: ['203.0.113.0/24', '192.0.2.0/24'] },
      { sessionAffinity: 'ClientIP', sessionAffinityConfig: { clientIP: { timeoutSeconds: 60 } } },
      { sessionAffinity: 'None', sessionAffinityConfig: null },
      { loadBalancerIP: '192.0.2.7' },
      { externalIPs: ['192.0.2.8'] },
      { loadBalancerSourceRanges: null, loadBalancerIP: null, externalIPs: null },
    ]) {
      await tenant().patch('web', { spec });
      await twin(web, (found) => {
        for (const [key, value] of Object.entries(spec)) {
          expect(Reflect.get(found.spec!, key) ?? null, key).to.deep.equal(value);
        }
      });
    }
    await tenant().patch('web', { metadata: { annotations: { 'example.com/old': null, 'example.com/new': '2' } } });
    const { spec } = await tenant().update('web', ({ spec }) => {
      spec!.ports = [
        { name: 'dns', port: 53, protocol: 'UDP' },
        { ...spec!.ports![0], port: 8080 },
      ];
    });
    const last = await twin(web, (found) => expect(found.spec?.ports).to.have.length(2));
    expect(last.spec?.ports?.[0]).to.include({ port: 53, protocol: 'UDP', targetPort: spec?.ports?.[0]?.nodePort });
    expect(last.spec?.ports?.[1]).to.deep.equal({ ...born.spec?.ports?.[0], port: 8080 });
    expect(last.metadata?.annotations).to.include({ ...theirs, 'example.com/new': '2' });
    expect(last.metadata?.annotations).to.not.have.property('example.com/old');
    expect(last.metadata?.labels).to.include(theirs);
    expect(last.metadata?.uid).to.equal(born.metadata?.uid);
  });

  it("of the traffic policy brings its selector, and a health-check port that is the infra cluster's", async () => {
    await infra().create({
      metadata: { name: 'taken' },
      spec: { type: 'NodePort', ports: [{ port: 1, nodePort: 30001 }] },
    });
    await world.start({ config: { loadBalancer: { enableEPSController: true } } });
    const web = await create('web');
    expect((await twin(web)).spec?.selector).to.deep.equal(WORKERS);
    await tenant().patch('web', { spec: { externalTrafficPolicy: 'Local', healthCheckNodePort: 30001 } });
    const local = await twin(web, ({ spec }) => expect(spec?.externalTrafficPolicy).to.equal('Local'));
    expect(local.spec).to.not.have.property('selector');

    await tenant().patch('web', { spec: { sessionAffinity: 'ClientIP' } });
    const edited = await twin(web, ({ spec }) => expect(spec?.sessionAffinity).to.equal('ClientIP'));
    expect(edited.spec?.healthCheckNodePort).to.be.a('number').and.equal(local.spec?.healthCheckNodePort);
    await tenant().patch('web', { spec: { externalTrafficPolicy: 'Cluster' } });
    await twin(web, ({ spec }) =>
      expect(spec).to.deep.include({ externalTrafficPolicy: 'Cluster', selector: WORKERS }),
    );
  });

  it('asks for IP families only as far as the infra cluster has them', async () => {
    await world.start();
    for (const [name, spec] of Object.entries({
      both: { ipFamilyPolicy: 'RequireDualStack' },
      six: { ipFamilies: ['IPv6'] },
    })) {
      expect((await twin(await create(name, spec))).spec?.ipFamilies).to.deep.equal(['IPv4']);
      expect((await world.event(name, 'IPFamilyUnavailable')).message).to.include('IPv6');
    }
  });
});

describe('a dual-stack infra cluster', () => {
  const world = useWorld({ dualStack: ['infra', 'tenant'] });
  const { tenant, create, twin, backends, hasEndpoints, slicesOf } = servicesIn(world);

  it("follows the tenant's IP families, with one set of slices for each", async () => {
    await world.hosts.add('a', { zone: 'a' });
    await world.sim.worker('w1', { host: 'a', ips: ['10.244.0.1', 'fd00:244::1', 'fe80::1'] });
    await world.start({ config: { loadBalancer: { selectorless: true, enableEPSController: true } } });
    expect((await twin(await create('six', { ipFamilies: ['IPv6'] }))).spec?.ipFamilies).to.deep.equal(['IPv6']);

    const web = await create('web');
    await backends('web', ['w1']);
    await hasEndpoints(web, ['10.244.0.1 a ready']);
    await tenant().patch('web', { spec: { ipFamilyPolicy: 'RequireDualStack' } });
    await twin(web, ({ spec }) => expect(spec?.ipFamilies).to.deep.equal(['IPv4', 'IPv6']));
    await hasEndpoints(web, ['10.244.0.1 a ready', 'fd00:244::1 a ready']);
    expect((await slicesOf(web)).map(({ addressType }) => addressType)).to.have.members(['IPv4', 'IPv6']);

    await tenant().patch('web', { spec: { ipFamilyPolicy: 'SingleStack' } });
    await twin(web, ({ spec }) => expect(spec?.ipFamilies).to.deep.equal(['IPv4']));
    await hasEndpoints(web, ['10.244.0.1 a ready']);
  });
});
