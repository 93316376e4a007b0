import { expect } from 'chai';
import { addMachine } from '../../hack/lab/cluster-api.ts';
import { conditionOf } from '../../hack/lab/guests.ts';
import { ZONE } from '../../hack/lab/hosts.ts';
import { EPHEMERAL } from '../../hack/lab/kubevirt/launcher.ts';
import { isReady, pod } from '../../hack/lab/pods.ts';
import { eventually, until } from '../../hack/lab/wait.ts';
import { need } from '../support/programs.ts';
import { useWorld } from '../support/world.ts';

const distinct = <T>(states: T[]) => states.filter((state, i) => state !== states[i - 1]);
const refusal = (request: Promise<unknown>) => request.then(() => 'admitted', String);

describe('the KubeVirt that drives itself', () => {
  const world = useWorld();
  before(async function () {
    for (const program of ['kube-scheduler', 'kube-controller-manager', 'kubectl'] as const) await need(this, program);
  });

  it('places VMs where they fit, and brings Nodes and their Pods back after a restart or a dead host', async () => {
    const [virt] = await Promise.all([world.kubevirt(), world.workloads()]);
    await world.hosts.add('a1', { zone: 'a', room: 1 });
    const launchers = await world.record(virt.pods);
    const first = await virt.worker('w1', { ephemeralProvisioning: true, node: { tainted: false } });
    const added = launchers.changes.filter(({ type }) => type === 'ADDED');
    expect(added.map(({ object }) => object.metadata!.annotations![EPHEMERAL])).to.eql(['true', undefined]);
    expect(virt.machine('w1').vmi!.status!.interfaces![0]!.ipAddress).to.equal(
      virt.machine('w1').launcher!.status!.podIP,
    );

    await virt.boot('w2', { wait: false, node: false });
    await until(() => virt.machine('w2').launcher?.status?.conditions?.some((c) => c.reason === 'Unschedulable'));
    await world.hosts.add('b1', { zone: 'b', room: 2 });
    await until(() => virt.hostOf('w2') === 'b1');

    const [labels, pods] = [{ app: 'web' }, await world.record(world.tenant.pods('default'))];
    const template = { metadata: { labels }, spec: pod('web').spec };
    await world.tenant
      .deployments('default')
      .create({ metadata: { name: 'web' }, spec: { selector: { matchLabels: labels }, template } });
    const readiness = () => distinct(pods.changes.map(({ object }) => isReady(object)));
    await until(() => readiness().at(-1), { timeout: 60_000 });
    const nodes = await world.record(world.tenant.nodes);
    await virt.restart('w1');
    expect((await virt.reported('w1')).status!.nodeInfo!.bootID).to.not.equal(first.status!.nodeInfo!.bootID);
    await eventually(() => {
      expect(distinct(nodes.changes.map(({ object }) => conditionOf(object, 'Ready')!.status))).to.eql([
        'True',
        'Unknown',
        'True',
      ]);
      expect(readiness()).to.eql([false, true, false, true]);
    });

    const host = virt.hostOf('w1')!;
    await virt.kubevirt.killHost(host);
    await until(() => readiness().at(-1) === false);
    expect(virt.machine('w1').vmi!.status!.phase).to.equal('Running');
    await world.hosts.add('c1');
    await world.hosts.setOutOfService(host);
    await virt.reported('w1');
    expect(virt.hostOf('w1')).to.not.equal(host);
    await virt.vms.delete('w1');
    await until(() => !virt.machine('w1').vm && virt.machine('w1').allPods.length === 0);
  });

  it('migrates by phases, within its limits, and gives up or aborts', async () => {
    const virt = await world.kubevirt();
    const { durations } = virt.kubevirt.settings;
    const vendor = { 'cpu-vendor.node.kubevirt.io/AMD': 'true' };
    await Promise.all(['a1', 'b1', 'c1'].map((name) => world.hosts.add(name, { zone: name[0], labels: vendor })));
    await world.hosts.add('d1', { zone: 'd' });
    const names = ['a1-1', 'a1-2', 'a1-3', 'b1-1', 'b1-2', 'c1-1', 'c1-2'];
    await Promise.all(names.map((name) => virt.boot(name, { host: name.slice(0, 2), binding: 'masquerade' })));
    await virt.boot('local', { migratable: false });
    expect(await refusal(virt.migrate('local'))).to.contain('DisksNotLiveMigratable');

    const { changes } = await world.record(virt.migrations);
    expect(await virt.outcome(await virt.migrate('a1-1', { addedNodeSelector: { [ZONE]: 'c' } }))).to.equal(
      'Succeeded',
    );
    const phases = ['Pending', 'Scheduling', 'Scheduled', 'PreparingTarget', 'TargetReady', 'Running', 'Succeeded'];
    await eventually(() =>
      expect(distinct(changes.flatMap(({ object }) => object.status?.phase ?? []))).to.eql(phases),
    );
    const { pods, vmi } = virt.machine('a1-1');
    expect(pods.map(({ spec, status }) => `${spec!.nodeName} ${status!.phase}`)).to.eql(['a1 Succeeded', 'c1 Running']);
    expect(vmi!.status!.interfaces![0]!.ipAddress).to.equal(pods[1]!.status!.podIP);

    // The only host in zone d has another CPU vendor.
    durations.pendingTarget = Infinity;
    const phaseOf = (name: string) => virt.machine(name).migrations.at(-1)?.status?.phase;
    const order = { 'a1-1': 1, 'c1-1': 1, 'c1-2': 0, 'a1-2': 1, 'a1-3': 1, 'b1-1': 1, 'b1-2': 0 };
    for (const [name, starts] of Object.entries(order)) {
      await virt.migrate(name, { addedNodeSelector: { [ZONE]: 'd' } });
      await until(() => phaseOf(name) === (starts ? 'Scheduling' : 'Pending'));
    }
    expect(await refusal(virt.migrate('a1-2'))).to.contain('in-flight migration');
    expect([phaseOf('c1-2'), phaseOf('b1-2')]).to.eql(['Pending', 'Pending']);
    await virt.migrations.delete(virt.machine('a1-2').migrations[0]!.metadata!.name!);
    await until(() => phaseOf('b1-2') === 'Scheduling' && !phaseOf('a1-2') && virt.machine('a1-2').pods.length === 1);
    expect(phaseOf('c1-2')).to.equal('Pending');
    durations.pendingTarget = 0;
    await until(() => names.every((name) => name === 'a1-2' || phaseOf(name) === 'Failed'));
    expect(virt.machine('b1-1').vmi!.status!.migrationState).to.equal(undefined);

    Object.assign(durations, { pendingTarget: Infinity, migration: Infinity });
    const aborted = await virt.migrate('b1-1');
    await until(() => phaseOf('b1-1') === 'Running');
    await virt.migrations.delete(aborted.metadata!.name!);
    await until(() => virt.machine('b1-1').vmi!.status!.migrationState!.failed);
    expect(virt.hostOf('b1-1')).to.equal('b1');

    // A finished Pod on the same host does not stand in for a launcher that has gone.
    durations.migration = 0;
    expect(await virt.outcome(await virt.migrate('a1-1', { addedNodeSelector: { [ZONE]: 'a' } }))).to.equal(
      'Succeeded',
    );
    const vmis = await world.record(virt.vmis);
    await world.hosts.setReady('a1', false);
    await until(() => !isReady(virt.machine('a1-1').launcher!));
    await virt.pods.delete(virt.machine('a1-1').launcher!.metadata!.name!, { gracePeriodSeconds: 0 });
    await until(() => vmis.changes.some(({ object }) => object.status?.phase === 'Failed'));
    await until(() => virt.machine('a1-1').migrations.length === 0);
  });

  it("answers evictions by each strategy, under the real kubectl and beside CAPK's two ways", async () => {
    const [virt] = await Promise.all([
      world.kubevirt({ capk: 'old', durations: { backoff: Infinity } }),
      world.machines(),
    ]);
    const { namespace, tenant } = world;
    const newer = virt.kubevirt.pool({ namespace, cluster: 'newer', tenant, capk: 'new' });
    await Promise.all(['a1', 'b1'].map((name) => world.hosts.add(name)));
    const labels = await addMachine(world.infra, { namespace, cluster: 'newer', name: 'new', deployment: 'pool' });
    const host = 'a1';
    await Promise.all([
      virt.worker('none', { host }),
      virt.worker('live', { host, evictionStrategy: 'LiveMigrate', failedMigrations: 1 }),
      virt.worker('able', { host, evictionStrategy: 'LiveMigrateIfPossible' }),
      virt.worker('unable', { host, evictionStrategy: 'LiveMigrateIfPossible', migratable: false }),
      virt.worker('old', { host, evictionStrategy: 'External' }),
      newer.worker('new', { host, evictionStrategy: 'External', labels }),
      newer.worker('fallback', { host, evictionStrategy: 'External', failedMigrations: 1 }),
      virt.worker('stuck', { host: 'b1', evictionStrategy: 'LiveMigrate', migratable: false }),
    ]);
    const names = ['none', 'live', 'able', 'unable', 'old', 'new', 'fallback'];
    const uids = () => names.map((name) => virt.machine(name).vmi?.metadata?.uid);
    const before = uids();
    expect(await virt.evict('stuck')).to.contain('not live-migratable');
    expect(await virt.evict('none', { dryRun: true })).to.equal(undefined);
    expect(await virt.evict('live', { dryRun: true })).to.contain('triggered evacuation');
    expect((await virt.vmis.get('live')).status!.evacuationNodeName).to.equal(undefined);

    const drain = await world.drain(host);
    await drain.printed(/virt-launcher-live-.*will retry after 5s.*triggered evacuation/);
    const tries = () => virt.machine('live').migrations.map(({ status }) => status?.phase);
    await eventually(() => expect(tries()).to.eql(['Failed', 'Pending']));
    virt.kubevirt.settings.durations.backoff = 0;
    expect(await drain.done()).to.contain('node/a1 drained');
    await Promise.all(names.map((name) => virt.reported(name)));
    expect(names.filter((name) => virt.hostOf(name) !== 'b1')).to.eql([]);
    expect(names.filter((_, i) => uids()[i] !== before[i])).to.eql(['none', 'unable', 'old', 'fallback']);
    const cordoned = (await tenant.nodes.list()).filter(({ spec }) => spec?.unschedulable);
    expect(cordoned.map(({ metadata }) => metadata!.name)).to.eql(['old']);
    const { metadata } = await world.infra.kubevirtMachines(namespace).get('new');
    expect(metadata!.annotations).to.have.key('capk.cluster.x-k8s.io/migration-submitted');
  });
});
