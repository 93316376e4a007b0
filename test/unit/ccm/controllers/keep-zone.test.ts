import { expect } from 'chai';
import { checkKeptZones, keptZoneLines, keptZoneRows } from '../../../../ccm/controllers/keep-zone/status.ts';
import { KEPT_ZONE_RECORD, planPreference } from '../../../../providers/kubevirt/kept-zones/affinity.ts';
import { BETA_ZONE, CLUSTER, refuse, ZONE } from '../../support/builders.ts';
import { mergePatch } from '../../support/merge-patch.ts';
import { prefers, requires, uses, zonedTenant } from './zones/builders.ts';

const [VMS, VMIS] = ['virtualmachines', 'virtualmachineinstances'];
const PREFERRED = 'preferredDuringSchedulingIgnoredDuringExecution';
const MINUTE = 60_000;
const inZone = (zone: string) => ({ key: ZONE, zone });
const given = (vm, wanted) => mergePatch(vm, planPreference(vm, wanted) ?? {});

describe("our term in a VM's affinity", () => {
  const twoTerms = requires('a').affinity.nodeAffinity;
  twoTerms.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms.push({
    matchExpressions: [{ key: 'rack', operator: 'In', values: ['r1'] }],
  });

  for (const [what, spec] of Object.entries({
    'no affinity': {},
    'an empty affinity': { affinity: {} },
    'an empty node affinity': { affinity: { nodeAffinity: {} } },
    'an empty list of preferences': { affinity: { nodeAffinity: { [PREFERRED]: [] } } },
    'Pod anti-affinity': { affinity: { podAntiAffinity: { [PREFERRED]: [{ weight: 1 }] } } },
    'several required terms': { affinity: { nodeAffinity: twoTerms } },
    'its own preference for the same zone': prefers('a'),
  })) {
    it(`stands beside ${what}, and leaves exactly that`, () => {
      const vm = { metadata: { annotations: { own: 'x' } }, spec: { template: { spec } } };
      const kept = given(given(vm, inZone('a')), inZone('b'));
      const { [PREFERRED]: own = [], ...rest } = spec.affinity?.nodeAffinity ?? {};
      const { [PREFERRED]: terms, ...restNow } = kept.spec.template.spec.affinity.nodeAffinity;
      expect([terms.slice(0, -1), restNow]).to.eql([own, rest]);
      expect(terms.at(-1).preference.matchExpressions[0]).to.eql({ key: ZONE, operator: 'In', values: ['b'] });
      expect(planPreference(kept, inZone('b'))).to.equal(undefined);
      expect(given(kept, undefined)).to.eql(vm);
    });
  }

  it("is not mistaken for the VM's own, when ours has gone and the record has not", () => {
    const vm = { metadata: { annotations: { [KEPT_ZONE_RECORD]: 'a' } }, spec: { template: { spec: prefers('a') } } };
    expect(given(vm, undefined)).to.eql({ ...vm, metadata: { annotations: {} } });
  });
});

