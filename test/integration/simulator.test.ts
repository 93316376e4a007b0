import { expect } from 'chai';
import { conditionOf } from '../../hack/lab/guests.ts';
import { ZONE } from '../../hack/lab/hosts.ts';
import { aliased, masqueradeOnly } from '../../hack/lab/kubevirt/interfaces.ts';
import { holds } from '../../hack/lab/kubevirt/status.ts';
import type { VMI } from '../../hack/lab/kubevirt/types.ts';
import { Simulator } from '../../hack/lab/simulator.ts';
import { eventually, until } from '../../hack/lab/wait.ts';
import { useWorld } from '../support/world.ts';

const inZone = (operator: string, ...values: string[]) => ({ matchExpressions: [{ key: ZONE, operator, values }] });
const prefers = (weights: Record<string, number>) => ({
  nodeAffinity: {
    preferredDuringSchedulingIgnoredDuringExecution: Object.entries(weights).map(([zone, weight]) => ({
      weight,
      preference: inZone('In', zone),
    })),
  },
});
const requires = (...nodeSelectorTerms: object[]) => ({
  nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } },
});
const distinct = (states: string[]) => states.filter((state, i) => state !== states[i - 1]);

function stateOf({ metadata, status }: VMI) {
  const ready = status?.conditions?.find(({ type }) => type === 'Ready');
  const readiness = ready?.reason ?? (ready?.status === 'True' ? 'Ready' : 'NotReady');
  return `${status?.phase} ${readiness}${metadata?.deletionTimestamp ? ' deleting' : ''}`;
}

