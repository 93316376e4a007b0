import { expect } from 'chai';
import { hasTaint, UNINITIALIZED } from '../../hack/lab/guests.ts';
import { ZONE } from '../../hack/lab/hosts.ts';
import { pod } from '../../hack/lab/pods.ts';
import { eventually, until } from '../../hack/lab/wait.ts';
import { need } from '../support/programs.ts';
import { useWorld } from '../support/world.ts';

const RACK = 'example.com/rack';
const ROLE = 'node-role.kubernetes.io/database';
const HOST = 'ccm.kubevirt.io/host';
const DEDICATED = { key: 'example.com/dedicated', value: 'db', effect: 'NoSchedule' };
const config = { host: { labels: [RACK, 'node-role.kubernetes.io/*'], taints: [DEDICATED.key], exposeName: true } };

describe("a host's labels and taints", () => {
  const world = useWorld();
  const hasLabels = (name: string, labels: object) =>
    eventually(async () => expect(await world.labels(name)).to.include(labels));

  beforeEach(async () => {
    const labels = { [RACK]: 'r1', [ROLE]: '', 'example.com/private': 'x' };
    await world.hosts.add('metal-a', { zone: 'a', labels, taints: [DEDICATED] });
    await world.hosts.add('metal-b', { zone: 'b', labels: { [RACK]: 'r2' } });
  });

  it('arrive in the write that clears the taint, and follow migrations and host edits', async () => {
    await world.start({ config, wait: 'leading' });
    const nodes = await world.record(world.tenant.nodes);
    await world.sim.worker('w1', { host: 'metal-a' });
    const first = await until(() => nodes.changes.find(({ object }) => !hasTaint(object, UNINITIALIZED))?.object);
    expect(first.metadata?.labels).to.include({ [RACK]: 'r1', [ROLE]: '', [HOST]: 'metal-a' });
    expect(first.metadata?.labels).to.not.have.property('example.com/private');
    expect(first.spec?.taints).to.deep.equal([DEDICATED]);

    await world.sim.migrate('w1', 'metal-b');
    await hasLabels('w1', { [RACK]: 'r2', [HOST]: 'metal-b' });
    expect(await world.labels('w1')).to.not.have.property(ROLE);
    expect(await world.taints('w1')).to.deep.equal([]);

    const taints = [{ ...DEDICATED, value: 'gpu' }];
    await world.hosts.edit('metal-b', { labels: { [RACK]: null, [ROLE]: 'yes' }, taints });
    await hasLabels('w1', { [ROLE]: 'yes' });
    expect(await world.labels('w1')).to.not.have.property(RACK);
    expect((await world.node('w1')).spec?.taints).to.deep.equal(taints);
  });

  it("go when switched off, and leave the tenant's own, even equal ones", async () => {
    await world.sim.worker('w1', { host: 'metal-a' });
    const node = { labels: { [RACK]: 'mine', [ROLE]: '' }, taints: [DEDICATED] };
    await world.sim.worker('own', { host: 'metal-a', node });
    const ccm = await world.start({ config });
    await Promise.all([world.initialized('w1'), world.initialized('own')]);
    await ccm.stop();

    await world.start();
    await eventually(async () => {
      expect(await world.labels('w1')).to.not.have.any.keys(RACK, ROLE, HOST);
      expect(await world.taints('w1')).to.deep.equal([]);
      expect(await world.labels('own')).to.not.have.property(HOST);
    });
    expect(await world.labels('own')).to.include(node.labels);
    expect(await world.taints('own')).to.deep.equal([DEDICATED.key]);

    await world.sim.worker('later', { host: 'metal-a' });
    expect(JSON.stringify(await world.initialized('later'))).to.not.match(/example\.com|metal-a/);
  });

  it('never include reserved keys, even under *', async () => {
    const roles = ['control-plane', 'master'].map((role) => `node-role.kubernetes.io/${role}`);
    const reserved = [...roles, 'ccm.kubevirt.io/managed', HOST];
    const taints = [...reserved, 'node.kubernetes.io/unreachable', 'node.cloudprovider.kubernetes.io/shutdown'];
    await world.hosts.edit('metal-a', {
      labels: {
        ...Object.fromEntries(reserved.map((key) => [key, 'false'])),
        'kubernetes.io/os': 'windows',
        'kubernetes.io/arch': 'arm64',
      },
      taints: [DEDICATED, ...[...taints, UNINITIALIZED].map((key) => ({ key, effect: 'NoSchedule' }))],
    });
    await world.sim.worker('w1', { host: 'metal-a' });
    await world.tenant.nodes.patch('w1', { metadata: { labels: { 'kubernetes.io/arch': null } } });
    await world.start({ config: { host: { labels: ['*'], taints: ['*'] } } });
    const { metadata, spec } = await world.initialized('w1');
    expect(metadata?.labels).to.include({ [RACK]: 'r1', 'kubernetes.io/hostname': 'w1', 'kubernetes.io/os': 'linux' });
    expect(metadata?.labels).to.not.have.any.keys(...reserved, 'kubernetes.io/arch');
    expect(spec?.taints).to.deep.equal([DEDICATED]);
  });

  it('give hosts with long names distinct labels, with no right to read hosts', async () => {
    for (const name of ['w1', 'w2']) await world.sim.worker(name, { host: `${'long.'.repeat(20)}${name}` });
    await world.start({ config: { instancesV2: { zoneAndRegionEnabled: false }, host: { exposeName: true } } });
    const [one, two] = await Promise.all([world.initialized('w1'), world.initialized('w2')]);
    expect(one.metadata?.labels?.[HOST]).to.match(/^long\..{1,58}$/);
    expect(one.metadata?.labels?.[HOST]).to.not.equal(two.metadata?.labels?.[HOST]);
  });

  it('stay as they are elsewhere when a tenant edits the ownership record of one Node', async () => {
    for (const name of ['w1', 'w2']) await world.sim.worker(name, { host: 'metal-a' });
    await world.start({ config, wait: 'leading' });
    const [, other] = await Promise.all([world.initialized('w1'), world.initialized('w2')]);
    const hosts = await world.infra.nodes.list();
    const record = `w2,example.com/private,,${ZONE}`;
    const annotations = { 'ccm.kubevirt.io/labels': record, 'ccm.kubevirt.io/taints': record };
    await world.tenant.nodes.patch('w1', { metadata: { annotations, labels: { [RACK]: null } } });
    await hasLabels('w1', { [RACK]: 'r1' });
    expect(await world.labels('w1')).to.not.have.property('example.com/private');
    expect(await world.node('w2')).to.deep.equal(other);
    expect(await world.infra.nodes.list()).to.deep.equal(hosts);
  });

  it('keep a dedicated host for tolerating Pods under a real scheduler, and skip opted-out Nodes', async function () {
    await need(this, 'kube-scheduler');
    await world.scheduler('dedicated');
    const synced = await Promise.all(
      ['ccm.kubevirt.io/managed', 'tenancy.x-k8s.io/virtualnode'].map((key, index) =>
        world.sim.worker(`synced-${index}`, { host: 'metal-a', node: { labels: { [key]: 'false' } } }),
      ),
    );
    await world.sim.worker('w1', { host: 'metal-a' });
    await world.start({ config });
    await world.initialized('w1');

    const pods = world.tenant.pods('default');
    const spec = { schedulerName: 'dedicated', nodeSelector: { [RACK]: 'r1' } };
    await pods.create(pod('db', { ...spec, tolerations: [DEDICATED] }));
    await eventually(async () => expect((await pods.get('db')).spec?.nodeName).to.equal('w1'));
    await pods.create(pod('other', spec));
    const verdict = await until(async () => (await pods.get('other')).status?.conditions?.[0]);
    expect(verdict).to.include({ type: 'PodScheduled', status: 'False', reason: 'Unschedulable' });

    await world.hosts.edit('metal-a', { taints: [] });
    await eventually(async () => expect((await pods.get('other')).spec?.nodeName).to.equal('w1'));
    for (const node of synced) expect(await world.node(node.metadata!.name!)).to.deep.equal(node);
  });
});
