import { expect } from 'chai';
import { refuse } from '../../../support/builders.ts';
import { uses } from '../zones/builders.ts';
import { MINUTE, steeredTenant } from './builders.ts';

describe('a turn, when the tenant goes away in mid-hold', () => {
  let t: ReturnType<typeof steeredTenant>;
  beforeEach(() => (t = steeredTenant(['a1', 'a2', 'b1'])));
  afterEach(() => t.abort());
  const start = async () => {
    await t.start();
    await t.clock.tick(100);
    await t.cordon('a1');
  };

  it('stays with the VM whose Node is half drained, and so do its cordon and its deadline', async () => {
    for (const name of ['db', 'web']) t.vm(name, 'a1');
    t.volume('data', 'a');
    t.pod('web-0', 'web');
    t.tenant.intercept = refuse(429, /eviction/);
    t.pod('db-0', 'db', uses('data'));
    t.taint('web');
    await start();
    // The older hold has no turn only because it had no room at first.
    await t.cordon('a2');
    await t.drain(['db', 'web'], 10_000);
    await t.cordon('a2', false);
    await t.drain(['db', 'web'], 10_000);
    const state = () => ['db', 'web'].map((name) => [t.record(name, 'hold'), t.isCordoned(name)]);
    const before = state();
    expect(before.map(([, cordoned]) => cordoned)).to.eql([false, true]);

    const comeBack = t.tenant.goAway();
    await t.drain(['db', 'web'], 5000);
    expect(await t.evict('web')).to.include('cannot be read');
    comeBack();
    await t.drain(['db', 'web'], 10_000);
    expect(state()).to.eql(before);
  });

  it('lets a VM go whose Node was drained already', async () => {
    t.vm('w1', 'a1');
    await start();
    await t.drain(['w1'], 0);
    t.tenant.goAway();
    await t.clock.tick(3000);
    expect(await t.evict('w1')).to.equal(undefined);
  });

  it('does not let a control-plane VM go, though drained, since its peers cannot be seen', async () => {
    t.vm('cp1', 'a1', { role: 'control-plane' });
    t.vm('cp2', 'b1', { role: 'control-plane' });
    await start();
    await t.drain(['cp1'], 0);
    expect(t.record('cp1', 'hold').reason).to.equal('Ready');
    // The leader's word stands, as it does when the Lease goes with the tenant.
    t.infra.intercept = refuse(500, /PATCH/);
    t.tenant.goAway();
    await t.stop('cp2');
    expect(await t.evict('cp1', true)).to.include('cannot be read');
    t.infra.intercept = () => undefined;
    expect(await t.drain(['cp1'], 4 * MINUTE)).to.eql({});
  });
});
