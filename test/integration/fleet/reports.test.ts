import { expect } from 'chai';
import { BIN } from '../../../hack/lab/controller.ts';
import { enrol, PROFILE } from '../../../hack/lab/fleet.ts';
import { reportsIn } from '../../../hack/lab/reports.ts';
import { User } from '../../../hack/lab/user.ts';
import { until } from '../../../hack/lab/wait.ts';
import { useWorld } from '../../support/world.ts';
import { fleetScene, reportSays, runFleet, withReports, type TestTenant } from './scene.ts';

describe('TenantReports', () => {
  const world = useWorld();
  const reportOf = ({ namespace, name }: Pick<TestTenant, 'namespace' | 'name'>) =>
    reportsIn(world.infra, namespace).find(name);
  const says = (tenant: Pick<TestTenant, 'namespace' | 'name'>, wanted: string | undefined) =>
    reportSays(world, tenant, wanted);

  it('say what the commands and the metrics say, whoever leads, and that the last replica has gone', async () => {
    const { tenants, blue, green, twin } = await fleetScene(world);
    await Promise.all([withReports(world), world.hosts.add('host-b', { zone: 'b' })]);
    const [first] = await Promise.all([runFleet(world), ...tenants.map((tenant) => tenant.enrol())]);
    await Promise.all([blue.joins('b1'), blue.joins('b2', { host: 'host-b' }), green.joins('g1'), green.joins('g2')]);
    await Promise.all([says(blue, 'Healthy 2/2'), says(green, 'AtRisk 2/2 SingleHost'), says(twin, 'Unknown - NoVMs')]);
    const [owner] = (await reportOf(blue))!.metadata!.ownerReferences!;
    expect(owner.uid).to.equal((await world.infra.clusters(blue.namespace).get('blue')).metadata!.uid);

    // A replica that has a successor leaves the reports as they are.
    await first.waitForLog('Leading', { count: 2 });
    const second = await runFleet(world, { deployment: first.deployment });
    await until(async () => (await second.metric('kubevirt_ccm_tenant_health', { health: 'Healthy' })) === 1);
    const writes = await world.record(reportsIn(world.infra, world.namespace));
    const before = writes.changes.length;
    await first.stop();
    await second.waitForLog('Leading the fleet');
    await world.hosts.setReady('host-b', false);
    const down = await says(blue, 'Degraded 1/2 HostDown');
    expect(writes.changes.slice(before).map(({ object }) => object.metadata!.name)).to.eql(['blue']);
    expect(down.conditions.map(({ type, status }) => `${type}=${status}`)).to.eql(['Healthy=False', 'Kept=True']);
    expect(await second.metric('kubevirt_ccm_tenant_health', { ...blue.labels, health: 'Degraded' })).to.equal(1);
    const rows = await world.infra.table(reportsIn(world.infra, world.namespace).path);
    expect(rows[0]).to.eql(['NAMESPACE', 'NAME', 'HEALTH', 'NODES', 'HOSTS', 'ZONES', 'PROBLEM']);
    expect(rows[2].slice(1)).to.eql(['green', 'AtRisk', '2/2', '1', '1', 'all 2 workers are on host-a']);

    const command = (...args: string[]) =>
      world.spawn(BIN, [...args, ...first.deployment.args, '--timeout=30s']).outcome();
    const [all, one, atRisk, doctor] = await Promise.all([
      command('status', '-A', '--check'),
      command('status', `${blue.namespace}/blue`, '-o', 'json'),
      command('status', `${green.namespace}/green`, '--check'),
      command('doctor', `${blue.namespace}/blue`),
    ]);
    expect([all.code, one.code, atRisk.code]).to.eql([2, 0, 0]);
    expect(all.stdout.split('\n')[1]).to.match(
      / blue +Degraded +1\/2 +1 +1 .*b2: its host host-b has been NotReady since/,
    );
    expect(JSON.parse(one.stdout)).to.deep.include({ health: 'Degraded', healthProblems: down.problems });
    expect(atRisk.stdout).to.match(/Health: AtRisk\n +SingleHost: .*\n +Fix: /);
    expect(doctor.stdout).to.match(/WARN +health +Degraded: HostDown/);

    await world.hosts.setReady('host-b', true);
    await blue.sim.stop('b2');
    await says(blue, 'Healthy 1/2');
    await second.stop();
    const left = await says(blue, 'Unknown - FleetStopped');
    expect(left).not.to.have.property('lease');
    expect(left.conditions[1]).to.include({ type: 'Kept', status: 'False' });
    const unled = await command('status', `${blue.namespace}/blue`, '--check');
    expect(unled.code).to.equal(1);
    expect(unled.stdout)
      .to.match(/^b2 .* stopped$/m)
      .and.include('NoLeader');
  });

  it('stay right for a tenant that is down, refuses us, is suspended or led by its own release, and go with it', async () => {
    const { blue, green, twin } = await fleetScene(world);
    const [relay, nobody] = await Promise.all([
      world.relay(green.server),
      User.create(twin.server),
      withReports(world),
      world.hosts.add('host-b', { zone: 'b' }),
    ]);
    const profiles = { default: {}, small: { memoryBudget: '1Mi' } };
    const [fleet] = await Promise.all([
      runFleet(world, { profiles, args: ['--cluster-selector=shard!=b'] }),
      world.start({ clusterName: 'blue', wait: 'leading' }),
      green.enrol({ kubeconfig: green.server.kubeconfig({ cluster: { server: relay.url } }) }),
      twin.enrol({ kubeconfig: nobody.kubeconfig() }),
      twin.boot('t1'),
    ]);
    const stray = { namespace: world.namespace, name: 'stray' };
    await Promise.all([blue.enrol(), enrol(world.infra, { ...stray, labels: { shard: 'b' } })]);
    await Promise.all([blue.joins('b1'), green.joins('g1', { host: 'host-b' })]);
    await Promise.all([says(blue, 'Healthy 1/1'), says(green, 'Healthy 1/1'), says(twin, 'Unknown - TenantRefuses')]);
    await twin.event('TenantRefuses', 'HTTP 403');
    await blue.api.nodes.patch('b1', { spec: { unschedulable: true } });
    await says(blue, 'AtRisk 1/1 NodeCordoned');
    expect(await fleet.metric('leader_election_master_status', blue.labels)).to.equal(0);

    await relay.stop();
    await says(green, 'Unknown - TenantUnreachable');
    await world.hosts.setReady('host-b', false);
    await says(green, 'Degraded - HostDown TenantUnreachable');
    const { stdout } = await world.spawn(BIN, ['status', '-A', '-o', 'json', ...fleet.deployment.args]).outcome();
    expect(JSON.parse(stdout).tenants[0]).to.include({ name: 'green', health: 'Degraded', state: 'unreadable' });
    const check = ['status', `${green.namespace}/green`, '--check', ...fleet.deployment.args];
    const alone = await world.spawn(BIN, check).outcome();
    expect([alone.code, alone.stdout.split('\n')[0]]).to.eql([2, 'Health: Degraded']);

    await twin.putKubeconfig(twin.server.kubeconfig());
    const taints = [...Array(250).keys()].map((n) => ({
      key: `lab.invalid/k${n}`,
      value: 'v'.repeat(60),
      effect: 'NoSchedule',
    }));
    await Promise.all([...Array(60).keys()].map((n) => twin.sim.guests.join(`big-${n}`, { taints })));
    await twin.edit({ metadata: { labels: { [PROFILE]: 'small' } } });
    await says(twin, 'Unknown - TenantSuspended');
    await blue.edit({ spec: { paused: true } });
    await says(blue, 'Unknown - Paused');

    await reportsIn(world.infra, blue.namespace).patch('blue', { status: { health: 'Healthy' } });
    await says(blue, 'Unknown - Paused');
    await Promise.all([blue.edit({ metadata: { labels: { [PROFILE]: null } } }), green.remove()]);
    await Promise.all([says(blue, undefined), says(green, undefined), says(stray, 'Unknown - NoShard')]);
  });
});
