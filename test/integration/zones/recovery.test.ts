import { expect } from 'chai';
import { hasTaint } from '../../../hack/lab/guests.ts';
import { ZONE } from '../../../hack/lab/hosts.ts';
import { holds } from '../../../hack/lab/kubevirt/status.ts';
import { SLOW_TO_STOP } from '../../../hack/lab/pods.ts';
import { eventually, until } from '../../../hack/lab/wait.ts';
import { need } from '../../support/programs.ts';
import { useWorld } from '../../support/world.ts';
import { fromLaptop } from '../command-builders.ts';
import { releasedRights } from '../deploy/released-roles.ts';
import { useScene } from '../scene.ts';
import { startDatabase } from './database.ts';

const KEPT = 'ccm.kubevirt.io/kept-zone';
const OUT_OF_SERVICE = 'node.kubernetes.io/out-of-service';
const config = { topology: { keepZone: 'prefer' }, lifecycle: { outOfServiceAfter: '1s' } };

describe('keepZone and outOfServiceAfter', () => {
  const world = useWorld();
  const { joins } = useScene(world);
  const worker = (name: string, host: string, more = {}) =>
    world.sim.worker(name, { host, evictionStrategy: 'LiveMigrate', ...more });
  const keeps = (name: string, zone: string | undefined) =>
    eventually(async () => expect((await world.sim.vms.get(name)).metadata.annotations?.[KEPT]).to.equal(zone));
  const isTainted = async (name: string) => hasTaint(await world.node(name), OUT_OF_SERVICE);
  const refused = ({ deployment: { users } }) =>
    [...users.infra.requests(), ...users.tenant.requests()].filter(({ status }) => status === 403);

  it('keep a StatefulSet in its zone through a drain, and free its Pod when its VM stops', async function () {
    // Four programs start, and Kubernetes frees such Pods only every 20 s.
    this.timeout(240_000);
    await need(this, 'kube-scheduler');
    await need(this, 'kube-controller-manager');
    // Among equals a drain takes the first host by name, which is host-b.
    await world.hosts.add('host-z', { zone: 'a', region: 'r' });
    await Promise.all([worker('w1', 'host-a'), worker('w2', 'host-b')]);
    // Eviction by taint finds a Node's Pods by an index of the node lifecycle controller's. No kubelet here sends heartbeats.
    const controllers = ['pod-garbage-collector-controller', 'taint-eviction-controller', 'node-lifecycle-controller'];
    const [ccm, database] = await Promise.all([
      world.start({ config }),
      startDatabase(world, 'a'),
      world.controllerManager(controllers, 'tenant', ['--node-monitor-grace-period=1h']),
    ]);
    await database.runsOn('w1');
    await until(async () => (await world.sim.vmis.get('w1')).spec.affinity);
    const impact = await world.run(['impact', '--timeout=60s', '--host=host-a'], { config });
    expect(impact.code, impact.stdout).to.equal(3);
    await world.sim.drain('host-a');
    expect((await world.sim.vmis.get('w1')).status.nodeName).to.equal('host-z');

    await worker('w3', 'host-z');
    await world.initialized('w3');
    // As on a real Node, the Pod of a kubelet that is gone stays Terminating.
    await world.tenant.pods('default').patch('db-0', { metadata: { annotations: { [SLOW_TO_STOP]: 'true' } } });
    await world.sim.stop('w1');
    await world.event('w1', 'OutOfService');
    await database.runsOn('w3');

    await world.sim.start('w1', { host: 'host-z' });
    await until(async () => !(await isTainted('w1')));
    expect(refused(ccm)).to.eql([]);
  });

  it('free nothing on a silent host until it is marked as dead, across a restart of the controller', async () => {
    await worker('w1', 'host-b');
    const first = await world.start({ config });
    await world.initialized('w1');
    await world.sim.killHost('host-b');
    await world.sim.shutdown.removeVMI('w1');
    await world.sim.startup.recreate('w1');
    expect((await world.event('w1', 'OutOfServiceHeld')).message).to.include('may only be cut off');
    // The host is read only once the record on the Node is up to date.
    const reads = () =>
      first.deployment.users.infra.requests().filter(({ verb, name }) => verb === 'get' && name === 'host-b');
    const before = reads().length;
    await until(() => reads().length >= before + 3);
    await first.stop();

    const second = await world.start({ deployment: first.deployment });
    await second.waitForLog("A stopped VM's last host is silent");
    expect(await isTainted('w1')).to.equal(false);
    await world.hosts.setOutOfService('host-b', true);
    await until(() => isTainted('w1'));
  });

  it("break no owner's server-side apply, and name a VM that has lost its label", async () => {
    const PREFERRED = 'preferredDuringSchedulingIgnoredDuringExecution';
    const own = (weight: number) => [
      { weight, preference: { matchExpressions: [{ key: 'rack', operator: 'Exists' }] } },
    ];
    const affinityOf = (weight: number) => ({
      template: { spec: { affinity: { nodeAffinity: { [PREFERRED]: own(weight) } } } },
    });
    const path = (name: string, manager: string) => `${world.sim.vms.path}/${name}?fieldManager=${manager}`;
    const apply = (name: string, weight: number) => {
      const vm = { apiVersion: 'kubevirt.io/v1', kind: 'VirtualMachine', metadata: { name }, spec: affinityOf(weight) };
      return world.infra.request('PATCH', path(name, 'gitops'), vm, 'application/apply-patch+yaml');
    };
    const isDisowned = (name: string) =>
      until(
        async () =>
          !(await world.sim.vms.get(name)).metadata.managedFields.some((each) => each.manager === 'kubevirt-ccm'),
      );
    await Promise.all(['applied', 'later', 'once', 'lost'].map((name) => worker(name, 'host-a')));
    await apply('applied', 1);
    // As version 0.2.0 leaves a VM that it has kept and then let go.
    await world.infra.request(
      'PATCH',
      path('once', 'kubevirt-ccm'),
      { spec: affinityOf(1) },
      'application/merge-patch+json',
    );
    expect(await apply('once', 2).then(() => 'applied', String)).to.include('conflict');

    const ccm = await world.start({ config });
    await Promise.all(['later', 'once', 'lost'].map((name) => keeps(name, 'a')));
    await Promise.all(['later', 'once', 'lost'].map(isDisowned));
    for (const name of ['applied', 'later', 'once']) {
      await apply(name, 2);
      await keeps(name, undefined);
      await apply(name, 3);
      expect((await world.sim.vms.get(name)).spec.template.spec.affinity.nodeAffinity[PREFERRED]).to.eql(own(3));
    }
    const run = (command: string) => world.run([command, '--timeout=60s'], { deployment: ccm.deployment });
    expect((await run('status')).stdout).to.match(/^applied +\S+ +applied by owner/m);

    await ccm.stop();
    await world.sim.vms.patch('lost', { metadata: { labels: { 'cluster.x-k8s.io/cluster-name': null } } });
    expect((await run('cleanup')).stdout).to.include('Kept on VirtualMachine lost: affinity for zone a');
  });

  it('say where KubeVirt cannot apply the affinity, and leave the VM as it was once there is the right to', async () => {
    const nodeSelectorTerms = ['a', 'b'].map((zone) => ({
      matchExpressions: [{ key: ZONE, operator: 'In', values: [zone] }],
    }));
    const affinity = { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } };
    world.sim.settings.rolloutStrategy = 'Stage';
    await Promise.all([worker('w1', 'host-a', { affinity }), worker('w2', 'host-b')]);
    const shapes = async () =>
      (await world.sim.vms.list()).slice(0, 2).map(({ metadata, spec }) => [metadata.annotations, spec]);
    const before = await shapes();

    const on = await world.start({ config });
    await Promise.all([keeps('w1', 'a'), keeps('w2', 'b')]);
    await until(async () => holds(await world.sim.vms.get('w1'), 'RestartRequired'));
    const run = (command: string) => world.run([command, '--timeout=60s'], { deployment: on.deployment });
    const laptop = fromLaptop(world, ['status', '--timeout=60s']);
    const [status, doctor, unconfigured] = await Promise.all([run('status'), run('doctor'), laptop]);
    expect(unconfigured.stdout).to.match(/^w1 +a +restart required/m);
    expect(status.stdout).to.match(/^w1 +a +restart required/m);
    expect(doctor.stdout).to.match(/^WARN +keep-zone +KubeVirt applies the affinity only when the VM restarts: w1/m);
    await on.stop();

    const released = await world.start({ rights: releasedRights(world.namespace) });
    await released.waitForLog('No permission to change the zone affinity of VMs');
    await joins('w3');
    await released.stop();
    const forbidden = released.deployment.users.infra.requests().filter(({ status }) => status === 403);
    expect(forbidden.map(({ verb, resource }) => `${verb} ${resource}`)).to.eql(['list pods']);

    await world.start({ values: { rbac: { undoKeepZone: true } } });
    await Promise.all([keeps('w1', undefined), keeps('w2', undefined)]);
    expect(await shapes()).to.eql(before);
  });
});
