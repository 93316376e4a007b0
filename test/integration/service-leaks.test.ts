import { setTimeout as delay } from 'node:timers/promises';
import { expect } from 'chai';
import { loadBalancer } from '../../hack/lab/balancers.ts';
import { CLUSTER_NAME } from '../../hack/lab/kubevirt/definition.ts';
import { eventually, inParallel, until } from '../../hack/lab/wait.ts';
import { useWorld } from '../support/world.ts';
import { useNarrowRoles } from './narrow-roles.ts';
import { SHORT_LEASE } from './scene.ts';
import { servicesIn } from './service-builders.ts';

const ANY_ADDRESS = { loadBalancer: { allowedIPs: ['0.0.0.0/0'] } };

describe('an infra Service', () => {
  const world = useWorld();
  const lb = servicesIn(world);
  const start = useNarrowRoles(world);
  const remaining = async () => (await lb.infra().list()).map(({ metadata }) => metadata.name);
  const leaves = (...names: string[]) => eventually(async () => expect(await remaining()).to.have.members(names));

  it('is not left over from 200 Services that are each deleted within 10 ms of their creation', async () => {
    await start({ wait: 'leading', args: ['--concurrent-service-syncs=16', '--infra-api-burst=2000'] });
    await inParallel(
      Array.from({ length: 200 }, (_, index) => index),
      async (index) => {
        await lb.create(`brief-${index}`);
        await delay(index % 10);
        await lb.tenant().delete(`brief-${index}`);
      },
    );
    await until(async () => (await lb.tenant().list()).every(({ spec }) => spec.type !== 'LoadBalancer'));
    await leaves((await lb.barrier()).metadata.name);
  });

  it('goes without the finalizer, once its Service is deleted, being deleted, or of another type', async () => {
    const relay = await world.httpRelay('tenant');
    await start({ via: { tenant: relay }, args: ['--concurrent-service-syncs=4'] });
    for (const name of ['deleted', 'deleting', 'retyped']) await lb.twin(await lb.create(name));
    // So that the finalizer does not come back.
    relay.fail({ method: 'PATCH', path: '/services/' }, { status: 409 });
    await lb.tenant().patch('deleted', { metadata: { finalizers: null } });
    await lb.tenant().patch('deleting', { metadata: { finalizers: ['example.com/slow'] } });
    await lb.tenant().patch('retyped', { metadata: { finalizers: null }, spec: { type: 'NodePort' } });
    await Promise.all([lb.tenant().delete('deleted'), lb.tenant().delete('deleting')]);
    await leaves();
  });

  it('is not left over from a leader that was frozen past its Lease, whoever leads when its request lands', async () => {
    const relay = await world.httpRelay('infra');
    const args = [...SHORT_LEASE, '--concurrent-service-syncs=2'];
    const frozen = await start({ args, via: { infra: relay }, wait: 'leading' });
    const holds = [];
    for (const name of ['early', 'late']) {
      const held = relay.hold(({ method, body }) => method === 'POST' && body.includes(`"${name}"`));
      await lb.create(name);
      await until(() => held.hits.length > 0);
      holds.push(held);
    }
    frozen.signal('SIGSTOP');
    await Promise.all([lb.tenant().delete('early'), lb.tenant().delete('late')]);
    const successor = await start({ args, wait: 'leading' });
    await until(async () => !(await lb.tenant().find('early')) && !(await lb.tenant().find('late')));
    const lands = (held) => {
      held.lift();
      return until(() => held.hits[0].status === 201);
    };

    await lands(holds[0]);
    await leaves();

    // The next leader has never heard of these Services, so only the one that made the request can know.
    await successor.stop();
    await start({ wait: 'leading' });
    await lands(holds[1]);
    expect(await remaining()).to.have.length(1);
    frozen.signal('SIGCONT');
    await leaves();
  });

  it('stays if its Service was made again while we were down, and is named to the successor', async () => {
    const wish = { loadBalancerIP: '192.0.2.1' };
    const old = await lb.servedByUpstream(await lb.create('web', wish), '192.0.2.1');
    await lb.tenant().patch('web', { metadata: { finalizers: null } });
    await lb.tenant().delete('web');
    await Promise.all([lb.create('web'), lb.create('renamed', wish), lb.create('unrelated')]);
    const { deployment } = await start({ config: ANY_ADDRESS });
    for (const name of ['web', 'renamed']) {
      const { type, message } = await world.event(name, 'LoadBalancerLeftBehind');
      expect([type, message.includes(old.metadata.name)]).to.eql(['Warning', true]);
    }
    const { stdout } = await world.run(['status'], { deployment });
    expect(stdout).to.match(new RegExp(`^default/web: LoadBalancerLeftBehind: .*${old.metadata.name}`, 'm'));
    expect(await world.events('unrelated', 'LoadBalancerLeftBehind')).to.eql([]);
    expect(await lb.infra().get(old.metadata.name)).to.eql(old);
  });

  it("is neither touched nor reported if it is another cluster's, or the one for the tenant's API server", async () => {
    const [web, clash] = [await lb.create('web', { loadBalancerIP: '192.0.2.1' }), await lb.create('clash')];
    const others = [
      await lb.stray(`a${'1'.repeat(31)}`, 'other', 'web'),
      await lb.servedByUpstream(clash, '192.0.2.1', { cluster: 'other' }),
      await lb
        .infra()
        .create({ ...loadBalancer('lab-lb'), metadata: { name: 'lab-lb', labels: { [CLUSTER_NAME]: 'lab' } } }),
    ];
    const ccm = await start({ config: ANY_ADDRESS });
    await lb.twin(web);
    expect((await world.event('clash', 'SyncLoadBalancerFailed')).message).to.not.include('other');
    await lb.tenant().delete('clash');
    await until(async () => !(await lb.tenant().find('clash')));
    for (const other of others) expect(await lb.infra().get(other.metadata.name)).to.eql(other);
    expect(await ccm.metric('kubevirt_ccm_load_balancers_orphaned')).to.equal(0);
    expect(await world.events('web', 'LoadBalancerLeftBehind')).to.eql([]);
  });
});
