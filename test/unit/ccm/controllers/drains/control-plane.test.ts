import { expect } from 'chai';
import { MINUTE, steeredTenant } from './builders.ts';

const CAPI = '/apis/cluster.x-k8s.io';
const DISCOVERY = {
  [CAPI]: { versions: [{ version: 'v1beta2' }] },
  [`${CAPI}/v1beta2`]: { resources: [{ name: 'machines' }] },
};

describe('a control-plane VM whose peer is being replaced', () => {
  let t: ReturnType<typeof steeredTenant>;
  const CONTROL_PLANE = { 'cluster.x-k8s.io/control-plane': '' };
  const machine = (name: string, labels: object = CONTROL_PLANE, clusterName = 'blue') =>
    t.infra.put('machines', {
      metadata: { name: `machine-${name}`, labels },
      spec: { clusterName, infrastructureRef: { name } },
    });
  const add = (name: string, host: string) => {
    machine(name);
    t.vm(name, host, { role: 'control-plane' });
  };
  beforeEach(async () => {
    t = steeredTenant(['a1', 'a2', 'b1']);
    t.infra.intercept = ({ path }) => DISCOVERY[path];
    add('cp1', 'a1');
    add('cp2', 'b1');
    await t.start();
    await t.clock.tick(100);
    await t.cordon('a1');
  });
  afterEach(() => t.abort());

  it("waits for a Machine that has no VM yet, unless that is a worker's or another cluster's", async () => {
    machine('worker', {});
    machine('theirs', CONTROL_PLANE, 'red');
    machine('cp3');
    expect(await t.drain(['cp1'], MINUTE)).to.eql({});
    expect(await t.evict('cp1')).to.include('control-plane VM cp3, which is down');
    add('cp3', 'a2');
    expect(await t.drain(['cp1'], MINUTE)).to.have.keys('cp1');
  });

  for (const [plural, name] of Object.entries({ machines: 'machine-cp2', virtualmachines: 'cp2' })) {
    it(`waits for one that still runs, but is being deleted from the ${plural}`, async () => {
      t.infra.edit(plural, name, { metadata: { deletionTimestamp: new Date(t.clock.wall()).toISOString() } });
      expect(await t.drain(['cp1'], MINUTE)).to.eql({});
      expect(await t.evict('cp1')).to.include('control-plane VM cp2, which is down');
    });
  }
});
