import { expect } from 'chai';
import { addressOf, assignAddress, infraName, loadBalancer } from '../../hack/lab/balancers.ts';
import { eventually, until } from '../../hack/lab/wait.ts';
import { useWorld } from '../support/world.ts';
import { FINALIZER, labelsFor, servicesIn, WORKERS } from './service-builders.ts';

describe('a LoadBalancer Service', () => {
  const world = useWorld();
  const { tenant, infra, create, twin, barrier, hasAddress, stray, fillQuota } = servicesIn(world);

  it('gets its finalizer first, and then an infra Service that upstream would know as its own', async () => {
    const relay = await world.httpRelay('infra');
    const held = relay.hold({ method: 'POST', path: '/services' });
    const other = await create('classy', { loadBalancerClass: 'example.com/lb' });
    await world.start({ config: { infraLabels: { team: 'blue' } }, via: { infra: relay } });
    const web = await create('web');
    await until(() => held.hits.length > 0);
    expect((await tenant().get('web')).metadata?.finalizers).to.deep.equal([FINALIZER]);
    held.lift();

    const { metadata, spec } = await twin(web);
    expect(metadata?.labels).to.deep.equal({ ...labelsFor('web'), team: 'blue' });
    expect(metadata).to.not.have.any.keys('finalizers', 'ownerReferences');
    expect(spec).to.deep.include({ type: 'LoadBalancer', selector: WORKERS });
    expect(spec?.ports?.[0]).to.include({ name: 'http', port: 80, targetPort: web.spec?.ports?.[0]?.nodePort });
    expect(await tenant().get('classy')).to.deep.equal(other);
    expect(await infra().list()).to.have.length(1);
  });

  it('gets its address however late or often it comes, and holds up no other meanwhile', async () => {
    const config = { loadBalancer: { creationPollTimeout: 1 } };
    const ccm = await world.start({ config, args: ['--concurrent-service-syncs=1'] });
    const [late, prompt] = [await create('late'), await create('prompt')];
    await Promise.all([twin(late), twin(prompt)]);
    await assignAddress(world.infra, world.namespace, infraName(prompt), '192.0.2.1');
    await hasAddress('prompt', '192.0.2.1');
    expect((await world.event('late', 'LoadBalancerPending')).type).to.equal('Warning');
    expect(await ccm.metric('kubevirt_ccm_load_balancers', { state: 'pending' })).to.equal(1);
    for (const ip of ['192.0.2.2', '192.0.2.3']) {
      await assignAddress(world.infra, world.namespace, infraName(late), ip);
      await hasAddress('late', ip);
    }
    await world.event('late', 'EnsuredLoadBalancer');
    await infra().patchStatus(infraName(late), { loadBalancer: { ingress: null } });
    await eventually(async () => expect(addressOf(await tenant().get('late'))).to.equal(undefined));
  });

  it('loses its finalizer only once the infra Service is gone, on deletion and on a change of type', async () => {
    await Promise.all([world.start(), world.assignAddresses()]);
    const [deleted, retyped] = [await create('deleted'), await create('retyped')];
    await until(async () => addressOf(await tenant().get('retyped')));
    for (const service of [deleted, retyped]) {
      await twin(service);
      await infra().patch(infraName(service), { metadata: { finalizers: ['example.com/balancer'] } });
    }
    await tenant().delete('deleted');
    await tenant().patch('retyped', { spec: { type: 'NodePort' } });
    for (const service of [deleted, retyped]) {
      await twin(service, ({ metadata }) => expect(metadata).to.have.property('deletionTimestamp'));
      await barrier();
      expect((await tenant().get(service.metadata!.name!)).metadata?.finalizers).to.deep.equal([FINALIZER]);
      await infra().patch(infraName(service), { metadata: { finalizers: null } });
    }
    await until(async () => !(await tenant().find('deleted')) && !(await tenant().get('retyped')).metadata?.finalizers);
    expect(addressOf(await tenant().get('retyped'))).to.equal(undefined);
    await world.event('retyped', 'DeletedLoadBalancer');
  });

  it('is cleaned up at the next start if deleted meanwhile, while an orphan is reported and kept', async () => {
    const first = await world.start();
    const web = await create('web');
    await twin(web);
    await first.stop();
    await tenant().delete('web');
    const orphan = await stray(`a${'0'.repeat(31)}`);
    const ccm = await world.start({ deployment: first.deployment });
    await until(async () => !(await tenant().find('web')));
    await eventually(async () => expect(await ccm.metric('kubevirt_ccm_load_balancers_orphaned')).to.equal(1));
    await barrier();
    expect(await infra().find(infraName(web))).to.equal(undefined);
    expect(await infra().get(orphan.metadata!.name!)).to.deep.equal(orphan);
  });

  it("hears of the infra cluster's quota, and is served once there is room", async () => {
    const makeRoom = await fillQuota('services.loadbalancers', 0, () =>
      world.infra.request('POST', `${infra().path}?dryRun=All`, loadBalancer('trial')),
    );
    await world.start();
    const web = await create('web');
    const event = await world.event('web', 'SyncLoadBalancerFailed');
    expect(event.type).to.equal('Warning');
    expect(event.message).to.include('exceeded quota');
    await makeRoom();
    await twin(web);
  });

  it('sends only what the filters allow, and is told of the rest', async () => {
    const filters = { allowedAnnotations: ['example.com/*', 'ccm.kubevirt.io/*'], allowExternalIPs: false };
    await world.start({ config: { loadBalancer: filters } });
    const annotations = { 'example.com/pool': 'a', 'example.org/pool': 'b', 'ccm.kubevirt.io/note': 'c' };
    const { metadata, spec } = await twin(await create('web', { externalIPs: ['192.0.2.9'] }, annotations));
    expect(metadata?.annotations).to.include({ 'example.com/pool': 'a' });
    expect(metadata?.annotations).to.not.have.any.keys('example.org/pool', 'ccm.kubevirt.io/note');
    expect(spec).to.not.have.property('externalIPs');
    const { message } = await world.event('web', 'LoadBalancerFiltered');
    expect(message).to.include('example.org/pool').and.include('externalIPs');
  });
});
