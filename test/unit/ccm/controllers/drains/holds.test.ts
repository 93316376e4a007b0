import { expect } from 'chai';
import { aNode, refuse } from '../../../support/builders.ts';
import { requires, uses } from '../zones/builders.ts';
import { MINUTE, steeredTenant } from './builders.ts';

describe('the hold of an eviction', () => {
  let t: ReturnType<typeof steeredTenant>;
  const setUp = (config = {}, options = {}) => {
    t?.abort();
    t = steeredTenant(['a1', 'a2', 'b1', 'c1'], config, options);
  };
  beforeEach(() => setUp());
  afterEach(() => t.abort());
  const start = async (...cordoned: string[]) => {
    await t.start();
    await t.clock.tick(100);
    for (const host of cordoned) await t.cordon(host);
  };
  const tie = (node: string, zone = 'a') => {
    t.pod(`db-${node}`, node, uses(node));
    t.volume(node, zone);
  };
  /** A Pod that its tenant never lets go. */
  const block = (...nodes: string[]) => {
    for (const node of nodes) t.pod(`web-${node}`, node);
    t.tenant.intercept = refuse(429, /eviction/);
  };
  const minutes = (at: Record<string, number>) =>
    Object.fromEntries(Object.entries(at).map(([name, seconds]) => [name, Math.round(seconds / 60)]));

  for (const [evictionStrategy, migratable, external, fate] of [
    ['LiveMigrate', true, 'stops', 'migrates'],
    ['LiveMigrate', false, 'stops', 'is admitted'],
    ['LiveMigrateIfPossible', true, 'stops', 'migrates'],
    ['LiveMigrateIfPossible', false, 'stops', 'is drained'],
    ['None', true, 'migrates', 'is drained'],
    [undefined, true, 'migrates', 'is drained'],
    ['External', true, 'stops', 'is drained'],
    ['External', true, 'migrates', 'migrates'],
    ['External', false, 'migrates', 'is drained'],
  ] as const) {
    it(`sees that a tied VM ${fate}, with ${evictionStrategy}, migratable ${migratable} and external ${external}`, async () => {
      setUp({ hostDrain: { external } });
      t.vm('tied', 'a1', { evictionStrategy, migratable });
      t.vm('free', 'b1', { evictionStrategy, migratable });
      tie('tied');
      await start('a1', 'b1');
      const refusal = await t.evict('tied');
      await t.clock.tick(100);
      expect([refusal !== undefined, t.migrations().length, t.isCordoned('tied')]).to.eql(
        { migrates: [true, 1, false], 'is drained': [true, 0, true], 'is admitted': [false, 0, false] }[fate],
      );
      if (fate === 'migrates')
        expect(t.migrations()[0].spec.addedNodeSelector).to.eql({ 'topology.kubernetes.io/zone': 'a' });
      expect((await t.evict('free')) !== undefined, 'the free one is held').to.equal(fate === 'is drained');
    });
  }

  it('admits what is not ours, has no Node, has opted out or has ended, and records nothing', async () => {
    for (const name of ['theirs', 'out', 'ended']) t.vm(name, 'a1');
    t.vm('bare', 'a1', { node: false });
    t.infra.edit('virtualmachineinstances', 'theirs', {
      metadata: { labels: { 'cluster.x-k8s.io/cluster-name': 'red' } },
    });
    t.tenant.edit('nodes', 'out', { metadata: { labels: { 'ccm.kubevirt.io/managed': 'false' } } });
    t.infra.edit('pods', 'virt-launcher-ended', { status: { phase: 'Succeeded' } });
    await start('a1');
    for (const name of ['theirs', 'out', 'ended', 'bare']) {
      expect([await t.evict(name), t.record(name, 'hold')], name).to.eql([undefined, null]);
    }
  });

  it('admits all while another controller leads the tenant, or protection is off', async () => {
    for (const [config, options] of [
      [{}, { leading: false }],
      [{ hostDrain: { protect: false } }, {}],
    ]) {
      setUp(config, options);
      t.vm('w1', 'a1');
      await start('a1');
      expect(await t.evict('w1')).to.equal(undefined);
    }
  });

  it('gives a dry run the same answer, and starts nothing', async () => {
    t.vm('w1', 'a1');
    await start('a1');
    const dry = await t.evict('w1', true);
    expect([t.record('w1', 'hold'), t.isCordoned('w1'), t.recorded]).to.eql([null, false, []]);
    expect(await t.evict('w1')).to.equal(dry);
  });

  for (const maxUnavailable of [1, 2]) {
    it(`has ${maxUnavailable} of a tenant's VMs down at once, until the guest itself is back`, async () => {
      setUp({ hostDrain: { maxUnavailable } });
      const names = ['w1', 'w2', 'w3'];
      for (const name of names) t.vm(name, 'a1');
      await start('a1');
      const first = Object.keys(await t.drain(names, MINUTE, t.stop));
      const rest = names.slice(maxUnavailable);
      expect(first).to.eql(names.slice(0, maxUnavailable));
      expect(await t.evict('w3')).to.include(`VM ${first.join(', ')}, whose turn it is`);
      await t.comeBack('w1', 'a2');
      expect([t.isCordoned('w1'), t.record('w1', 'hold')]).to.eql([false, null]);
      expect(await t.drain(rest, MINUTE, t.stop)).to.have.keys(rest[0]);
    });
  }

  it('does not take a new VMI for a guest that is back, though its Node still reads Ready', async () => {
    for (const name of ['w1', 'w2']) t.vm(name, 'a1');
    t.ready('w1', 'True', 'first');
    await start('a1');
    await t.drain(['w1'], MINUTE, t.stop);
    await t.comeBack('w1', 'a2', 'first');
    expect(await t.evict('w2')).to.include('VM w1, whose turn');
  });

  for (const [how, ms, end] of [
    ['is deleted', 0, () => t.infra.delete('virtualmachines', 'w1')],
    ['is stopped by its owner', 0, () => t.infra.edit('virtualmachines', 'w1', { spec: { runStrategy: 'Halted' } })],
    ['is absent for ten minutes', 10, () => undefined],
  ] as const) {
    it(`passes the turn on when the VM ${how}`, async () => {
      for (const name of ['w1', 'w2']) t.vm(name, 'a1');
      await start('a1');
      await t.drain(['w1'], MINUTE, t.stop);
      end();
      expect(minutes(await t.drain(['w2'], 20 * MINUTE))).to.eql({ w2: ms });
      expect(t.isCordoned('w1')).to.equal(false);
    });
  }

  it('gives no turn to a worker that was down already', async () => {
    for (const name of ['w1', 'down', 'w2']) t.vm(name, 'a1');
    t.ready('down', 'Unknown');
    block('w1');
    await start('a1');
    expect(await t.drain(['w1', 'down', 'w2'], MINUTE)).to.have.keys('down');
  });

  it('stops no control-plane VM while another is down, whatever maxUnavailable is', async () => {
    setUp({ hostDrain: { maxUnavailable: 3 } });
    for (const [name, host] of Object.entries({ cp1: 'a1', cp2: 'a1', cp3: 'b1' }))
      t.vm(name, host, { role: 'control-plane' });
    t.ready('cp3', 'Unknown');
    await start('a1');
    expect(await t.drain(['cp1', 'cp2'], 30 * MINUTE)).to.eql({});
    expect(await t.evict('cp1')).to.include('control-plane VM cp3, which is down');
    t.ready('cp3', 'True');
    expect(await t.drain(['cp1', 'cp2'], MINUTE, t.stop)).to.have.keys('cp1');
  });

  it("waits for a control-plane VM's replacement to join, but not for one that has opted out", async () => {
    t.vm('cp1', 'a1', { role: 'control-plane' });
    t.vm('out', 'c1', { role: 'control-plane' });
    t.vm('new', 'b1', { role: 'control-plane', node: false });
    t.tenant.edit('nodes', 'out', { metadata: { labels: { 'ccm.kubevirt.io/managed': 'false' } } });
    await start('a1');
    expect(await t.drain(['cp1'], MINUTE)).to.eql({});
    expect(await t.evict('cp1')).to.include('control-plane VM new, which is down');
    t.tenant.put('nodes', aNode({ name: 'new', providerID: 'kubevirt://new' }));
    expect(await t.drain(['cp1'], MINUTE)).to.have.keys('cp1');
  });

  it("does not go by the leader's last word once another control-plane VM has gone down", async () => {
    t.vm('cp1', 'a1', { role: 'control-plane' });
    t.vm('cp2', 'b1', { role: 'control-plane' });
    await start('a1');
    await t.evict('cp1');
    await t.clock.tick(5000);
    expect(t.record('cp1', 'hold').reason).to.equal('Ready');
    t.infra.intercept = refuse(500, /PATCH/);
    t.ready('cp2', 'Unknown');
    await t.clock.tick(100);
    expect(await t.evict('cp1', true)).to.include('control-plane VM cp2, which is down');
  });

  it('leaves nothing, and passes the turn on, when a MachineHealthCheck replaces the drained worker', async () => {
    for (const name of ['w1', 'w2']) t.vm(name, 'a1');
    await start('a1');
    await t.drain(['w1', 'w2'], MINUTE, t.stop);
    t.ready('w1', 'Unknown');
    expect(await t.drain(['w2'], 5 * MINUTE)).to.eql({});
    t.infra.edit('virtualmachines', 'w1', { metadata: { deletionTimestamp: new Date(t.clock.wall()).toISOString() } });
    await t.clock.tick(2000);
    expect(t.record('w1', 'hold')).to.equal(null);
    t.infra.delete('virtualmachines', 'w1');
    t.tenant.delete('nodes', 'w1');
    t.vm('w3', 'a2');
    expect(await t.drain(['w2'], MINUTE, t.stop)).to.have.keys('w2');
    await t.comeBack('w2', 'a2');
    expect(['w2', 'w3'].map((name) => [t.record(name, 'hold'), t.isCordoned(name)])).to.eql([
      [null, false],
      [null, false],
    ]);
  });

  it('keeps a tied VM that stops until its zone has another open host, and takes no turn meanwhile', async () => {
    for (const name of ['db', 'web']) t.vm(name, 'a1');
    tie('db');
    await start('a1', 'a2');
    expect(
      await t.drain(['db', 'web'], MINUTE, (name) => t.stop(name).then(() => t.comeBack(name, 'b1'))),
    ).to.have.keys('web');
    expect([await t.evict('db'), t.isCordoned('db')].join()).to.match(/room in zone a.*,false$/);
    await t.cordon('a2', false);
    expect(await t.drain(['db'], MINUTE)).to.have.keys('db');
  });

  it('lets overdue VMs go one at a time, five minutes apart at most, and the control plane last', async () => {
    setUp({ hostDrain: { maxWait: '20m' } });
    t.vm('cp', 'a1', { role: 'control-plane' });
    for (const name of ['w1', 'w2']) t.vm(name, 'a1');
    block('cp', 'w1', 'w2');
    await start('a1');
    expect(minutes(await t.drain(['cp', 'w1', 'w2'], 60 * MINUTE, t.stop))).to.eql({ w1: 20, w2: 25, cp: 30 });
    expect(t.recorded.filter(({ reason }) => reason === 'EvictionForced')).to.have.length(3);
  });

  it('holds none of several hosts for more than five minutes a VM past the deadline', async () => {
    setUp({ hostDrain: { maxWait: '10m' } });
    const placed = { w1: 'a1', w2: 'b1', w3: 'c1' };
    for (const [name, host] of Object.entries(placed)) t.vm(name, host);
    block('w1', 'w2', 'w3');
    await start('a1', 'b1', 'c1');
    const at = Object.values(await t.drain(['w1', 'w2', 'w3'], 60 * MINUTE, t.stop));
    expect(at[2]).to.be.at.most(15 * 60 + 10);
    expect(Math.min(at[1] - at[0], at[2] - at[1])).to.be.above(60);
  });

  it('cannot be extended by a tenant that changes what it waits for', async () => {
    setUp({ hostDrain: { maxWait: '10m' } });
    t.vm('db', 'a1', { evictionStrategy: 'LiveMigrate' });
    t.pod('db-0', 'db', requires('a'));
    await start('a1', 'a2');
    const at = [];
    for (let i = 0; i < 20 && at.length === 0; i++) {
      t.tenant.delete('pods', `db-${i}`);
      t.pod(`db-${i + 1}`, 'db', requires('a'));
      if ('db' in (await t.drain(['db'], MINUTE - 5000))) at.push(t.clock.now() / MINUTE);
    }
    expect(at[0]).to.be.within(10, 10.5);
  });

  for (const [how, evictionStrategy, set] of [
    [
      'unties its Node',
      'LiveMigrate',
      (on) => (on ? t.pod('db-0', 'db', requires('a')) : t.tenant.delete('pods', 'db-0')),
    ],
    [
      'opts its Node out',
      'None',
      (on) => t.tenant.edit('nodes', 'db', { metadata: { labels: { 'ccm.kubevirt.io/managed': String(on) } } }),
    ],
  ] as const) {
    it(`cannot be begun anew by a tenant that ${how} between two requests`, async () => {
      setUp({ hostDrain: { maxWait: '2m' } });
      t.vm('db', 'a1', { evictionStrategy });
      t.pod('db-0', 'db', requires('a'));
      await start('a1', 'a2');
      while (t.clock.now() < 5 * MINUTE && (await t.evict('db'))) {
        for (const on of [false, true]) {
          set(on);
          await t.clock.tick(2500);
        }
      }
      expect(t.clock.now() / MINUTE).to.be.within(2, 2.2);
    });
  }

  for (const [why, said, cause] of [
    ['no other host could ever qualify', /no other host could ever qualify/, () => t.infra.delete('nodes', 'a2')],
    ['the tenant is away', /cannot be read \(away\)/, () => t.tenant.goAway()],
  ] as const) {
    it(`waits five minutes, and says so, if ${why}`, async () => {
      t.vm('db', 'a1');
      tie('db');
      await start('a1');
      cause();
      await t.clock.tick(100);
      expect(await t.evict('db'))
        .to.match(said)
        .and.include('That may never come');
      expect(minutes(await t.drain(['db'], 60 * MINUTE))).to.eql({ db: 5 });
    });
  }

  it('honours the deadline with no leader, while the last known tie stands', async () => {
    setUp({}, { leading: false });
    t.tenant.edit('leases', 'cloud-controller-manager', { spec: { holderIdentity: 'x_kubevirt-ccm-1' } });
    for (const name of ['db', 'web']) t.vm(name, 'a1', { evictionStrategy: 'LiveMigrate' });
    tie('db');
    await start('a1');
    t.tenant.goAway();
    expect(minutes(await t.drain(['db', 'web'], 60 * MINUTE))).to.eql({ web: 0, db: 5 });
    expect(t.recorded.at(-1).message).to.include('a replica to lead the tenant');
  });

  for (const [how, end] of Object.entries({
    'its host is uncordoned': () => t.cordon('a1', false),
    'nobody has asked for ten minutes': () => t.clock.tick(10 * MINUTE + 1000),
  })) {
    it(`undoes all when ${how}`, async () => {
      t.vm('db', 'a1', { evictionStrategy: 'LiveMigrate' });
      t.vm('w1', 'a1');
      tie('db');
      block('w1');
      await start('a1');
      await t.drain(['db', 'w1'], 10_000);
      const left = () => [
        t.record('db', 'hold') !== null,
        t.record('w1', 'hold') !== null,
        t.migrations().length,
        t.isCordoned('w1'),
      ];
      expect(left()).to.eql([true, true, 1, true]);
      await end();
      await t.clock.tick(2000);
      expect(left()).to.eql([false, false, 0, false]);
      expect(t.tenant.get('nodes', 'w1').spec.taints ?? []).to.eql([]);
    });
  }

  it('does not tell the tenant to cancel an evacuation that never began', async () => {
    t.vm('w1', 'a1');
    block('w1');
    await start('a1');
    await t.drain(['w1'], 10_000);
    t.infra.intercept = refuse(500, /PATCH/);
    await t.cordon('a1', false);
    await t.clock.tick(10_000);
    const { message } = t.tenant.get('nodes', 'w1').status.conditions.find(({ type }) => type === 'HostMaintenance');
    expect(message).to.include('web-w1').and.not.include('evacuate-cancel');
  });

  it('never forces a VM off a host that is not cordoned, as for a descheduler', async () => {
    setUp({ hostDrain: { maxWait: '1m' } });
    t.vm('db', 'b1', { evictionStrategy: 'LiveMigrate' });
    tie('db', 'b');
    await start();
    expect(await t.drain(['db'], 20 * MINUTE)).to.eql({});
  });

  it('tries a migration again with backoff, and at once when a host opens', async () => {
    t.host('a3', {}, { unschedulable: true });
    t.vm('db', 'a1', { evictionStrategy: 'LiveMigrate' });
    tie('db');
    await start('a1');
    const tries = () =>
      t.infra.calls.filter(({ method, path }) => method === 'POST' && path.includes('migrations')).length;
    for (let i = 0; i < 60; i++) {
      await t.drain(['db'], 0);
      for (const migration of t.migrations()) await t.end(migration, 'Failed');
    }
    expect(tries()).to.equal(4);
    await t.cordon('a3', false);
    await t.clock.tick(3000);
    expect(tries()).to.equal(5);
  });

  for (const action of ['none', 'report', 'taint', 'cordon', 'drain']) {
    it(`keeps a Node that waits for its turn open for the other's Pods, under maintenance.action ${action}`, async () => {
      setUp({ maintenance: { action } });
      for (const name of ['w1', 'w2']) t.vm(name, 'a1');
      await start('a1');
      for (const name of ['w1', 'w2']) await t.evict(name);
      await t.clock.tick(3000);
      const isClosed = (name) => t.isCordoned(name) || t.tenant.get('nodes', name).spec.taints?.length > 0;
      expect([t.record('w2', 'hold').reason, isClosed('w1'), isClosed('w2')]).to.eql(['Turn', true, false]);
      await t.evict('w1');
      await t.stop('w1');
      await t.comeBack('w1', 'a2');
      await t.clock.tick(3000);
      expect([isClosed('w1'), isClosed('w2')]).to.eql([false, true]);
    });

    it(`drains and opens the Node under maintenance.action ${action}`, async () => {
      setUp({ maintenance: { action } });
      t.vm('w1', 'a1');
      t.pod('web-0', 'w1');
      await start('a1');
      await t.drain(['w1'], MINUTE, t.stop);
      await t.clock.tick(MINUTE);
      expect([t.tenant.get('pods', 'web-0'), t.isCordoned('w1')]).to.eql([undefined, true]);
      await t.comeBack('w1', 'a2');
      expect([t.isCordoned('w1'), t.tenant.get('nodes', 'w1').spec.taints ?? []]).to.eql([false, []]);
    });
  }

  it('admits an eviction whose hold may not be recorded, and asks to wait if that only fails', async () => {
    t.vm('w1', 'a1');
    await start('a1');
    t.infra.intercept = refuse(500, /PATCH/);
    expect(await t.evict('w1')).to.include('is held');
    t.infra.intercept = refuse(403, /PATCH/);
    expect(await t.evict('w1')).to.equal(undefined);
  });

  it("keeps a tenant's text to one bounded line", async () => {
    t.vm('db', 'a1', { evictionStrategy: 'LiveMigrate' });
    t.pod(`db\n\u001b[2J${'x'.repeat(5000)}`, 'db', requires('a'));
    await start('a1', 'a2');
    const line = await t.evict('db');
    expect(line).to.include('db\\u000a\\u001b').and.include('leave=a1');
    expect(line.length).to.be.below(700);
  });
});
