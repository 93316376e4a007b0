import { expect } from 'chai';
import { planNodeCleanup, planOptedOutCleanup } from '../../../../ccm/commands/cleanup/node-plan.ts';
import { aNode, trimmed, ZONE } from '../../support/builders.ts';

const OUT = { key: 'node.kubernetes.io/out-of-service', effect: 'NoExecute', timeAdded: '2030-01-01T00:00:00Z' };
const SHUTDOWN = { key: 'node.cloudprovider.kubernetes.io/shutdown', effect: 'NoSchedule' };
const planOf = (node, conditions = []) => planNodeCleanup(trimmed({ ...aNode(node), status: { conditions } }));

describe("cleanup's plan for a Node", () => {
  it('takes three kinds of taint in one write, and leaves the rest', () => {
    const [marked, copied, other] = ['marked', 'copied', 'other'].map((key) => ({ key, effect: 'NoSchedule' }));
    const annotations = {
      'ccm.kubevirt.io/maintenance': 'taint=marked',
      'ccm.kubevirt.io/taints': 'copied:NoSchedule',
      'ccm.kubevirt.io/out-of-service': `${OUT.timeAdded},boot`,
    };
    const { patch } = planOf({ annotations, taints: [marked, OUT, other, copied] });
    expect(patch.spec).to.eql({ taints: [other] });
    for (const key of Object.keys(annotations)) expect(patch.metadata.annotations).to.include({ [key]: null });
  });

  it("takes the shutdown taint, unless the Node is another cloud's", () => {
    const taints = [SHUTDOWN];
    expect(planOf({ providerID: 'kubevirt://w1', taints }).patch.spec).to.eql({ taints: [] });
    expect(planOf({ providerID: 'aws:///w1', taints }).patch).to.equal(undefined);
  });

  it('takes from a Node that has opted out only the taints that say its VM is down', () => {
    const annotations = {
      'ccm.kubevirt.io/maintenance': 'cordon',
      'ccm.kubevirt.io/out-of-service': `${OUT.timeAdded},boot`,
    };
    const node = aNode({ providerID: 'kubevirt://w1', annotations, unschedulable: true, taints: [SHUTDOWN, OUT] });
    const { patch } = planOptedOutCleanup(trimmed(node));
    expect(patch.spec).to.eql({ taints: [] });
    expect(patch.metadata.annotations).not.to.have.property('ccm.kubevirt.io/maintenance');
  });

  it('leaves an out-of-service taint that someone has set since ours', () => {
    const annotations = { 'ccm.kubevirt.io/out-of-service': '2029-01-01T00:00:00Z,boot' };
    const { patch, remove } = planOf({ annotations, taints: [OUT] });
    expect(patch.spec).to.eql({});
    expect(remove).to.eql(['outdated entries of ccm.kubevirt.io/out-of-service']);
  });

  it('leaves zones, and what we never copy, whatever the records say', () => {
    const labels = { [ZONE]: 'a', 'kubernetes.io/hostname': 'w1', rack: '1' };
    const annotations = {
      'ccm.kubevirt.io/labels': Object.keys(labels).join(),
      'ccm.kubevirt.io/taints': `${OUT.key}:NoExecute`,
    };
    const { patch } = planOf({ labels, annotations, taints: [OUT] });
    expect(patch.metadata.labels).to.eql({ rack: null });
    expect(patch.spec).to.eql({});
  });

  it("leaves a HostMaintenance condition whose reason is someone else's", () => {
    const withReason = (reason: string) => planOf({}, [{ type: 'HostMaintenance', status: 'True', reason }]).condition;
    expect(['Drained', 'Patching'].map(withReason)).to.eql([true, false]);
  });

  it('leaves the cordon of a Node that the autoscaler is removing', () => {
    const taints = [{ key: 'ToBeDeletedByClusterAutoscaler', effect: 'NoSchedule' }];
    const plan = planOf({ annotations: { 'ccm.kubevirt.io/maintenance': 'cordon' }, unschedulable: true, taints });
    expect(plan).to.deep.include({ remove: [], patch: undefined, keepsCordon: true });
  });
});
