import { expect } from 'chai';
import { infraName } from '../../hack/lab/balancers.ts';
import type { Controller } from '../../hack/lab/controller.ts';
import { eventually, until } from '../../hack/lab/wait.ts';
import { useWorld } from '../support/world.ts';
import { QUICK_RENEWALS, renewals, SHORT_LEASE, useScene } from './scene.ts';
import { servicesIn } from './service-builders.ts';

/** More revisions than a test uses after a restore, so that versions stay below those that the controller has seen. */
const FAR = 1000;

describe('a restore of etcd from a copy of its data', () => {
  const world = useWorld();
  const { inZone, joins, moves } = useScene(world);
  const lb = servicesIn(world);

  const allFresh = (ccm: Controller) =>
    eventually(async () => {
      const fresh = (await ccm.metrics()).samples.filter(({ name }) => name === 'kubevirt_ccm_informer_fresh');
      expect([...new Set(fresh.map(({ value }) => value))]).to.deep.equal([1]);
    });

  it('in the tenant blinds neither the leader nor its standby, and deletes no infra Service', async () => {
    const { tenant } = world.lab;
    // So long that only the Lease's own content can end a term or start one.
    const args = ['--leader-elect-lease-duration=1h', '--leader-elect-renew-deadline=30m', ...QUICK_RENEWALS];
    const leader = await world.start({ args: [...args, '--standby-init-delay=0'], wait: 'leading' });
    const standby = await world.start({ deployment: leader.deployment });
    await joins('w1');
    const backup = await tenant.etcd.backUp();
    await tenant.etcd.advance(FAR);
    const [, lost] = await Promise.all([joins('rejoins'), lb.create('lost'), moves('w1', 'b')]);
    const { metadata } = await lb.twin(lost);
    await renewals(leader.deployment.users.tenant, 2);
    await tenant.restore(backup);

    await world.guests.join('rejoins');
    await Promise.all([joins('w2'), world.initialized('rejoins'), inZone('w1', 'b'), lb.barrier()]);
    const renewTime = async () =>
      (await world.tenant.leases('kube-system').get('cloud-controller-manager')).spec!.renewTime;
    const before = await renewTime();
    await until(async () => (await renewTime()) !== before, { what: 'a renewal of the restored Lease' });
    expect([leader.isLeader, standby.isLeader]).to.deep.equal([true, false]);

    await leader.stop();
    await standby.leading();
    await Promise.all([joins('w3'), moves('w1', 'a'), lb.barrier(), allFresh(standby)]);
    expect((await lb.infra().get(infraName(lost))).metadata!.uid).to.equal(metadata!.uid);
  });

  it('in the infra cluster is followed back and then forward, and a lost infra Service is made again', async () => {
    const { infra } = world.lab;
    const ccm = await world.start({ wait: 'leading' });
    await Promise.all(['back', 'forward'].map(joins));
    const backup = await infra.etcd.backUp();
    await infra.etcd.advance(FAR);
    const web = await lb.create('web');
    await world.hosts.add('host-c', { zone: 'lost' });
    await Promise.all([moves('back', 'b'), lb.twin(web), joins('lost')]);
    await infra.restore(backup);

    await Promise.all([inZone('back', 'a'), moves('forward', 'b'), joins('new'), lb.twin(web)]);
    await world.hosts.edit('host-b', { zone: 'c' });
    await Promise.all([inZone('forward', 'c'), allFresh(ccm)]);
    expect(ccm.logs('Stopped leading')).to.deep.equal([]);
  });

  it("is noticed even if versions have overtaken ours, and a dead holder's Lease that came back is taken", async () => {
    const clusters = [world.lab.infra, world.lab.tenant];
    const via = { tenant: await world.relay('tenant'), infra: await world.relay('infra') };
    const former = await world.start({ via, args: SHORT_LEASE, wait: 'leading' });
    const ccm = await world.start({ deployment: former.deployment });
    await Promise.all(['w1', 'w2'].map(joins));
    const backups = await Promise.all(clusters.map(({ etcd }) => etcd.backUp()));
    await former.stop();
    await ccm.leading();
    const seen = await Promise.all(clusters.map(({ etcd }) => etcd.advance(100)));
    await moves('w1', 'b');

    for (const relay of Object.values(via)) relay.refuse();
    await Promise.all(clusters.map((cluster, i) => cluster.restore(backups[i]!)));
    // A watch that resumes is served without complaint, and never tells of these.
    const moved = await world.sim.migrate('w2', 'host-b');
    const joined = await world.sim.worker('w3', { host: 'host-a', instant: true });
    for (const [i, { metadata }] of [moved, joined].entries())
      expect(Number(metadata!.resourceVersion)).to.be.below(seen[i]!);
    await Promise.all(clusters.map(({ etcd }) => etcd.advance(FAR)));
    await world.sim.worker('w4', { host: 'host-a', instant: true });
    await Promise.all(Object.values(via).map((relay) => relay.heal()));

    await Promise.all([world.initialized('w3'), world.initialized('w4'), inZone('w2', 'b'), allFresh(ccm)]);
    await inZone('w1', 'a');
    expect(ccm.isLeader).to.equal(true);
  });
});