describe('topology.keepZone', () => {
  let t: ReturnType<typeof zonedTenant>;
  let mayPatch: boolean;
  const review = ({ path }) => (path.includes('accessreviews') ? { status: { allowed: mayPatch } } : undefined);
  function setUp(topology = {}, flags = ['--cluster-name=blue', '--cloud-config=cloud.yaml']) {
    t = zonedTenant(['a1', 'a2', 'b1'], { topology: { keepZone: 'prefer', ...topology } }, { flags });
    mayPatch = true;
    t.infra.intercept = review;
    t.worker('w1', 'a1');
    t.infra.edit(VMS, 'w1', { metadata: { labels: { [CLUSTER]: 'blue' } } });
  }
  afterEach(() => t.end.abort());

  const vm = () => t.infra.get(VMS, 'w1');
  const kept = () => vm().metadata.annotations?.[KEPT_ZONE_RECORD];
  const affinity = () => vm().spec.template.spec.affinity;
  const asked = () => affinity()?.nodeAffinity[PREFERRED][0].preference.matchExpressions[0];
  const patches = () => t.infra.calls.filter(({ method }) => method === 'PATCH').length;
  const alreadyKept = (zone: string) => t.infra.put(VMS, given(vm(), inZone(zone)));
  const database = () => {
    t.pod('db-0', 'w1', uses('data'));
    t.volume('data', 'a');
  };
  const run = async () => {
    await t.start();
    await t.clock.tick(MINUTE);
  };
  const move = async (host: string) => {
    await t.move('w1', host);
    await t.clock.tick(MINUTE);
  };

  it("prefers the host's zone, whatever the Node says, and then asks nothing", async () => {
    setUp({ onMigration: 'report' });
    t.tenant.edit('nodes', 'w1', { metadata: { labels: { [ZONE]: 'b', [BETA_ZONE]: 'b' } } });
    await run();
    expect([kept(), asked().values]).to.eql(['a', ['a']]);
    const before = t.infra.calls.length;
    await move('a2');
    expect(t.infra.calls.slice(before).filter(({ path }) => !path.includes('limit=1'))).to.eql([]);
  });

  it('names the beta label for a host that has only that', async () => {
    setUp();
    t.infra.edit('nodes', 'a1', { metadata: { labels: { [ZONE]: null, [BETA_ZONE]: 'a' } } });
    await run();
    expect(asked().key).to.equal(BETA_ZONE);
  });

  it('follows a move that strands nothing', async () => {
    setUp();
    await run();
    await move('b1');
    expect([kept(), asked().values]).to.eql(['b', ['b']]);
  });

  it('stays with the zone that was left for as long as something is stranded', async () => {
    setUp();
    database();
    await run();
    await move('b1');
    expect([kept(), patches()]).to.eql(['a', 1]);
    t.tenant.delete('persistentvolumes', 'pv-data');
    await t.clock.tick(MINUTE);
    expect(kept()).to.equal('b');
  });

  it('stays with it for a volume that fits no Node, while the VM has no Node', async () => {
    setUp();
    t.worker('w2', 'b1');
    t.volume('data', 'a');
    await run();
    t.tenant.delete('nodes', 'w1');
    await t.clock.tick(MINUTE);
    await move('b1');
    expect(kept()).to.equal('a');
    t.tenant.delete('persistentvolumes', 'pv-data');
    await t.clock.tick(MINUTE);
    expect(kept()).to.equal('b');
  });

  it('stays with it after a restart of the controller', async () => {
    setUp();
    database();
    alreadyKept('a');
    await t.move('w1', 'b1');
    t.tenant.edit('nodes', 'w1', { metadata: { labels: { [ZONE]: 'b', [BETA_ZONE]: 'b' } } });
    await run();
    expect([kept(), patches()]).to.eql(['a', 0]);
  });

  for (const [why, topology, refused] of [
    ['the Node keeps its label', { onMigration: 'report' }, /^$/],
    ['volumes may not be read', {}, /persistentvolumes/],
  ] as const) {
    it(`stays with it while ${why}`, async () => {
      setUp(topology);
      t.tenant.intercept = (request) =>
        request.path.includes('accessreviews') ? { status: { allowed: false } } : refuse(403, refused)(request);
      await run();
      await move('b1');
      expect(kept()).to.equal('a');
    });
  }

  it('stays while the VM is stopped', async () => {
    setUp();
    await run();
    t.infra.delete(VMIS, 'w1');
    await t.clock.tick(MINUTE);
    expect(asked().values).to.eql(['a']);
  });

  for (const [what, label, flags] of [
    ['has no cluster label', null, ['--cluster-name=blue']],
    ["has another cluster's", 'green', ['--cluster-name=blue']],
    ['has a label, without --cluster-name', 'kubernetes', []],
  ] as const) {
    it(`leaves a VM that ${what}`, async () => {
      setUp({}, [...flags]);
      t.infra.edit(VMS, 'w1', { metadata: { labels: { [CLUSTER]: label } } });
      await run();
      expect(await t.served.cloud.keptZones.write('w1', inZone('a'), t.signal)).to.equal(false);
      expect(patches()).to.equal(0);
    });
  }

  it('repairs the affinity, until it has been undone three times, however slowly', async () => {
    setUp();
    await run();
    for (let round = 0; round < 6; round++) {
      t.infra.edit(VMS, 'w1', { spec: { template: { spec: { affinity: null } } } });
      await t.clock.tick(30 * MINUTE);
    }
    expect([patches(), affinity()]).to.eql([3, undefined]);
    expect(t.events().map(({ reason }) => reason)).to.eql(['KeepZoneUndone']);
    expect(await t.metric('kubevirt_ccm_keep_zone_contested_vms')).to.equal(1);
    expect(keptZoneRows(t.served)[0].state).to.equal('not set');
  });

  it('is shown as not in force until the VMI has it', async () => {
    setUp();
    await run();
    expect(keptZoneRows(t.served)).to.eql([{ name: 'w1', zone: 'a', state: 'not applied' }]);
    t.infra.edit(VMS, 'w1', { status: { conditions: [{ type: 'RestartRequired', status: 'True' }] } });
    expect(keptZoneLines(keptZoneRows(t.served))[1]).to.match(/^w1 +a +restart required/);
    expect(checkKeptZones(t.served)[0]).to.include({ check: 'keep-zone', status: 'warn' });
    t.infra.edit(VMIS, 'w1', { spec: { affinity: affinity() } });
    expect(checkKeptZones(t.served).map(({ status }) => status)).to.eql(['ok']);
  });

  describe('set to never', () => {
    it('asks nothing about VMs that were never kept', async () => {
      setUp({ keepZone: 'never' });
      await run();
      expect(t.infra.calls.filter(({ method, path }) => method !== 'GET' || !path.includes('?'))).to.eql([]);
      expect(keptZoneRows(t.served)).to.eql([]);
    });

    it('undoes, and tries no patch until it has the right', async () => {
      setUp({ keepZone: 'never' });
      alreadyKept('a');
      mayPatch = false;
      await run();
      await t.clock.tick(10 * MINUTE);
      expect([patches(), keptZoneRows(t.served)[0].state]).to.eql([0, 'left over']);
      expect(t.lines.filter((line) => JSON.stringify(line).includes('No permission to change'))).to.have.length(1);
      mayPatch = true;
      await t.clock.tick(2 * MINUTE);
      expect([kept(), affinity()]).to.eql([undefined, undefined]);
    });

    it('is not assumed by a command that has no cloud config', async () => {
      setUp({ keepZone: 'never' }, ['--cluster-name=blue']);
      alreadyKept('a');
      t.infra.edit(VMIS, 'w1', { spec: { affinity: affinity() } });
      mayPatch = false;
      await run();
      expect(keptZoneRows(t.served)).to.eql([{ name: 'w1', zone: 'a', state: 'kept' }]);
    });

    for (const allowed of [true, false]) {
      it(`${allowed ? 'undoes' : 'reads no VM without the right'} where VMs are not watched`, async () => {
        setUp({ keepZone: 'never' }, ['--cluster-name=blue', '--controllers=zone-controller']);
        alreadyKept('a');
        mayPatch = allowed;
        await run();
        expect(kept()).to.equal(allowed ? undefined : 'a');
        expect(t.infra.requests.some(({ path }) => /virtualmachines\b/.test(path))).to.equal(allowed);
      });
    }
  });
});
