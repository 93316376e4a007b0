import { expect } from 'chai';
import { drainCondition } from '../../../../ccm/controllers/maintenance/pods.ts';
import { readPod } from '../../../../ccm/scheduling/pod.ts';
import { Shapes } from '../../../../ccm/scheduling/shapes.ts';
import { maintained, maintenanceFor } from '../../support/apply.ts';
import { aNode, aVmi, MISSING, onHostThatIs, placed } from '../../support/builders.ts';
import { EPOCH } from '../../support/clock.ts';
import { mergePatch } from '../../support/merge-patch.ts';
import { virtualTenant } from '../../support/tenant.ts';

const CORDONED = placed({}, {}, { cordoned: true });
const OUR_TAINT = { key: 'ccm.kubevirt.io/host-maintenance', effect: 'NoSchedule' };
const cordon = { action: 'cordon' };
const marked = (fields = {}) => maintained(aNode(fields), CORDONED, cordon);

describe('the plan for maintenance', () => {
  for (const [action, spec, condition] of [
    ['none', {}, undefined],
    ['report', {}, 'HostCordoned'],
    ['taint', { taints: [OUR_TAINT] }, 'HostCordoned'],
    ['cordon', { taints: [OUR_TAINT], unschedulable: true }, 'HostCordoned'],
    ['drain', { taints: [OUR_TAINT], unschedulable: true }, 'HostCordoned'],
  ]) {
    it(`goes as far as action ${action} allows for a cordoned host`, () => {
      expect(maintained(aNode(), CORDONED, { action }).spec).to.eql(spec);
      expect(maintenanceFor(aNode(), CORDONED, { action }).condition.reason).to.equal(condition);
    });
  }

  it('drains only for an eviction that stops the VM', () => {
    const condition = (eviction) => maintenanceFor(aNode(), placed({}, { eviction }), { action: 'drain' }).condition;
    expect([condition('stops'), condition('migrates').reason]).to.eql(['drain', 'VMIEvicted']);
  });

  it('ignores a trigger that is not listed', () => {
    expect(maintenanceFor(aNode(), CORDONED, { ...cordon, triggers: ['eviction'] })).to.eql({
      patch: undefined,
      condition: 'none',
    });
  });

  it('leaves a cordon and a taint that were there before ours', () => {
    const own = { unschedulable: true, taints: [OUR_TAINT] };
    expect(maintained(marked(own), placed(), cordon).spec).to.eql(own);
  });

  it('changes nothing while the VMI is away or stopped, or its host unreadable', () => {
    for (const lookup of [MISSING, onHostThatIs('unreadable'), placed({}, { power: 'stopped' })]) {
      expect(maintenanceFor(marked(), lookup, cordon)).to.eql({ patch: undefined, condition: 'keep' });
    }
  });

  it('no longer calls a drain blocked once the VM has stopped anyway', () => {
    const node = mergePatch(marked(), {
      status: { conditions: [{ type: 'HostMaintenance', status: 'True', reason: 'DrainBlocked' }] },
    });
    const { patch, condition } = maintenanceFor(node, MISSING, { action: 'drain' });
    expect([patch, condition.reason]).to.eql([undefined, 'VMIEvicted']);
  });

  it('undoes what a record of format 1 names when switched off, with no VMI and under another key', () => {
    const annotations = { 'ccm.kubevirt.io/maintenance': 'cordon,taint=old' };
    const before = aNode({ annotations, unschedulable: true, taints: [{ key: 'old', effect: 'NoSchedule' }] });
    const node = maintained(before, MISSING, { action: 'none' });
    expect([node.spec, node.metadata.annotations]).to.eql([{ taints: [] }, {}]);
  });

  it('keeps the cordon of a Node that is being removed, and lifts it if that is called off', () => {
    const doomed = mergePatch(marked(), {
      spec: { taints: [{ key: 'ToBeDeletedByClusterAutoscaler', effect: 'NoSchedule' }] },
    });
    const deleting = mergePatch(marked(), { metadata: { deletionTimestamp: '2026-01-01T00:00:00Z' } });
    const [kept, going] = [doomed, deleting].map((node) => maintained(node, placed(), cordon));
    expect([kept.spec.unschedulable, going.spec.unschedulable]).to.eql([true, true]);
    expect(maintained(mergePatch(kept, { spec: { taints: null } }), placed(), cordon).spec).to.eql({});
  });
});

