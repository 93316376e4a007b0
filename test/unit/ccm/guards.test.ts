import { expect } from 'chai';
import { sleep } from '../../../informers/clock.ts';
import { aNode, aVmi, BETA_ZONE, CLUSTER, refuse, TAINT, ZONE } from '../support/builders.ts';
import { virtualTenant } from '../support/tenant.ts';

// Each test fails if one check before a deletion, an eviction or a correction is taken away.

const [VMIS, VMS] = ['virtualmachineinstances', 'virtualmachines'];

/** Breaks one watch, and keeps it broken. Single reads and writes still work. */
async function blind(world, side: 'infra' | 'tenant', plural: string) {
  world[side].intercept = refuse(503, new RegExp(`/${plural}\\?`));
  world[side].cutWatches(undefined, plural);
  await world.clock.tick();
}

describe('the deletion of a Node', () => {
  async function setUp() {
    const world = virtualTenant();
    world.tenant.put('nodes', aNode({ ready: false, providerID: 'kubevirt://w1' }));
    world.infra.put(VMIS, aVmi());
    await world.start();
    return { ...world, kept: () => world.tenant.get('nodes', 'w1') !== undefined };
  }

  for (const [side, plural] of [
    ['infra', VMS],
    ['infra', VMIS],
    ['tenant', 'nodes'],
  ] as const) {
    it(`waits while the ${side} cache of ${plural} is stale`, async () => {
      const world = await setUp();
      world.infra.delete(VMIS, 'w1');
      await blind(world, side, plural);
      await world.clock.tick(60_000);
      expect(world.kept()).to.equal(true);
      world[side].intercept = () => undefined;
      await world.clock.tick(15_000);
      expect(world.kept()).to.equal(false);
    });
  }

  for (const plural of [VMIS, VMS]) {
    it(`is called off by a live read of ${plural} that the cache has missed`, async () => {
      const { infra, clock, signal, served, kept } = await setUp();
      infra.delete(VMIS, 'w1');
      infra.watches = [];
      infra.put(plural, aVmi());
      expect(await served.cloud.instances.confirmGone('kubevirt://w1', signal)).to.equal(undefined);
      await clock.tick(60_000);
      expect(kept()).to.equal(true);
    });
  }

  it('is held when a restore takes its VMI away', async () => {
    const world = virtualTenant();
    const { infra, tenant, clock } = world;
    const restore = infra.backUp();
    infra.put(VMIS, aVmi());
    tenant.put('nodes', aNode({ ready: false, providerID: 'kubevirt://w1' }));
    await world.start();
    restore();
    infra.cutWatches();
    await clock.tick(60_000);
    expect(await world.metric('kubevirt_ccm_node_deletions_held')).to.equal(1);
  });
});

