import { expect } from 'chai';
import { planPreference, preferenceIn } from '../../../../providers/kubevirt/kept-zones/affinity.ts';
import { trimInfraSlice } from '../../../../providers/kubevirt/services/infra-slice.ts';
import { mergePatch } from '../../support/merge-patch.ts';

// Spelt out, so that a change to both the writer and the reader still fails.
describe('a record of format 2', () => {
  const [KEPT, ZONE] = ['ccm.kubevirt.io/kept-zone', 'topology.kubernetes.io/zone'];
  const PREFERRED = 'preferredDuringSchedulingIgnoredDuringExecution';
  const matchExpressions = [
    { key: ZONE, operator: 'In', values: ['a'] },
    { key: KEPT, operator: 'DoesNotExist' },
  ];
  const affinity = { nodeAffinity: { [PREFERRED]: [{ weight: 100, preference: { matchExpressions } }] } };

  for (const [record, original] of Object.entries({
    a: {},
    'a,empty=affinity': { affinity: {} },
    'a,empty=nodeAffinity': { affinity: { nodeAffinity: {} } },
    'a,empty=preferred': { affinity: { nodeAffinity: { [PREFERRED]: [] } } },
  })) {
    it(`keeps the zone of a VM with "${record}", and gives back what the VM came with`, () => {
      const vm = { metadata: { annotations: { [KEPT]: record } }, spec: { template: { spec: { affinity } } } };
      const wanted = { key: ZONE, zone: 'a' };
      expect([preferenceIn(affinity), planPreference(vm, wanted)]).to.eql([wanted, undefined]);
      expect(mergePatch(vm, planPreference(vm, undefined)).spec.template.spec).to.eql(original);
    });
  }

  it("tells whose an endpoint's address is, and when its VMI moved", () => {
    const annotations = { 'ccm.kubevirt.io/endpoints': '{"u1":{"vmi":"w1"},"u2":{"moved":1767225600000}}' };
    const { notes } = trimInfraSlice({ metadata: { name: 's', annotations }, addressType: 'IPv4', endpoints: [] });
    expect(Object.fromEntries(notes)).to.eql({ u1: { vmi: 'w1' }, u2: { moved: 1767225600000 } });
  });
});