describe('the end of maintenance', () => {
  const VMIS = 'virtualmachineinstances';
  const at = (seconds: number) => new Date(EPOCH + seconds * 1000).toISOString();
  const report = (bootID: string, seconds: number) => ({
    status: { nodeInfo: { bootID }, conditions: [{ type: 'Ready', status: 'True', lastHeartbeatTime: at(seconds) }] },
  });

  async function evicted(evictionStrategy: string) {
    const world = virtualTenant({ maintenance: { action: 'cordon' } });
    const { infra, tenant, clock } = world;
    infra.put('nodes', aNode({ name: 'h1', unschedulable: true }));
    infra.put('nodes', aNode({ name: 'h2' }));
    infra.put(VMIS, aVmi({ spec: { evictionStrategy }, evacuationNodeName: 'h1' }));
    tenant.put('nodes', mergePatch(aNode(), report('first', 10)));
    await world.start();
    const closed = async () => {
      await clock.tick();
      return tenant.get('nodes', 'w1').spec.unschedulable === true;
    };
    return { ...world, closed };
  }

  for (const [sign, news] of Object.entries({
    'a new bootID, though the clock of the guest is behind': report('second', 5),
    'a heartbeat no older than the VMI': report('first', 100),
  })) {
    it(`waits for the next VMI to run, and for ${sign}`, async () => {
      const { infra, tenant, closed } = await evicted('External');
      infra.delete(VMIS, 'w1');
      for (const phase of ['Scheduled', 'Running']) {
        infra.put(VMIS, mergePatch(aVmi({ host: 'h2', phase }), { metadata: { creationTimestamp: at(100) } }));
        expect(await closed(), phase).to.equal(true);
      }
      tenant.edit('nodes', 'w1', news);
      expect(await closed()).to.equal(false);
    });
  }

  it('does not take a late heartbeat of the old guest for a VMI that is only scheduled', async () => {
    const { infra, tenant, closed } = await evicted('External');
    infra.delete(VMIS, 'w1');
    infra.put(VMIS, aVmi({ host: 'h2', phase: 'Scheduled' }));
    tenant.edit('nodes', 'w1', report('first', 200));
    expect(await closed()).to.equal(true);
  });

  for (const cordoned of [false, true]) {
    it(`${cordoned ? 'does not come, and the Node says why,' : 'comes with no cordon'} once a migration has stalled`, async () => {
      const { infra, tenant, clock, start } = virtualTenant({ maintenance: { action: 'cordon' } });
      infra.put('nodes', aNode({ name: 'h1', unschedulable: cordoned }));
      infra.put(VMIS, aVmi({ spec: { evictionStrategy: 'LiveMigrate' }, evacuationNodeName: 'h1' }));
      tenant.put('nodes', mergePatch(aNode(), report('first', 10)));
      const shown = () => JSON.stringify(tenant.get('nodes', 'w1'));
      await start();
      await clock.tick(350_000);
      expect(shown()).to.include('will live-migrate');
      await clock.tick(20_000);
      expect(shown()).not.to.include('will live-migrate');
      expect(shown().includes('no other host has room')).to.equal(cordoned);
      expect(tenant.get('nodes', 'w1').spec.unschedulable === true).to.equal(cordoned);
    });
  }

  it("comes with the host's uncordoning for a migration that never began, and lasts through KubeVirt's retry", async () => {
    const { infra, closed } = await evicted('LiveMigrate');
    infra.put('nodes', aNode({ name: 'h1' }));
    expect(await closed()).to.equal(false);
    infra.edit(VMIS, 'w1', { status: { migrationState: { targetNode: 'h2' } } });
    expect(await closed()).to.equal(false);
  });

  describe('on a host that is not cordoned', () => {
    const failedAt = (seconds: number) => ({ completed: true, failed: true, endTimestamp: at(seconds) });
    const evictedAt = (seconds: number) => ({
      evacuationNodeName: 'h1',
      conditions: [{ type: 'EvictionRequested', status: 'True', lastTransitionTime: at(seconds) }],
    });

    async function started(status: object, config = {}) {
      const { infra, tenant, clock, start } = virtualTenant({ maintenance: { action: 'cordon' }, ...config });
      infra.put('nodes', aNode({ name: 'h1' }));
      infra.put(VMIS, aVmi({ spec: { evictionStrategy: 'LiveMigrate' }, ...status }));
      tenant.put('nodes', aNode());
      await start();
      return async (news = {}) => {
        infra.edit(VMIS, 'w1', { status: news });
        await clock.tick();
        return tenant.get('nodes', 'w1').spec.unschedulable === true;
      };
    }

    it('comes with a failed migration only if that is no older than the eviction', async () => {
      const closedAfter = await started({ migrationState: failedAt(-3600) });
      expect(await closedAfter(evictedAt(0))).to.equal(true);
      expect(await closedAfter({ migrationState: failedAt(0) })).to.equal(false);
    });

    it('lasts into the next term, whose leader still marks an eviction from the hand-over', async () => {
      const closed = async (seconds: number) => (await started(evictedAt(seconds)))();
      expect([await closed(-600), await closed(-15)]).to.eql([false, true]);
    });

    it('does not come if hosts are not read', async () => {
      const config = {
        maintenance: { action: 'cordon', triggers: ['eviction'] },
        instancesV2: { zoneAndRegionEnabled: false },
      };
      const closedAfter = await started({ ...evictedAt(-600), migrationState: failedAt(-500) }, config);
      expect(await closedAfter()).to.equal(true);
    });

    it('lasts while that host is being read again', () => {
      const lookup = { ...placed({}, { eviction: 'migrates', migration: 'failed' }), host: { state: 'pending' } };
      expect(maintenanceFor(aNode(), lookup, cordon)).to.eql({ patch: undefined, condition: 'keep' });
    });
  });

  it('does not come with it for an External eviction', async () => {
    const { infra, closed } = await evicted('External');
    infra.put('nodes', aNode({ name: 'h1' }));
    expect(await closed()).to.equal(true);
  });
});

