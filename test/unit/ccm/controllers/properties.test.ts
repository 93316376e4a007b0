import { expect } from 'chai';
import fc from 'fast-check';
import { maintained, maintenanceFor, planFor, synced } from '../../support/apply.ts';
import { aNode, aVmi, BETA_ZONE, MISSING, onHostThatIs, placed, REGION, TAINT, ZONE } from '../../support/builders.ts';
import { virtualTenant } from '../../support/tenant.ts';

const RUNS = { seed: 20_260_101, numRuns: 400 };
const PLAIN_KEYS = ['rack', 'a.io/x', 'constructor', 'kubernetes.io/hostname', 'node.kubernetes.io/instance-type'];
const value = fc.constantFrom('a', 'b', '');
const labelsOf = (keys: string[]) => fc.dictionary(fc.constantFrom(...keys), value, { noNullPrototype: true });
const labels = labelsOf([...PLAIN_KEYS, ZONE, BETA_ZONE, REGION]);
const taints = fc.uniqueArray(
  fc.record(
    {
      key: fc.constantFrom('gpu', 'a.io/x', 'node.kubernetes.io/not-ready'),
      value,
      effect: fc.constantFrom('NoSchedule', 'NoExecute'),
    },
    { noNullPrototype: true },
  ),
  { selector: ({ key, effect }) => key + effect },
);
const addresses = fc.shuffledSubarray(['10.1.0.1', '10.1.0.2', 'fd00::1']);
const patterns = fc.subarray(['*', 'a.io/*', 'rack', 'gpu']);

const nodes = (withLabels = labels) =>
  fc
    .record({
      labels: withLabels,
      taints,
      ips: addresses,
      unschedulable: fc.boolean(),
      fresh: fc.boolean(),
      nodeIP: addresses,
    })
    .map(({ fresh, nodeIP, ...fields }) =>
      aNode({
        ...fields,
        taints: fresh ? [TAINT, ...fields.taints] : fields.taints,
        annotations: { 'alpha.kubernetes.io/provided-node-ip': nodeIP.slice(0, 2).join() },
      }),
    );
const instance = fc.record({
  addresses,
  type: fc.constantFrom(undefined, 'small'),
  eviction: fc.constantFrom(undefined, 'stops', 'migrates'),
});
const known = fc
  .tuple(labels, instance, fc.record({ taints, cordoned: fc.boolean() }))
  .map((sharedCaches) => placed(...sharedCaches));
const unknown = fc.constantFrom(
  MISSING,
  onHostThatIs('pending'),
  onHostThatIs('unreadable'),
  placed({}, { host: undefined }),
);
const lookups = fc.oneof(known, known, unknown);
const settings = fc.record({
  instancesV2: fc.record({ zoneAndRegionEnabled: fc.boolean() }),
  topology: fc.record({
    onMigration: fc.constantFrom('follow', 'report'),
    backfill: fc.boolean(),
    defaultRegion: value,
  }),
  host: fc.record({ labels: patterns, taints: patterns, exposeName: fc.boolean() }),
});
const maintenance = fc.record({
  action: fc.constantFrom('none', 'report', 'taint', 'cordon', 'drain'),
  taintKey: fc.constantFrom('m1', 'm2', 'gpu'),
});
const history = fc.array(fc.tuple(lookups, settings, fc.boolean()), { minLength: 1, maxLength: 5 });