describe('a drain', () => {
  const aPod = (name: string) => ({ metadata: { name, namespace: 'default' }, spec: { nodeName: 'w1' } });

  function setUp({ labels = { [CLUSTER]: 'blue' }, runStrategy = 'Always' } = {}) {
    const maintenance = { action: 'drain', deleteVMIAfterDrain: true };
    const world = virtualTenant({ maintenance }, { flags: ['--cluster-name=blue'] });
    const { infra, tenant } = world;
    infra.put('nodes', aNode({ name: 'h1' }));
    infra.put(VMS, { metadata: { name: 'w1' }, spec: { runStrategy } });
    infra.put(VMIS, aVmi({ labels, spec: { evictionStrategy: 'External' }, evacuationNodeName: 'h1' }));
    tenant.put('nodes', aNode());
    tenant.put('pods', aPod('p'));
    const evictions = () => tenant.calls.filter(({ path }) => path.endsWith('/eviction')).length;
    return { ...world, evictions, kept: () => infra.get(VMIS, 'w1') !== undefined };
  }

  /** A drain that a disruption budget holds up. */
  async function blocked() {
    const world = setUp();
    world.tenant.intercept = refuse(429, /eviction/);
    await world.start();
    await world.clock.tick(5000);
    return world;
  }

  it('evicts the Pods, and then deletes the VMI', async () => {
    const { start, clock, evictions, kept } = setUp();
    await start();
    await clock.tick(5000);
    expect([evictions(), kept()]).to.eql([1, false]);
  });

  for (const [side, plural] of [
    ['tenant', 'pods'],
    ['infra', VMIS],
  ] as const) {
    it(`evicts nothing while the cache of ${plural} is stale`, async () => {
      const world = await blocked();
      await blind(world, side, plural);
      const before = world.evictions();
      await world.clock.tick(60_000);
      expect([world.evictions(), world.kept()]).to.eql([before, true]);
    });
  }

  it('sends none of the evictions that were waiting their turn once the cache of Pods is stale', async () => {
    const world = setUp();
    const { tenant, clock, signal } = world;
    for (let index = 0; index < 20; index++) tenant.put('pods', aPod(`p${index}`));
    tenant.intercept = ({ path }) => (path.endsWith('/eviction') ? sleep(clock, 1000, signal) : undefined);
    await world.start();
    const underWay = world.evictions();
    await blind(world, 'tenant', 'pods');
    await clock.tick(10_000);
    expect([underWay, world.evictions()]).to.eql([8, 8]);
  });

  it('says that it is blocked when Pods cannot be read for a minute, and goes on when they can', async () => {
    const { tenant, start, clock, metric, kept } = setUp();
    tenant.intercept = refuse(500, /\/pods\?/);
    await start();
    await clock.tick(50_000);
    expect(await metric('kubevirt_ccm_drains_blocked')).to.equal(0);
    await clock.tick(15_000);
    expect(await metric('kubevirt_ccm_drains_blocked')).to.equal(1);
    tenant.intercept = () => undefined;
    await clock.tick(10_000);
    expect(kept()).to.equal(false);
  });

  it('keeps the VMI while the cache of Nodes is stale', async () => {
    const world = await blocked();
    await blind(world, 'tenant', 'nodes');
    await world.clock.tick(60_000);
    expect([world.tenant.get('pods', 'p'), world.kept()]).to.eql([undefined, true]);
  });

  it('keeps the VMI for a Pod that arrives as the Node is marked drained', async () => {
    const { tenant, start, clock, kept } = setUp();
    tenant.delete('pods', 'p');
    tenant.intercept = (request) => {
      if (
        request.path.endsWith('/status') &&
        tenant.watches.some(({ plural }) => plural === 'pods') &&
        !tenant.get('pods', 'late')
      ) {
        tenant.put('pods', aPod('late'));
      }
      refuse(429, /eviction/)(request);
    };
    await start();
    await clock.tick(60_000);
    expect([tenant.get('pods', 'late') !== undefined, kept()]).to.eql([true, true]);
  });

  for (const [why, given] of Object.entries({
    "lacks this cluster's label": { labels: {} },
    'would not be started again': { runStrategy: 'Manual' },
  })) {
    it(`keeps a VMI that ${why}`, async () => {
      const { start, clock, kept, events } = setUp(given);
      await start();
      await clock.tick(5000);
      expect([kept(), events().at(-1).reason]).to.eql([true, 'VMIKept']);
    });
  }

  it('keeps the VMI when only a leftover Node that names it is drained', async () => {
    const world = await blocked();
    world.tenant.put('nodes', aNode({ name: 'leftover', providerID: 'kubevirt://w1' }));
    await world.clock.tick(5000);
    expect([world.kept(), world.events().at(-1).reason]).to.eql([true, 'VMIKept']);
  });
});

describe("a Node's zone", () => {
  function setUp(config = {}) {
    const world = virtualTenant(config);
    for (const [name, zone] of [
      ['h1', 'a'],
      ['h2', 'b'],
    ])
      world.infra.put('nodes', aNode({ name, labels: { [ZONE]: zone } }));
    world.infra.put(VMIS, aVmi());
    world.tenant.put('nodes', aNode({ taints: [TAINT] }));
    return { ...world, zone: (name = 'w1') => world.tenant.get('nodes', name).metadata.labels[ZONE] };
  }

  for (const plural of [VMIS, 'nodes']) {
    it(`is not put back from a stale infra cache of ${plural}`, async () => {
      const world = setUp();
      await world.start();
      await blind(world, 'infra', plural);
      world.tenant.edit('nodes', 'w1', { metadata: { labels: { [ZONE]: 'b', [BETA_ZONE]: 'b' } } });
      await world.clock.tick(10_000);
      expect(world.zone()).to.equal('b');
    });
  }

  it('is written in turn with maintenance, so that neither meets a conflict', async () => {
    const { infra, tenant, start, clock, zone } = setUp({ maintenance: { action: 'cordon' } });
    infra.edit('nodes', 'h2', { spec: { unschedulable: true } });
    await start();
    const before = tenant.calls.length;
    infra.put(VMIS, aVmi({ host: 'h2' }));
    await clock.tick(1000);
    const reads = tenant.calls.slice(before).filter(({ method, path }) => method === 'GET' && path.endsWith('/w1'));
    expect([zone(), tenant.get('nodes', 'w1').spec.unschedulable, reads]).to.eql(['b', true, []]);
  });

  it('comes from a new read of a polled host, never from one made before its VMI landed', async () => {
    const { infra, tenant, start, clock, zone } = setUp();
    infra.intercept = (request) => {
      if (request.method === 'POST') return { status: { allowed: false } };
      refuse(403, /\/nodes\?/)(request);
      return sleep(clock, 100, new AbortController().signal);
    };
    await start();
    await clock.tick(1000);
    infra.edit('nodes', 'h1', { metadata: { labels: { [ZONE]: 'c' } } });
    infra.put(VMIS, aVmi({ name: 'w2' }));
    tenant.put('nodes', aNode({ name: 'w2', taints: [TAINT] }));
    await clock.tick(50);
    expect(zone('w2')).to.equal(undefined);
    await clock.tick(100);
    expect(zone('w2')).to.equal('c');
  });
});
