import { expect } from 'chai';
import { hasTaint, UNINITIALIZED } from '../../hack/lab/guests.ts';
import { ZONE } from '../../hack/lab/hosts.ts';
import { kubeletObstacle, startKubelet } from '../../hack/lab/kubelet.ts';
import { eventually } from '../../hack/lab/wait.ts';
import { need } from '../support/programs.ts';
import { useWorld } from '../support/world.ts';

describe('a real kubelet with --cloud-provider=external', () => {
  const world = useWorld();

  it('registers a tainted Node, which is initialised and follows its VM without a fight', async function () {
    for (const program of ['unshare', 'containerd', 'kubelet'] as const) await need(this, program);
    const obstacle = await kubeletObstacle(world.lab);
    if (obstacle && process.env.CI === 'true') throw new Error(obstacle);
    if (obstacle) {
      console.error(`Going on without a real kubelet: ${obstacle}`);
      this.skip();
    }

    await world.hosts.add('host-a', { zone: 'a' });
    await world.hosts.add('host-b', { zone: 'b' });
    await world.sim.boot('w1', { host: 'host-a', ips: ['192.0.2.1'] });
    const nodes = await world.record(world.tenant.nodes);
    const kubelet = await startKubelet(world.lab, ['--hostname-override=w1']);
    world.defer(kubelet.stop);

    const node = () => nodes.items.get('w1');
    const ready = () => node()?.status?.conditions?.find(({ type }) => type === 'Ready');
    const internalIPs = () => node()?.status?.addresses?.flatMap((a) => (a.type === 'InternalIP' ? a.address : []));
    const nextHeartbeat = () => {
      const last = ready()?.lastHeartbeatTime;
      return kubelet.process.until(() => ready()?.lastHeartbeatTime !== last);
    };
    await kubelet.process.until(() => ready()?.status === 'True', { timeout: 60_000 });
    expect(hasTaint(node(), UNINITIALIZED)).to.equal(true);

    await world.start();
    const { spec, metadata } = await world.initialized('w1');
    expect([spec?.providerID, metadata?.labels?.[ZONE]]).to.deep.equal(['kubevirt://w1', 'a']);

    await world.sim.migrate('w1', 'host-b', { ips: ['192.0.2.2'] });
    await eventually(() => expect(internalIPs()).to.deep.equal(['192.0.2.2']));
    const settled = nodes.changes.length;
    await nextHeartbeat();
    await nextHeartbeat();
    for (const { object } of nodes.changes.slice(settled)) {
      expect(object.status?.addresses).to.deep.include({ type: 'InternalIP', address: '192.0.2.2' });
    }
    await eventually(() => expect(node()?.metadata?.labels?.[ZONE]).to.equal('b'));
    expect([ready()?.status, hasTaint(node(), UNINITIALIZED)]).to.deep.equal(['True', false]);
  });
});