describe('the simulator', () => {
  const world = useWorld();
  const vmi = (name: string) => world.sim.vmis.get(name);
  const hostOf = async (name: string) => (await vmi(name)).status?.nodeName;
  const printed = async (name: string) => (await world.sim.vms.get(name)).status?.printableStatus;
  const nodeReady = async (name: string) => conditionOf(await world.node(name), 'Ready')?.status;
  const restartRequired = async (name: string) => holds(await world.sim.vms.get(name), 'RestartRequired');

  /** Gives a check that the VMIs have gone through exactly these states from now on. */
  async function history(describe: (vmi: VMI) => string) {
    const { changes } = await world.record(world.sim.vmis);
    const states = () => distinct(changes.map(({ type, object }) => (type === 'DELETED' ? 'gone' : describe(object))));
    return (...expected: string[]) => eventually(() => expect(states()).to.deep.equal(expected));
  }

  beforeEach(() =>
    Promise.all(['a1', 'b1', 'b2', 'c1'].map((name) => world.hosts.add(name, { zone: name.slice(0, 1) }))),
  );

  it('shuts a deleted VMI down slowly, whoever deletes it, and leaves its Node Ready', async () => {
    const went = await history(stateOf);
    await world.sim.worker('w1', { host: 'a1' });
    await world.sim.vmis.delete('w1');
    await went(
      ...['Pending PodNotExists', 'Scheduling GuestNotRunning', 'Scheduled GuestNotRunning', 'Running Ready'],
      ...['Running Ready deleting', 'Running PodTerminating deleting', 'Succeeded PodTerminating deleting', 'gone'],
    );
    await eventually(async () => expect(await printed('w1')).to.equal('Stopped'));
    expect(await nodeReady('w1')).to.equal('True');
    await world.sim.vms.delete('w1');
    await until(async () => !(await world.sim.vms.find('w1')));
  });

  it('can stop at each step of a deletion, in which the VM outlives its VMI and the Node both', async () => {
    const { sim } = world;
    await Promise.all(['w1', 'held'].map((name) => sim.worker(name, { host: 'a1' })));
    sim.shutdown.hold('held');
    await sim.vmis.delete('held');
    await sim.shutdown.deleteVM('w1');
    expect(stateOf(await vmi('w1'))).to.equal('Running PodTerminating deleting');
    await sim.shutdown.endGuest('w1');
    await sim.shutdown.removeVMI('w1');
    expect([await sim.vmis.find('w1'), await printed('w1')]).to.deep.equal([undefined, 'Terminating']);
    await sim.shutdown.removeVM('w1');
    expect([await sim.vms.find('w1'), await nodeReady('w1')]).to.deep.equal([undefined, 'True']);
    await sim.shutdown.loseNode('w1');
    expect(await nodeReady('w1')).to.equal('Unknown');

    await until(async () => (await printed('held')) === 'Stopping');
    await eventually(async () => expect(stateOf(await vmi('held'))).to.equal('Running PodTerminating deleting'));
    expect(sim.shutdown.began(await vmi('held'))).to.equal(false);
  });

  it('keeps launcher Pods in step with a VMI, and leaves them behind where nothing stops them', async () => {
    const { sim } = world;
    const pods = async (name: string) =>
      (await sim.launchers.of(name))
        .map(({ metadata, spec, status }) =>
          [spec?.nodeName, status?.phase, status?.podIP, metadata?.deletionTimestamp && 'deleting'].join(' ').trim(),
        )
        .sort();
    const { metadata } = await sim.boot('w1', { host: 'a1', binding: 'masquerade' });
    const [first] = await sim.launchers.of('w1');
    expect(first!.metadata!.labels).to.include({ 'kubevirt.io/created-by': metadata!.uid, ...metadata!.labels });
    expect(first!.metadata!.ownerReferences![0]).to.include({ uid: metadata!.uid, controller: true });
    await sim.migrate('w1', 'b1');
    expect(await pods('w1')).to.eql(['a1 Succeeded 10.244.0.1', 'b1 Running 10.244.0.2']);
    await sim.restart('w1', { host: 'c1' });
    expect(await pods('w1')).to.eql(['c1 Running 10.244.0.3']);
    await sim.cutOffHost('c1');
    await sim.restart('w1', { host: 'a1' });
    expect(await pods('w1')).to.eql(['a1 Running 10.244.0.4', 'c1 Running 10.244.0.3 deleting']);
    await sim.outage.removePods('c1');
    await sim.shutdown.forceDeleteVMI('w1');
    expect([await sim.vmis.find('w1'), await pods('w1')]).to.eql([undefined, ['a1 Running 10.244.0.4']]);
  });

  it('names a guest as KubeVirt does, and tells a new boot from the old one', async () => {
    const { sim } = world;
    const before = await sim.worker('cut.v1', { host: 'a1' });
    const long = await sim.worker('x'.repeat(70), { host: 'a1', instant: true });
    const own = await sim.worker('vm', { host: 'a1', instant: true, hostname: 'own' });
    expect([before, long, own].map(({ metadata }) => metadata?.name)).to.deep.equal(['cut', 'x'.repeat(63), 'own']);

    await sim.shutdown.removeVMI('cut.v1');
    const { metadata, spec } = await sim.startup.recreate('cut.v1');
    await sim.place('cut.v1', 'b1');
    const guest = async () => {
      const node = await world.node('cut');
      const { status, lastHeartbeatTime } = conditionOf(node, 'Ready')!;
      const { bootID, systemUUID } = node.status!.nodeInfo!;
      expect(systemUUID).to.equal(spec!.domain!.firmware!.uuid);
      const heard = new Date(lastHeartbeatTime!) >= new Date(metadata!.creationTimestamp!);
      return { status, heard, booted: bootID !== before.status!.nodeInfo!.bootID };
    };
    expect(await guest()).to.deep.equal({ status: 'True', heard: false, booted: false });
    await sim.startup.bootGuest('cut.v1', { ready: false });
    expect(await guest()).to.deep.equal({ status: 'False', heard: true, booted: true });
  });

  it('ends a migration in separate writes, and leaves the evacuation in place when it fails', async () => {
    const { sim } = world;
    await sim.boot('w1', { host: 'a1', binding: 'masquerade', evictionStrategy: 'LiveMigrate' });
    const went = await history(({ status = {} }) => {
      const { nodeName, evacuationNodeName, interfaces, migrationState: state } = status;
      const flags = [evacuationNodeName && 'evacuating', state?.completed && 'completed', state?.failed && 'failed'];
      return [nodeName, state?.targetNode, interfaces?.[0]?.ipAddress, ...flags].filter(Boolean).join(' ');
    });
    await sim.evict('w1');
    await sim.migrate('w1', 'b1', { fail: true });
    await sim.migrate('w1', 'c1');
    await went(
      'a1 10.244.0.1',
      'a1 10.244.0.1 evacuating',
      'a1 b1 10.244.0.1 evacuating',
      'a1 b1 10.244.0.1 evacuating completed failed',
      'a1 c1 10.244.0.1 evacuating',
      'c1 c1 10.244.0.1',
      'c1 c1 10.244.0.1 completed',
      'c1 c1 10.244.0.2 completed',
    );
    await sim.beginMigration('w1', 'a1');
    expect(await printed('w1')).to.equal('Migrating');
  });

  it("evacuates by the VMI's strategy, the cluster's default and whether it can migrate", async () => {
    const { sim } = world;
    const evicted = async (name: string, machine = {}) => {
      const { spec } = await sim.boot(name, { host: 'a1', instant: true, ...machine });
      return [spec?.evictionStrategy, await sim.evict(name)];
    };
    expect(await evicted('plain')).to.deep.equal(['None', false]);
    sim.settings.evictionStrategy = 'LiveMigrate';
    expect(await evicted('moves')).to.deep.equal(['LiveMigrate', true]);
    expect(await evicted('bridged', { binding: 'bridge' })).to.deep.equal(['LiveMigrate', false]);
    expect(await evicted('local', { migratable: false })).to.deep.equal(['LiveMigrate', false]);
    expect(await sim.migrate('local', 'b1').catch(String)).to.include('not LiveMigratable');
    Object.assign(sim.settings, { evictionStrategy: 'External', writesEvictionStrategy: false });
    expect(await evicted('old', { migratable: false })).to.deep.equal([undefined, true]);
    expect((await sim.cancelEviction('old')).status).to.not.have.property('evacuationNodeName');
  });

  it('fails the VMIs of a dead host and of a cut-off one alike, whose guests run on', async () => {
    await world.sim.worker('dead', { host: 'a1' });
    const went = await history(stateOf);
    await world.sim.killHost('a1');
    await went('Running Ready', 'Running NotReady', 'Failed PodNotExists');
    await world.sim.worker('cut-off', { host: 'b1' });
    await world.sim.cutOffHost('b1');
    expect(stateOf(await vmi('cut-off'))).to.equal('Failed PodNotExists');
    expect([await nodeReady('dead'), await nodeReady('cut-off')]).to.deep.equal(['Unknown', 'True']);
    const hosts = (await world.infra.nodes.list()).map((host) => conditionOf(host, 'Ready')?.status);
    expect(hosts).to.deep.equal(['Unknown', 'Unknown', 'True', 'True']);
    await world.sim.restart('dead', { host: 'c1' });
    expect([await printed('dead'), await nodeReady('dead')]).to.deep.equal(['Running', 'True']);
  });

  it('reports interfaces as guest agents do', async () => {
    const shown = ({ status }: VMI) => status?.interfaces?.map((i) => [i.name, i.interfaceName, i.ipAddress].join());
    const sriov = await world.sim.boot('w1', { host: 'a1', binding: 'sriov', ips: ['192.0.2.1'] });
    expect(shown(sriov)).to.deep.equal(['default,,', ',eth0,192.0.2.1']);
    expect(shown(await world.sim.setInterfaces('w1', aliased('192.0.2.9')))).to.eql(['default,eth0:1,192.0.2.9']);
    expect(shown(await world.sim.setInterfaces('w1', masqueradeOnly()))).to.eql(['default,eth0,10.0.2.2']);
    expect(shown(await world.sim.setIPs('w1', []))).to.deep.equal([]);
  });

  it("carries a template's affinity to the VMI, but not during a migration or while a restart is required", async () => {
    const { sim } = world;
    const affinity = async () => (await vmi('w1')).spec?.affinity;
    await sim.boot('w1', { host: 'a1' });
    await sim.vms.patch('w1', { spec: { template: { spec: { affinity: prefers({ a: 1 }) } } } });
    await eventually(async () => expect(await affinity()).to.deep.equal(prefers({ a: 1 })));

    await sim.beginMigration('w1', 'b1');
    await sim.editTemplate('w1', { affinity: null });
    expect(await affinity()).to.deep.equal(prefers({ a: 1 }));
    await sim.finishMigration('w1', 'b1');
    expect([await affinity(), await restartRequired('w1')]).to.deep.equal([undefined, false]);

    await sim.editTemplate('w1', { domain: { cpu: { cores: 8 } }, affinity: prefers({ b: 1 }) });
    expect([await affinity(), await restartRequired('w1')]).to.deep.equal([undefined, true]);
    await sim.restart('w1', { host: 'a1' });
    expect([await affinity(), await restartRequired('w1')]).to.deep.equal([prefers({ b: 1 }), false]);

    sim.settings.rolloutStrategy = 'Stage';
    await sim.editTemplate('w1', { affinity: prefers({ c: 1 }) });
    expect([await affinity(), await restartRequired('w1')]).to.deep.equal([prefers({ b: 1 }), true]);
  });

  it('drains a host by the selectors, required terms, tolerations and preferences of its VMs', async () => {
    const { sim } = world;
    await world.hosts.add('a2', { zone: 'a', taints: [{ key: 'gpu', effect: 'NoSchedule' }] });
    await world.hosts.add('a3', { zone: 'a', cordoned: true });
    await world.hosts.add('a4', { zone: 'a' });
    await world.hosts.setReady('a4', false);
    const byName = { matchFields: [{ key: 'metadata.name', operator: 'In', values: ['b2'] }] };
    const cases = {
      free: [{}, 'b1'],
      selects: [{ nodeSelector: { [ZONE]: 'c' } }, 'c1'],
      avoids: [{ affinity: requires(inZone('NotIn', 'b')) }, 'c1'],
      either: [{ affinity: requires({}, inZone('In', 'z'), byName) }, 'b2'],
      weighs: [{ affinity: prefers({ a: 100, b: 10, c: 20 }) }, 'c1'],
      tolerates: [{ affinity: prefers({ a: 1 }), tolerations: [{ key: 'gpu', operator: 'Exists' }] }, 'a2'],
      restarts: [{ evictionStrategy: 'None', affinity: prefers({ c: 1 }) }, 'c1'],
      homeless: [{ evictionStrategy: 'None', nodeSelector: { [ZONE]: 'a' } }, undefined],
      blocks: [{ nodeSelector: { [ZONE]: 'a' } }, 'a1'],
    } satisfies Record<string, [object, string | undefined]>;
    sim.settings.evictionStrategy = 'LiveMigrate';
    for (const [name, [machine]] of Object.entries(cases)) {
      await sim.boot(name, { host: 'a1', instant: true, ...(machine as object) });
    }
    expect(await sim.drain('a1').catch(String)).to.include('no host fits blocks');
    for (const [name, [, host]] of Object.entries(cases)) expect(await hostOf(name), name).to.equal(host);
    await sim.drain('b2', { to: 'b1' });
    expect(await sim.drain('c1', { full: ['b1'] }).catch(String)).to.include('is blocked');
    expect([await hostOf('either'), await hostOf('weighs')]).to.deep.equal(['b1', 'c1']);
  });

  it("leaves another simulator's machines in the same namespace to that one", async () => {
    const other = new Simulator(world.infra, world.tenant, world.namespace, 'other', { rolloutStrategy: 'Stage' });
    await Promise.all([other.boot('theirs', { host: 'a1' }), world.sim.boot('ours', { host: 'a1' })]);
    const edit = { spec: { template: { spec: { nodeSelector: { [ZONE]: 'a' } } } } };
    for (const name of ['theirs', 'ours']) await world.sim.vms.patch(name, edit);
    await until(async () => (await vmi('ours')).spec?.nodeSelector && (await restartRequired('theirs')));
    expect((await vmi('theirs')).spec).to.not.have.property('nodeSelector');
  });
});
