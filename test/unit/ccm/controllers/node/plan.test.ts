import { expect } from 'chai';
import { planFor, synced } from '../../../support/apply.ts';
import { aNode, BETA_ZONE, MISSING, onHostThatIs, placed, REGION, TAINT, ZONE } from '../../../support/builders.ts';
import { mergePatch } from '../../../support/merge-patch.ts';

const inZone = (zone: string) => placed({ [ZONE]: zone });
const zoned = (zone: string) => ({ [ZONE]: zone, [BETA_ZONE]: zone });
const joined = (lookup, settings = {}, fields = {}) => synced(aNode({ taints: [TAINT], ...fields }), lookup, settings);
const relabel = (node, labels) => mergePatch(node, { metadata: { labels } });

describe('the plan for a new Node', () => {
  it('sets providerID, labels and our records, and lifts only our taint', () => {
    const other = { key: 'other', effect: 'NoSchedule', futureField: 1 };
    const node = joined(placed({ [ZONE]: 'a' }, { type: 'u1.large' }), {}, { taints: [TAINT, other] });
    expect(node.spec).to.eql({ providerID: 'kubevirt://w1', taints: [other] });
    expect(node.metadata.labels).to.eql({
      ...zoned('a'),
      'node.kubernetes.io/instance-type': 'u1.large',
      'beta.kubernetes.io/instance-type': 'u1.large',
    });
    expect(node.metadata.annotations).to.eql({
      'ccm.kubevirt.io/initialized': 'true',
      'ccm.kubevirt.io/labels': `beta.kubernetes.io/instance-type,${BETA_ZONE},node.kubernetes.io/instance-type,${ZONE}`,
    });
  });

  for (const [reason, lookup] of Object.entries({
    VMINotFound: MISSING,
    VMINotPlaced: placed({}, { host: undefined }),
    CacheNotSynced: onHostThatIs('pending'),
    HostUnreadable: onHostThatIs('unreadable'),
  })) {
    it(`waits with the reason ${reason}`, () => {
      expect(planFor(aNode({ taints: [TAINT] }), lookup)).to.eql({ kind: 'wait', reason });
    });
  }

  it('needs no host when zones are off', () => {
    expect(joined(onHostThatIs('pending'), { instancesV2: { zoneAndRegionEnabled: false } }).spec.taints).to.eql([]);
  });

  it("lets the host's zone win, even when that host is read only after the taint has gone", () => {
    const early = synced(aNode({ taints: [TAINT], labels: { [ZONE]: 'x' } }), onHostThatIs('unreadable'), {}, true);
    expect([early.spec.taints, planFor(early, onHostThatIs('unreadable')).withoutHost]).to.eql([[], true]);
    expect(synced(early, inZone('a')).metadata.labels).to.eql(zoned('a'));
  });

  it('gives the default region only to a host that has a zone and no region', () => {
    const region = (labels) => joined(placed(labels), { topology: { defaultRegion: 'd' } }).metadata.labels[REGION];
    expect([{ [ZONE]: 'a' }, { [ZONE]: 'a', [REGION]: 'r' }, {}].map(region)).to.eql(['d', 'r', undefined]);
  });

  it('shortens names that no label could hold, and keeps them apart', () => {
    const [one, two] = ['1', '2'].map((end) => {
      const lookup = placed({}, { type: 'x'.repeat(80) + end, host: 'h.'.repeat(60) + end });
      return Object.values(joined(lookup, { host: { exposeName: true } }).metadata.labels);
    });
    expect(one.map(({ length }) => length)).to.eql([63, 63, 63]);
    expect(one.filter((value) => two.includes(value))).to.eql([]);
  });
});

describe('the plan for a running Node', () => {
  it('follows a move, and drops a zone that the new host lacks', () => {
    expect(synced(joined(inZone('a')), inZone('b')).metadata.labels).to.eql(zoned('b'));
    expect(synced(joined(inZone('a')), placed()).metadata.labels).to.eql({});
  });

  it('puts back a label that was edited or deleted', () => {
    const edited = relabel(joined(inZone('a')), { [ZONE]: 'x', [BETA_ZONE]: null });
    expect(synced(edited, inZone('a')).metadata.labels).to.eql(zoned('a'));
  });

  it("takes over the Go controller's zone, known by its equal twin", () => {
    expect(synced(aNode({ labels: zoned('a') }), inZone('b')).metadata.labels).to.eql(zoned('b'));
  });

  it('reports a hand-set zone, and takes it over once it is deleted', () => {
    const node = aNode({ labels: { [ZONE]: 'x' } });
    expect(planFor(node, inZone('a'))).to.deep.include({
      patch: undefined,
      drift: [{ key: ZONE, is: 'x', wanted: 'a' }],
    });
    expect(synced(relabel(node, { [ZONE]: null }), inZone('a')).metadata.labels).to.eql(zoned('a'));
  });

  it('adds no twin to a hand-set zone that happens to be right, since that would make it ours', () => {
    expect(planFor(aNode({ labels: { [ZONE]: 'a' } }), inZone('a')).patch).to.equal(undefined);
  });

  it('keeps the zone and reports the move with onMigration: report', () => {
    const plan = planFor(joined(inZone('a')), inZone('b'), { topology: { onMigration: 'report' } });
    expect(plan).to.deep.include({ patch: undefined, drift: [{ key: ZONE, is: 'a', wanted: 'b' }] });
  });

  it('backfills labels and no providerID, unless backfill is off', () => {
    expect(synced(aNode(), inZone('b'))).to.deep.nested.include({ spec: {}, 'metadata.labels': zoned('b') });
    expect(planFor(aNode(), inZone('b'), { topology: { backfill: false } }).patch).to.equal(undefined);
  });

  it('reads the records of format 1', () => {
    const gpu = { key: 'gpu', effect: 'NoSchedule' };
    const annotations = { 'ccm.kubevirt.io/labels': 'rack,row', 'ccm.kubevirt.io/taints': 'gpu:NoSchedule' };
    const node = synced(aNode({ annotations, labels: { rack: '1', row: '2', own: '3' }, taints: [gpu] }), MISSING);
    expect([node.metadata.labels, node.metadata.annotations, node.spec.taints]).to.eql([{ own: '3' }, {}, []]);
  });
});

