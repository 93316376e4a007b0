import { expect } from 'chai';
import { BIN } from '../../hack/lab/controller.ts';
import { deployFleet, enrol, type FleetDeployment } from '../../hack/lab/fleet.ts';
import { ZONE } from '../../hack/lab/hosts.ts';
import { pod } from '../../hack/lab/pods.ts';
import { Simulator } from '../../hack/lab/simulator.ts';
import { User } from '../../hack/lab/user.ts';
import { eventually, until } from '../../hack/lab/wait.ts';
import { useWorld } from '../support/world.ts';
import { CONTROL_CHARACTER, ESCAPES, holdLease, keepRenewing } from './command-builders.ts';
import { fleetScene, runFleet } from './fleet/scene.ts';

type Row = Record<string, never> & { namespace: string; name: string };

describe('-A', () => {
  const world = useWorld();
  // Up to five run at once, on a machine that may be busy. A later --timeout overrides this one.
  const table = (args: string[]) => world.spawn(BIN, ['-A', '--timeout=30s', ...args]).outcome();
  async function json(args: string[]) {
    const { code, stdout, stderr } = await table([...args, '-o', 'json']);
    expect(stderr).to.equal('');
    const { tenants, ...rest } = JSON.parse(stdout);
    const idOf = ({ namespace, name }: Row) => (namespace === world.namespace ? name : 'twin');
    const cells = (key: string) => tenants.map((row: Row) => `${idOf(row)} ${row[key]}`);
    return { code, tenants, cells, ...rest };
  }
  const infraOnly = ({ files }: FleetDeployment) => `--infra-kubeconfig=${files.infra}`;
  const listsOf = ({ user }: FleetDeployment, resource: string) =>
    user.requests().filter((request) => request.verb === 'list' && request.resource === resource).length;

  it("shows each tenant of a fleet under the fleet's roles, worst first, and gates on its Leases", async () => {
    const { tenants, blue, green, twin } = await fleetScene(world);
    await world.hosts.add('host-b', { zone: 'b', region: 'r' });
    await world.infra.nodes.patch('host-a', { metadata: { labels: { 'topology.kubernetes.io/region': 'r' } } });
    const fleet = await runFleet(world);
    await Promise.all(tenants.map((tenant) => tenant.enrol()));
    await Promise.all([blue.joins('b1'), green.joins('g1'), twin.joins('t1')]);
    await until(async () => (await Promise.all(tenants.map(({ holder }) => holder()))).every(Boolean));
    const { args } = fleet.deployment;
    const gate = ['doctor', '--require-running', ...args];
    const healthy = await json(gate);
    expect(healthy).to.include({ code: 0, ok: true });
    expect(healthy.cells('status')).to.have.members(['blue ok', 'green ok', 'twin ok']);

    await green.sim.guests.join('lost');
    await twin.edit({ spec: { paused: true } });
    await twin.released();
    await enrol(world.infra, { namespace: world.namespace, name: 'new' });
    await enrol(world.infra, { namespace: world.namespace, name: 'typo', profile: 'defualt' });
    const [status, doctor, statusTable, doctorTable] = await Promise.all([
      json(['status', ...args]),
      json(gate),
      table(['status', ...args]),
      table(gate),
    ]);
    expect(status.code).to.equal(1);
    const states = ['new unreadable', 'typo unreadable', 'twin in sync', 'green waiting', 'blue in sync'];
    expect(status.cells('state')).to.deep.equal(states);
    expect(status.cells('health').slice(2)).to.deep.equal(['twin Unknown', 'green Healthy', 'blue Healthy']);
    expect(status.cells('error').slice(0, 2).join()).to.match(/new SecretMissing.*typo UnknownProfile/);
    expect(statusTable.stdout).to.match(/ green +Healthy +1\/2 +1 +1 +0\/0 +1 Node waiting \(VMINotFound\)$/m);
    expect(doctor).to.include({ code: 1, ok: false });
    expect(doctorTable.stdout)
      .to.include("Check that the VM is in the Cluster's namespace")
      .and.not.include('cloud config');
    expect(doctor.cells('status').at(-1)).to.equal('blue ok');
    expect(doctorTable.stdout).to.match(/blue \(paused\) +FAIL .*running: nobody holds/);
    expect(doctorTable.stdout).to.include('Fix (running): A fleet lets go of a Cluster while it is paused.');
  });

  it('counts nothing that it may not read', async () => {
    const { blue } = await fleetScene(world);
    const user = await User.create(blue.server, [
      { rules: [{ apiGroups: [''], resources: ['nodes'], verbs: ['list'] }] },
    ]);
    await Promise.all([blue.enrol({ kubeconfig: user.kubeconfig() }), blue.sim.worker('b1', { host: 'host-a' })]);
    const { code, tenants } = await json(['status', '--check', infraOnly(await deployFleet(world.lab))]);
    expect(code).to.equal(1);
    expect(tenants[0]).to.deep.nested.include({ health: 'Unknown', 'nodes.total': 1, services: null, stranded: null });
  });

  it('picks per-tenant installs by selector, and shows tenants that do not answer', async () => {
    const { blue, green } = await fleetScene(world);
    const relay = await world.relay(green.server);
    relay.silence();
    const kubeconfig = green.server.kubeconfig({ cluster: { server: relay.url } });
    const labels = { own: 'yes' };
    await blue.enrol({ profile: null, labels });
    await blue.sim.worker('b1', { host: 'host-a' });
    const silent = [...Array(20).keys()].map((index) => `a-silent-${index}`);
    for (const name of silent)
      await enrol(world.infra, { namespace: world.namespace, name, kubeconfig, profile: null });
    await keepRenewing(world, 'pod_kubevirt-ccm-1', 'kubevirt-ccm');
    await holdLease(world, `upstream${ESCAPES}`);
    const deployment = await deployFleet(world.lab);
    const infra = infraOnly(deployment);

    const all = await json(['status', infra, '--cluster-selector=!none', '--timeout=5s']);
    expect(all.cells('state')).to.deep.equal([...silent.map((name) => `${name} unreadable`), 'blue waiting']);
    expect(all.tenants[0].error).to.include(`TenantUnreachable: ${relay.url}`);
    expect(listsOf(deployment, 'virtualmachineinstances')).to.equal(1);

    const [none, beside, wrongFlag] = await Promise.all([
      json(['doctor', '--require-running', infra]),
      table(['doctor', '--require-running', infra, '--cluster-selector=own', '-o', 'json']),
      table(['status', infra, '--cluster-name=blue']),
    ]);
    expect(none).to.deep.include({ code: 1, tenants: [] });
    expect(none.warnings.join()).to.include('no Cluster has the label');
    expect(beside.stdout).to.include('is renewing kube-system/kubevirt-ccm').and.include('[2J');
    expect(beside.stdout).to.not.match(CONTROL_CHARACTER);
    expect(beside.code).to.equal(0);
    expect(wrongFlag.stderr).to.include('-A takes no --cluster-name');
  });

  it('asks only the tenants on a host what its drain would do', async () => {
    const { tenants, blue, green, twin } = await fleetScene(world);
    await Promise.all([world.hosts.add('host-b', { zone: 'b' }), world.hosts.add('host-c', { zone: 'b' })]);
    await Promise.all(tenants.map((tenant) => tenant.enrol()));
    await twin.putKubeconfig('not a kubeconfig');
    const fleet = await runFleet(world);
    await Promise.all([blue.joins('b1'), green.joins('g1'), twin.boot('t1', { host: 'host-b' })]);
    await fleet.stop();
    await green.api.pods('default').create(pod('db', { nodeName: 'g1', nodeSelector: { [ZONE]: 'a' } }));
    await enrol(world.infra, { namespace: world.namespace, name: 'other', profile: null });
    await new Simulator(world.infra, world.tenant, world.namespace, 'other').boot('o1', { host: 'host-a' });
    const deployment = await deployFleet(world.lab);
    const impact = (...args: string[]) => ['impact', infraOnly(deployment), ...args];

    const a = await json(impact('--host=host-a'));
    expect(a).to.deep.include({ code: 2, verdict: 'possible', notAsked: [`${world.namespace}/other`] });
    expect(a.cells('verdict')).to.deep.equal(['green possible', 'blue none']);
    // One list for the caches, and one of whole objects that both tenants share. For hosts those are the same.
    for (const [kind, lists] of Object.entries({ nodes: 1, virtualmachineinstances: 2 }))
      await eventually(() => expect(listsOf(deployment, kind), kind).to.equal(lists));

    const [b, empty, typo, zone, shown] = await Promise.all([
      ...['--host=host-b', '--host=host-c', '--host=hots-a', '--zone=a'].map((flag) => json(impact(flag))),
      table(impact('--host=host-a')),
    ]);
    expect([b.code, ...b.cells('verdict')]).to.deep.equal([1, 'twin unknown']);
    expect(empty).to.deep.include({ code: 0, verdict: 'none', tenants: [] });
    expect(typo).to.deep.include({ code: 1, unknown: ['the infra cluster has no host "hots-a"'] });
    expect(zone.cells('verdict')).to.deep.equal(['green possible', 'twin unknown', 'blue none']);
    expect(shown.stdout).to.match(/ green +1 +possible harm: Pod stranded/);

    await world.hosts.add('host-d', { zone: 'b' });
    await new Simulator(world.infra, world.tenant, world.namespace, 'other').boot('o2', { host: 'host-d' });
    const [unasked, both] = await Promise.all([
      json(impact('--host=host-d')),
      json(impact('--host=host-a', '--host=host-b')),
    ]);
    expect(unasked).to.deep.include({ code: 1, tenants: [], notAsked: [`${world.namespace}/other`] });
    expect(both.cells('verdict')).to.deep.equal(['green possible', 'twin unknown', 'blue none']);

    await blue.sim.migration.begin('b1', 'host-c');
    const arriving = await json(impact('--host=host-c'));
    expect([arriving.code, ...arriving.cells('verdict')]).to.deep.equal([1, 'blue unknown']);
  });
});
