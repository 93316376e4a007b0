import { expect } from 'chai';
import { addressOf, assignAddress, infraName } from '../../hack/lab/balancers.ts';
import { useWorld } from '../support/world.ts';
import { useNarrowRoles } from './narrow-roles.ts';
import { writesOf } from './scene.ts';
import { servicesIn } from './service-builders.ts';

describe('another writer', () => {
  const world = useWorld();
  const lb = servicesIn(world);
  const start = useNarrowRoles(world);

  /** Calls `undo` at each change to an object of this name. */
  async function rival(collection, name: string, undo: (object) => Promise<unknown> | false) {
    const watch = await collection.watch(({ object }) => {
      if (object.metadata.name === name) void Promise.resolve(undo(object)).catch(() => undefined);
    });
    world.defer(() => watch.stop());
  }
  const made = (user, resource: string) =>
    writesOf(user).filter(
      (request) => request.resource === resource && request.verb === 'patch' && request.status === 200,
    );

  it("of the tenant's status has its address wiped five times at most, and edits go on", async () => {
    const { deployment } = await start();
    const web = await lb.create('web');
    await lb.twin(web);
    await rival(
      lb.tenant(),
      'web',
      (seen) => !addressOf(seen) && assignAddress(world.tenant, 'default', 'web', '198.51.100.1'),
    );
    expect((await world.event('web', 'LoadBalancerContested')).type).to.equal('Warning');
    await lb.tenant().patch('web', { spec: { sessionAffinity: 'ClientIP' } });
    await lb.twin(web, ({ spec }) => expect(spec.sessionAffinity).to.equal('ClientIP'));
    await lb.hasAddress('web', '198.51.100.1');
    expect(made(deployment.users.tenant, 'services/status')).to.have.length(5);

    await assignAddress(world.infra, world.namespace, infraName(web), '192.0.2.1');
    await lb.hasAddress('web', '192.0.2.1');
  });

  it("of the infra Service's ports is corrected five times at most, and the address still arrives", async () => {
    const { deployment } = await start();
    const web = await lb.create('web');
    const name = (await lb.twin(web)).metadata.name;
    const theirs = { spec: { ports: [{ name: 'theirs', port: 81 }] } };
    await rival(lb.infra(), name, ({ spec }) => spec.ports[0].port !== 81 && lb.infra().patch(name, theirs));
    expect((await world.event('web', 'LoadBalancerContested')).message).to.include('infra cluster');
    await assignAddress(world.infra, world.namespace, name, '192.0.2.1');
    await lb.hasAddress('web', '192.0.2.1');
    expect(made(deployment.users.infra, 'services')).to.have.length(5);
  });

  it('of a field that the tenant did not ask for, as kube-vip is of loadBalancerIP, is passed over in silence', async () => {
    const adopted = await lb.create('adopted');
    await lb.servedByUpstream(adopted, '192.0.2.1');
    const fills = (service, loadBalancerIP) =>
      lb.infra().patch(infraName(service), { spec: { loadBalancerIP, loadBalancerSourceRanges: ['192.0.2.0/24'] } });
    await fills(adopted, '192.0.2.1');
    const ccm = await start();
    const web = await lb.create('web');
    await lb.twin(web);
    await fills(web, '192.0.2.2');
    await assignAddress(world.infra, world.namespace, infraName(web), '192.0.2.2');
    await world.event('web', 'EnsuredLoadBalancer');
    expect(await ccm.metric('kubevirt_ccm_load_balancers_differing')).to.equal(0);
    expect(ccm.logs('LoadBalancerDiffers')).to.eql([]);
    expect((await lb.twin(web)).spec.loadBalancerIP).to.equal('192.0.2.2');
  });
});
