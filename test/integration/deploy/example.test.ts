import { expect } from 'chai';
import { argsOf, EXAMPLE, kinds, matchSnapshot, needs, one, podOf, refusal, render } from './helm.ts';

describe('the tenant-cluster example', () => {
  needs('helm');
  const release = { chart: EXAMPLE };

  it('has no controller by default, as in the snapshot', async () => {
    const objects = await render({}, release);
    expect(kinds(objects)).not.to.include('Deployment');
    matchSnapshot('tenant-cluster', objects);
  });

  it('points the controller at its own cluster, whatever the global values', async () => {
    const objects = await render({ cloudProvider: { enabled: true }, global: { any: 'thing' } }, release);
    expect(argsOf(objects)).to.include(`--cluster-name=${one(objects, 'Cluster').metadata.name}`);
    expect(podOf(objects).spec!.volumes![1].secret!.secretName).to.equal('blue-admin-kubeconfig');
  });

  it('refuses external kubelets without the controller', async () => {
    const message = await refusal({ cloudProvider: { externalKubelet: true } }, release);
    expect(message).to.contain('needs cloudProvider.enabled');
  });

  it('has a pool for each zone, pinned there and described to the autoscaler, in a fleet', async () => {
    const workers = { zones: ['a', 'Rack_2'], region: 'west', autoscaling: { min: 0, max: 9 } };
    const objects = await render({ cloudProvider: { profile: 'kamaji', externalKubelet: true }, workers }, release);
    expect(one(objects, 'Cluster').metadata.labels).to.eql({ 'ccm.kubevirt.io/profile': 'kamaji' });
    const pools = objects.filter(({ kind }) => kind === 'MachineDeployment');
    expect(pools.map(({ metadata }) => metadata.name)).to.eql(['blue-workers-a', 'blue-workers-rack-2']);
    expect(pools[1]).to.nested.include({ 'spec.template.spec.failureDomain': 'Rack_2' });
    expect(pools[1].spec).not.to.have.property('replicas');
    expect(pools[1].metadata).to.have.property('annotations').that.includes({
      'cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size': '0',
      'capacity.cluster-autoscaler.kubernetes.io/labels':
        'topology.kubernetes.io/zone=Rack_2,topology.kubernetes.io/region=west',
    });
    const own = { cloudProvider: { enabled: true }, workers, 'kubevirt-ccm': { admission: { enabled: true } } };
    expect(kinds(await render(own, release))).to.include('MutatingWebhookConfiguration');
  });

  for (const [what, values, message] of [
    [
      'zones that nothing would enforce',
      { cloudProvider: { enabled: true }, workers: { zones: ['a'] } },
      'CAPK ignores',
    ],
    ['a misspelt value', { worker: {} }, 'worker'],
    ['a misspelt value of the workers', { workers: { zone: 'a' } }, 'zone'],
    ['half a range of sizes', { workers: { autoscaling: { min: 1 } } }, 'max'],
    ['a range of sizes that is upside down', { workers: { autoscaling: { min: 2, max: 1 } } }, 'above max'],
  ] as const) {
    it(`refuses ${what}`, async () => expect(await refusal(values, release)).to.contain(message));
  }

  for (const values of [
    { enabled: false },
    { replicas: 0 },
    { config: { instancesV2: { enabled: false } } },
    { extraArgs: ['--dry-run'] },
  ]) {
    it(`refuses external kubelets when the controller has ${JSON.stringify(values)}`, async () => {
      const cloudProvider = { enabled: true, externalKubelet: true };
      expect(await refusal({ cloudProvider, 'kubevirt-ccm': values }, release)).to.contain('needs a running');
    });
  }

  it('falls back to v1beta1 where only that is served, with the same template names, so that no worker is replaced', async () => {
    const values = { cloudProvider: { enabled: true, externalKubelet: true } };
    const serving = (...versions: string[]) =>
      render(values, { ...release, args: versions.map((version) => `--api-versions=cluster.x-k8s.io/${version}`) });
    const [old, current] = await Promise.all([serving('v1beta1'), serving('v1beta1', 'v1beta2')]);
    expect(await render({ ...values, clusterAPI: 'v1beta1' }, release)).to.eql(old);
    expect(one(current, 'Cluster').apiVersion).to.equal('cluster.x-k8s.io/v1beta2');
    expect(JSON.stringify(old)).not.to.match(/v1beta2|"apiGroup":"[a-z]+\.cluster/);
    expect(one(old, 'KubeadmConfigTemplate')).to.deep.nested.include({
      'spec.template.spec.joinConfiguration.nodeRegistration.kubeletExtraArgs': { 'cloud-provider': 'external' },
    });
    expect(current.map(({ metadata }) => metadata.name)).to.eql(old.map(({ metadata }) => metadata.name));
  });

  for (const [bootstrap, kind, path, setting] of [
    [
      'kubeadm',
      'KubeadmConfigTemplate',
      'joinConfiguration.nodeRegistration.kubeletExtraArgs',
      [{ name: 'cloud-provider', value: 'external' }],
    ],
    ['talos', 'TalosConfigTemplate', 'strategicPatches', ['cluster:\n  externalCloudProvider:\n    enabled: true']],
  ] as const) {
    const cluster = (cloudProvider: object) =>
      render({ cloudProvider, workers: { bootstrap, talosConfig: 'version: v1alpha1\n' } }, release);

    it(`changes nothing about ${bootstrap} workers when the controller is added`, async () => {
      const [off, on] = await Promise.all([cluster({}), cluster({ enabled: true })]);
      const own = on.filter(({ metadata }) => metadata.labels?.['app.kubernetes.io/name'] !== 'kubevirt-ccm');
      expect(JSON.stringify(own)).to.equal(JSON.stringify(off));
    });

    it(`gives ${bootstrap} workers the flag under a new template name`, async () => {
      const [off, on] = await Promise.all([cluster({}), cluster({ enabled: true, externalKubelet: true })]);
      const { name } = one(on, kind).metadata;
      expect(name).not.to.equal(one(off, kind).metadata.name);
      expect(one(on, kind)).to.deep.nested.include({ [`spec.template.spec.${path}`]: setting });
      expect(one(on, 'MachineDeployment')).to.nested.include({ 'spec.template.spec.bootstrap.configRef.name': name });
      expect(one(on, 'KubevirtMachineTemplate')).to.eql(one(off, 'KubevirtMachineTemplate'));
    });
  }
});
