import { expect } from 'chai';
import { impact } from '../../../../../ccm/commands/impact/command.ts';
import type { Impact } from '../../../../../ccm/scheduling/impact/impact.ts';
import { refuse, ZONE } from '../../../support/builders.ts';
import { prefers, RACK, requires, shuns, spreads, uses, zonedTenant } from './builders.ts';

const HOSTNAME = 'kubernetes.io/hostname';
const EXTERNAL = { evictionStrategy: 'External', migratable: false };

describe('impact', () => {
  let t: ReturnType<typeof zonedTenant>;
  beforeEach(() => {
    t = zonedTenant(['a1', 'a2', 'b1', 'c1']);
    t.worker('w1', 'a1');
    t.worker('w2', 'b1');
  });
  afterEach(() => t.end.abort());

  async function ask(question: object = { hosts: ['a1'] }) {
    t.served.infra.start(t.signal, true);
    const asked = impact({ tenant: t.served, warnings: [], timeout: 10_000, clock: t.clock }, question);
    await t.clock.tick(10_000);
    const { json, lines, status } = await asked;
    const { hosts, zones, unknown } = json as Impact;
    const harms = (hosts[0] ?? zones[0])?.harms ?? [];
    const found = harms.map(({ name, harm }) => `${name}: ${harm}`);
    return { status, text: lines.join('\n'), hosts, zones, unknown, harms, found, vm: hosts[0]?.vms[0] };
  }
  const asks = (cpu: string) => ({ containers: [{ resources: { requests: { cpu } } }] });
  const room = (node: string, cpu: string) =>
    t.tenant.edit('nodes', node, { status: { allocatable: { cpu, pods: '9' } } });
  const database = () => {
    t.pod('db-0', 'w1', uses('data'));
    t.volume('data', 'a');
  };
  const budget = (name: string, app: string, disruptionsAllowed: number, status = {}, spec = {}) =>
    t.tenant.put('poddisruptionbudgets', {
      metadata: { name, namespace: 'shop' },
      spec: { selector: { matchLabels: { app } }, ...spec },
      status: { disruptionsAllowed, ...status },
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

    it('does not call the only zone that a VM can land in a preference', async () => {
      database();
      t.worker('w1', 'a1', prefers('a'));
      for (const host of ['b1', 'c1']) t.host(host, {}, { unschedulable: true });
      const { vm, text } = await ask();
      expect([vm.zones, vm.staysInZone, text.includes('preferred')]).to.eql([['a'], true, false]);
    });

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

    it('cannot be told if the VMs can land in too many ways, unless no rule could notice', async () => {
      for (let i = 3; i < 10; i++) t.worker(`w${i}`, 'a1');
      t.pod('web-0', 'w1');
      t.pod('api-0', 'w2', requires('b'));
      t.worker('w10', 'a2');
      t.pod('any-0', 'w10', requires('a', 'b', 'c'));
      for (let i = 11; i < 18; i++) t.worker(`w${i}`, 'a2');
      const { hosts } = await ask({});
      const verdicts = Object.fromEntries(hosts.map(({ name, verdict }) => [name, verdict]));
      expect(verdicts).to.include({ a1: 'none', a2: 'unknown' });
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
      t.volume('data', 'a');
      t.worker('w1', 'a1', EXTERNAL);
      t.infra.edit('virtualmachines', 'w1', { spec: { template: { spec: requires('a') } } });
      t.worker('w2', 'b1', { ...EXTERNAL, runStrategy: 'Once' });
      t.volume('logs', 'b');
      const { hosts } = await ask({});
      expect(hosts.map(({ name, harms }) => [name, harms.map(({ why }) => why)])).to.eql([
        ['b1', ['logs fits only Nodes that stay down']],
        ['a1', []],
      ]);
    });

    it('spares the Pods of a Node that is drained first, if another Node fits them', async () => {
      t.worker('w1', 'a1', EXTERNAL);
      database();
      t.pod('api-0', 'w1', requires('a', 'b'));
      expect((await ask()).found).to.eql(['db: volume stranded', 'db: goes down']);
    });

    for (const [what, arrange, found] of [
      ['takes it', () => undefined, []],
      ['is tainted', () => t.taint('w3'), ['db: volume stranded']],
      ['is cordoned', () => t.taint('w3', 'node.kubernetes.io/unschedulable'), ['db: volume stranded']],
      ['lacks a label that it needs', () => t.worker('w3', 'a2'), ['db: volume stranded']],
    ] as const) {
      for (const runStrategy of ['Always', 'Once']) {
        it(`judges a drained Pod whose volume's other Node ${what}, with runStrategy ${runStrategy}`, async () => {
          t.worker('w1', 'a1', { ...EXTERNAL, runStrategy, labels: { disk: 'ssd' } });
          t.worker('w2', 'b1', { labels: { disk: 'ssd' } });
          t.worker('w3', 'a2', { labels: { disk: 'ssd' } });
          t.pod('db-0', 'w1', { ...uses('data'), nodeSelector: { disk: 'ssd' } });
          t.volume('data', 'a');
          arrange();
          const wanted = runStrategy === 'Always' ? found : found.map(() => 'db: Pod stranded');
          expect((await ask()).found).to.eql(wanted.flatMap((harm) => [harm, 'db: goes down']));
        });
      }
    }

    it('names the budgets that would hold up such a drain', async () => {
      t.worker('w1', 'a1', { ...EXTERNAL, labels: { disk: 'ssd' } });
      for (const name of ['none-0', 'twice-0', 'fine-0', 'fine-1']) t.pod(name, 'w1');
      for (const name of ['stuck-0', 'stuck-1']) t.pod(name, 'w1', { nodeSelector: { disk: 'ssd' } });
      for (const app of ['none', 'twice', 'fine', 'stuck']) budget(app, app, app === 'none' ? 0 : 1);
      budget('again', 'twice', 1);
      const blocking = (await ask()).harms.filter(({ harm }) => harm === 'blocks the drain');
      expect(blocking.map(({ why }) => why)).to.eql([
        'budget none allows no eviction',
        'budget stuck allows no more: no other Node takes the successor of stuck-0',
        'budgets twice and again both select it',
      ]);
    });
  });

  describe('of a VM that is left to its platform', () => {
    const local = (claim: string) => {
      t.volume(claim, 'a');
      const nodeSelectorTerms = [{ matchExpressions: [{ key: HOSTNAME, operator: 'In', values: ['w1'] }] }];
      t.tenant.edit('persistentvolumes', `pv-${claim}`, {
        spec: { nodeAffinity: { required: { nodeSelectorTerms } } },
      });
    };
    const unready = (name: string, phase = 'Running') =>
      t.tenant.edit('pods', name, { status: { phase, conditions: [{ type: 'Ready', status: 'False' }] } });
    beforeEach(() => t.worker('w1', 'a1', { ...EXTERNAL, ...requires('a'), labels: { [HOSTNAME]: 'w1' } }));

    for (const [what, arrange, found] of [
      ['its volume is zonal', database, ['db: goes down']],
      [
        'its volume is local',
        () => [t.pod('db-0', 'w1', uses('data')), local('data')],
        ['db: volume lost', 'db: goes down'],
      ],
      ['it is the only worker', () => [t.pod('db-0', 'w1'), t.taint('w2')], ['db: goes down']],
      ['nothing would start it again', () => t.pod('db-0', 'w1', {}, 'Pod'), ['db: goes down']],
      [
        'the other Node has no room',
        () => [t.pod('db-0', 'w1', asks('3')), t.pod('web-0', 'w2', asks('1500m')), room('w2', '4')],
        ['db: goes down'],
      ],
      [
        'its StatefulSet waits for an earlier Pod',
        () => [t.pod('db-1', 'w1'), t.pod('db-0', 'w2'), unready('db-0')],
        ['db: goes down'],
      ],
      [
        'its successor may land on a VM that stops',
        () => [t.pod('db-0', 'w1'), t.worker('w3', 'a1', { evictionStrategy: 'None' })],
        ['db: goes down'],
      ],
      [
        'its successor may land on a VM that migrates',
        () => [database(), t.worker('w3', 'a1'), t.worker('w4', 'a2')],
        ['db: volume stranded'],
      ],
    ] as const) {
      it(`warns for the only replica if ${what}`, async () => {
        arrange();
        expect((await ask()).found).to.eql(found);
      });
    }

    it('lets a generic ephemeral volume end with its Pod', async () => {
      t.worker('w1', 'a1', { ...EXTERNAL, runStrategy: 'Once', labels: { [HOSTNAME]: 'w1' } });
      t.pod('job-0', 'w1', { volumes: ['zonal', 'local'].map((name) => ({ name, ephemeral: {} })) });
      t.volume('job-0-zonal', 'a');
      local('job-0-local');
      expect((await ask()).status).to.equal(0);
    });

    it('judges a migration too, if it can migrate', async () => {
      t.worker('w1', 'a1', { evictionStrategy: 'External' });
      t.worker('w3', 'a2');
      database();
      const { found, text } = await ask();
      expect(found).to.eql(['db: volume stranded']);
      expect(text).to.include("migrates, or waits for its Node's drain");
    });

    it('says that it blocks the drain if nobody acts on it', async () => {
      t.infra.edit('virtualmachines', 'w1', { metadata: { labels: null } });
      expect((await ask()).found).to.eql(['w1: blocks the drain']);
    });

    it('knows that the cordoned Node still counts in a spread', async () => {
      t.worker('w3', 'c1');
      for (let i = 0; i < 6; i++) t.pod(`web-${i}`, `w${(i % 3) + 1}`, spreads('web'), 'ReplicaSet');
      budget('web', 'web', 1);
      expect((await ask()).harms)
        .to.have.nested.property('[0].why')
        .that.includes('budget web allows no more');
    });

    for (const [what, phase, status, spec, blocks] of [
      ['needs no Ready Pod, and has none', 'Running', { desiredHealthy: 0, currentHealthy: 0 }, {}, true],
      ['is not met', 'Running', { desiredHealthy: 2, currentHealthy: 1 }, {}, true],
      ['is met', 'Running', { desiredHealthy: 1, currentHealthy: 1 }, {}, false],
      ['always allows it', 'Running', {}, { unhealthyPodEvictionPolicy: 'AlwaysAllow' }, false],
      ['has no say over a Pending Pod', 'Pending', {}, {}, false],
    ] as const) {
      it(`is ${blocks ? '' : 'not '}blocked by an unready Pod whose budget ${what}`, async () => {
        t.pod('web-0', 'w1');
        unready('web-0', phase);
        budget('web', 'web', 0, status, spec);
        expect((await ask()).found).to.eql(blocks ? ['web: blocks the drain'] : []);
      });
    }

    for (const [cause, spec] of Object.entries({
      'another scheduler': { schedulerName: 'other' },
      'host ports': { containers: [{ ports: [{ hostPort: 80 }] }] },
      'resource claims': { resourceClaims: [{ name: 'gpu' }] },
      'may not be room': asks('3'),
    })) {
      it(`cannot tell where a successor matters, and hides nothing else: ${cause}`, async () => {
        room('w2', '4');
        t.pod('solo-0', 'w1', spec);
        for (const i of [1, 2]) t.pod(`web-${i}`, `w${i}`, i === 1 ? spec : {});
        const { status, unknown } = await ask();
        expect(status).to.equal(1);
        expect(unknown).to.have.length(1);
        expect(unknown[0]).to.include('shop/solo goes down').and.include(cause);
      });
    }

    it('cannot tell without the budgets, and still names the harm', async () => {
      database();
      t.tenant.intercept = refuse(403, /budgets/);
      const { found, unknown } = await ask();
      expect([found, unknown]).to.eql([['db: goes down'], ['the disruption budgets are not known']]);
    });
  });

  describe('of where a VM can go', () => {
    function launcher(vm: string, spec: object, labels = {}) {
      const { metadata, status } = t.infra.get('virtualmachineinstances', vm);
      t.infra.put('pods', {
        metadata: {
          name: `virt-launcher-${vm}`,
          namespace: metadata.namespace,
          labels: { 'kubevirt.io': 'virt-launcher', 'kubevirt.io/created-by': metadata.uid, ...labels },
        },
        spec: { nodeName: status.nodeName, ...spec },
        status: { phase: 'Running' },
      });
    }
    const hostRoom = (name: string, cpu: string) =>
      t.infra.edit('nodes', name, { status: { allocatable: { cpu, pods: '9' } } });
    const onBoth = (labels: object) => ['a1', 'b1'].forEach((name) => t.host(name, labels));

    for (const [what, arrange] of Object.entries({
      'a CPU manager': () => [onBoth({ cpumanager: 'true' }), launcher('w1', { nodeSelector: { cpumanager: 'true' } })],
      'its CPU vendor': () => [onBoth({ 'cpu-vendor.node.kubevirt.io/AMD': 'true' }), launcher('w1', {})],
      "its first host's CPU model": () => {
        t.host('a1', { 'host-model-cpu.node.kubevirt.io/EPYC': 'true' });
        t.host('b1', { 'cpu-model-migration.node.kubevirt.io/EPYC': 'true' });
        launcher('w1', {});
      },
      'the zone of its Pod': () => launcher('w1', requires('b')),
      room: () => {
        launcher('w1', asks('2'));
        hostRoom('a2', '1');
        hostRoom('c1', '4');
        t.infra.put('pods', { metadata: { name: 'big', namespace: 'other' }, spec: { nodeName: 'c1', ...asks('3') } });
      },
    })) {
      it(`leaves out the hosts that lack ${what}`, async () => {
        arrange();
        const { vm, text } = await ask();
        expect(vm.hosts).to.eql(['b1']);
        expect(text).to.not.include('Note');
      });
    }

    it('does not trust a selector that may have been for one migration', async () => {
      database();
      launcher('w1', { nodeSelector: { [ZONE]: 'a' } }, { 'kubevirt.io/migrationJobUID': 'last' });
      expect((await ask()).found).to.eql(['db: volume stranded']);
    });

    it("says that it went by the VMI's rules if it may read no Pod", async () => {
      launcher('w1', requires('b'));
      t.infra.intercept = refuse(403, /pods/);
      const { status, text, vm } = await ask();
      expect([status, vm.hosts]).to.eql([0, ['a2', 'b1', 'c1']]);
      expect(text).to.include('Note: no launcher Pod of w1 could be read');
    });

    for (const [cause, arrange] of Object.entries({
      'there may not be room': () => [hostRoom('a2', '3'), hostRoom('b1', '0'), hostRoom('c1', '0')],
      'all infra namespaces': () => (t.infra.intercept = refuse(403, /v1\/pods/)),
    })) {
      it(`cannot tell whether two VMs fit: ${cause}`, async () => {
        t.worker('w3', 'a1');
        for (const vm of ['w1', 'w3']) launcher(vm, asks('2'));
        arrange();
        const { status, text } = await ask();
        expect(status).to.equal(1);
        expect(text).to.include('whether VM w1 can migrate').and.include(cause);
      });
    }

    it("is nowhere for two VMs that each require the other's host", async () => {
      for (const name of ['a1', 'a2', 'b1', 'c1']) t.host(name, { [HOSTNAME]: name });
      for (const [vm, other] of [
        ['w1', 'w3'],
        ['w3', 'w1'],
      ]) {
        const term = { topologyKey: HOSTNAME, labelSelector: { matchLabels: { 'vm.kubevirt.io/name': other } } };
        t.worker(vm, 'a1', { affinity: { podAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term] } } });
      }
      expect((await ask()).found).to.eql(['w1: blocks the drain', 'w3: blocks the drain']);
    });

    it('may well be another zone if it also prefers to shun other VMs', async () => {
      database();
      const podAffinityTerm = { topologyKey: ZONE, labelSelector: { matchLabels: { app: 'vm' } } };
      const podAntiAffinity = { preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 1, podAffinityTerm }] };
      t.worker('w1', 'a1', { affinity: { ...prefers('a').affinity, podAntiAffinity } });
      expect((await ask()).status).to.equal(2);
    });

    it('is none of the hosts that are drained with its own', async () => {
      t.worker('w1', 'a1', requires('a'));
      const { hosts, text } = await ask({ hosts: ['a1', 'a2', 'b1'] });
      expect(hosts.map(({ name, verdict }) => `${name} ${verdict}`)).to.eql(['a1 possible', 'a2 none', 'b1 none']);
      expect(hosts[2].vms[0].hosts).to.eql(['c1']);
      expect(text).to.include('If it is drained with a2, b1:');
    });
  });

  it('of the only zone is to add workers in another, and strands no Pod that could run there', async () => {
    t.worker('w2', 'a2');
    for (const i of [1, 2]) t.pod(`web-${i}`, `w${i}`, spreads('web'));
    const { found, harms } = await ask({ zone: 'a' });
    expect([found, harms[0].advice]).to.eql([['web: goes down'], 'add workers in another zone']);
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
    [{ hosts: ['a1'] }, 'its only Ready replica is on w1', 'drain Node w1 first'],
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

  for (const question of [{ hosts: ['c1'] }, { zone: 'c' }]) {
    it(`is none for ${JSON.stringify(question)}, where the tenant has nothing`, async () => {
      database();
      expect((await ask(question)).status).to.equal(0);
    });
  }

  for (const [cause, arrange, question] of [
    ['no host "a9"', () => undefined, { hosts: ['a9'] }],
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