describe("the plan for a host's labels and taints", () => {
  const everything = { host: { labels: ['*'], taints: ['*'] } };
  const taint = (key: string, value?: string) => ({ key, effect: 'NoSchedule', ...(value && { value }) });

  it('copies what is listed, by key or by prefix', () => {
    const host = placed(
      { rack: '1', 'node-role.kubernetes.io/db': '', secret: 's' },
      {},
      { taints: [taint('db'), taint('x')] },
    );
    const node = joined(host, { host: { labels: ['rack', 'node-role.kubernetes.io/*'], taints: ['db'] } });
    expect([node.metadata.labels, node.spec.taints]).to.eql([
      { rack: '1', 'node-role.kubernetes.io/db': '' },
      [taint('db')],
    ]);
  });

  it('never copies keys that describe the guest or steer a controller, even under *', () => {
    const keys = [
      'kubernetes.io/hostname',
      'kubernetes.io/os',
      'kubernetes.io/arch',
      'beta.kubernetes.io/arch',
      'node.kubernetes.io/unschedulable',
      'node.kubernetes.io/instance-id',
      'node.cloudprovider.kubernetes.io/shutdown',
      'node-role.kubernetes.io/control-plane',
      'node-role.kubernetes.io/master',
      'ccm.kubevirt.io/managed',
      'tenancy.x-k8s.io/virtualnode',
      'ToBeDeletedByClusterAutoscaler',
    ];
    const node = joined(
      placed(Object.fromEntries(keys.map((key) => [key, 'false'])), {}, { taints: keys.map((key) => taint(key)) }),
      everything,
    );
    expect([node.metadata.labels, node.spec.taints]).to.eql([{}, []]);
  });

  it("leaves the tenant's own, even when they equalled the host's", () => {
    const own = { labels: { rack: '1' }, taints: [TAINT, taint('db', '1')] };
    const node = joined(placed({ rack: '1' }, {}, { taints: [taint('db', '1')] }), everything, own);
    const moved = synced(node, placed(), everything);
    expect([moved.metadata.labels, moved.spec.taints]).to.eql([{ rack: '1' }, [taint('db', '1')]]);
  });

  it('is not led by an edited record to remove what Kubernetes set', () => {
    const annotations = {
      'ccm.kubevirt.io/labels': 'kubernetes.io/hostname',
      'ccm.kubevirt.io/taints': 'node.kubernetes.io/not-ready:NoSchedule',
    };
    const fields = { labels: { 'kubernetes.io/hostname': 'w1' }, taints: [taint('node.kubernetes.io/not-ready')] };
    const node = synced(aNode({ annotations, ...fields }), placed(), everything);
    expect([node.metadata.labels, node.spec.taints]).to.eql([fields.labels, fields.taints]);
  });
});

describe("the plan for a Node's addresses", () => {
  const reporting = (...addresses: string[]) => placed({}, { addresses, hidden: ['10.0.2.2'] });
  const ips = (node) => node.status.addresses.map(({ address }) => address);
  const nodeIP = (text: string) => ({ annotations: { 'alpha.kubernetes.io/provided-node-ip': text } });

  it('follows the VMI on a Node that we initialised, and keeps the last known while it is silent', () => {
    const node = synced(joined(reporting('10.1.0.1')), reporting('10.1.0.1', 'fd00::1'));
    expect(ips(synced(node, reporting()))).to.eql(['10.1.0.1', 'fd00::1', 'w1']);
  });

  it("gives only the kubelet's --node-ip, and says if the VMI does not report it", () => {
    const node = joined(reporting('10.1.0.1', 'fd00::1'), {}, nodeIP('FD00:0::1,192.0.2.9'));
    expect(ips(node)).to.eql(['fd00::1', '192.0.2.9', 'w1']);
    expect(planFor(node, reporting('10.1.0.1', 'fd00::1')).unreportedIPs).to.eql(['192.0.2.9']);
  });

  it('lets the guest side of a masquerade binding give way', () => {
    expect(ips(joined(reporting('10.1.0.1'), {}, { ...nodeIP('10.0.2.2'), ips: ['10.0.2.2'] }))).to.eql([
      '10.1.0.1',
      'w1',
    ]);
  });

  it('does not take a report of one family to say that --node-ip of the other is wrong', () => {
    expect(planFor(aNode(nodeIP('10.1.0.1')), reporting('fd00::1')).unreportedIPs).to.eql([]);
  });

  it("replaces only a missing or dead first address on anyone else's Node", () => {
    const after = (...before: string[]) => ips(synced(aNode({ ips: before }), reporting('10.1.0.1', 'fd00::1')));
    expect(after('fd00::1')).to.eql(['fd00::1', 'w1']);
    for (const node of [after(), after('10.9.9.9')]) expect(node).to.eql(['10.1.0.1', 'fd00::1', 'w1']);
  });
});
