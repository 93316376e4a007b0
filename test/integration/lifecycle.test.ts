import { expect } from 'chai';
import { SHUTDOWN } from '../../hack/lab/guests.ts';
import { ZONE } from '../../hack/lab/hosts.ts';
import { eventually, until } from '../../hack/lab/wait.ts';
import { useWorld } from '../support/world.ts';
import { metricIs, QUICK_RENEWALS, renewals, useScene } from './scene.ts';

const config = { lifecycle: { deletionGracePeriod: '300ms' } };
const notReady = (name: string) => ({ tainted: false, ready: false, providerID: `kubevirt://${name}` });

describe("a Node's lifecycle", () => {
  const world = useWorld();
  const { inZone, joins, names, gone } = useScene(world);

  const tainted = (name: string, ...keys: string[]) =>
    eventually(async () => expect(await world.taints(name), name).to.deep.equal(keys));

  /** Once this later Node has gone, the grace period of every earlier one is over. */
  async function deletesAnother() {
    await joins('doomed');
    await world.sim.delete('doomed');
    await gone('doomed');
  }

  it("keeps the Node while its VM restarts or is stopped, and gives it the new host's zone", async () => {
    const ccm = await world.start({ config });
    const [{ metadata }] = await Promise.all(['restarts', 'stopped', 'failed'].map(joins));
    await world.sim.powerOff('restarts');
    await world.sim.stop('stopped');
    await world.sim.setStatus('failed', { phase: 'Failed' });
    await world.guests.setReady('failed', false);
    await deletesAnother();
    for (const name of ['restarts', 'stopped', 'failed']) await tainted(name, SHUTDOWN);
    expect(await world.labels('restarts')).to.include({ [ZONE]: 'a' });
    await world.event('doomed', 'DeletingNode');
    await metricIs(ccm, 'kubevirt_ccm_node_deletions_total', 1);

    await world.sim.start('restarts', { host: 'host-b' });
    await Promise.all([inZone('restarts', 'b'), tainted('restarts')]);
    expect((await world.node('restarts')).metadata!.uid).to.equal(metadata!.uid);
  });

  it('leaves alone every Node that is not known to be a dead VM of this cluster', async () => {
    for (const phase of ['Running', 'Scheduling', 'Unknown', 'WaitingForSync']) {
      const name = phase.toLowerCase();
      await world.sim.worker(name, { host: 'host-a', node: notReady(name) });
      await world.sim.setStatus(name, { phase });
    }
    await world.sim.worker('foreign', { host: 'host-a', cluster: 'other', node: notReady('foreign') });
    await world.guests.join('metal', { tainted: false, ready: false });
    await world.guests.join('other-cloud', { ...notReady('other-cloud'), providerID: 'metal://1' });
    await world.guests.join('opted-out', { ...notReady('opted-out'), labels: { 'ccm.kubevirt.io/managed': 'false' } });
    await world.guests.join('ready', { ...notReady('ready'), ready: true });
    const kept = await names();
    await world.guests.join('never-seen', notReady('never-seen'));
    await world.start({ config });
    await Promise.all([deletesAnother(), gone('never-seen')]);
    expect(await names()).to.deep.equal(kept);
    for (const name of kept) expect(await world.taints(name), name).to.deep.equal([]);
    await world.event('foreign', 'ForeignVMI');
    expect(await world.labels('foreign')).to.not.have.property(ZONE);
  });

  it('deletes none of six NotReady Nodes when the namespace has a typo, and names the namespace', async () => {
    const namespace = `${world.namespace}-typo`;
    await world.infra.namespaces.create({ metadata: { name: namespace } });
    const six = ['w1', 'w2', 'w3', 'w4', 'w5', 'w6'];
    await Promise.all(six.map((name) => world.sim.worker(name, { host: 'host-a', node: notReady(name) })));
    const ccm = await world.start({ config: { ...config, namespace }, args: QUICK_RENEWALS });
    const { type, message } = await world.event('w1', 'DeletionHeld');
    expect(type).to.equal('Warning');
    expect(message).to.include(namespace);
    await renewals(ccm.deployment.users.tenant, 4);
    await metricIs(ccm, 'kubevirt_ccm_node_deletions_held', 6);
    expect(await names()).to.deep.equal(six);
  });

  it('deletes nothing until a live read confirms it, so not while the infra API answers 401', async () => {
    const relay = await world.httpRelay('infra');
    const ccm = await world.start({ config, via: { infra: relay }, args: QUICK_RENEWALS });
    await Promise.all(['deleted', 'unready'].map(joins));
    const refused = relay.fail({}, { status: 401 });
    await world.guests.setReady('unready', false);
    await world.sim.delete('deleted');
    await until(() => refused.hits.length > 1);
    relay.cut();
    await renewals(ccm.deployment.users.tenant, 4);
    expect(await names()).to.deep.equal(['deleted', 'unready']);
    refused.lift();
    await gone('deleted');
    expect(await world.taints('unready')).to.deep.equal([]);
  });

  it('spares a Node of the same name that joins while the deletion is on its way', async () => {
    const relay = await world.httpRelay('tenant');
    const held = relay.hold({ method: 'DELETE' });
    await world.start({ config, via: { tenant: relay } });
    await joins('w1');
    await world.sim.delete('w1');
    const deletion = await until(() => held.hits[0]);
    await world.tenant.nodes.delete('w1');
    const { metadata } = await world.sim.worker('w1', { host: 'host-b' });
    held.lift();
    await until(() => !deletion.open);
    expect((await world.initialized('w1')).metadata!.uid).to.equal(metadata!.uid);
  });
});
