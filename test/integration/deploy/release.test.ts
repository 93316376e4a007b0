import { dirname, join } from 'node:path';
import type { V1Probe } from '@kubernetes/client-node';
import { expect } from 'chai';
import { addressOf, infraName, loadBalancer } from '../../../hack/lab/balancers.ts';
import { BIN, Controller } from '../../../hack/lab/controller.ts';
import { ZONE } from '../../../hack/lab/hosts.ts';
import { User } from '../../../hack/lab/user.ts';
import { until } from '../../../hack/lab/wait.ts';
import { useWorld } from '../../support/world.ts';
import { needs, one, PLATFORMS, podOf, render } from './helm.ts';
import { admit, apply, tokenOf } from './install.ts';

describe('a release', () => {
  needs('helm');
  const world = useWorld();

  /**
   * Installs both sides' objects and runs the Pod's arguments, with its mounts under a folder. Added flags keep it on
   * loopback and stand in for the mounted token. The tenant's Secret is empty until `fillSecret`.
   */
  async function install(platform: string, values: object = {}) {
    const release = { platform, namespace: world.namespace };
    const common = { clusterName: world.clusterName, ...values };
    const user = await User.create(world.lab.tenant);
    const tenantRBAC = { render: true, subjects: [{ kind: 'User', name: user.username }] };
    const objects = await render(common, release);
    await apply(world, world.tenant, await render({ ...common, tenantRBAC }, release));
    await apply(world, world.infra, objects);

    const { serviceAccountName, containers, volumes } = podOf(objects).spec!;
    const [container] = containers;
    const infra = world.file(
      'infra',
      world.lab.infra.kubeconfig({ user: { token: await tokenOf(world, serviceAccountName!) } }),
    );
    const mount = (volume: string) => container.volumeMounts!.find(({ name }) => name === volume)!.mountPath;
    for (const [key, text] of Object.entries(one(objects, 'ConfigMap').data!)) {
      world.file(join(mount('config'), key), text);
    }
    const args = container.args!.map((arg) => arg.replace('=/', `=${dirname(infra)}/`));
    const added = [`--infra-kubeconfig=${infra}`, '--metrics-bind-address=127.0.0.1:0', '--logging-format=json'];
    const ccm = new Controller(world.lab.sandbox, [...args, ...added]);
    world.defer(() => ccm.kill());
    const secret = join(mount('tenant'), volumes!.find(({ name }) => name === 'tenant')!.secret!.items![0].path);
    return {
      ccm,
      container,
      passes: async (probe?: V1Probe) => (await ccm.get(probe!.httpGet!.path!)).status === 200,
      doctor: () => world.spawn(BIN, ['doctor', ...args, ...added]).outcome(),
      fillSecret: () => world.file(secret, user.kubeconfig()),
    };
  }

  beforeEach(async () => {
    await world.hosts.add('host-a', { zone: 'a' });
    await world.sim.worker('w1', { host: 'host-a' });
    await world.assignAddresses();
  });

  for (const platform of PLATFORMS) {
    it(`for ${platform} is accepted, with its Pod, at the restricted level`, async () => {
      const objects = await render(
        { dashboard: { enabled: true }, networkPolicy: { enabled: true } },
        { platform, namespace: world.namespace },
      );
      await apply(world, world.infra, objects);
      await admit(world, podOf(objects));
    });

    it(`for ${platform} waits for its Secret, then serves a Node and a Service`, async () => {
      const { ccm, container, passes, fillSecret } = await install(platform);
      expect(await passes(container.startupProbe)).to.equal(true);
      expect(await passes(container.livenessProbe)).to.equal(true);
      expect(await passes(container.readinessProbe)).to.equal(false);

      fillSecret();
      await ccm.process.until(() => passes(container.readinessProbe));
      const { metadata, spec } = await world.initialized('w1');
      expect(spec!.providerID).to.equal('kubevirt://w1');
      expect(metadata!.labels![ZONE]).to.equal(platform === 'hypershift' ? undefined : 'a');

      const services = world.tenant.services('default');
      const service = await services.create(loadBalancer('web', { externalIPs: ['192.0.2.1'] }));
      await until(async () => addressOf(await services.get('web')));
      const twin = await world.infra.services(world.namespace).get(infraName(service));
      expect(twin.spec).not.to.have.property('externalIPs');
      expect(ccm.logs(/unknown/i)).to.eql([]);
    });
  }

  it('with every feature on has each permission that doctor asks for', async () => {
    const config = {
      loadBalancer: { enableEPSController: true },
      maintenance: { action: 'drain', deleteVMIAfterDrain: true },
    };
    const { ccm, fillSecret, doctor } = await install('default', { config });
    fillSecret();
    await ccm.leading();
    await world.initialized('w1');
    const { code, stdout } = await doctor();
    expect(stdout)
      .to.match(/OK +tenant-permissions/)
      .and.to.match(/OK +infra-permissions/);
    expect(code, stdout).to.equal(0);
  });

  it('in beside mode serves Nodes under its own Lease, and leaves Services alone', async () => {
    const services = world.tenant.services('default');
    await services.create(loadBalancer('web'));
    const { ccm, fillSecret } = await install('cozystack', { mode: 'beside' });
    fillSecret();
    await ccm.leading();
    await world.sim.worker('w2', { host: 'host-a' });
    await world.initialized('w2');

    const leases = await world.tenant.leases('kube-system').list();
    expect(leases.map(({ metadata }) => metadata!.name))
      .to.include('kubevirt-ccm')
      .and.not.include('cloud-controller-manager');
    expect((await services.get('web')).metadata).not.to.have.property('finalizers');
  });
});
