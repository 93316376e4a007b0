import { expect } from 'chai';
import { SHUTDOWN } from '../../hack/lab/guests.ts';
import { ZONE } from '../../hack/lab/hosts.ts';
import { eventually } from '../../hack/lab/wait.ts';
import { useWorld } from '../support/world.ts';
import { useScene } from './scene.ts';

describe('a v1.23 tenant', () => {
  const world = useWorld({ tenantVersion: '1.23' });
  const { joins, moves, gone } = useScene(world);

  it('has its Nodes initialised, moved, tainted and deleted, and its Lease handed over', async () => {
    expect(await world.tenant.request('GET', '/version')).to.include({ minor: '23' });
    const first = await world.start({ config: { lifecycle: { deletionGracePeriod: '200ms' } }, wait: 'leading' });
    const second = await world.start({ deployment: first.deployment });
    const { metadata, spec, status } = await joins('w1');
    expect([metadata!.labels![ZONE], spec!.providerID]).to.deep.equal(['a', 'kubevirt://w1']);
    expect(status!.addresses![0]!.type).to.equal('InternalIP');
    await moves('w1', 'b');
    await world.event('w1', 'TopologyChanged');

    await first.stop();
    await second.leading();
    await world.sim.stop('w1');
    await eventually(async () => expect(await world.taints('w1')).to.deep.equal([SHUTDOWN]));
    await world.sim.delete('w1');
    await gone('w1');
    // Not 5xx, which is also what the audit log has for a request that the stop cut short.
    const refused = ({ status }: { status: number }) =>
      status >= 400 && status < 500 && ![404, 409, 429].includes(status);
    expect(first.deployment.users.tenant.requests().filter(refused)).to.deep.equal([]);
  });
});
