import { execFileSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { V1Deployment } from '@kubernetes/client-node';
import { expect } from 'chai';
import { parse } from 'yaml';
import { grantsOf } from '../../../hack/lab/chart.ts';
import { Controller } from '../../../hack/lab/controller.ts';
import { Sandbox } from '../../../hack/lab/sandbox.ts';
import { eventually } from '../../../hack/lab/wait.ts';
import { useWorld } from '../../support/world.ts';
import { dashboardQueries, WITH_PANELS } from './dashboards.ts';
import {
  FLEET,
  matchSnapshot,
  MONITORING,
  needs,
  one,
  podOf,
  refusal,
  render,
  rulesOf,
  type Manifest,
} from './helm.ts';
import { admit, apply, tokenOf } from './install.ts';
import { alertsOf, query, scrapeConfig, startPrometheus } from './storages.ts';

const release = { chart: FLEET, name: 'kubevirt-ccm-fleet', namespace: 'fleet' };
const EVERY_PLATFORM = readdirSync(join(FLEET, 'platforms')).map(
  (file) => `--values=${join(FLEET, 'platforms', file)}`,
);
const SHARDS = { a: { clusterSelector: 'shard notin (b, c)' }, b: { clusterSelector: 'shard=b', replicas: 0 } };

const profilesOf = (objects: Manifest[]) => parse(one(objects, 'ConfigMap').data!['fleet-config']).profiles;
const all = <T = Manifest>(objects: Manifest[], kind: string) => objects.filter((each) => each.kind === kind) as T[];

/** Each right, as `verb resource`, with ` in namespace` unless it is cluster-wide. */
async function rights(profiles: object, args?: string[], enabled = false) {
  const each = grantsOf(await render({ profiles, admission: { enabled } }, { ...release, args }), 'fleet').flatMap(
    (grant) =>
      ('rules' in grant ? grant.rules : []).flatMap(({ resources, resourceNames, verbs }) =>
        resources!.flatMap((resource) =>
          verbs.map((verb) => [verb, resource, resourceNames, grant.namespace && `in ${grant.namespace}`]),
        ),
      ),
  );
  return each.map((words) => words.filter(Boolean).join(' '));
}

const watching = (...resources: string[]) => resources.flatMap((it) => [`get ${it}`, `list ${it}`, `watch ${it}`]);
const writing = (what: string) => [`create ${what}`, `patch ${what}`, `delete ${what}`];
const ALWAYS = [
  ...watching('clusters', 'virtualmachineinstances', 'virtualmachines'),
  'list pods',
  'watch pods',
  'create events',
  'patch events',
  ...watching('tenantreports'),
  ...writing('tenantreports'),
  ...['get', 'list', 'watch', 'create', 'update'].map((verb) => `${verb} leases in fleet`),
];

describe('the fleet chart', () => {
  const programs = needs('helm');

  it('passes a strict lint', () => {
    execFileSync(programs.helm, ['lint', '--strict', FLEET], { stdio: 'pipe' });
  });

  it('renders the snapshot with no values', async () => matchSnapshot('fleet', await render({}, release)));

  it('has the default profile only while no other is given', async () => {
    expect(profilesOf(await render({}, { ...release, platform: 'kamaji' }))).to.have.keys('kamaji');
    const together = profilesOf(await render({}, { ...release, args: EVERY_PLATFORM }));
    expect(together).to.have.keys('default', 'kamaji', 'cozystack', 'hypershift');
  });

  it('passes a profile on as it is, placeholders and a bare name included, and rolls the Pods for it', async () => {
    const gold = { memoryBudget: 134217728, config: { infraLabels: { owner: '{namespace}.{cluster}' } } };
    const objects = await render({ profiles: { gold, plain: null } }, release);
    expect(profilesOf(objects)).to.eql({ gold, plain: {} });
    expect(podOf(objects)).not.to.eql(podOf(await render({}, release)));
  });

  for (const [what, values, message] of [
    ['a misspelt key of a profile', { profiles: { a: { namespace: ['x'] } } }, 'namespace'],
    ['a profile that no label can name', { profiles: { 'a b': {} } }, 'a b'],
    ['a profile for no namespace', { profiles: { a: { namespaces: [] } } }, 'namespaces'],
    ['a namespace for all tenants', { profiles: { a: { config: { namespace: 'vms' } } } }, 'namespace'],
    ['an unknown placeholder', { profiles: { a: { config: { infraLabels: { b: '{name}' } } } } }, 'no label value'],
    [
      "one cluster's label for all",
      { profiles: { a: { config: { infraLabels: { 'cluster.x-k8s.io/cluster-name': 'b' } } } } },
      'cannot be set',
    ],
    ['a budget in MiB with no unit', { profiles: { a: { memoryBudget: 64 } } }, 'memoryBudget'],
    ['a shard with no selector', { shards: { a: {} } }, 'clusterSelector'],
    ['running with no election', { extraArgs: ['--leader-elect=false'] }, 'extraArgs'],
  ] as const) {
    it(`refuses ${what}`, async () => expect(await refusal(values, release)).to.contain(message));
  }

  it('gives each shard its own Pods, selector and job, under one account', async () => {
    const objects = await render({ shards: SHARDS, scrape: { enabled: true } }, release);
    const specs = all<V1Deployment>(objects, 'Deployment').map(({ spec }) => spec!);
    expect(specs.map(({ replicas }) => replicas)).to.eql([2, 0]);
    for (const [index, [shard, { clusterSelector }]] of Object.entries(SHARDS).entries()) {
      const { selector, template } = specs[index];
      expect(selector.matchLabels).to.include({ 'ccm.kubevirt.io/shard': shard });
      expect(template.spec!.containers[0].args).to.include(`--cluster-selector=${clusterSelector}`);
      expect(template.spec!.serviceAccountName).to.equal(one(objects, 'ServiceAccount').metadata.name);
      expect(template.spec!.volumes![0].configMap!.name).to.equal(one(objects, 'ConfigMap').metadata.name);
      const scrape = all(objects, 'PodMonitor')[index].spec;
      expect(scrape).to.deep.include({ selector });
      expect(JSON.stringify(scrape)).to.contain(`"fleet/kubevirt-ccm-fleet-${shard}"`).and.not.contain('tenant_');
    }
  });

  describe('grants', () => {
    it('no write but Events, reports and its Lease to a profile that leaves Services alone, and one Secret if its name is fixed', async () => {
      const profile = {
        mode: 'beside',
        kubeconfigSecret: { name: 'admin' },
        config: { instancesV2: { zoneAndRegionEnabled: false } },
      };
      expect(await rights({ profile })).to.have.members([...ALWAYS, 'get secrets admin']);
    });

    it('Secrets and writes only in the namespaces of the profile that needs them', async () => {
      const config = {
        topology: { keepZone: 'prefer' },
        loadBalancer: { enableEPSController: true },
        maintenance: { action: 'drain', deleteVMIAfterDrain: true },
      };
      const profiles = { gold: { namespaces: ['a'], config }, plain: { namespaces: ['b', 'c', 'b'] } };
      expect(await rights(profiles, ['--api-versions=security.openshift.io/v1'])).to.have.members([
        ...ALWAYS,
        ...watching('nodes', 'services', 'endpointslices'),
        ...['a', 'b', 'c'].flatMap((name) => [`get secrets in ${name}`, ...writing(`services in ${name}`)]),
        ...writing('endpointslices in a'),
        'create endpointslices/restricted in a',
        'patch virtualmachines in a',
        'delete virtualmachineinstances in a',
      ]);
    });

    it("for the webhooks, writes only in the profile's namespaces, and reads of the fleet's own two objects", async () => {
      const profiles = { default: { namespaces: ['a'] } };
      const without = await rights(profiles);
      const name = 'kubevirt-ccm-fleet-admission';
      expect((await rights(profiles, [], true)).filter((right) => !without.includes(right))).to.have.members([
        ...watching('virtualmachineinstancemigrations', `mutatingwebhookconfigurations ${name}.fleet`),
        ...['list', 'watch'].flatMap((verb) => [`${verb} machines`, `${verb} secrets ${name} in fleet`]),
        ...writing('virtualmachineinstancemigrations in a'),
        'patch virtualmachines in a',
        'patch virtualmachineinstances in a',
      ]);
    });

    it('everywhere for a pattern of namespaces, which RBAC cannot express', async () => {
      expect(await rights({ default: { namespaces: ['a', 'tenant-*'] } })).to.have.members(await rights({}));
    });
  });

  describe('on a real API server', () => {
    const world = useWorld();

    it('is accepted with every platform and shards, and its Pods at the restricted level', async () => {
      const { namespace } = world;
      const values = {
        shards: SHARDS,
        profiles: { kamaji: { namespaces: [namespace] } },
      };
      const objects = await render(values, { ...release, namespace, args: EVERY_PLATFORM });
      await apply(world, world.infra, objects);
      await admit(world, all<V1Deployment>(objects, 'Deployment')[0].spec!.template);
    });

    describe('with its own arguments, config and roles', () => {
      const scrapers = needs('prometheus');

      it('serves a labelled Cluster, and feeds the shared alerts and dashboards', async () => {
        const { namespace, clusterName } = world;
        const values = {
          scrape: { enabled: true },
          admission: { enabled: false },
          profiles: {
            kamaji: {
              namespaces: [namespace],
              config: { ...WITH_PANELS, maintenance: { action: 'report', triggers: ['cordon'] } },
            },
          },
        };
        const everyProfile = [...EVERY_PLATFORM, '--set=scrape.operator=prometheus'];
        const objects = await render(values, { ...release, namespace, args: everyProfile });
        await apply(
          world,
          world.infra,
          objects.filter(({ kind }) => kind !== 'PodMonitor'),
        );
        await world.clusterApi();
        await world.hosts.add('host-a', { zone: 'a' });
        await world.sim.worker('w1', { host: 'host-a' });
        const data = { 'admin.svc': btoa(world.lab.tenant.kubeconfig()) };
        const labels = { 'cluster.x-k8s.io/cluster-name': clusterName };
        const ownerReferences = [
          { apiVersion: 'v1', kind: 'ControlPlane', name: clusterName, uid: '1', controller: true },
        ];
        await world.infra
          .secrets(namespace)
          .create({ metadata: { name: `${clusterName}-kubeconfig`, labels, ownerReferences } });
        await world.infra.secrets(namespace).create({ metadata: { name: `${clusterName}-admin-kubeconfig` }, data });
        for (const [name, profile] of [
          [clusterName, 'kamaji'],
          ['lost', 'misspelt'],
        ]) {
          await world.infra
            .clusters(namespace)
            .create({ metadata: { name, labels: { 'ccm.kubevirt.io/profile': profile } } });
        }

        const { serviceAccountName, containers } = podOf(objects).spec!;
        const token = await tokenOf(world, serviceAccountName!);
        const infra = world.file('infra', world.lab.infra.kubeconfig({ user: { token }, context: { namespace } }));
        world.file(
          join(containers[0].volumeMounts![0].mountPath, 'fleet-config'),
          one(objects, 'ConfigMap').data!['fleet-config'],
        );
        const args = containers[0].args!.map((arg) => arg.replace('=/', `=${dirname(infra)}/`));
        const added = [`--infra-kubeconfig=${infra}`, '--metrics-bind-address=127.0.0.1:0', '--logging-format=json'];
        const fleet = new Controller(world.lab.sandbox, [...args, ...added]);
        world.defer(() => fleet.kill());
        const port = await fleet.port();
        await world.initialized('w1');
        await eventually(async () => (await fleet.get('/readyz')).status === 200);

        const sandbox = new Sandbox();
        world.defer(() => sandbox.close());
        // How long w1 waited depends on the machine.
        const untimed = { alerts: { rules: { KubeVirtCCMTaintClearingSlow: { enabled: false } } } };
        const rules = rulesOf(await render(untimed, { chart: MONITORING }));
        const url = await startPrometheus(
          sandbox,
          scrapers.prometheus,
          [scrapeConfig(objects, 'PodMonitor', port)],
          rules,
        );
        await eventually(
          async () => {
            const alerts = (await alertsOf(url)).map(({ labels }) => [
              labels.alertname,
              labels.tenant_cluster,
              labels.reason,
            ]);
            expect(alerts).to.eql([['KubeVirtCCMTenantUnserved', 'lost', 'UnknownProfile']]);
          },
          { timeout: 60_000 },
        );
        // A fleet leaves out a reason that no Node has.
        await world.hosts.cordon('host-a');
        await world.guests.join('w2');
        await world.sim.worker('w3', { host: 'host-a' });
        const job = `${namespace}/kubevirt-ccm-fleet`;
        for (const text of dashboardQueries({ job, namespace, cluster: clusterName })) {
          await eventually(async () => (await query(url, text)).length > 0, {
            what: `an answer to ${text}`,
          });
        }
        expect(fleet.logs(/forbidden|unknown (key|flag)/i)).to.eql([]);
      });
    });
  });
});
