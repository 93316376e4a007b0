import { expect } from 'chai';
import { drainCondition, trimPod } from '../../../../ccm/controllers/maintenance/pods.ts';
import { maintained, maintenanceFor } from '../../support/apply.ts';
import { aNode, MISSING, onHostThatIs, placed } from '../../support/builders.ts';
import { mergePatch } from '../../support/merge-patch.ts';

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

describe("a drain's progress", () => {
  const pod = (name: string, metadata = {}, phase = 'Running') =>
    trimPod({ metadata: { name, namespace: 'ns', uid: name, ...metadata }, status: { phase } });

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
