import { expect } from 'chai';
import { uses } from '../zones/builders.ts';
import { steeredTenant } from './builders.ts';

describe('a drain while zone-controller is off', () => {
  let t: ReturnType<typeof steeredTenant>;
  beforeEach(async () => {
    t = steeredTenant(['a1', 'a2', 'b1'], {}, { flags: ['--controllers=*,-zone-controller'] });
    t.vm('db', 'a1', { evictionStrategy: 'LiveMigrate' });
    t.pod('db-0', 'db', uses('db'));
    t.volume('db', 'a');
    await t.start();
    await t.clock.tick(100);
    await t.cordon('a1');
  });
  afterEach(() => t.abort());

  it('holds a VM again on the host that the annotation once let it leave', async () => {
    t.infra.edit('virtualmachineinstances', 'db', { metadata: { annotations: { 'ccm.kubevirt.io/leave': 'a1' } } });
    await t.clock.tick(100);
    expect(await t.evict('db')).to.equal(undefined);
    await t.move('db', 'b1');
    await t.move('db', 'a1');
    expect(await t.evict('db')).to.include('is held');
  });

  it('gives up on its target with no room within 30 s, and not on one that has a host', async () => {
    await t.drain(['db'], 0);
    await t.target(t.migrations()[0]);
    await t.clock.tick(9000);
    expect(t.migrations()).to.have.length(1);
    await t.clock.tick(15_000);
    expect(t.migrations()).to.eql([]);

    await t.drain(['db'], 10_000);
    const [second] = t.migrations();
    await t.target(second, 'a2');
    await t.drain(['db'], 60_000);
    expect(t.migrations()).to.eql([second]);
  });
});