describe("a drain's progress", () => {
  const pod = (name: string, metadata = {}, phase = 'Running') =>
    readPod({ metadata: { name, namespace: 'ns', uid: name, ...metadata }, status: { phase } }, new Shapes());

  it('is complete with only DaemonSet, mirror and finished Pods left', () => {
    const pods = [
      pod('a', { ownerReferences: [{ kind: 'DaemonSet', controller: true }] }),
      pod('b', { annotations: { 'kubernetes.io/config.mirror': 'x' } }),
      pod('c', {}, 'Succeeded'),
    ];
    expect(drainCondition(pods, new Map(), 0).reason).to.equal('Drained');
  });

  it('waits for a grace period, and names a Pod that overstays it', () => {
    const pods = [pod('a', { deletionTimestamp: new Date(30_000).toISOString() })];
    expect(drainCondition(pods, new Map(), 60_000).reason).to.equal('Draining');
    expect(drainCondition(pods, new Map(), 100_000).message).to.include('ns/a (stuck terminating)');
  });

  it('names at most ten blocking Pods', () => {
    const pods = Array.from({ length: 13 }, (_, index) => pod(`p${index}`));
    const { reason, message } = drainCondition(pods, new Map(pods.map(({ uid }) => [uid, 'why'])), 0);
    expect([reason, message.match(/why/g).length, message.endsWith('and 3 more.')]).to.eql(['DrainBlocked', 10, true]);
  });
});
