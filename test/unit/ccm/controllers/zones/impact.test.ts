import { expect } from 'chai';
import { impact } from '../../../../../ccm/commands/impact/command.ts';
import type { Impact } from '../../../../../ccm/scheduling/impact/impact.ts';
import { refuse, ZONE } from '../../../support/builders.ts';
import { prefers, RACK, requires, shuns, spreads, uses, zonedTenant } from './builders.ts';

describe('impact', () => {
  let t: ReturnType<typeof zonedTenant>;
  beforeEach(() => {
    t = zonedTenant(['a1', 'a2', 'b1', 'c1']);
    t.worker('w1', 'a1');
    t.worker('w2', 'b1');
  });
  afterEach(() => t.end.abort());

  async function ask(question: object = { host: 'a1' }) {
    t.served.infra.start(t.signal, true);
    const asked = impact({ tenant: t.served, warnings: [], timeout: 10_000, clock: t.clock }, question);
    await t.clock.tick(10_000);
    const { json, lines, status } = await asked;
    const { hosts, zones, unknown } = json as Impact;
    const harms = (hosts[0] ?? zones[0])?.harms ?? [];
    const found = harms.map(({ name, harm }) => `${name}: ${harm}`);
    return { status, text: lines.join('\n'), hosts, zones, unknown, harms, found, vm: hosts[0]?.vms[0] };
  }
  const database = () => {
    t.pod('db-0', 'w1', uses('data'));
    t.volume('data', 'a');
  };
  const budget = (name: string, app: string, disruptionsAllowed: number) =>
    t.tenant.put('poddisruptionbudgets', {
      metadata: { name, namespace: 'shop' },
      spec: { selector: { matchLabels: { app } } },
      status: { disruptionsAllowed },
    });

  describe('of a drain', () => {
    it('is none when nothing depends on a zone', async () => {
      t.pod('web-0', 'w1');
      const { status, vm } = await ask();
      expect(status).to.equal(0);
      expect(vm).to.deep.include({ name: 'w1', onDrain: 'migrates', zones: ['a', 'b', 'c'] });
    });

    it('is listed by workload, worst first, each with what to do', async () => {
      t.worker('w3', 'a2');
      database();
      for (const name of ['api-0', 'api-1']) t.pod(name, 'w1', requires('a'));
      for (const [i, node] of ['w1', 'w2'].entries()) t.pod(`aa-${i}`, node, spreads('aa'));
      const { status, found, harms, text } = await ask();
      expect(status).to.equal(2);
      expect(found).to.eql(['db: volume stranded', 'api: Pod stranded', 'aa: spread lost']);
      expect(harms[1]).to.deep.include({ pods: ['api-0', 'api-1'], advice: 'move w1 to a2 first' });
      expect(text).to.match(/^StatefulSet shop\/db +volume stranded +data needs zone a +move w1 to a2 first$/m);
    });

    for (const [what, arrange] of Object.entries({
      'its own affinity': () => t.worker('w1', 'a1', requires('a')),
      'its nodeSelector': () => t.worker('w1', 'a1', { nodeSelector: { [ZONE]: 'a' } }),
      'cordons and taints': () => {
        t.host('b1', {}, { unschedulable: true });
        t.host('c1', {}, { taints: [{ key: 'gpu', effect: 'NoSchedule' }] });
      },
      "KubeVirt's label": () => t.host('a2', { 'kubevirt.io/schedulable': 'true' }),
      'another VM that it shuns': () => {
        for (const name of ['a1', 'a2', 'b1', 'c1']) t.host(name, { host: name });
        t.worker('w3', 'c1');
        t.worker('w1', 'a1', shuns('vm', 'host'));
      },
    })) {
      it(`is none for a VM that is kept in its zone by ${what}`, async () => {
        database();
        arrange();
        const { status, vm } = await ask();
        expect({ status, hosts: vm.hosts }).to.eql({ status: 0, hosts: ['a2'] });
      });
    }

    it('is unlikely for a VM that prefers its zone', async () => {
      database();
      t.worker('w1', 'a1', prefers('a'));
      const { status, text } = await ask();
      expect(status).to.equal(3);
      expect(text).to.include('a (preferred), b, c').and.include('volume stranded (unlikely)');
    });

    for (const [what, arrange] of Object.entries({
      'has no other host there': () => t.host('a2', {}, { unschedulable: true }),
      'prefers another': () => t.worker('w1', 'a1', prefers('b')),
      'is not the only one to do harm': () => {
        t.worker('w3', 'a1');
        t.pod('api-0', 'w3', requires('a'));
      },
    })) {
      it(`is possible all the same if that VM ${what}`, async () => {
        database();
        t.worker('w1', 'a1', prefers('a'));
        arrange();
        expect((await ask()).status).to.equal(2);
      });
    }

    it('counts a volume whose last Nodes could leave together, each to another zone', async () => {
      t.volume('spare', 'a');
      t.worker('w1', 'a1', requires('a', 'b'));
      t.worker('w3', 'a1', requires('a', 'c'));
      const { harms } = await ask();
      expect(harms).to.have.length(1);
      expect(harms[0]).to.deep.include({ kind: 'PersistentVolumeClaim', name: 'spare', nodes: ['w1', 'w3'] });
    });

    it('leaves out what is stranded already', async () => {
      t.pod('api-0', 'w1', requires('z'));
      expect((await ask()).status).to.equal(0);
    });

    it("follows the labels that Nodes' records show to be copied, without the config", async () => {
      for (const name of ['a1', 'b1', 'c1']) t.host(name, { [RACK]: '1' });
      t.worker('w1', 'a1', { labels: { [RACK]: '1' } });
      t.tenant.edit('nodes', 'w1', { metadata: { annotations: { 'ccm.kubevirt.io/labels': RACK } } });
      t.pod('api-0', 'w1', { nodeSelector: { [RACK]: '1' } });
      expect((await ask()).harms.map(({ advice }) => advice)).to.eql(['move w1 to b1 first']);
    });

    it('is none if labels do not follow a VM', async () => {
      t = zonedTenant(['a1', 'b1'], { topology: { onMigration: 'report' } });
      t.worker('w1', 'a1');
      database();
      expect((await ask()).status).to.equal(0);
    });

    for (const [evictionStrategy, migratable, onDrain, found] of [
      ['LiveMigrate', false, 'blocks', ['w1: blocks the drain']],
      ['LiveMigrateIfPossible', true, 'migrates', []],
      ['LiveMigrateIfPossible', false, 'stops', ['solo: goes down']],
      ['None', true, 'stops', ['solo: goes down']],
      ['External', true, 'waits', []],
    ] as const) {
      it(`says that a VM with ${evictionStrategy} ${onDrain}, if it can${migratable ? '' : 'not'} migrate`, async () => {
        t.worker('w1', 'a1', { evictionStrategy, migratable });
        t.pod('solo-0', 'w1');
        t.pod('agent-0', 'w1', {}, 'DaemonSet');
        for (const [i, node] of ['w1', 'w2'].entries()) t.pod(`web-${i}`, node);
        const answer = await ask();
        expect([answer.vm.onDrain, answer.found]).to.eql([onDrain, found]);
      });
    }

    it('says that a VM with nowhere to migrate blocks the drain', async () => {
      t.worker('w1', 'a1', requires('z'));
      expect((await ask()).harms[0]).to.include({ kind: 'VM', why: 'it must live-migrate, and no other host fits it' });
    });

    it('places a VM that restarts by its template, and knows one that stays down', async () => {
      database();
      t.worker('w1', 'a1', { evictionStrategy: 'External' });
      t.infra.edit('virtualmachines', 'w1', { spec: { template: { spec: requires('a') } } });
      t.worker('w2', 'b1', { evictionStrategy: 'External', runStrategy: 'Once' });
      t.volume('logs', 'b');
      const { hosts } = await ask({});
      expect(hosts.map(({ name, harms }) => [name, harms.map(({ why }) => why)])).to.eql([
        ['b1', ['logs fits only Nodes that stay down']],
        ['a1', []],
      ]);
    });

    it('spares the Pods of a Node that is drained first, if another Node fits them', async () => {
      t.worker('w1', 'a1', { evictionStrategy: 'External' });
      database();
      t.pod('api-0', 'w1', requires('a', 'b'));
      expect((await ask()).found).to.eql(['db: volume stranded']);
    });

    for (const [what, arrange, found] of [
      ['takes it', () => undefined, []],
      ['is tainted', () => t.taint('w3'), ['db: volume stranded']],
      ['is cordoned', () => t.taint('w3', 'node.kubernetes.io/unschedulable'), ['db: volume stranded']],
      ['lacks a label that it needs', () => t.worker('w3', 'a2'), ['db: volume stranded']],
    ] as const) {
      for (const runStrategy of ['Always', 'Once']) {
        it(`judges a drained Pod whose volume's other Node ${what}, with runStrategy ${runStrategy}`, async () => {
          t.worker('w1', 'a1', { evictionStrategy: 'External', runStrategy, labels: { disk: 'ssd' } });
          t.worker('w2', 'b1', { labels: { disk: 'ssd' } });
          t.worker('w3', 'a2', { labels: { disk: 'ssd' } });
          t.pod('db-0', 'w1', { ...uses('data'), nodeSelector: { disk: 'ssd' } });
          t.volume('data', 'a');
          arrange();
          const wanted = runStrategy === 'Always' ? found : found.map(() => 'db: Pod stranded');
          expect((await ask()).found).to.eql(wanted);
        });
      }
    }

    it('names the budgets that would hold up such a drain', async () => {
      t.worker('w1', 'a1', { evictionStrategy: 'External', labels: { disk: 'ssd' } });
      for (const name of ['none-0', 'twice-0', 'fine-0', 'fine-1']) t.pod(name, 'w1');
      for (const name of ['stuck-0', 'stuck-1']) t.pod(name, 'w1', { nodeSelector: { disk: 'ssd' } });
      for (const app of ['none', 'twice', 'fine', 'stuck']) budget(app, app, app === 'none' ? 0 : 1);
      budget('again', 'twice', 1);
      expect((await ask()).harms.map(({ why }) => why)).to.eql([
        'budget none allows no eviction',
        'budget stuck waits for Pods that fit no other Node',
        'budgets twice and again both select it',
      ]);
    });
  });

  it('of a lost zone is the workloads wholly there, and the volumes bound there', async () => {
    t.worker('w3', 'a2');
    database();
    t.pod('db-1', 'w2');
    for (const [i, node] of ['w1', 'w3'].entries()) t.pod(`api-${i}`, node);
    const { status, found, harms } = await ask({ zone: 'a' });
    expect({ status, found }).to.eql({ status: 2, found: ['db: volume stranded', 'api: goes down'] });
    expect(harms[1].why).to.equal('all 2 replicas are there');
  });

  for (const [question, why, advice] of [
    [{ zone: 'a' }, 'its only Ready replica is there', 'get a replica in another zone Ready'],
    [{ host: 'a1' }, 'its only Ready replica is on w1', 'drain Node w1 first'],
  ] as const) {
    it(`counts on no replica that is not Ready, for ${JSON.stringify(question)}`, async () => {
      t.worker('w1', 'a1', { evictionStrategy: 'None' });
      for (const app of ['api', 'broken', 'spare']) for (const i of [1, 2]) t.pod(`${app}-${i}`, `w${i}`);
      for (const name of ['api-2', 'broken-1', 'broken-2', 'spare-1'])
        t.tenant.edit('pods', name, { status: { conditions: [{ type: 'Ready', status: 'False' }] } });
      const { found, harms } = await ask(question);
      expect(found).to.eql(['api: goes down']);
      expect(harms[0]).to.deep.include({ pods: ['api-1'], why, advice });
    });
  }

  it('covers each host and zone in use when asked of none, worst first', async () => {
    t.pod('api-0', 'w2', requires('b'));
    const { status, text } = await ask({});
    expect(status).to.equal(2);
    expect(text).to.match(/^b1 +b +1 +possible harm: Pod stranded \(1\)\na1 +a +1 +no harm$/m);
    expect(text).to.match(/^b +1 +possible harm.*goes down.*\na +1 +no harm$/m);
  });

  for (const question of [{ host: 'c1' }, { zone: 'c' }]) {
    it(`is none for ${JSON.stringify(question)}, where the tenant has nothing`, async () => {
      database();
      expect((await ask(question)).status).to.equal(0);
    });
  }

  for (const [cause, arrange, question] of [
    ['no host "a9"', () => undefined, { host: 'a9' }],
    ['no host is in zone "x"; there are: a, b, c', () => undefined, { zone: 'x' }],
    ['cannot list pods', () => (t.tenant.intercept = refuse(403, /pods/))],
    ['cannot list persistentvolumes', () => (t.tenant.intercept = refuse(500, /volumes/))],
    ['cannot list hosts', () => (t.infra.intercept = refuse(403, /nodes\?/))],
    ['too long to judge', () => t.pod('big-0', 'w1', requires(...Array(9000).fill('zone')))],
    [
      'Node w2 is migrating to this host',
      () => t.infra.edit('virtualmachineinstances', 'w2', { status: { migrationState: { targetNode: 'a1' } } }),
    ],
    [
      'Node twin matches more than one VMI',
      () => {
        for (const name of ['w1', 'w2']) t.infra.edit('virtualmachineinstances', name, { spec: { hostname: 'twin' } });
        t.tenant.put('nodes', { metadata: { name: 'twin' } });
      },
    ],
    ['no Node has a VMI', () => ['w1', 'w2'].forEach((name) => t.infra.delete('virtualmachineinstances', name))],
  ] as const) {
    it(`cannot be told, and says why: ${cause}`, async () => {
      arrange();
      const { status, text } = await ask(question);
      expect(status).to.equal(1);
      expect(text).to.include(cause).and.include('Cannot tell');
    });
  }

  it('is possible, whatever else cannot be read', async () => {
    t.pod('api-0', 'w1', requires('a'));
    t.tenant.intercept = refuse(403, /volumes/);
    const { status, unknown } = await ask();
    expect(status).to.equal(2);
    expect(unknown).to.have.length(1);
  });
});
