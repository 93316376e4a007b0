import { expect } from 'chai';
import { ZONE } from '../../hack/lab/hosts.ts';
import { freePort } from '../../hack/lab/ports.ts';
import { eventually, until } from '../../hack/lab/wait.ts';
import { useWorld } from '../support/world.ts';
import { EVERYTHING } from '../../hack/lab/user.ts';
import { servicesIn, WITH_SLICES } from './service-builders.ts';

const READ = ['get', 'list', 'watch'];
const rule = (group: string, resources: string[], verbs: string[]) => ({ apiGroups: [group], resources, verbs });
const MACHINES = rule('kubevirt.io', ['virtualmachines', 'virtualmachineinstances'], READ);

describe('an existing install', () => {
  const world = useWorld();
  const lb = servicesIn(world);

  beforeEach(async () => {
    await Promise.all([world.hosts.add('a', { zone: 'a' }), world.hosts.add('b', { zone: 'b' })]);
    await world.sim.worker('w1', { host: 'a', ips: ['10.1.0.1'], node: { nodeIP: '10.1.0.1' } });
    await world.assignAddresses();
  });

  it("works with Cozystack's arguments, config and RBAC", async () => {
    const { namespace } = world;
    const rules = [
      MACHINES,
      rule('kubevirt.io', ['virtualmachineinstances'], ['update']),
      rule('', ['pods'], READ),
      rule('', ['services'], ['*']),
      rule('discovery.k8s.io', ['endpointslices'], ['*']),
    ];
    const deployment = await world.deploy({
      rights: { tenant: EVERYTHING, infra: [{ namespace, rules }, { rules: [rule('', ['nodes'], ['get'])] }] },
      config: {
        kubeconfig: undefined,
        loadBalancer: { creationPollInterval: 5, creationPollTimeout: 60, ...WITH_SLICES.loadBalancer },
        infraLabels: { 'internal.cozystack.io/tenantresource': 'true' },
      },
    });
    // The flag stands in for a Pod's service account, which a process in the lab does not have.
    await world.start({ deployment, args: [`--infra-kubeconfig=${deployment.files.infra}`] });
    const node = await world.initialized('w1');
    expect(node.spec?.providerID).to.equal('kubevirt://w1');
    expect(node.metadata?.labels).to.include({ [ZONE]: 'a' });

    const web = await lb.create('web');
    await lb.backends('web', ['w1']);
    await lb.hasAddress('web', '198.18.0.1');
    expect((await lb.twin(web)).metadata?.labels).to.include({ 'internal.cozystack.io/tenantresource': 'true' });
    await world.sim.migrate('w1', 'b');
    await lb.hasEndpoints(web, ['10.1.0.1 b ready']);
    await eventually(async () => expect(await world.labels('w1')).to.include({ [ZONE]: 'b' }));
    expect(deployment.users.infra.requests().filter(({ status }) => status === 403).length).to.be.at.most(2);
  });

  it("works with HyperShift's arguments, config and RBAC", async () => {
    const rules = [MACHINES, rule('', ['services'], ['*'])];
    const deployment = await world.deploy({
      rights: { tenant: EVERYTHING, infra: [{ namespace: world.namespace, rules }] },
      config: {
        instancesV2: { enabled: true, zoneAndRegionEnabled: false },
        loadBalancer: { enabled: true, selectorless: true, creationPollInterval: 0 },
      },
    });
    const args = [
      '--authentication-skip-lookup',
      '--tls-min-version=VersionTLS12',
      '--tls-cipher-suites=TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256,TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256',
      `--authentication-kubeconfig=${deployment.files.tenant}`,
      `--authorization-kubeconfig=${deployment.files.tenant}`,
      `--secure-port=${await freePort()}`,
    ];
    await world.start({ deployment, args });
    const node = await world.initialized('w1');
    expect(node.spec?.providerID).to.equal('kubevirt://w1');
    expect(node.metadata?.labels).to.not.have.property(ZONE);

    const web = await lb.create('web');
    await lb.hasAddress('web', '198.18.0.1');
    expect((await lb.twin(web)).spec).to.not.have.property('selector');
    await lb.tenant().delete('web');
    await until(async () => !(await lb.tenant().find('web')));
    // It asks once for launcher Pods, and does without.
    const refused = deployment.users.infra.requests().filter(({ status }) => status === 403);
    expect(refused.map(({ verb, resource }) => `${verb} ${resource}`)).to.deep.equal(['list pods']);
  });

  const beside = [
    '--controllers=cloud-node-controller,cloud-node-lifecycle-controller,host-maintenance-controller',
    '--leader-elect-resource-name=kubevirt-ccm',
  ];
  for (const [how, options, lease] of [
    ['beside upstream', { args: beside, config: WITH_SLICES }, 'kubevirt-ccm'],
    ['with loadBalancer.enabled off', { config: { loadBalancer: { enabled: false } } }, 'cloud-controller-manager'],
  ] as const) {
    it(`leaves Services alone ${how}`, async () => {
      const web = await lb.create('web');
      const { deployment } = await world.start({ ...options, wait: 'leading' });
      await world.initialized('w1');
      await world.sim.migrate('w1', 'b');
      await world.event('w1', 'TopologyChanged');
      expect(await lb.tenant().get('web')).to.deep.equal(web);
      const requests = Object.values(deployment.users).flatMap((user) => user.requests());
      expect(requests.map(({ resource }) => resource))
        .to.not.include('services')
        .and.not.include('endpointslices');
      const leases = await world.tenant
        .leases('kube-system')
        .list({ labelSelector: '!apiserver.kubernetes.io/identity' });
      expect(leases.map(({ metadata }) => metadata?.name)).to.deep.equal([lease]);
    });
  }

  it('runs the Service and slice controllers each without the others', async () => {
    const node = await world.node('w1');
    const web = await lb.create('web');
    await lb.backends('web', ['w1']);
    const others = '-cloud-node-controller,-cloud-node-lifecycle-controller,-host-maintenance-controller';
    const first = await world.start({
      config: WITH_SLICES,
      args: [`--controllers=*,${others},-kubevirt_eps_controller`],
    });
    await lb.hasAddress('web', '198.18.0.1');
    await first.stop();
    expect(await lb.slicesOf(web)).to.deep.equal([]);

    const unserved = await lb.create('unserved');
    await world.start({ config: WITH_SLICES, args: ['--controllers=kubevirt_eps_controller'] });
    await lb.hasEndpoints(web, ['10.1.0.1 a ready']);
    expect(await lb.tenant().get('unserved')).to.deep.equal(unserved);
    expect(await world.node('w1')).to.deep.equal(node);
  });
});
