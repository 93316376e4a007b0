import { expect } from 'chai';
import { ZONE } from '../../hack/lab/hosts.ts';
import { eventually, until } from '../../hack/lab/wait.ts';
import { useWorld } from '../support/world.ts';
import { metricIs, QUICK_RENEWALS, renewals, SHORT_LEASE, useScene, writesOf } from './scene.ts';

const NAME = 'cloud-controller-manager';
const LEADER = 'leader_election_master_status';
const HOUR = 3_600_000;
/** So long that only a release lets another replica lead within a test. */
const LONG_LEASE = ['--leader-elect-lease-duration=1h', '--leader-elect-renew-deadline=30m'];

describe('leadership', () => {
  const world = useWorld();
  const { inZone, joins, moves } = useScene(world);

  const leases = () => world.tenant.leases('kube-system');
  const lease = async () => (await leases().get(NAME)).spec!;
  /** The record that client-go writes, on a clock that is `skew` off. */
  const record = (skew: number, leaseDurationSeconds: number) => ({
    holderIdentity: 'upstream_1',
    leaseDurationSeconds,
    renewTime: new Date(Date.now() + skew).toISOString().replace('Z', '000Z') as unknown as Date,
  });

  it('yields to a client-go holder whose clock is behind, and replaces a dead one whose clock is ahead', async () => {
    await leases().create({ metadata: { name: NAME }, spec: { ...record(-HOUR, 6), leaseTransitions: 4 } });
    let skew = -HOUR;
    let renewed = 0;
    const renew = async () => {
      const last = skew > 0;
      await leases().patch(NAME, { spec: record(skew, last ? 1 : 6) });
      renewed++;
      return last;
    };
    const renewing = until(renew, { interval: 200, timeout: 100_000 });
    world.defer(() => {
      skew = HOUR;
      return renewing;
    });
    await world.sim.worker('old', { host: 'host-b', node: { tainted: false } });
    await world.sim.worker('new', { host: 'host-a' });
    const ccm = await world.start({ args: [...QUICK_RENEWALS, '--standby-init-delay=0'] });
    renewed = 0;
    // Longer than one Lease lasts.
    await until(() => renewed > 32);
    expect(writesOf(ccm.deployment.users.tenant)).to.deep.equal([]);
    expect(await ccm.metric(LEADER, { name: NAME })).to.equal(0);
    expect(await ccm.metric('kubevirt_ccm_uninitialized_nodes')).to.equal(1);
    expect(await ccm.metric('kubevirt_ccm_oldest_uninitialized_node_age_seconds')).to.be.above(3);

    skew = HOUR;
    await renewing;
    await ccm.leading();
    await Promise.all([world.initialized('new'), inZone('old', 'b'), metricIs(ccm, LEADER, 1)]);
    const taken = await lease();
    expect(taken).to.include({ leaseTransitions: 5, leaseDurationSeconds: 15 });
    expect(taken.holderIdentity).to.not.equal('upstream_1');
    await renewals(ccm.deployment.users.tenant, 2);
    expect(await lease())
      .to.include({ acquireTime: taken.acquireTime })
      .and.not.include({ renewTime: taken.renewTime });
  });

  it('gives up a write in flight when it cannot renew, lives on, and leads again', async () => {
    const relay = await world.httpRelay('tenant');
    const ccm = await world.start({ args: SHORT_LEASE, via: { tenant: relay }, wait: 'leading' });
    await joins('w1');
    const held = relay.hold({ method: 'PATCH', path: '/nodes/w1' });
    await world.sim.migrate('w1', 'host-b');
    await until(() => held.hits[0]);
    const stuck = relay.hold({ method: 'PUT', path: '/leases' });
    await ccm.process.until(() => stuck.hits.length > 0 && !ccm.isLeader);
    const givenUp = () => held.hits.every(({ open }) => !open);
    await until(givenUp, { timeout: 5000, what: 'the write to be given up before its own deadline' });
    held.lift();
    await metricIs(ccm, LEADER, 0);
    expect((await ccm.get('/healthz')).status).to.equal(200);
    expect(await world.labels('w1')).to.include({ [ZONE]: 'a' });
    stuck.lift();
    await ccm.leading();
    await inZone('w1', 'b');
  });

  it('only initialises Nodes once another holder has taken the Lease', async () => {
    const config = { lifecycle: { deletionGracePeriod: '100ms' } };
    const ccm = await world.start({ config, args: [...QUICK_RENEWALS, '--standby-init-delay=500ms'], wait: 'leading' });
    await Promise.all(['moved', 'deleted'].map(joins));
    await leases().patch(NAME, { spec: record(0, 3600) });
    await ccm.waitForLog('Stopped leading');
    await world.sim.migrate('moved', 'host-b');
    await world.sim.delete('deleted');
    expect((await joins('new')).metadata!.labels).to.include({ [ZONE]: 'a' });
    expect(await world.labels('moved')).to.include({ [ZONE]: 'a' });
    expect(await world.taints('deleted')).to.deep.equal([]);

    await ccm.stop();
    expect((await lease()).holderIdentity).to.equal('upstream_1');
  });

  it('lets a standby clear the taint, with no election, when the leader is killed as a Node joins', async () => {
    const leader = await world.start({ args: LONG_LEASE, wait: 'leading' });
    const standby = await world.start({ deployment: leader.deployment });
    await leader.kill();
    await world.sim.worker('w1', { host: 'host-a' });
    expect((await world.initialized('w1')).metadata!.labels).to.include({ [ZONE]: 'a' });
    expect(standby.isLeader).to.equal(false);
    await metricIs(standby, 'node_controller_cloud_provider_taint_removal_delay_seconds_count', 1);
  });

  it('releases the Lease on SIGTERM to a standby that watches it and has warm caches', async () => {
    const args = [...LONG_LEASE, '--leader-elect-retry-period=10m'];
    const leader = await world.start({ args, wait: 'leading' });
    const standby = await world.start({ deployment: leader.deployment });
    await joins('w1');
    expect(await leader.stop()).to.deep.equal({ code: 0, signal: null });
    await standby.leading();
    await moves('w1', 'b');
    await eventually(() => {
      const lists = leader.deployment.users.infra.requests().filter(({ verb }) => verb === 'list');
      const cached = ['nodes', 'pods', 'services', 'virtualmachineinstances', 'virtualmachines'];
      expect(
        lists.map(({ resource }) => resource),
        'one list by each replica',
      ).to.have.members([...cached, ...cached]);
    });
  });

  it('elects by polling under a role that cannot watch Leases, in a Lease of any name', async () => {
    const rules = [
      { apiGroups: [''], resources: ['*'], verbs: ['*'] },
      { apiGroups: ['coordination.k8s.io'], resources: ['leases'], verbs: ['get', 'create', 'update'] },
    ];
    const where = ['--leader-elect-resource-name=other', '--leader-elect-resource-namespace=default'];
    const args = [...LONG_LEASE, '--leader-elect-retry-period=200ms', ...where];
    const leader = await world.start({ args, rights: { tenant: [{ rules }] }, wait: 'leading' });
    const standby = await world.start({ deployment: leader.deployment });
    const { tenant } = leader.deployment.users;
    await renewals(tenant, 5);
    expect(standby.isLeader).to.equal(false);
    expect((await standby.get('/readyz')).status).to.equal(200);
    await leader.stop();
    await standby.leading();
    const refused = tenant.requests().flatMap(({ status, resource }) => (status === 403 ? resource : []));
    expect(refused, 'once by each replica').to.have.members(['leases', 'poddisruptionbudgets'].flatMap((r) => [r, r]));
    expect((await world.tenant.leases('default').get('other')).spec!.holderIdentity).to.not.equal('');
    expect(await leases().find(NAME)).to.equal(undefined);
  });
});
