import { expect } from 'chai';
import { reviewEviction } from '../../../../../ccm/controllers/host-drain/webhook.ts';
import { allows } from '../../../../../ccm/scheduling/node-rule.ts';
import { readNodeRule } from '../../../../../ccm/scheduling/pod.ts';
import { refuse } from '../../../support/builders.ts';
import { uses } from '../zones/builders.ts';
import { MINUTE, steeredTenant } from './builders.ts';

describe("a hold, on a replica that has yet to read the tenant's Pods", () => {
  let t: ReturnType<typeof steeredTenant>;
  afterEach(() => t.abort());

  /** Another replica has found that db must wait for room. */
  async function takeOver(evictionStrategy: string, yieldToStarts = () => new Promise(() => undefined)) {
    t = steeredTenant(['a1', 'a2', 'b1'], {}, { yieldToStarts });
    t.vm('db', 'a1', { evictionStrategy });
    t.pod('db-0', 'db', uses('db'));
    t.volume('db', 'a');
    for (const host of ['a1', 'a2']) await t.cordon(host);
    const [now, vmi] = [t.clock.wall(), t.infra.get('virtualmachineinstances', 'db').metadata.uid];
    const times = { since: now, askedAt: now, until: now + 60 * MINUTE };
    const hold = { vmi, host: 'a1', cordoned: true, peers: 1, ...times, reason: 'NoRoom', detail: 'room in zone a' };
    const annotations = { 'ccm.kubevirt.io/hold': JSON.stringify(hold) };
    t.infra.edit('virtualmachines', 'db', { metadata: { annotations } });
  }
  const start = () => t.start().then(() => t.clock.tick(100));

  it('keeps its deadline, and its Node is left alone', async () => {
    await takeOver('None');
    const before = t.record('db', 'hold');
    await start();
    expect(await t.drain(['db'], 30_000)).to.eql({});
    expect([t.record('db', 'hold'), t.isCordoned('db')]).to.eql([before, false]);
  });

  it('keeps its deadline before the replica has connected', async () => {
    await takeOver('None');
    await start();
    const { settings, cloud } = t.served;
    const cluster = { settings, vms: cloud.vms, time: () => t.clock.wall(), connecting: true };
    expect(await reviewEviction({ ...t, vm: 'db', dryRun: true }, cluster)).to.include('waiting for room in zone a');
  });

  it("confines the target of the VM's migration to its zone, for as long as it waits", async () => {
    await takeOver('LiveMigrate');
    await start();
    const target = () => t.webhooks.pods(t.launcher('db', { 'kubevirt.io/migrationJobUID': 'm' }), 'ns');
    const hostsFor = ({ spec }) => t.served.cloud.vms.hosts.values().filter((host) => allows(readNodeRule(spec), host));
    expect(hostsFor(target()).map(({ name }) => name)).to.eql(['a1', 'a2']);
    const annotations = { 'ccm.kubevirt.io/hold': JSON.stringify({ ...t.record('db', 'hold'), reason: 'Ready' }) };
    t.infra.edit('virtualmachines', 'db', { metadata: { annotations } });
    await t.clock.tick(10);
    expect(hostsFor(target())).to.have.length(3);
  });

  it('ends after seven minutes if they are never read', async () => {
    await takeOver('LiveMigrate');
    await start();
    expect((await t.drain(['db'], 10 * MINUTE)).db).to.be.within(420, 430);
  });

  it('says at once that the tenant cannot be read, if the list fails', async () => {
    await takeOver('LiveMigrate', () => Promise.resolve());
    t.tenant.intercept = refuse(500, /pods/);
    await start();
    await t.clock.tick(2000);
    expect(await t.evict('db')).to.include('which cannot be read');
  });
});