describe('for any Node, hosts and settings', () => {
  it('applying a plan leaves an empty plan', () => {
    const property = fc.property(nodes(), history, (start, steps) => {
      steps.reduce((node, step) => {
        const after = synced(node, ...step);
        const { patch, addresses } = planFor(after, ...step);
        expect({ patch, addresses }).to.eql({ patch: undefined, addresses: undefined });
        return after;
      }, start);
    });
    fc.assert(property, RUNS);
  });

  it('what we do not own never changes', () => {
    const property = fc.property(nodes(labelsOf(PLAIN_KEYS)), history, (start, steps) => {
      const end = steps.reduce((node, step) => synced(node, ...step), start);
      expect(Object.entries(end.metadata.labels)).to.include.deep.members(Object.entries(start.metadata.labels));
      expect(end.spec.taints).to.include.deep.members(start.spec.taints.filter((taint) => taint !== TAINT));
      expect(end.status.addresses).to.deep.include({ type: 'Hostname', address: 'w1' });
    });
    fc.assert(property, RUNS);
  });

  it('an unknown place removes nothing', () => {
    const property = fc.property(nodes(), known, unknown, settings, (start, before, after, config) => {
      const node = synced(start, { ...before, instance: { ...before.instance, type: undefined } }, config);
      const end = synced(node, after, config);
      expect([end.metadata.labels, end.spec, end.status]).to.eql([node.metadata.labels, node.spec, node.status]);
    });
    fc.assert(property, RUNS);
  });

  it('maintenance settles in one step, and switching it off restores the Node', () => {
    const property = fc.property(nodes(), fc.array(fc.tuple(lookups, maintenance)), (start, steps) => {
      const during = steps.reduce((node, step) => {
        const after = maintained(node, ...step);
        expect(maintenanceFor(after, ...step).patch).to.equal(undefined);
        return after;
      }, start);
      const end = maintained(during, MISSING, { action: 'none' });
      expect({ ...end, spec: { unschedulable: false, ...end.spec } }).to.eql(start);
    });
    fc.assert(property, RUNS);
  });
});

describe('for any order of events', () => {
  const VMIS = 'virtualmachineinstances';
  const host = (name: string, zone: string, rack?: string) =>
    aNode({ name, labels: { [ZONE]: zone, ...(rack && { rack }) } });
  const at = (ipAddress: string) => [{ name: 'default', ipAddress }];
  /** Each object's own changes keep their order; the objects' streams interleave. */
  const streams = [
    [({ infra }) => infra.put('nodes', host('h1', 'a', 'r1'))],
    [({ infra }) => infra.put('nodes', host('h2', 'b', 'r2')), ({ infra }) => infra.put('nodes', host('h2', 'c'))],
    [
      ({ infra }) => infra.put(VMIS, aVmi({ host: '', phase: 'Pending', interfaces: [] })),
      ({ infra }) => infra.put(VMIS, aVmi({ interfaces: at('10.1.0.1') })),
      ({ infra }) => infra.put(VMIS, aVmi({ host: 'h2', interfaces: at('10.2.0.1') })),
    ],
    [
      ({ tenant }) => tenant.put('nodes', aNode({ taints: [TAINT] })),
      ({ tenant }) => tenant.edit('nodes', 'w1', { metadata: { labels: { own: 'x' } } }),
    ],
    [(world) => world.start()],
    [({ infra }) => infra.cutWatches(), ({ infra }) => infra.compact(), ({ tenant }) => tenant.cutWatches()],
  ];
  const turns = streams.flatMap((stream, index) => stream.map(() => index));
  const orders = fc.shuffledSubarray(turns, { minLength: turns.length });
  const pauses = fc.array(fc.constantFrom(undefined, 0, 1000), { minLength: turns.length });

  it('the Node ends in the same state', async () => {
    const property = fc.asyncProperty(orders, pauses, async (order, waits) => {
      const world = virtualTenant({ host: { labels: ['rack'] } });
      const remaining = streams.map((stream) => [...stream]);
      for (const [step, index] of order.entries()) {
        await remaining[index].shift()(world);
        if (waits[step] !== undefined) await world.clock.tick(waits[step]);
      }
      await world.clock.tick(10_000);
      world.end.abort();
      const { metadata, spec, status } = world.tenant.get('nodes', 'w1');
      expect([metadata.labels, spec, status.addresses[0].address]).to.eql([
        { own: 'x', [ZONE]: 'c', [BETA_ZONE]: 'c' },
        { providerID: 'kubevirt://w1', taints: [] },
        '10.2.0.1',
      ]);
    });
    await fc.assert(property, { ...RUNS, numRuns: 150 });
  });
});
