import { expect } from 'chai';
import { loadBalancer } from '../../../hack/lab/balancers.ts';
import { installClusterApi } from '../../../hack/lab/cluster-api.ts';
import { PROFILE } from '../../../hack/lab/fleet.ts';
import { CLUSTER_NAME } from '../../../hack/lab/kubevirt/definition.ts';
import type { V1Node } from '../../../hack/lab/objects.ts';
import { EVERYTHING, User } from '../../../hack/lab/user.ts';
import { eventually, until } from '../../../hack/lab/wait.ts';
import { useWorld } from '../../support/world.ts';
import { writesOf } from '../scene.ts';
import { fleetScene, runFleet, tenantOf, type TestTenant } from './scene.ts';

const addressesOf = (node: V1Node) =>
  node.status?.addresses?.flatMap(({ type, address }) => (type === 'InternalIP' ? address : []));
const each = <T>(tenants: TestTenant[], act: (tenant: TestTenant, index: number) => Promise<T>) =>
  Promise.all(tenants.map(act));

describe('the fleet', () => {
  const world = useWorld();
  const infraServices = async ({ namespace, name }: TestTenant) =>
    (await world.infra.services(namespace).list({ labelSelector: `${CLUSTER_NAME}=${name}` })).map(
      ({ metadata }) => metadata?.name,
    );

  it('serves each labelled Cluster by its own profile, from one set of watches', async () => {
    const { tenants, blue, green, twin } = await fleetScene(world);
    const config = { infraLabels: { owner: '{namespace}.{cluster}' }, addresses: { excludeCIDRs: ['10.9.0.0/16'] } };
    const [fleet] = await Promise.all([
      runFleet(world, { profiles: { default: {}, picky: { config } } }),
      blue.enrol(),
      green.enrol({ profile: 'picky', version: 'v1beta2' }),
      twin.enrol(),
    ]);

    const nodes = await Promise.all([
      blue.joins('w1', { ips: ['10.9.0.1'] }),
      green.joins('g1', { ips: ['10.9.0.2', 'fd00::2'] }),
      twin.joins('w1', { ips: ['10.9.0.3'] }),
    ]);
    expect(nodes.map(addressesOf)).to.eql([['10.9.0.1'], ['fd00::2'], ['10.9.0.3']]);
    const services = await each(tenants, (tenant) => tenant.balances('web'));
    expect(await each(tenants, infraServices)).to.eql(services.map(({ metadata }) => [metadata?.name]));
    expect(services.map(({ spec }) => spec?.selector?.[CLUSTER_NAME])).to.eql(['blue', 'green', 'blue']);
    expect(services.map(({ metadata }) => metadata?.labels?.owner)).to.eql([
      undefined,
      `${world.namespace}.green`,
      undefined,
    ]);
    expect(new Set(await each(tenants, (tenant) => tenant.holder())).size).to.equal(3);
    await each(tenants, (tenant) => tenant.event('TenantServed'));

    // A neighbour's VMI, one of another namespace, and one with no cluster label.
    await blue.boot('stray', { cluster: null });
    await Promise.all([green.sim.guests.join('w1'), twin.sim.guests.join('g1'), blue.sim.guests.join('stray')]);
    const waiting = async (tenant: TestTenant, reason: string) =>
      expect(await fleet.metric('kubevirt_ccm_uninitialized_nodes', { ...tenant.labels, reason })).to.equal(1);
    await eventually(() =>
      Promise.all([waiting(green, 'ForeignVMI'), waiting(twin, 'VMINotFound'), waiting(blue, 'ForeignVMI')]),
    );

    const metrics = await fleet.metrics();
    const series = metrics.samples.filter(({ labels }) => labels.tenant_cluster === 'green');
    expect(series.length).to.be.within(15, 40);
    expect(metrics.value('node_controller_cloud_provider_taint_removal_delay_seconds_count')).to.equal(3);
    expect(metrics.value('leader_election_master_status')).to.equal(3);
    expect(metrics.text).to.not.include(`:${green.server.port}`);

    const requests = fleet.deployment.user.requests();
    expect(requests.filter(({ status }) => status === 403)).to.eql([]);
    // The watch of VMIs is renewed whenever a Node has waited for 5 s, as one may on a busy machine.
    // A kind that is new to the server refuses watches at first.
    const watches = requests.filter(({ verb, status }) => verb === 'watch' && status === 200);
    const others = watches.map(({ resource }) => resource).filter((resource) => resource !== 'virtualmachineinstances');
    expect(others).to.have.members(['clusters', 'virtualmachines', 'nodes', 'services', 'pods', 'leases']);
    expect(watches.filter(({ namespace }) => namespace).map(({ resource }) => resource)).to.eql(['leases']);
    expect(new Set(requests.flatMap(({ resource, verb }) => (resource === 'secrets' ? verb : [])))).to.eql(
      new Set(['get']),
    );

    expect(await fleet.stop()).to.include({ code: 0 });
    expect(await each(tenants, (tenant) => tenant.holder())).to.eql(['', '', '']);
  });

  it('says on the Cluster what is in the way, and goes on once that is mended', async () => {
    const { blue, green, twin } = await fleetScene(world);
    const [fleet] = await Promise.all([
      runFleet(world, { profiles: { default: {}, elsewhere: { namespaces: ['default'] } } }),
      blue.enrol({ profile: 'nonesuch', kubeconfig: undefined }),
      green.enrol(),
      twin.enrol({ profile: null }),
      blue.boot('w1'),
      twin.boot('w1'),
      blue.sim.guests.join('w1'),
    ]);
    const stands = (tenant: TestTenant, reason: string, text: string) =>
      Promise.all([tenant.event(reason, text), tenant.isIn(fleet, reason)]);

    await stands(blue, 'UnknownProfile', 'no profile "nonesuch"');
    await blue.edit({ metadata: { labels: { [PROFILE]: 'elsewhere' } } });
    await stands(blue, 'NamespaceNotAllowed', '"elsewhere"');
    await blue.edit({ metadata: { labels: { [PROFILE]: 'default' } } });
    await stands(blue, 'SecretMissing', 'blue-kubeconfig does not exist');
    await blue.putKubeconfig('');
    await stands(blue, 'SecretMissing', 'nothing under the key value');
    await blue.putKubeconfig(blue.server.kubeconfig({ cluster: { server: blue.server.url.replace('https', 'http') } }));
    await stands(blue, 'KubeconfigRefused', 'https');
    await blue.putKubeconfig(blue.server.kubeconfig());
    await blue.cleared('w1');

    await stands(green, 'NoVMs', `${CLUSTER_NAME}=green`);
    await twin.isIn(fleet, undefined);
    expect([await green.holder(), await twin.holder()]).to.eql([undefined, undefined]);
    await green.joins('g1');
  });

  it('takes up a rotated Secret, and keeps the last good one', async () => {
    const { blue, green } = await fleetScene(world);
    const [relay, moved, user] = await Promise.all([
      world.httpRelay(blue.server),
      world.relay(green.server),
      User.create(blue.server, EVERYTHING),
    ]);
    const through = (token: string) => blue.server.kubeconfig({ cluster: { server: relay.url }, user: { token } });
    const [fleet] = await Promise.all([
      runFleet(world),
      blue.enrol({ kubeconfig: through(user.token) }),
      green.enrol({ kubeconfig: green.server.kubeconfig({ cluster: { server: moved.url } }) }),
    ]);
    await Promise.all([blue.joins('w1'), green.joins('g1')]);
    const holder = await until(blue.holder);

    await Promise.all([blue.putKubeconfig(through(await user.newToken())), green.putKubeconfig('not: [yaml')]);
    relay.expire(user.token);
    moved.refuse();
    await Promise.all([blue.joins('w2'), green.event('KubeconfigRefused')]);
    expect(await blue.holder()).to.equal(holder);
    await moved.heal();
    await green.joins('g2');

    await green.putKubeconfig(green.server.kubeconfig());
    moved.refuse();
    await green.joins('g3');
    await green.isIn(fleet, 'Serving');
  });

  it('lets go of a Cluster that is paused, loses its label or changes shard, and undoes nothing', async () => {
    const { tenants, blue, green, twin } = await fleetScene(world);
    const [fleet] = await Promise.all([
      runFleet(world, { args: ['--cluster-selector=shard!=b'] }),
      each(tenants, (tenant) => tenant.enrol()),
    ]);
    const nodes = await each(tenants, (tenant, index) => tenant.joins(`w${index}`));
    const services = await each(tenants, (tenant) => tenant.balances('web'));

    await blue.edit({ spec: { paused: true } });
    await green.edit({ metadata: { labels: { [PROFILE]: null } } });
    await twin.edit({ metadata: { labels: { shard: 'b' } } });
    await each(tenants, (tenant) => Promise.all([tenant.released(), tenant.event('TenantReleased')]));
    await Promise.all([blue.isIn(fleet, 'Paused'), green.isIn(fleet, undefined), twin.isIn(fleet, 'OtherShard')]);
    await each(tenants, async (tenant, index) => [
      await tenant.boot(`late${index}`),
      await tenant.sim.guests.join(`late${index}`),
    ]);

    await runFleet(world, { deployment: fleet.deployment, args: ['--cluster-selector=shard in (b)'] });
    await twin.cleared('late2');
    expect([await blue.isTainted('late0'), await green.isTainted('late1')]).to.eql([true, true]);
    await blue.edit({ spec: { paused: false } });
    await green.edit({ metadata: { labels: { [PROFILE]: 'default' } } });
    await Promise.all([blue.cleared('late0'), green.cleared('late1')]);
    expect(await each(tenants, (tenant, index) => tenant.api.nodes.get(`w${index}`))).to.eql(nodes);
    expect(await each(tenants, infraServices)).to.eql(services.map(({ metadata }) => [metadata?.name]));
  });

  it("removes a deleted Cluster's load balancers, and no others", async () => {
    const { tenants, blue, green, twin } = await fleetScene(world);
    const [beside, unlabelled, reborn, missed] = ['beside', 'unlabelled', 'reborn', 'missed'].map((name) =>
      tenantOf(world, blue.server, name),
    );
    const bystanders = [beside, unlabelled, reborn, missed];
    const infraService = (name: string, labels: Record<string, string>) =>
      world.infra.services(world.namespace).create({ ...loadBalancer(name), metadata: { name, labels } });
    const relay = await world.httpRelay('infra');
    const [fleet] = await Promise.all([
      runFleet(world, { profiles: { default: {}, beside: { mode: 'beside' } }, via: relay }),
      each([...tenants, unlabelled, reborn, missed], (tenant) => tenant.enrol()),
      beside.enrol({ profile: 'beside' }),
      infraService('blue-api-server', { [CLUSTER_NAME]: 'blue' }),
      each(bystanders, ({ name }) =>
        infraService(name, { [CLUSTER_NAME]: name, 'cluster.x-k8s.io/tenant-service-name': 'web' }),
      ),
    ]);
    await each(tenants, (tenant, index) => tenant.joins(`w${index}`));
    await each(tenants, (tenant) => tenant.balances('web'));
    const kept = await each([green, twin, ...bystanders], infraServices);

    // Deleted while no watch was open, so that it is only missing from the next list.
    const gone = relay.fail({ path: '/clusters', watch: true }, { status: 410 });
    const lists = relay.hold(({ path, watch }) => path.endsWith('/clusters') && !watch);
    relay.cut();
    await until(() => lists.hits.length > 0);
    await missed.remove();
    lists.lift();
    await missed.isIn(fleet, undefined);
    gone.lift();
    await eventually(async () =>
      expect(await fleet.metric('kubevirt_ccm_informer_fresh', { resource: 'clusters' })).to.equal(1),
    );

    // As clusterctl move does at the source.
    await green.edit({ spec: { paused: true }, metadata: { finalizers: ['cluster.cluster.x-k8s.io'] } });
    await green.edit({ metadata: { annotations: { 'clusterctl.cluster.x-k8s.io/delete-for-move': '' } } });
    await green.remove();
    await green.edit({ metadata: { finalizers: null } });
    await beside.remove();
    await unlabelled.edit({ metadata: { labels: { [PROFILE]: null } } });
    await unlabelled.remove();

    // Cluster API takes the machines down first, and the tenant is served meanwhile.
    await blue.edit({ metadata: { finalizers: ['cluster.cluster.x-k8s.io'] } });
    await blue.remove();
    await blue.balances('last');

    // The watch shows this one's deletion and never its return, so only a live read can tell.
    const reads = relay.hold({ path: /\/clusters\/(reborn|blue)$/ });
    await reborn.remove();
    await blue.edit({ metadata: { finalizers: null } });
    await until(() => new Set(reads.hits.map(({ path }) => path)).size === 2);
    relay.stallWatches({ path: '/clusters' });
    await reborn.enrol();
    reads.lift();

    await eventually(async () => expect(await infraServices(blue)).to.eql(['blue-api-server']));
    await Promise.all([blue.released(), green.released(), blue.isIn(fleet, undefined)]);
    await fleet.waitForLog("Removed a deleted Cluster's load balancers");
    expect(await each([green, twin, ...bystanders], infraServices)).to.eql(kept);

    // And at the target: the Cluster arrives paused, and is then let run.
    relay.cut();
    await world.infra
      .clusters(world.namespace)
      .create({ metadata: { name: 'green', labels: { [PROFILE]: 'default' } }, spec: { paused: true } });
    await green.isIn(fleet, 'Paused');
    await green.edit({ spec: { paused: false } });
    await green.joins('after-the-move');
    expect(await infraServices(green)).to.eql(kept[0]);
  });

  it('writes nothing in a dry run, to either side', async () => {
    const { blue } = await fleetScene(world);
    const user = await User.create(blue.server, EVERYTHING);
    const labels = { [CLUSTER_NAME]: 'blue', 'cluster.x-k8s.io/tenant-service-name': 'web' };
    const [fleet] = await Promise.all([
      runFleet(world, { args: ['--dry-run'] }),
      blue.enrol({ kubeconfig: user.kubeconfig() }),
      blue.boot('w1'),
      blue.sim.guests.join('w1'),
      world.infra.services(world.namespace).create({ ...loadBalancer('web'), metadata: { name: 'web', labels } }),
    ]);
    await fleet.waitForLog(/Dry run.*PATCH.*nodes\/w1/);
    await blue.remove();
    await fleet.waitForLog(/Dry run.*DELETE.*services\/web/);
    await fleet.stop();
    expect([...writesOf(user), ...writesOf(fleet.deployment.user)]).to.eql([]);
  });

  it('waits for Cluster API, and follows it from v1beta1 to v1beta2', async () => {
    const blue = tenantOf(world, world.lab.tenant, 'blue');
    const [fleet] = await Promise.all([
      runFleet(world, { profiles: { default: { mode: 'beside' } } }),
      world.hosts.add('host-a', { zone: 'a' }),
    ]);
    await fleet.waitForLog(/does not have Cluster API/);
    expect([(await fleet.get('/readyz')).status, (await fleet.get('/livez')).status]).to.eql([503, 200]);

    await world.clusterApi(['v1beta1']);
    await blue.enrol();
    await blue.joins('w1');
    expect(await until(() => blue.holder('kubevirt-ccm'))).to.include('_kubevirt-ccm-');
    expect(await blue.holder()).to.equal(undefined);
    expect((await fleet.get('/readyz')).status).to.equal(200);

    await installClusterApi(world.infra, ['v1beta2']);
    await world.infra.clusters(world.namespace, 'v1beta2').patch('blue', { spec: { paused: true } });
    await blue.isIn(fleet, 'Paused');
  });
});
