import { expect } from 'chai';
import { refuse } from '../../../support/builders.ts';
import { MINUTE, steeredTenant } from './builders.ts';

describe('the Node of an External VM, which its platform would cordon for good', () => {
  let t: ReturnType<typeof steeredTenant>;
  beforeEach(async () => {
    t = steeredTenant(['a1', 'a2', 'b1']);
    t.vm('w1', 'a1', { evictionStrategy: 'External' });
    await t.start();
    await t.clock.tick(100);
    await t.cordon('a1');
  });
  afterEach(() => t.abort());
  const state = () => [t.isCordoned('w1'), t.record('w1', 'hold')?.turn];

  it('gets our cordon first, also if it is NotReady', async () => {
    t.ready('w1', 'Unknown');
    await t.clock.tick(100);
    expect(await t.drain(['w1'], MINUTE)).to.eql({ w1: 5 });
    expect(state()).to.eql([true, true]);
    await t.stop('w1');
    await t.comeBack('w1', 'a2');
    expect(state()).to.eql([false, undefined]);
  });

  for (const [whose, before, after] of [
    ["the platform's, even if that came before ours", false, false],
    ["not the tenant's own", true, true],
  ] as const) {
    it(`loses a cordon once a VM that was let go at once is back: ${whose}`, async () => {
      const cordon = (unschedulable: boolean) => t.tenant.edit('nodes', 'w1', { spec: { unschedulable } });
      cordon(before);
      t.infra.edit('virtualmachineinstances', 'w1', { metadata: { annotations: { 'ccm.kubevirt.io/leave': 'a1' } } });
      t.tenant.intercept = refuse(500, /PATCH/);
      await t.clock.tick(100);
      expect(await t.evict('w1')).to.equal(undefined);
      cordon(true);
      t.tenant.intercept = () => undefined;
      await t.clock.tick(1000);
      await t.stop('w1');
      expect(t.isCordoned('w1'), 'while it is down').to.equal(true);
      await t.comeBack('w1', 'a2');
      expect(state()).to.eql([after, undefined]);
    });
  }

  it('keeps our cordon, and the turn, if the guest was evicted again as it booted', async () => {
    await t.drain(['w1'], MINUTE);
    await t.stop('w1');
    const booted = t.comeBack('w1', 'a2');
    t.infra.edit('virtualmachineinstances', 'w1', { status: { evacuationNodeName: 'a2' } });
    await booted;
    expect(state()).to.eql([true, true]);
    await t.stop('w1');
    await t.comeBack('w1', 'b1');
    expect(state()).to.eql([false, undefined]);
  });
});

describe('deleteVMIAfterDrain, beside a turn', () => {
  for (const [action, deleted] of Object.entries({ none: false, cordon: false, drain: true })) {
    it(`${deleted ? 'deletes' : 'keeps'} the VMI that was let go, under maintenance.action ${action}`, async () => {
      const t = steeredTenant(['a1', 'a2'], { maintenance: { action, deleteVMIAfterDrain: true } });
      t.vm('w1', 'a1', { evictionStrategy: 'External' });
      await t.start();
      await t.clock.tick(100);
      await t.cordon('a1');
      expect(await t.drain(['w1'], MINUTE)).to.have.keys('w1');
      t.infra.edit('virtualmachineinstances', 'w1', { status: { evacuationNodeName: 'a1' } });
      await t.clock.tick(MINUTE);
      t.abort();
      expect(t.infra.get('virtualmachineinstances', 'w1') === undefined).to.equal(deleted);
    });
  }
});
