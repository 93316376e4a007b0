import { expect } from 'chai';
import { SHUTDOWN } from '../../hack/lab/guests.ts';
import { useWorld } from '../support/world.ts';
import { metricIs, useScene } from './scene.ts';

const host = 'host-a';

describe('a Node that is not named like its VMI', () => {
  const world = useWorld();
  const { inZone, joins, moves, gone } = useScene(world);
  const providerID = async (name: string) => (await world.initialized(name)).spec?.providerID;

  it("is matched by KubeVirt's hostname for the guest, and last by its firmware UUID", async () => {
    const long = `${'l'.repeat(63)}-and-more`;
    for (const name of ['cut.v1', long]) await world.sim.worker(name, { host });
    await world.sim.worker('vm-1', { host, node: { name: 'localhost' } });
    await world.start();
    expect(await Promise.all(['cut', long.slice(0, 63), 'localhost'].map(providerID))).to.eql(
      ['cut.v1', long, 'vm-1'].map((name) => `kubevirt://${name}`),
    );
  });

  it("is named when another's providerID keeps it tainted, and served once that is listed", async () => {
    await world.sim.worker('w1', { host, node: { providerID: 'installer://w1' } });
    await world.sim.guests.join('elsewhere', { providerID: 'aws:///i-1' });
    const first = await world.start({ wait: 'leading' });
    expect((await world.event('w1', 'ForeignProviderID')).message).to.include('nodes.otherProviderIDs');
    expect([await world.events('elsewhere'), await first.metric('kubevirt_ccm_uninitialized_nodes')]).to.eql([[], 0]);
    const [status, doctor] = await Promise.all(['status', 'doctor'].map((command) => world.run([command], first)));
    expect(status.stdout).to.match(/^w1 .*unmanaged: ForeignProviderID$/m);
    expect(doctor.stdout).to.include('left tainted (ForeignProviderID): w1');
    await first.stop();

    const config = { nodes: { otherProviderIDs: ['installer://'] }, lifecycle: { deletionGracePeriod: '0s' } };
    await world.start({ config, wait: 'leading' });
    expect(await providerID('w1')).to.equal('installer://w1');
    await inZone('w1', 'a');
    await moves('w1', 'b');
    await joins('ours');
    for (const name of ['w1', 'ours']) await world.sim.delete(name);
    await gone('ours');
    expect(await world.taints('w1')).not.to.include(SHUTDOWN);
  });

  it('is deleted with its VM though it never got a providerID', async () => {
    await world.sim.worker('vm-1', { hostname: 'guest', node: { ready: false } });
    await world.sim.guests.join('stranger', { ready: false });
    const ccm = await world.start({ config: { lifecycle: { deletionGracePeriod: '0s' } }, wait: 'leading' });
    await metricIs(ccm, 'kubevirt_ccm_uninitialized_nodes', 1, { reason: 'VMINotPlaced' });
    await world.sim.delete('vm-1');
    await gone('guest');
    await world.node('stranger');
  });
});
