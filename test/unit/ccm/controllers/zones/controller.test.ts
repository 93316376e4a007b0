import { expect } from 'chai';
import { surveyStranded } from '../../../../../ccm/commands/stranded.ts';
import { foresee } from '../../../../../ccm/controllers/zones/ahead.ts';
import { Effort } from '../../../../../ccm/scheduling/effort.ts';
import { lostSpread } from '../../../../../ccm/scheduling/lost-spread.ts';
import { tenantNodes } from '../../../../../ccm/state/nodes.ts';
import { tenantWorkloads } from '../../../../../ccm/state/workload-caches.ts';
import { tenantStranding } from '../../../../../ccm/state/stranding.ts';
import { ApiError } from '../../../../../informers/api/errors.ts';
import { MemoryBudget } from '../../../../../informers/cache/memory-budget.ts';
import { sleep } from '../../../../../informers/clock.ts';
import { aNode, refuse, TAINT, ZONE } from '../../../support/builders.ts';
import { RACK, requires, shuns, spreads, uses, zonedTenant } from './builders.ts';

const MINUTE = 60_000;

describe('zone-controller', () => {
  let t: ReturnType<typeof zonedTenant>;
  const setUp = (config = {}, options = {}) => {
    t = zonedTenant(['a1', 'a2', 'b1', 'c1'], config, options);
    t.worker('w1', 'a1');
    t.worker('w2', 'b1');
  };
  beforeEach(() => setUp());
  afterEach(() => t.end.abort());

  const counts = async () => [
    await t.metric('kubevirt_ccm_stranded_pods'),
    await t.metric('kubevirt_ccm_stranded_volumes'),
  ];
  const told = (reason: string) => t.events().filter((event) => event.reason === reason);
  const lists = () => t.tenant.calls.filter(({ path }) => /pods|persistentvolumes/.test(path));
  const needsZone = (node: string, zone: string) => t.served.sharedCaches.built(tenantStranding).needsZone(node, zone);
  const beginMigration = async (name: string, targetNode: string) => {
    t.infra.edit('virtualmachineinstances', name, { status: { migrationState: { targetNode } } });
    await t.clock.tick(100);
  };

  it('lists once, and then only watches', async () => {
    t.pod('db-0', 'w1', { ...uses('data'), nodeSelector: { [ZONE]: 'a' } });
    t.volume('data', 'a');
    await t.start();
    expect(await counts()).to.eql([0, 0]);
    expect(lists()).to.have.length(2);
    t.worker('w3', 'a2');
    t.tenant.put('nodes', aNode({ name: 'w4', taints: [TAINT] }));
    t.infra.put('virtualmachineinstances', {
      ...t.infra.get('virtualmachineinstances', 'w3'),
      metadata: { name: 'w4' },
    });
    t.tenant.edit('nodes', 'w1', { metadata: { labels: { own: 'x' } } });
    await t.move('w1', 'a2');
    await t.clock.tick(60 * MINUTE);
    expect(t.tenant.get('nodes', 'w4').metadata.labels[ZONE]).to.equal('a');
    expect(lists()).to.have.length(2);
  });

  it('warns of a stranded Pod and volume once, with the way out', async () => {
    t.worker('w3', 'a2');
    t.pod('web-0', 'w1', requires('a', 'c'));
    t.pod('db-0', 'w1', uses('data'));
    t.volume('data', 'a');
    await t.start();
    await t.move('w1', 'b1');
    await t.clock.tick(10 * MINUTE);
    expect(await counts()).to.eql([1, 1]);
    const [pod, volume, ...more] = told('ZoneMismatch');
    expect(more).to.eql([]);
    expect(volume).to.include({ persistentvolumeclaim: 'shop/data' });
    expect(volume.message).to.match(/needs zone a, but Node w1 has zone b.*Delete Pod db-0/);
    expect(pod).to.include({ pod: 'shop/web-0' });
    expect(pod.message).to.match(/needs zone a or c, but its Node w1 has zone b.*Delete Pod web-0/);
  });

  describe("with only a tainted Node left in a volume's zone", () => {
    beforeEach(() => {
      t.worker('w3', 'a2');
      t.taint('w3');
      t.volume('data', 'a');
    });

    it('does not advise deleting the Pod', async () => {
      t.pod('db-0', 'w1', uses('data'));
      await t.start();
      await t.move('w1', 'b1');
      expect(told('ZoneMismatch')[0].message).to.include('No Node fits').and.not.include('Delete');
    });

    for (const [cure, apply] of Object.entries({
      'the VM comes back': () => t.move('w1', 'a1'),
      'the Pod goes': () => t.tenant.delete('pods', 'db-0'),
      'the Pod is placed': () => t.tenant.edit('pods', 'db-0', { spec: { nodeName: 'w3' } }),
    })) {
      it(`counts the volume of a Pending Pod until ${cure}`, async () => {
        t.pod('db-0', '', uses('data'));
        await t.start();
        expect(await counts()).to.eql([0, 0]);
        await t.move('w1', 'b1');
        await t.clock.tick(MINUTE);
        expect(await counts()).to.eql([0, 1]);
        await apply();
        await t.clock.tick(MINUTE);
        expect(await counts()).to.eql([0, 0]);
      });
    }

    for (const [key, count] of [
      ['dedicated', 1],
      ['node.kubernetes.io/unschedulable', 0],
    ] as const) {
      it(`counts ${count} at the start of its term for a Pending Pod, if the taint is ${key}`, async () => {
        t.tenant.delete('nodes', 'w1');
        t.taint('w3', key);
        t.pod('db-0', '', uses('data'));
        await t.start();
        expect(await counts()).to.eql([0, count]);
      });
    }
  });

  for (const [what, spec, count, name] of [
    ['Pod', requires('a'), [1, 0], 'db-0'],
    ['volume', uses('data'), [0, 1], 'data'],
  ] as const) {
    describe(`when a stranded ${what} has no Node to go to`, () => {
      const strand = async (kind?: string) => {
        t.worker('w3', 'a2');
        t.taint('w3');
        t.volume('data', 'a');
        t.pod('db-0', 'w1', spec, kind);
        await t.start();
        await t.move('w1', 'b1');
      };
      const staysCounted = async (seconds: number) => {
        for (let i = 0; i < seconds; i += 5) {
          await t.clock.tick(5000);
          expect([await counts(), needsZone('w1', 'a')]).to.eql([count, 'yes']);
        }
      };
      const shown = async () => {
        const look = { tenant: t.served, warnings: [], timeout: 10_000, clock: t.clock };
        const survey = surveyStranded(look);
        await t.clock.tick();
        return (await survey).rows.map((row) => row.name);
      };

      for (const [how, begin] of Object.entries({
        'is deleted': () => t.tenant.edit('pods', 'db-0', { metadata: { deletionTimestamp: 'now' } }),
        'loses its Node': () => t.tenant.delete('nodes', 'w1'),
      })) {
        it(`is counted and shown without a gap when the Pod ${how}, until its successor fits`, async () => {
          await strand();
          begin();
          await staysCounted(90);
          expect(await shown()).to.eql([name]);
          t.tenant.delete('pods', 'db-0');
          await staysCounted(10);
          t.pod('db-0', '', spec);
          await staysCounted(90);
          expect(await shown()).to.eql([name]);
          expect(told('ZoneMismatch').at(-1).message).to.match(/needs zone a, so .* start\. No Node fits/);
          t.worker('w4', 'a2');
          await t.clock.tick(100);
          expect([await counts(), await shown()]).to.eql([[0, 0], []]);
        });
      }

      for (const [kind, within] of [
        ['StatefulSet', MINUTE],
        ['Pod', 100],
      ] as const) {
        it(`is counted for ${within} ms at most once a ${kind} has gone for good`, async () => {
          await strand(kind);
          t.tenant.delete('pods', 'db-0');
          await t.clock.tick(within);
          expect(await counts()).to.eql([0, 0]);
        });
      }
    });
  }

  it('leaves out a Pending Pod that waits for something other than a move', async () => {
    t.taint('w1', 'node.kubernetes.io/unschedulable');
    t.pod('cordoned-0', '', requires('a'));
    t.pod('odd-0', '', { nodeSelector: { disk: 'ssd', [ZONE]: 'z' } });
    t.pod('agent-0', '', requires('z'), 'DaemonSet');
    await t.start();
    expect(await counts()).to.eql([0, 0]);
  });

  const CURES = {
    'the VM comes back': () => t.move('w1', 'a2'),
    'the Pod is deleted': () => t.tenant.delete('pods', 'web-0'),
    'the Pod is on its way out': () => t.tenant.edit('pods', 'web-0', { metadata: { deletionTimestamp: 'now' } }),
    'the kubelet fails the Pod': () => t.tenant.edit('pods', 'web-0', { status: { phase: 'Failed' } }),
    'the Node goes': () => t.tenant.delete('nodes', 'w1'),
    "a label of the tenant's own makes it fit": () =>
      t.tenant.edit('nodes', 'w1', { metadata: { labels: { ok: '' } } }),
    'the Pod goes while its watch is down': () => {
      t.tenant.cutWatches(new ApiError(410, {}), 'pods');
      t.tenant.delete('pods', 'web-0');
    },
  };
  for (const [cure, apply] of Object.entries(CURES)) {
    it(`stops counting when ${cure}`, async () => {
      const spec = requires('a');
      const { nodeSelectorTerms } = spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution;
      nodeSelectorTerms.push({ matchExpressions: [{ key: 'ok', operator: 'Exists', values: [] }] });
      t.worker('w3', 'a2');
      t.pod('web-0', 'w1', spec);
      await t.start();
      await t.move('w1', 'b1');
      expect(await counts()).to.eql([1, 0]);
      await apply();
      await t.clock.tick(1000);
      expect(await counts()).to.eql([0, 0]);
    });
  }

  it('counts at once a Pod or a volume that is made where it does not fit', async () => {
    await t.start();
    t.pod('web-0', 'w2', requires('a'));
    t.volume('data', 'z');
    await t.clock.tick();
    expect(await counts()).to.eql([1, 1]);
  });

  for (const phase of ['Running', 'Succeeded']) {
    it(`does not count the generic ephemeral volume of a ${phase} Pod`, async () => {
      t.pod('web-0', 'w1', { volumes: [{ name: 'scratch', ephemeral: {} }] });
      t.tenant.edit('pods', 'web-0', { status: { phase } });
      t.volume('web-0-scratch', 'a');
      await t.start();
      await t.move('w1', 'b1');
      expect([await counts(), told('ZoneMismatch')]).to.eql([[0, 0], []]);
    });
  }

  it('counts what it can judge beside what it cannot, and says what that is', async () => {
    const term = { matchExpressions: [{ key: ZONE, operator: 'Gt', values: ['1'] }] };
    const intricate = (count: number) => ({
      affinity: {
        nodeAffinity: {
          requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: Array(count).fill(term) },
        },
      },
    });
    for (let i = 0; i < 200; i++) t.worker(`n${i}`, 'a2');
    t.pod('hard-0', '', intricate(300));
    t.pod('long-0', '', intricate(1000));
    t.pod('web-0', 'w2', requires('a'));
    await t.start();
    await t.clock.tick(100);
    expect([await counts(), await t.metric('kubevirt_ccm_stranded_unknown')]).to.eql([[1, 0], 2]);
    expect(t.served.sharedCaches.built(tenantStranding).survey().unknown).to.have.members([
      'Pod shop/hard-0: the placement rules need more than 400,000 comparisons',
      'Pod shop/long-0: its labels or placement rules are too long to judge',
    ]);
    expect(needsZone('w1', 'c')).to.equal('blind');
  });

  it("cannot tell of a Pod whose Node's labels are too many to keep", async () => {
    const labels = Object.fromEntries(Array.from({ length: 2000 }, (_, i) => [`key${i}`, 'x']));
    t.worker('w3', 'b1', { labels });
    t.pod('web-0', 'w3', { nodeSelector: { [ZONE]: 'a', key1: 'x' } });
    await t.start();
    expect(await t.metric('kubevirt_ccm_stranded_unknown')).to.equal(1);
  });

  it('does not take a Node that is too large to keep for one that lacks a copied label', async () => {
    setUp({ host: { labels: [RACK] } });
    t.host('a1', { [RACK]: '1' });
    t.worker('w3', 'a1', { labels: { [RACK]: '1' } });
    t.tenant.edit('nodes', 'w3', { metadata: { annotations: { 'ccm.kubevirt.io/x': 'x'.repeat(70_000) } } });
    t.pod('web-0', 'w3', { nodeSelector: { [RACK]: '1' } });
    t.pod('db-0', 'w3', requires('b'));
    await t.start();
    expect([await counts(), await t.metric('kubevirt_ccm_stranded_unknown')]).to.eql([[1, 0], 1]);
  });

  describe('when judging is slow', () => {
    /** Each finding takes 20 ms from now on, so that it ends its slice. */
    function slowDown() {
      const [stranding, now] = [t.served.sharedCaches.built(tenantStranding), t.clock.now];
      let spent = 0;
      stranding.changes.subscribe(() => (spent += 20));
      t.clock.now = () => now() + spent;
      return stranding;
    }

    beforeEach(async () => {
      for (let i = 0; i < 40; i++) t.pod(`web-${i}`, 'w2', requires('a'));
      t.tenant.intercept = refuse(500, /pods/);
      await t.start();
    });

    async function untilListed() {
      const stranding = slowDown();
      t.tenant.intercept = () => undefined;
      for (let i = 0; i < MINUTE && stranding.findings.size === 0; i++) await t.clock.tick(1);
      return stranding;
    }

    it('gives way, and shows no count until all of a late list has been judged', async () => {
      const stranding = await untilListed();
      expect(stranding.findings.size).to.be.within(1, 5);
      expect((await counts())[0]).to.equal(undefined);
      await t.clock.tick(1000);
      expect(await counts()).to.eql([40, 0]);
    });

    it('comes to a count though a Node never stops changing', async () => {
      const stranding = await untilListed();
      for (let i = 0; i < 15; i++) {
        t.taint('w1', `key${i}`);
        await t.clock.tick(10);
      }
      expect([stranding.pending, await counts()]).to.eql([true, [40, 0]]);
    });
  });

  it('warns again when the same thing happens again', async () => {
    t.pod('web-0', 'w1', requires('a'));
    await t.start();
    for (const host of ['b1', 'a1', 'b1']) await t.move('w1', host);
    expect(told('ZoneMismatch')).to.have.length(2);
  });

  it('counts a volume that fits no Node until one fits, or it is deleted', async () => {
    t.volume('one', 'a');
    t.volume('two', 'a');
    await t.start();
    t.tenant.delete('nodes', 'w1');
    await t.clock.tick(100);
    expect(await counts()).to.eql([0, 2]);
    expect(told('ZoneMismatch')[0].message).to.include('No Node fits');
    t.tenant.delete('persistentvolumes', 'pv-one');
    await t.clock.tick(100);
    expect(await counts()).to.eql([0, 1]);
    t.worker('w3', 'a2');
    await t.clock.tick(100);
    expect(await counts()).to.eql([0, 0]);
  });

  it('finds what was stranded before its term, or on a Node that registers again', async () => {
    t.pod('web-0', 'w2', requires('a'));
    t.pod('web-1', 'w1', requires('a'));
    await t.start();
    expect(await counts()).to.eql([1, 0]);
    t.tenant.delete('nodes', 'w1');
    await t.move('w1', 'c1');
    t.tenant.put('nodes', aNode({ name: 'w1', taints: [TAINT] }));
    await t.clock.tick(100);
    expect(await counts()).to.eql([2, 0]);
  });

  it('looks at all Pods again after the tenant is restored from a backup', async () => {
    t.pod('web-0', 'w2', requires('a'));
    await t.start();
    const restore = t.tenant.backUp();
    t.tenant.delete('pods', 'web-0');
    for (let i = 0; i < 20; i++) t.tenant.edit('nodes', 'w1', { spec: { unschedulable: true } });
    await t.clock.tick(100);
    expect(await counts()).to.eql([0, 0]);
    restore();
    t.tenant.cutWatches();
    await t.clock.tick(MINUTE);
    expect(await counts()).to.eql([1, 0]);
  });

  it("leaves out what no move caused, and a DaemonSet's Pod", async () => {
    t.pod('odd-0', 'w1', { nodeSelector: { disk: 'ssd', [ZONE]: 'a' } });
    t.pod('agent-0', 'w1', requires('a'), 'DaemonSet');
    await t.start();
    await t.move('w1', 'b1');
    expect(await counts()).to.eql([0, 0]);
  });

  it("covers copied host labels, beside the tenant's own", async () => {
    setUp({ host: { labels: [RACK] } });
    t.host('a1', { [RACK]: '1' });
    t.host('a2', { [RACK]: '2' });
    t.worker('w1', 'a1', { labels: { disk: 'ssd' } });
    t.pod('web-0', 'w1', { nodeSelector: { [RACK]: '1', disk: 'ssd' } });
    await t.start();
    await t.clock.tick(100);
    expect(await counts()).to.eql([0, 0]);
    await t.move('w1', 'a2');
    expect(told('ZoneMismatch').at(-1).message).to.include(`needs ${RACK} 1, but its Node w1 has ${RACK} 2`);
  });

  it('follows a whole zone that is renamed and warns of no more than its limit', async () => {
    for (let i = 0; i < 20; i++) t.worker(`n${i}`, 'a2');
    for (let i = 0; i < 250; i++) t.pod(`web-${i}`, `n${i % 20}`, requires('a'));
    await t.start();
    t.host('a2', { [ZONE]: 'z' });
    await t.clock.tick(1000);
    expect(await counts()).to.eql([250, 0]);
    expect(new Set(told('ZoneMismatch').map(({ pod }) => pod)).size).to.equal(200);
  });

  it('tells the Pod that moved of a spread constraint or anti-affinity that it broke', async () => {
    t.worker('w3', 'a2');
    t.tenant.put('namespaces', { metadata: { name: 'shop', labels: { team: 'red' } } });
    for (const [i, node] of ['w1', 'w2'].entries()) t.pod(`web-${i}`, node, spreads('web'));
    t.pod('cache-0', 'w1');
    t.pod('db-0', 'w2', shuns('cache', ZONE, { namespaceSelector: { matchLabels: { team: 'red' } } }));
    t.pod('free-0', 'w1', spreads('free'));
    await t.start();
    await t.move('w1', 'b1');
    const messages = Object.fromEntries(told('SpreadLost').map(({ pod, message }) => [pod, message]));
    expect(messages).to.have.keys('shop/web-0', 'shop/cache-0');
    expect(messages['shop/web-0']).to.include('skew of 2 by zone, and allows 1');
    expect(messages['shop/cache-0']).to.include('shares zone b with shop/db-0');
    await t.move('w1', 'a1');
    expect(told('SpreadLost')).to.have.length(2);
  });

  it('keeps nothing for each rule while it judges spread, since rules times Pods is outside any budget', async () => {
    for (let i = 0; i < 20; i++) {
      const [spread] = spreads('web').topologySpreadConstraints;
      const own = { ...spread, maxSkew: i + 1, nodeTaintsPolicy: 'Honor' };
      const rules = { ...shuns('web', ZONE, { namespaces: ['shop', `n${i}`] }), topologySpreadConstraints: [own] };
      t.pod(`web-${i}`, i % 2 ? 'w1' : 'w2', { ...rules, tolerations: [{ key: `key${i}` }] });
    }
    await t.start();
    const {
      layout: before,
      workloads,
      isHostLabel,
    } = t.served.sharedCaches.built(tenantWorkloads).snapshot(new Effort());
    const after = before.with(new Map([['w1', { ...before.get('w1'), labels: { [ZONE]: 'b' } }]]));
    expect([...lostSpread({ before, after, nodes: ['w1'] }, workloads, isHostLabel)].flat()).to.have.length(10);
    expect([workloads.selected.size, before.counted.size, after.counted.size]).to.eql([0, 0, 0]);
  });

  it('gives way while it foresees the move of very many Nodes that claim one VM', async () => {
    for (let i = 0; i < 30; i++) t.tenant.put('nodes', aNode({ name: `n${i}`, providerID: 'kubevirt://w1' }));
    t.pod('web-0', 'w1', requires('a'));
    await t.start();
    await beginMigration('w1', 'b1');
    await t.clock.tick(1000);
    // Each Node takes 5 ms.
    const nodes = t.served.sharedCaches.built(tenantNodes);
    const [get, now] = [nodes.get.bind(nodes), t.clock.now];
    let read = 0;
    nodes.get = (name) => (read++, get(name));
    t.clock.now = () => now() + 5 * read;
    const use = (cache) => t.served.sharedCaches.built(cache);
    const notice = foresee('w1', { use }, t.signal);
    await t.clock.tick();
    expect(read).to.be.within(1, 10);
    await t.clock.tick(1000);
    expect((await notice).message).to.include('will strand Pod shop/web-0');
  });

  it('warns ahead of a migration only if it will strand something', async () => {
    t.pod('web-0', 'w1', requires('a', 'c'));
    await t.start();
    for (const target of ['a2', 'c1']) await beginMigration('w1', target);
    expect(told('ZoneChangeAhead')).to.eql([]);
    await beginMigration('w1', 'b1');
    t.tenant.edit('nodes', 'w1', { spec: { unschedulable: true } });
    await t.clock.tick(MINUTE);
    expect(told('ZoneChangeAhead').map(({ node, message }) => [node, message])).to.eql([
      ['w1', 'The VM is migrating to a host with zone b, which will strand Pod shop/web-0.'],
    ]);
    expect(await counts()).to.eql([0, 0]);
  });

  it('warns ahead of a migration that began before the Node was initialised', async () => {
    t.tenant.put('nodes', aNode({ name: 'w1', taints: [TAINT] }));
    t.pod('web-0', 'w1', requires('a'));
    t.tenant.intercept = ({ method }) => (method === 'PATCH' ? sleep(t.clock, 1000, t.signal) : undefined);
    await t.start();
    await beginMigration('w1', 'b1');
    await t.clock.tick(MINUTE);
    expect(told('ZoneChangeAhead')).to.have.length(1);
  });

  it('warns ahead when the last two Nodes of a zone leave it together', async () => {
    t.worker('w3', 'a1');
    t.volume('data', 'a');
    await t.start();
    await beginMigration('w1', 'b1');
    expect(told('ZoneChangeAhead')).to.eql([]);
    await beginMigration('w3', 'c1');
    expect(told('ZoneChangeAhead')[0].message).to.include('claim shop/data');
  });

  it('says whether what is stranded needs the zone that a Node left, once that is known', async () => {
    t.pod('web-0', 'w1', requires('a'));
    expect(needsZone('w1', 'a')).to.equal('pending');
    await t.start();
    expect(needsZone('w1', 'a')).to.equal('no');
    await t.move('w1', 'b1');
    expect([needsZone('w1', 'a'), needsZone('w1', 'c'), needsZone('w2', 'a')]).to.eql(['yes', 'no', 'no']);
  });

  describe('when a list is refused', () => {
    const deny = (pattern: RegExp, allowed = false) => {
      t.tenant.intercept = (request) =>
        request.path.includes('accessreviews') ? { status: { allowed } } : refuse(403, pattern)(request);
    };

    it('reports no count, and asks again ten minutes later', async () => {
      t.pod('web-0', 'w1', requires('a'));
      deny(/pods|volumes/);
      await t.start();
      for (const host of ['b1', 'a1', 'c1']) await t.move('w1', host);
      await t.clock.tick(9 * MINUTE);
      expect(lists()).to.have.length(2);
      expect([await counts(), await t.metric('kubevirt_ccm_stranded_unknown')]).to.eql([[undefined, undefined], 2]);
      expect(needsZone('w1', 'a')).to.equal('blind');
      t.tenant.intercept = () => undefined;
      await t.clock.tick(2 * MINUTE);
      expect(await counts()).to.eql([1, 0]);
    });

    it('does the rest', async () => {
      t.pod('web-0', 'w1', requires('a'));
      deny(/volumes/);
      await t.start();
      await t.move('w1', 'b1');
      expect(await counts()).to.eql([1, undefined]);
    });

    it('tries again if the role does allow it', async () => {
      t.pod('web-0', 'w2', requires('a'));
      deny(/pods/, true);
      await t.start();
      t.tenant.intercept = () => undefined;
      await t.clock.tick(MINUTE);
      expect(await counts()).to.eql([1, 0]);
    });
  });

  it('initialises a Node while the list of Pods hangs', async () => {
    t.tenant.intercept = ({ path }) => (path.includes('pods') ? new Promise(() => undefined) : undefined);
    await t.start();
    t.tenant.put('nodes', aNode({ name: 'w1', taints: [TAINT] }));
    await t.clock.tick();
    expect(t.tenant.get('nodes', 'w1').spec.taints).to.eql([]);
    expect(needsZone('w1', 'a')).to.equal('pending');
  });

  it('lets go of Pods that do not fit in memory, says so once, and tries again later', async () => {
    const suspended = [];
    const budget = new MemoryBudget({ total: 200_000, exceeded: () => suspended.push(true) });
    setUp({}, { budget });
    t.pod('web-0', 'w2', requires('a'));
    await t.start();
    expect(await counts()).to.eql([1, 0]);
    for (let i = 0; i < 200; i++) t.pod(`many-${i}`, 'w1');
    await t.clock.tick(25 * MINUTE);
    expect(t.warnings().flatMap(({ cause }) => cause ?? [])).to.eql([
      'the Pods and volumes do not fit in memoryBudget',
    ]);
    expect([await counts(), needsZone('w1', 'a'), suspended]).to.eql([[undefined, undefined], 'blind', []]);
    expect(budget.used).to.be.below(0.1);
    for (let i = 0; i < 200; i++) t.tenant.delete('pods', `many-${i}`);
    await t.clock.tick(10 * MINUTE);
    expect(await counts()).to.eql([1, 0]);
  });

  it('gives the room of its Pods to Nodes that need it', async () => {
    const suspended = [];
    setUp({}, { budget: new MemoryBudget({ total: 200_000, exceeded: () => suspended.push(true) }) });
    for (let i = 0; i < 90; i++) t.pod(`many-${i}`, 'w1');
    await t.start();
    expect(await counts()).to.eql([0, 0]);
    for (let i = 0; i < 60; i++) t.worker(`n${i}`, 'a1');
    await t.clock.tick(100);
    expect([await counts(), suspended]).to.eql([[undefined, undefined], []]);
  });

  it('counts on a standby too, and warns of nothing there', async () => {
    setUp({}, { leading: false });
    t.pod('web-0', 'w2', requires('a'));
    await t.start();
    expect([await counts(), told('ZoneMismatch')]).to.eql([[1, 0], []]);
  });
});
