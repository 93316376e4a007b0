import { symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect } from 'chai';
import { dispatch } from '../../ccm/commands/dispatch.ts';
import { parseArguments } from '../../ccm/config/arguments.ts';
import { CONTROLLER_NAMES } from '../../ccm/controllers/all.ts';
import { BIN } from '../../hack/lab/controller.ts';
import { deployFleet, enrol } from '../../hack/lab/fleet.ts';
import { systemClock as clock } from '../../informers/clock.ts';
import manifest from '../../package.json' with { type: 'json' };
import { useWorld } from '../support/world.ts';
import { FLEET, needs, render } from './deploy/helm.ts';
import { apply } from './deploy/install.ts';
import { runFleet, tenantOf } from './fleet/scene.ts';

describe('NAMESPACE/CLUSTER', () => {
  const world = useWorld();
  const programs = needs('kubectl', 'helm');
  const ignore = () => undefined;
  const config = { host: { exposeName: true } };
  const LEASE = '--leader-elect-resource-name=ours';

  /** A Kamaji tenant under a ClusterClass, and the objects of a fleet in two shards. */
  async function setUp(kubeconfig = world.lab.tenant.kubeconfig()) {
    const { namespace, infra } = world;
    const shards = { a: { clusterSelector: 'shard=a' }, b: { clusterSelector: 'shard!=a' } };
    const values = { shards, extraArgs: [LEASE], profiles: { kamaji: { config } } };
    const rendered = await render(values, { chart: FLEET, name: 'fleet', namespace, platform: 'kamaji' });
    const objects = rendered.filter(({ kind }) => /Deployment|ConfigMap|Role/.test(kind));
    await Promise.all([apply(world, infra, objects), world.clusterApi(), world.hosts.add('host-a', { zone: 'a' })]);
    const owner = { apiVersion: 'v1', kind: 'KamajiControlPlane', name: 'blue-x7k2p', uid: '1', controller: true };
    const labels = { 'cluster.x-k8s.io/cluster-name': 'blue' };
    const data = { 'admin.svc': btoa(kubeconfig) };
    await infra.secrets(namespace).create({ metadata: { name: 'blue-kubeconfig', labels, ownerReferences: [owner] } });
    await infra.secrets(namespace).create({ metadata: { name: 'blue-x7k2p-admin-kubeconfig' }, data });
    await enrol(infra, { namespace, name: 'blue', profile: 'kamaji' });
    const map = objects.find(({ data }) => data?.['fleet-config'])!;
    return { objects, map, admin: world.file('admin', world.lab.infra.kubeconfig()) };
  }

  it("is looked at and cleaned up through kubectl, with the installed fleet's config", async () => {
    const { objects, map, admin } = await setUp();
    const folder = dirname(admin);
    for (const name of Object.keys(manifest.bin)) symlinkSync(BIN, join(folder, name));
    const env = { PATH: `${folder}:${process.env.PATH}`, KUBECONFIG: admin };
    const kubectl = (...args: string[]) =>
      world.spawn(programs.kubectl, ['kubevirt-ccm', ...args, '--timeout=30s'], env).outcome();
    const json = async (...args: string[]) => {
      const { stdout, stderr } = await kubectl(...args, '-o', 'json');
      expect(stderr).to.equal('');
      return JSON.parse(stdout);
    };
    // Anyone with a namespace can make these.
    const lookalikes = [
      objects.findLast(({ kind }) => kind === 'Deployment')!,
      { ...map, data: { 'fleet-config': 'profiles: {kamaji: {}}' } },
    ].map((object) => ({ ...object, metadata: { ...object.metadata, namespace: 'default' } }));
    await apply(world, world.infra, lookalikes);

    const blue = tenantOf(world, world.lab.tenant, 'blue');
    const kubeconfigSecret = { name: '{controlPlane}-admin-kubeconfig', key: 'admin.svc' };
    const args = [LEASE, '--leader-elect-retry-period=1s'];
    const fleet = await runFleet(world, { profiles: { kamaji: { kubeconfigSecret, config } }, args });
    await blue.joins('b1');
    await blue.boot('stray');
    const unlabel = { metadata: { labels: { 'cluster.x-k8s.io/cluster-name': null } } };
    await world.infra.vmis(world.namespace).patch('stray', unlabel);
    await blue.sim.guests.join('stray', { tainted: false });
    const id = `${world.namespace}/blue`;

    const [status, all, doctor, impact] = await Promise.all([
      json('status', id),
      json('status', '-A'),
      json('doctor', id, '--require-running'),
      json('impact', id, '--zone=a'),
    ]);
    expect(status.nodes[0]).to.include({ name: 'b1', host: 'host-a', state: 'in sync' });
    expect(status.nodes[1]).to.include({ name: 'stray', host: null });
    expect(all.tenants[0]).to.deep.nested.include({ name: 'blue', error: null, 'nodes.inSync': 1 });
    expect(doctor.findings.find(({ check }) => check === 'running').message).to.include('is renewing kube-system/ours');
    expect(impact.zones[0].nodes).to.include('b1');

    const [absent, unentitled] = await Promise.all([
      kubectl('status', `${world.namespace}/red`),
      kubectl('status', id, `--kubeconfig=${fleet.deployment.files.infra}`),
    ]);
    expect([absent.code, unentitled.code]).to.eql([1, 1]);
    expect(absent.stderr).to.include(`has no Cluster ${world.namespace}/red`);
    expect(unentitled.stderr).to.match(/SecretMissing.*\n.*give --fleet-config: cannot look for .*forbidden/);

    await fleet.stop();
    expect(await world.labels('b1')).to.have.property('ccm.kubevirt.io/host');
    expect(await json('cleanup', id, '--yes')).to.include({ ok: true });
    expect(await world.labels('b1')).to.not.have.property('ccm.kubevirt.io/host');
  });

  // In this process, since the executable cannot be given a resolver.
  it('gives the command that works where only Pods can reach the address', async () => {
    const { port } = world.lab.tenant;
    const cluster = { server: `https://blue.team.svc:${port}`, 'tls-server-name': '127.0.0.1' };
    const { admin, map } = await setUp(world.lab.tenant.kubeconfig({ cluster }));
    await world.guests.join('w1');
    function run(args: string[], inPod: boolean) {
      const invocation = parseArguments([...args, '--timeout=30s'], CONTROLLER_NAMES, ignore)!;
      const lookup = (_, { all }, answer) =>
        setImmediate(() =>
          answer(inPod ? null : new Error('ENOTFOUND'), all ? [{ address: '127.0.0.1', family: 4 }] : '127.0.0.1', 4),
        );
      const log = { debug: ignore, info: ignore, warn: ignore, error: ignore };
      return dispatch('status', invocation, { clock, log, env: {}, lookup }, ignore);
    }
    const inPod = `kubectl --kubeconfig=${admin} -n ${world.namespace} exec deploy/fleet-kubevirt-ccm-fleet-b -- `;

    const { lines } = await run(['status', '-A', `--kubeconfig=${admin}`], false);
    expect(lines.join('\n')).to.include('which only Pods can reach').and.include(inPod);
    const { message } = await run(['status', `${world.namespace}/blue`, `--kubeconfig=${admin}`], false).catch(
      (e) => e,
    );
    expect(message).to.include(`blue.team.svc:${port}, which only Pods can reach`).and.include(inPod);

    const [program, ...args] = message.split(inPod)[1].split(' ');
    expect(program).to.equal('/bin/kubevirt-cloud-controller-manager');
    const mounted = world.file('fleet-config', map.data!['fleet-config']);
    const { files } = await deployFleet(world.lab);
    const there = [
      ...args.map((arg) => arg.replace('/etc/fleet/fleet-config', mounted)),
      `--kubeconfig=${files.infra}`,
    ];
    expect((await run(there, true)).json).to.have.nested.property('nodes[0].name', 'w1');

    // Kamaji's key for clients outside the cluster needs no Pod, which `cleanup` no longer has.
    const data = { 'admin.conf': btoa(world.lab.tenant.kubeconfig()) };
    await world.infra.secrets(world.namespace).patch('blue-x7k2p-admin-kubeconfig', { data });
    const outside = await run(['status', `${world.namespace}/blue`, `--kubeconfig=${admin}`], false);
    expect(outside).to.deep.nested.include({ 'json.nodes[0].name': 'w1', notes: [] });
  });
});
