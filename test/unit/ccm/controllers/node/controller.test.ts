import { expect } from 'chai';
import { sleep } from '../../../../../informers/clock.ts';
import { aNode, aVmi, BETA_ZONE, refuse, REGION, TAINT, ZONE } from '../../../support/builders.ts';
import { virtualTenant } from '../../../support/tenant.ts';

const VMIS = 'virtualmachineinstances';
const NEVER = new AbortController().signal;

function setUp(settings = {}, options = {}) {
  const world = virtualTenant(settings, options);
  world.infra.put('nodes', aNode({ name: 'h1', labels: { [ZONE]: 'a' } }));
  world.infra.put(VMIS, aVmi());
  world.tenant.put('nodes', aNode({ taints: [TAINT] }));
  const node = () => world.tenant.get('nodes', 'w1');
  return { ...world, node, tainted: () => node().spec.taints.length > 0, zone: () => node().metadata.labels[ZONE] };
}

/** Credentials that may not list hosts, and may `get` them if `mayGet` says so. */
const withoutList = (mayGet: () => boolean) => (request) =>
  request.method === 'POST' ? { status: { allowed: false } } : refuse(403, mayGet() ? /\/nodes\?/ : /\/nodes/)(request);

describe('the node controller over time', () => {
  it('lets the taint go after topology.waitFor, and counts the Node as drifted until its zone follows', async () => {
    const { infra, clock, start, tainted, zone, metric, events } = setUp();
    infra.delete('nodes', 'h1');
    await start();
    await clock.tick(29_900);
    expect([tainted(), await metric('kubevirt_ccm_uninitialized_nodes{reason="HostUnreadable"}')]).to.eql([true, 1]);
    await clock.tick(200);
    expect([tainted(), zone(), await metric('kubevirt_ccm_topology_drift_nodes')]).to.eql([false, undefined, 1]);
    infra.put('nodes', aNode({ name: 'h1', labels: { [ZONE]: 'a' } }));
    await clock.tick();
    expect([zone(), await metric('kubevirt_ccm_topology_drift_nodes')]).to.eql(['a', 0]);
    expect(
      events()
        .map(({ reason }) => reason)
        .slice(0, 2),
    ).to.eql(['HostUnreadable', 'InitializedWithoutHost']);
  });

  it('does not let an old Node go without its zone because hosts arrive just after VMIs', async () => {
    const { infra, clock, start, tainted, zone } = setUp();
    infra.intercept = refuse(500, /./);
    await start();
    await clock.tick(600_000);
    infra.intercept = refuse(500, /\/nodes/);
    for (let step = 0; step < 300 && !infra.watches.some(({ plural }) => plural === VMIS); step++) await clock.tick(10);
    expect(tainted()).to.equal(true);
    infra.intercept = () => undefined;
    await clock.tick(3000);
    expect([tainted(), zone()]).to.eql([false, 'a']);
  });

  it('says why after 5 s, keeps the age growing, and remembers a slow clearing for 15 minutes', async () => {
    const { infra, clock, start, metric, events } = setUp();
    infra.delete(VMIS, 'w1');
    await start();
    await clock.tick(4900);
    expect(events()).to.eql([]);
    await clock.tick(55_100);
    expect(events().map(({ reason }) => reason)).to.eql(['VMINotFound']);
    expect(await metric('kubevirt_ccm_oldest_uninitialized_node_age_seconds')).to.equal(60);
    infra.put(VMIS, aVmi());
    await clock.tick(899_000);
    expect(await metric('kubevirt_ccm_slowest_taint_removal_seconds')).to.equal(60);
    await clock.tick(2000);
    expect(await metric('kubevirt_ccm_slowest_taint_removal_seconds')).to.equal(0);
  });

  for (const [cause, change, advice] of [
    ['a host that no longer exists', ({ infra }) => infra.delete('nodes', 'h1'), 'host no longer exists'],
    [
      'a providerID that names no VMI',
      ({ tenant }) => tenant.edit('nodes', 'w1', { spec: { providerID: 'kubevirt://x' } }),
      'providerID names no VMI',
    ],
    [
      'a zone where the host has none',
      ({ infra, tenant }) => {
        infra.put('nodes', aNode({ name: 'h1' }));
        tenant.put('nodes', aNode({ labels: { [ZONE]: 'own' } }));
        tenant.edit('nodes', 'w1', { metadata: { annotations: { 'ccm.kubevirt.io/labels': ZONE } } });
      },
      'has no value for',
    ],
  ] as const) {
    it(`gives advice that fits ${cause}`, async () => {
      const world = setUp({ topology: { onMigration: 'report' } });
      change(world);
      await world.start();
      await world.clock.tick(6000);
      expect(world.events()[0].message).to.include(advice).and.not.include('afresh');
    });
  }

  it('initialises on a standby after the delay, and does nothing else there', async () => {
    const { infra, clock, start, tainted, zone } = setUp({}, { leading: false });
    await start();
    await clock.tick(1990);
    expect(tainted()).to.equal(true);
    await clock.tick(20);
    infra.edit('nodes', 'h1', { metadata: { labels: { [ZONE]: 'b' } } });
    await clock.tick(60_000);
    expect([tainted(), zone()]).to.eql([false, 'a']);
  });

  for (const code of [403, 500]) {
    it(`does not let a ${code} for its addresses hold a Node's taint`, async () => {
      const { tenant, clock, start, tainted } = setUp();
      tenant.intercept = refuse(code, /\/status/);
      await start();
      await clock.tick(10);
      expect(tainted()).to.equal(false);
    });
  }

  it('does not call a Node initialised while admission puts its taint back, and clears it afterwards', async () => {
    const { infra, tenant, start, clock, metric, events } = virtualTenant();
    infra.put('nodes', aNode({ name: 'h1' }));
    infra.put('virtualmachineinstances', aVmi());
    tenant.put('nodes', aNode({ taints: [TAINT], ips: ['10.1.0.1'] }));
    tenant.intercept = ({ method, path }) =>
      method === 'PATCH' && path.endsWith('/w1') && { ...tenant.get('nodes', 'w1') };
    await start();
    await clock.tick(10_000);
    expect(await metric('node_controller_cloud_provider_taint_removal_delay_seconds_count')).to.equal(0);
    expect(events().map(({ reason }) => reason)).to.eql(['WriteFailed']);
    expect(events()[0].message).to.include('still has the taint');
    tenant.intercept = () => undefined;
    await clock.tick(3000);
    expect(tenant.get('nodes', 'w1').spec.taints).to.eql([]);
  });

  for (const [delay, outcome, waits] of [
    ['2s', 'finishes', false],
    ['0s', 'gives up', true],
  ] as const) {
    it(`${outcome} a slow initialisation when it loses the Lease, with --standby-init-delay=${delay}`, async () => {
      const flags = ['--leader-elect=true', `--standby-init-delay=${delay}`];
      const { tenant, clock, start, tainted } = setUp({}, { flags });
      tenant.intercept = ({ path }) => (path.endsWith('/w1/status') ? sleep(clock, 1000, NEVER) : undefined);
      await start();
      const spec = { holderIdentity: 'another', leaseDurationSeconds: 1e6 };
      tenant.edit('leases', 'cloud-controller-manager', { spec });
      await clock.tick(1000);
      expect(tainted()).to.equal(waits);
    });
  }

  it('clears a Node within 3 s of the end of a long refusal', async () => {
    const { tenant, clock, start, tainted, metric } = setUp();
    tenant.intercept = refuse(403, /^PATCH/);
    await start();
    await clock.tick(600_000);
    expect(await metric('kubevirt_ccm_uninitialized_nodes{reason="WriteFailed"}')).to.equal(1);
    tenant.intercept = () => undefined;
    await clock.tick(3000);
    expect(tainted()).to.equal(false);
  });

  it('reads a host in use once a minute with only get, and stops when it is no longer in use', async () => {
    const { infra, clock, start, zone } = setUp();
    const reads = () => infra.requests.filter(({ path }) => path.endsWith('/nodes/h1')).length;
    infra.intercept = withoutList(() => true);
    await start();
    infra.edit('nodes', 'h1', { metadata: { labels: { [ZONE]: 'b' } } });
    await clock.tick(59_000);
    expect([zone(), reads()]).to.eql(['a', 1]);
    await clock.tick(1000);
    infra.delete(VMIS, 'w1');
    await clock.tick(300_000);
    expect([zone(), reads()]).to.eql(['b', 2]);
  });

  it('slows to one try a minute when even get is refused, and keeps the zone meanwhile', async () => {
    const { infra, clock, start, zone } = setUp();
    infra.intercept = withoutList(() => clock.now() < 1000);
    await start();
    await clock.tick(180_000);
    const before = infra.calls.length;
    await clock.tick(300_000);
    expect([zone(), infra.calls.length - before]).to.eql(['a', 5]);
  });

  it('falls back on single reads even if the server will not say what we may do', async () => {
    const { infra, start, zone } = setUp();
    infra.intercept = refuse(403, /^POST|\/nodes\?/);
    await start();
    expect(zone()).to.equal('a');
  });

  it('goes by the hosts that it last saw while the infra cluster refuses everything', async () => {
    const { infra, tenant, clock, start, zone } = setUp();
    tenant.delete('nodes', 'w1');
    await start();
    infra.intercept = refuse(403, /./);
    infra.cutWatches();
    await clock.tick(120_000);
    tenant.put('nodes', aNode({ taints: [TAINT] }));
    await clock.tick();
    expect(zone()).to.equal('a');
  });

  it('is not held up by Nodes whose fields have the wrong types', async () => {
    const { tenant, start, zone, warnings } = setUp();
    const faults = [{ taints: 'x' }, { taints: [null] }, { providerID: 7 }, { labels: { [ZONE]: {} } }, { ips: [7] }];
    for (const [index, fields] of faults.entries()) tenant.put('nodes', aNode({ name: `bad-${index}`, ...fields }));
    await start();
    expect([zone(), warnings().length]).to.eql(['a', faults.length]);
  });

  it('does not put back an old zone from a cache that has lost its server', async () => {
    const { infra, tenant, clock, start, zone } = setUp();
    infra.put('nodes', aNode({ name: 'h2', labels: { [ZONE]: 'b' } }));
    await start();
    infra.intercept = refuse(503, /./);
    infra.cutWatches();
    await clock.tick();
    infra.put(VMIS, aVmi({ host: 'h2' }));
    tenant.edit('nodes', 'w1', { metadata: { labels: { [ZONE]: 'b', [BETA_ZONE]: 'b' } } });
    await clock.tick();
    const before = tenant.calls.length;
    await clock.tick(60_000);
    infra.intercept = () => undefined;
    await clock.tick(60_000);
    expect([zone(), tenant.calls.length]).to.eql(['b', before]);
  });

  it('reads a host by itself while a list that failed once is slow', async () => {
    const { infra, clock, start, zone } = setUp();
    infra.intercept = refuse(503, /./);
    await start();
    await clock.tick(600_000);
    infra.intercept = ({ path }) => path.includes('/nodes?') && new Promise(() => undefined);
    await clock.tick(3500);
    expect(zone()).to.equal('a');
  });

  it("does not fall back on the watch's old copy of a host that has since been deleted", async () => {
    const { infra, clock, start, zone } = setUp();
    await start();
    infra.intercept = withoutList(() => true);
    infra.cutWatches();
    infra.edit('nodes', 'h1', { metadata: { labels: { [ZONE]: 'c' } } });
    await clock.tick(1000);
    infra.delete('nodes', 'h1');
    await clock.tick(120_000);
    expect(zone()).to.equal('c');
  });

  it('renews a watch that only looks alive once a Node has waited 5 s for it', async () => {
    const { infra, clock, start, tainted } = setUp();
    infra.delete(VMIS, 'w1');
    await start();
    infra.watches = [];
    infra.put(VMIS, aVmi());
    await clock.tick(4900);
    expect(tainted()).to.equal(true);
    await clock.tick(1300);
    expect(tainted()).to.equal(false);
  });

  for (const [key, outcome] of [
    ['rack', 'gives up a copied label'],
    [ZONE, 'slows down over a zone'],
  ]) {
    it(`${outcome} that another controller keeps changing back`, async () => {
      const { infra, tenant, clock, start, node, events, metric } = setUp({ host: { labels: ['rack'] } });
      infra.edit('nodes', 'h1', { metadata: { labels: { rack: '1' } } });
      await start();
      let rounds = 0;
      for (let second = 0; second < 100; second++) {
        if (node().metadata.labels[key] !== 'theirs') rounds++;
        tenant.edit('nodes', 'w1', { metadata: { labels: { [key]: 'theirs' } } });
        await clock.tick(1000);
      }
      expect([rounds, await metric('kubevirt_ccm_topology_drift_nodes')]).to.eql([key === ZONE ? 11 : 6, 1]);
      expect(events().map(({ reason }) => reason)).to.include('LabelsContested');
    });
  }

  it("wakes only the Nodes concerned by a VMI's or a host's change", async () => {
    const { infra, tenant, clock, start, metric } = setUp();
    infra.put('nodes', aNode({ name: 'h2' }));
    for (const name of ['w2', 'w3']) {
      infra.put(VMIS, aVmi({ name, host: 'h2', interfaces: [{ name: 'default', ipAddress: `10.1.0.${name[1]}` }] }));
      tenant.put('nodes', aNode({ name }));
    }
    await start();
    await clock.tick(60_000);
    const woken = async (change) => {
      const adds = () => metric('workqueue_adds_total{name="node"}');
      const before = await adds();
      change();
      await clock.tick();
      return (await adds()) - before;
    };
    const heartbeat = {
      metadata: { annotations: { 'kubevirt.io/heartbeat': 'now' } },
      status: { conditions: [{ type: 'Ready', status: 'True', lastHeartbeatTime: 'now' }] },
    };
    expect(await woken(() => infra.edit('nodes', 'h2', heartbeat))).to.equal(0);
    expect(await woken(() => infra.edit('nodes', 'h2', { metadata: { labels: { uncopied: 'x' } } }))).to.equal(2);
    expect(await woken(() => infra.edit('nodes', 'h2', { metadata: { labels: { [REGION]: 'x' } } }))).to.equal(4);
    expect(await woken(() => infra.edit(VMIS, 'w2', { status: { phase: 'Failed' } }))).to.equal(1);
  });

  it('clears a waiting Node ahead of a backlog of backfills', async () => {
    const { infra, tenant, start } = setUp();
    for (let index = 0; index < 50; index++) {
      infra.put(VMIS, aVmi({ name: `old-${index}`, interfaces: [{ name: 'default', ipAddress: `10.2.0.${index}` }] }));
      tenant.put('nodes', aNode({ name: `old-${index}` }));
    }
    tenant.delete('nodes', 'w1');
    tenant.put('nodes', aNode({ taints: [TAINT] }));
    await start();
    const patches = tenant.calls.filter(({ method }) => method === 'PATCH');
    expect([patches[0].path, patches.length]).to.eql(['/api/v1/nodes/w1/status', 102]);
  });

  it('makes no request but watches in an idle hour', async () => {
    const { infra, tenant, clock, start } = setUp();
    infra.watchSeconds = tenant.watchSeconds = 70;
    await start();
    const before = [infra.calls.length, tenant.calls.length];
    await clock.tick(3_600_000);
    expect([infra.calls.length, tenant.calls.length]).to.eql(before);
  });
});
