import { expect } from 'chai';
import { NODE_LABELS, poolFault } from '../../../../ccm/controllers/placement/pools.ts';

const ZONE = 'topology.kubernetes.io/zone';
const REGION = 'topology.kubernetes.io/region';
const regions = new Map([
  ['a', 'west'],
  ['b', undefined],
]);

describe("a pool's autoscaler annotations", () => {
  for (const [what, labels, failureDomain, zones, message, right] of [
    ['name its failure domain', `${ZONE}=a,${REGION}=west`, 'a', ['b']],
    ['name the zone of its VMs', `${ZONE}=b`, undefined, ['b', 'b']],
    ['name a zone, and it is empty', `${ZONE}=a`, undefined, []],
    ['name no zone, and it has none', 'gpu=1', undefined, ['a']],
    ['name another zone', `gpu=1,${ZONE}=b`, 'a', [], 'go to a', `${ZONE}=a,${REGION}=west,gpu=1`],
    ['name no zone, though it is pinned and can be empty', '', 'b', [], 'no zone', `${ZONE}=b`],
    ['name a region that its Nodes will lack', `${ZONE}=b,${REGION}=west`, 'b', [], 'region west', `${ZONE}=b`],
    ['name one of several zones', `${ZONE}=a`, undefined, ['b', 'a'], 'are in a, b'],
    ['name a zone with no host', `${ZONE}=z`, undefined, [], 'no host is there'],
    ['go with a failure domain that is no zone', '', 'z', [], 'failureDomain, z'],
  ] as const) {
    it(`are ${message ? 'wrong' : 'right'} if they ${what}`, () => {
      const annotations = { [NODE_LABELS]: labels, 'cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size': '0' };
      const fault = poolFault({ name: 'workers', annotations, failureDomain, zones }, regions);
      if (!message) return expect(fault).to.equal(undefined);
      expect(fault!.message).to.contain(message);
      expect(fault!.labels).to.equal(right);
    });
  }
});
