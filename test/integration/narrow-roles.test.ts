import { expect } from 'chai';
import { assignAddress } from '../../hack/lab/balancers.ts';
import { SHUTDOWN } from '../../hack/lab/guests.ts';
import { eventually, until } from '../../hack/lab/wait.ts';
import { useWorld } from '../support/world.ts';
import { useNarrowRoles } from './narrow-roles.ts';
import { servicesIn } from './service-builders.ts';

describe('under the narrowest of the usual roles', () => {
  const world = useWorld();
  const lb = servicesIn(world);
  const start = useNarrowRoles(world);

  /** Holds the next patch on this path until `edit` has made it conflict. */
  async function conflict(relay, path: string, cause: () => Promise<unknown>, edit: () => Promise<unknown>) {
    const held = relay.hold({ method: 'PATCH', path }, 1);
    await cause();
    await until(() => held.hits.length > 0);
    await edit();
    held.lift();
    await until(() => held.hits[0].status === 409);
  }
  const TOUCH = { metadata: { labels: { touched: 'yes' } } };

  it('a Node gets past a conflict, follows its address, is tainted as shut down and is deleted', async () => {
    const relay = await world.httpRelay('tenant');
    await world.hosts.add('a', { zone: 'a' });
    await world.sim.worker('other', { host: 'a' });
    await start({ config: { lifecycle: { deletionGracePeriod: '100ms' } }, via: { tenant: relay } });
    const join = () => world.sim.worker('w1', { host: 'a', ips: ['10.1.0.1'] });
    await conflict(relay, '/nodes/w1', join, () => world.tenant.nodes.patch('w1', TOUCH));
    await world.initialized('w1');
    await world.sim.setIPs('w1', ['10.1.0.2']);
    await eventually(async () => expect((await world.node('w1')).status.addresses[0].address).to.equal('10.1.0.2'));
    await world.sim.stop('w1');
    await eventually(async () => expect(await world.taints('w1')).to.include(SHUTDOWN));
    await world.sim.vms.delete('w1');
    await until(async () => !(await world.tenant.nodes.find('w1')));
  });

  it('a Service gets past a conflict, gets its infra Service back, and is cleaned up after', async () => {
    const relay = await world.httpRelay('tenant');
    await start({ via: { tenant: relay } });
    await conflict(
      relay,
      '/services/web',
      () => lb.create('web'),
      () => lb.tenant().patch('web', TOUCH),
    );
    const web = await lb.tenant().get('web');
    const { metadata } = await lb.twin(web);
    await lb.infra().delete(metadata.name);
    await lb.twin(web, (again) => expect(again.metadata.uid).to.not.equal(metadata.uid));
    await assignAddress(world.infra, world.namespace, metadata.name, '192.0.2.1');
    await lb.hasAddress('web', '192.0.2.1');
    await lb.tenant().patch('web', { spec: { type: 'ClusterIP' } });
    await world.event('web', 'DeletedLoadBalancer');
    expect(await lb.infra().list()).to.eql([]);
  });
});
