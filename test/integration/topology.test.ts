import { expect } from 'chai';
import { REGION, ZONE } from '../../hack/lab/hosts.ts';
import { eventually } from '../../hack/lab/wait.ts';
import { useWorld } from '../support/world.ts';
import { BETA_REGION, BETA_ZONE, metricIs, useScene } from './scene.ts';

const DRIFT = 'kubevirt_ccm_topology_drift_nodes';

describe("a Node's topology", () => {
  const world = useWorld();
  const { inZone, joins, moves, version, label } = useScene(world);

  it('follows a migration, in one write with the beta labels, and an Event says so', async () => {
    const ccm = await world.start();
    await joins('w1');
    const { changes } = await world.record(world.tenant.nodes);
    await moves('w1', 'b');
    const { message } = await world.event('w1', 'TopologyChanged');
    expect(message).to.match(/"a".*"b"/);
    expect(message).to.include('volumes').and.not.include('host-');
    for (const { object } of changes)
      expect(object.metadata!.labels![BETA_ZONE]).to.equal(object.metadata!.labels![ZONE]);
    await metricIs(ccm, 'kubevirt_ccm_node_resyncs_total', 1);
  });

  it('stays through a migration that is under way or has failed, and while the host is missing', async () => {
    await world.hosts.add('host-c', { zone: 'c' });
    await world.sim.worker('orphan', { host: 'host-c' });
    await world.start();
    await Promise.all([...['begun', 'failed', 'barrier'].map(joins), world.initialized('orphan')]);
    const versions = () => Promise.all(['begun', 'failed', 'orphan'].map(version));
    const before = await versions();
    await world.sim.beginMigration('begun', 'host-b');
    await world.sim.migrate('failed', 'host-b', { fail: true });
    await world.hosts.remove('host-c');
    await world.hosts.edit('host-b', { zone: 'b2' });
    await world.sim.migrate('barrier', 'host-b');
    await inZone('barrier', 'b2');
    expect(await versions()).to.deep.equal(before);
  });

  it('follows a relabelled host, is put back when edited, and goes when the new host has none', async () => {
    await world.hosts.add('bare');
    await world.start();
    await joins('w1');
    await world.hosts.edit('host-a', { zone: 'a2' });
    await inZone('w1', 'a2');
    for (const edit of ['edited', null]) {
      await label('w1', { [ZONE]: edit, theirs: 'kept' });
      await inZone('w1', 'a2');
    }
    await world.sim.migrate('w1', 'bare');
    await inZone('w1', undefined);
    expect(await world.labels('w1')).to.not.have.any.keys(BETA_ZONE, REGION, BETA_REGION);
    expect(await world.labels('w1')).to.include({ theirs: 'kept' });
  });

  it('is corrected at start after a migration while the controller was down', async () => {
    const first = await world.start();
    await joins('w1');
    await first.stop();
    await world.sim.migrate('w1', 'host-b');
    await world.start({ deployment: first.deployment });
    await inZone('w1', 'b');
  });

  it("is backfilled and taken over from upstream, while a hand-set zone stays until it's deleted", async () => {
    const old = (name: string, labels = {}) =>
      world.sim.worker(name, { host: 'host-b', node: { tainted: false, labels } });
    await old('old');
    await old('upstream', { [ZONE]: 'a', [BETA_ZONE]: 'a' });
    await old('by-hand', { [ZONE]: 'x' });
    const ccm = await world.start();
    await Promise.all([inZone('old', 'b'), inZone('upstream', 'b')]);
    expect((await world.node('old')).spec!.providerID).to.equal(undefined);

    expect((await world.event('by-hand', 'TopologyDrift')).type).to.equal('Warning');
    await metricIs(ccm, DRIFT, 1);
    expect(await world.labels('by-hand'))
      .to.include({ [ZONE]: 'x' })
      .and.not.have.property(BETA_ZONE);
    await label('by-hand', { [ZONE]: null });
    await inZone('by-hand', 'b');
    await metricIs(ccm, DRIFT, 0);
  });

  it('obeys onMigration: report, backfill: false and defaultRegion', async () => {
    await world.hosts.edit('host-a', { region: null });
    await world.sim.worker('old', { host: 'host-a', node: { tainted: false } });
    const topology = { onMigration: 'report', backfill: false, defaultRegion: 'home' };
    const ccm = await world.start({ config: { topology } });
    await joins('w1');
    await world.sim.migrate('w1', 'host-b');
    await world.event('w1', 'TopologyDrift');
    expect(await world.labels('w1')).to.include({ [ZONE]: 'a', [REGION]: 'home' });
    expect(await world.labels('old')).to.not.have.any.keys(ZONE, REGION);
    await metricIs(ccm, DRIFT, 1);
  });

  it('follows later when the host stays unreadable for topology.waitFor', async () => {
    const ccm = await world.start({ config: { topology: { waitFor: '1s' } } });
    await world.sim.worker('w1', { host: 'host-c' });
    expect((await world.initialized('w1')).metadata!.labels).to.not.have.property(ZONE);
    expect((await world.event('w1', 'InitializedWithoutHost')).type).to.equal('Warning');
    await metricIs(ccm, DRIFT, 1);
    await world.hosts.add('host-c', { zone: 'c' });
    await inZone('w1', 'c');
    await eventually(async () => expect(await ccm.metric(DRIFT)).to.equal(0));
  });
});
