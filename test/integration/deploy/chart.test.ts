import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { parse } from 'yaml';
import { configKeys } from '../../../ccm/config/load.ts';
import { argsOf, CHART, kinds, matchSnapshot, needs, one, PLATFORMS, podOf, refusal, render } from './helm.ts';

describe('the chart', () => {
  const programs = needs('helm');
  const extras = { alerts: { enabled: true }, dashboard: { enabled: true } };

  it('passes a strict lint', () => {
    execFileSync(programs.helm, ['lint', '--strict', CHART, '--set=clusterName=blue,alerts.enabled=true']);
  });

  for (const platform of PLATFORMS) {
    it(`renders the snapshot for ${platform}`, async () => matchSnapshot(platform, await render({}, { platform })));
  }

  it('renders nothing when it is off, and then needs no cluster name', async () => {
    expect(await render({ ...extras, enabled: false, clusterName: undefined })).to.eql([]);
    expect(await render({ enabled: false, tenantRBAC: { render: true } })).to.eql([]);
  });

  for (const [what, values, message] of [
    ['no cluster name', { clusterName: undefined }, 'clusterName is required'],
    ['a cluster name that is no label value', { clusterName: 'a b' }, 'clusterName'],
    ['a cluster name that YAML read as a number', { clusterName: 7 }, 'quotes'],
    ['an unknown mode', { mode: 'besides' }, 'mode'],
    ['a misspelt key', { replica: 3 }, 'replica'],
    ['a misspelt config key', { config: { loadBalancer: { enable: false } } }, 'enable'],
    ['a boolean in quotes', { config: { instancesV2: { enabled: 'false' } } }, 'enabled'],
    ['a duration with no unit', { config: { topology: { waitFor: 30 } } }, 'waitFor'],
    ['an unknown maintenance action', { config: { maintenance: { action: 'evict' } } }, 'action'],
    ['a required zone', { config: { topology: { keepZone: 'require' } } }, 'keepZone'],
    ['a delay with no unit', { config: { lifecycle: { outOfServiceAfter: 300 } } }, 'outOfServiceAfter'],
    ['a prefix that fits every providerID', { config: { nodes: { otherProviderIDs: [''] } } }, 'otherProviderIDs'],
    ['an annotation that is not text', { config: { infraAnnotations: { internal: true } } }, 'infraAnnotations'],
    ['a class that Kubernetes refuses', { config: { loadBalancer: { infraClass: 'a b' } } }, 'infraClass'],
    ['a templated label that is no label value', { config: { infraLabels: { a: '{{ "b c" }}' } } }, 'infraLabels.a'],
    ["a label with a fleet's placeholder", { config: { infraLabels: { a: '{cluster}' } } }, 'no label value'],
    ['a misspelt network peer', { networkPolicy: { from: [{ namespace: 'monitoring' }] } }, 'networkPolicy'],
    ['an unknown controller', { controllers: ['nodes'] }, 'controllers'],
    ['Services in beside mode', { mode: 'beside', controllers: ['*'] }, 'mode beside leaves'],
    ['an extra flag that the roles depend on', { extraArgs: ['--controllers=*'] }, 'extraArgs'],
    ['a templated cluster name that comes out empty', { clusterName: '{{ "" }}' }, 'clusterName is required'],
    ['a templated cluster name that is no label value', { clusterName: '{{ "a b" }}' }, 'no label value'],
    ['a region that is no label value', { config: { topology: { defaultRegion: 'eu west' } } }, 'defaultRegion'],
    ['a wildcard that is no whole prefix', { config: { host: { labels: ['rack*'] } } }, 'labels'],
    ["a taint key of Kubernetes' own", { config: { maintenance: { taintKey: 'node.kubernetes.io/x' } } }, 'taintKey'],
    ['a kubeconfig that is not mounted', { config: { kubeconfig: '/etc/infra' } }, 'infraKubeconfig'],
    ['one port for two servers', { securePort: 8080 }, 'must differ'],
    ["upstream's Lease in beside mode", { mode: 'beside', lease: { name: 'cloud-controller-manager' } }, 'lease.name'],
    ['running with no election', { extraArgs: ['--leader-elect=false'] }, 'leader election'],
    ['an alert label that Prometheus refuses', { alerts: { ruleLabels: { 'a.io/team': 'x' } } }, 'a.io/team'],
    ['an alert label that would be ignored', { alerts: { ruleLabels: { severity: 'page' } } }, 'severity'],
    ['a duration that Prometheus refuses', { alerts: { scrapeInterval: '30s1m' } }, 'scrapeInterval'],
    ['a service account with no name', { serviceAccount: { create: false } }, 'serviceAccount.name'],
  ] as const) {
    it(`refuses ${what}`, async () => expect(await refusal(values)).to.contain(message));
  }

  it("knows exactly the controller's config keys", () => {
    const { config } = JSON.parse(readFileSync(`${CHART}/values.schema.json`, 'utf8')).definitions;
    const keys = Object.entries(config.properties).flatMap(([section, { properties = {} }]) => [
      section,
      ...Object.keys(properties).map((key) => `${section}.${key}`),
    ]);
    expect(keys).to.have.members(configKeys());
  });

  it('keeps names that look like numbers as text', async () => {
    const objects = await render(extras, { name: '007', namespace: '42', args: ['--set=clusterName=12345678'] });
    expect(argsOf(objects)).to.include('--cluster-name=12345678');
    expect(podOf(objects).spec!.volumes![1].secret!.secretName).to.equal('12345678-kubeconfig');
    for (const { metadata } of objects) {
      expect(metadata.namespace ?? '42').to.equal('42');
      expect(metadata.labels).to.include({ 'app.kubernetes.io/instance': '007' });
    }
  });

  it('keeps long release names short and apart', async () => {
    const names = await Promise.all(
      ['a', 'b'].map(async (end) => one(await render({}, { name: 'x'.repeat(52) + end }), 'Deployment').metadata.name),
    );
    expect(names[0]).to.have.length.at.most(63).and.not.equal(names[1]);
  });

  it('gives releases of different namespaces no object in common', async () => {
    const values = { ...extras, config: { namespace: 'vms' } };
    const releases = [
      { namespace: 'a', name: 'b-c' },
      { namespace: 'a-b', name: 'c' },
      { namespace: 'd', name: 'c' },
    ];
    const objects = (await Promise.all(releases.map((release) => render(values, release)))).flat();
    const ids = objects.map(({ kind, metadata }) => `${kind} ${metadata.namespace} ${metadata.name}`);
    expect([...new Set(ids)]).to.eql(ids);
  });

  it('leaves Services and their Lease to upstream in beside mode', async () => {
    expect(argsOf(await render({ mode: 'beside' }))).to.include.members([
      '--controllers=*,-service-lb-controller,-kubevirt_eps_controller',
      '--leader-elect-resource-name=kubevirt-ccm',
    ]);
  });

  it('renders no default of a filter, which would read as a choice', async () => {
    const settings = async (loadBalancer: object) =>
      parse(one(await render({ config: { loadBalancer } }), 'ConfigMap').data!['cloud-config']).loadBalancer;
    expect(await settings({ selectorless: true })).to.eql({ selectorless: true });
    const own = { allowExternalIPs: false, allowedIPs: ['192.0.2.0/24'], maxPorts: 9, deleteOrphansAfter: '1h' };
    expect(await settings(own)).to.eql(own);
  });

  it("fills in templates for infra Services, such as the name of Cozystack's application", async () => {
    const config = async (values: object) =>
      parse(
        one(await render({ clusterName: 'kubernetes-shop', config: values }, { platform: 'cozystack' }), 'ConfigMap')
          .data!['cloud-config'],
      );
    const name = 'apps.cozystack.io/application.name';
    const filled = await config({ infraAnnotations: { owner: '{{ .Release.Namespace }}' } });
    expect(filled.infraLabels).to.include({ [name]: 'shop' });
    expect(filled.infraAnnotations).to.eql({ owner: 'tenant-blue' });
    expect((await config({ infraLabels: { [name]: '007' } })).infraLabels).to.include({ [name]: '007' });
  });

  it('renders as the example HelmRelease has Flux render it', async () => {
    const { spec } = parse(readFileSync(`${CHART}/../examples/cozystack-helmrelease.yaml`, 'utf8'));
    const inRepository = (path: string) => join(CHART, '../..', path);
    const { chart, valuesFiles } = spec.chart.spec;
    expect([chart, ...valuesFiles].map(inRepository)).to.eql([
      CHART,
      `${CHART}/values.yaml`,
      `${CHART}/platforms/cozystack.yaml`,
    ]);
    const objects = await render(spec.values, { platform: 'cozystack' });
    expect(kinds(objects)).to.include('VMRule');
    expect(JSON.stringify(podOf(objects))).to.include('kubernetes-shop-admin-kubeconfig');
  });

  it('needs none of the newer values, which `helm upgrade --reuse-values` leaves out', async () => {
    const rules = { KubeVirtCCMDown: { seenWithin: null }, KubeVirtCCMWorkloadsStranded: null };
    const objects = await render({
      networkPolicy: null,
      rbac: { undoKeepZone: null, restrictedEndpointSlices: null },
      alerts: { enabled: true, scrapeOnly: null, rules },
    });
    expect(kinds(objects)).to.eql(
      kinds(await render({ alerts: { enabled: true }, networkPolicy: { enabled: false } })),
    );
  });

  it('rolls the Pods when the config changes, and not when the alerts do', async () => {
    const pod = podOf(await render());
    expect(podOf(await render({ config: { topology: { backfill: false } } }))).not.to.eql(pod);
    expect(podOf(await render(extras))).to.eql(pod);
  });

  it('keeps VMs from its ports, and leaves its own connections alone', async () => {
    const policy = async (from?: object[]) => one(await render({ networkPolicy: { from } }), 'NetworkPolicy').spec;
    const notVMs = { matchExpressions: [{ key: 'kubevirt.io', operator: 'NotIn', values: ['virt-launcher'] }] };
    expect(await policy()).to.eql({
      podSelector: { matchLabels: podOf(await render()).metadata!.labels },
      policyTypes: ['Ingress'],
      ingress: [{ ports: [{ port: 'metrics' }], from: [{ namespaceSelector: {}, podSelector: notVMs }] }],
    });
    const from = [{ ipBlock: { cidr: '192.0.2.0/24' } }];
    expect(await policy(from)).to.deep.nested.include({ 'ingress[0].from': from });
  });

  it('honours zero replicas, with no disruption budget', async () => {
    const objects = await render({ replicas: 0 });
    expect(one(objects, 'Deployment').spec).to.include({ replicas: 0 });
    expect(kinds(objects)).not.to.include('PodDisruptionBudget');
  });

  it('leaves out the budget field that old clusters lack', async () => {
    const budget = one(await render({}, { args: ['--kube-version=1.26.0'] }), 'PodDisruptionBudget');
    expect(budget.spec).to.have.keys('maxUnavailable', 'selector');
  });

  it('renders the snapshot for VMs in another cluster, with every Pod setting', async () => {
    const values = {
      infraKubeconfig: { secretName: 'infra' },
      image: { repository: 'mine/ccm', tag: '1', digest: `sha256:${'0'.repeat(64)}` },
      imagePullSecrets: [{ name: 'pull' }],
      securePort: 10258,
      extraArgs: ['--dry-run'],
      extraEnv: [{ name: 'NO_PROXY', value: '.svc' }],
      podLabels: { team: 'a', 'app.kubernetes.io/name': 'would-break-the-selector' },
      podAnnotations: { note: 'b' },
      priorityClassName: 'high',
      nodeSelector: { pool: 'system' },
      tolerations: [{ operator: 'Exists' }],
      affinity: { podAffinity: {} },
    };
    matchSnapshot('external-infra', await render(values));
  });
});
