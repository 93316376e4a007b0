import { expect } from 'chai';
import { addressOf, infraName } from '../../hack/lab/balancers.ts';
import { eventually, until } from '../../hack/lab/wait.ts';
import { useWorld } from '../support/world.ts';
import { servicesIn, WITH_SLICES } from './service-builders.ts';

describe('taking over from upstream', () => {
  const world = useWorld();
  const lb = servicesIn(world);

  it('keeps Services, addresses and slices in place, and then serves them', async () => {
    await world.hosts.add('a', { zone: 'a' });
    await world.sim.worker('w1', { host: 'a', ips: ['10.244.0.1'] });
    const web = await lb.create('web', { externalTrafficPolicy: 'Local' }, { 'example.com/pool': 'a' });
    await lb.backends('web', ['w1']);
    const theirs = await lb.servedByUpstream(web, '192.0.2.1', { selectorless: true });
    const slice = await lb.slice(theirs, '10.244.0.1', 'a');
    const before = await lb.tenant().get('web');

    await world.start({ config: WITH_SLICES });
    await lb.barrier();
    const ours = await lb.twin(web, ({ metadata }) => expect(Object.keys(metadata!.annotations!)).to.have.length(3));
    expect(ours).to.deep.include({ spec: theirs.spec, status: theirs.status });
    expect(ours.metadata).to.deep.include({ uid: theirs.metadata?.uid, labels: theirs.metadata?.labels });
    expect(await lb.tenant().get('web')).to.deep.equal(before);
    await lb.hasEndpoints(web, ['10.244.0.1 a ready']);

    await world.sim.setIPs('w1', ['10.244.0.2']);
    await lb.hasEndpoints(web, ['10.244.0.2 a ready']);
    expect((await lb.slicesOf(web)).map(({ metadata }) => metadata?.uid)).to.deep.equal([slice.metadata?.uid]);
    await lb.tenant().delete('web');
    await until(async () => !(await lb.infra().find(infraName(web))));
  });

  it('changes only ports and source ranges, reports the edits that upstream ignored, and sends each when it is next edited', async () => {
    const web = await lb.create('web', { loadBalancerIP: '192.0.2.1' });
    await lb.servedByUpstream(web, '192.0.2.1');
    await lb.tenant().update('web', ({ spec }) => {
      Object.assign(spec!, { loadBalancerIP: '192.0.2.2', loadBalancerSourceRanges: ['198.51.100.0/24'] });
      spec!.ports![0]!.port = 81;
    });
    const first = await world.start({ config: { loadBalancer: { allowedIPs: ['192.0.2.0/24'] } } });
    const adopted = await lb.twin(web, ({ spec }) => expect(spec?.ports?.[0]?.port).to.equal(81));
    expect(adopted.spec).to.deep.include({
      loadBalancerIP: '192.0.2.1',
      loadBalancerSourceRanges: ['198.51.100.0/24'],
    });
    expect((await world.event('web', 'LoadBalancerDiffers')).message).to.include('loadBalancerIP');
    await eventually(async () => expect(await first.metric('kubevirt_ccm_load_balancers_differing')).to.equal(1));
    await first.stop();

    const ranges = { loadBalancerSourceRanges: ['203.0.113.0/24'] };
    await lb.tenant().patch('web', { spec: ranges });
    await world.start({ deployment: first.deployment });
    await lb.twin(web, ({ spec }) => expect(spec).to.deep.include({ ...ranges, loadBalancerIP: '192.0.2.1' }));
    expect(addressOf(await lb.tenant().get('web'))).to.equal('192.0.2.1');
    await lb.tenant().patch('web', { spec: { loadBalancerIP: '192.0.2.3' } });
    await lb.twin(web, ({ spec }) => expect(spec?.loadBalancerIP).to.equal('192.0.2.3'));
  });

  it('removes nothing that was there already, whatever the filters', async () => {
    const annotations = { 'example.com/pool': 'a' };
    const web = await lb.create('web', { externalIPs: ['192.0.2.9'] }, annotations);
    await lb.servedByUpstream(web, '192.0.2.1');
    await world.start({ config: { loadBalancer: { allowedAnnotations: [], allowExternalIPs: false } } });
    await lb.twin(web, ({ metadata }) => expect(Object.keys(metadata!.annotations!)).to.have.length(3));
    await lb.tenant().patch('web', { spec: { sessionAffinity: 'ClientIP', externalIPs: ['192.0.2.10'] } });
    const { metadata, spec } = await lb.twin(web, ({ spec }) => expect(spec?.sessionAffinity).to.equal('ClientIP'));
    expect(metadata?.annotations).to.include(annotations);
    expect(spec?.externalIPs).to.deep.equal(['192.0.2.9']);
  });

  it('makes slices that upstream can take back', async () => {
    await world.hosts.add('a', { zone: 'a' });
    await world.sim.worker('w1', { host: 'a', ips: ['10.244.0.1'] });
    const ccm = await world.start({ config: WITH_SLICES });
    const web = await lb.create('web');
    await lb.backends('web', ['w1']);
    await lb.hasEndpoints(web, ['10.244.0.1 a ready']);
    await ccm.kill();
    const [ours] = await lb.slicesOf(web);
    const { metadata, addressType, ports, endpoints } = await lb.slice(await lb.twin(web), '10.244.0.1', 'a');
    expect(ours).to.deep.include({ addressType, ports });
    expect(ours?.endpoints).to.have.length(1);
    expect(ours?.endpoints?.[0]).to.deep.include(endpoints![0]);
    // Upstream knows an endpoint by its address and these names, and panics on a slice in which it knows none.
    expect({ ...ours?.endpoints?.[0], ...ours?.endpoints?.[0]?.targetRef }).to.not.have.any.keys(
      'hostname',
      'name',
      'namespace',
    );
    expect(ours?.metadata?.labels).to.deep.equal(metadata?.labels);
    expect(ours?.metadata?.ownerReferences?.[0]).to.include({
      uid: metadata?.ownerReferences?.[0]?.uid,
      controller: true,
    });
  });
});
