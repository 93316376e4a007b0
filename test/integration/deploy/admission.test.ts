import { once } from 'node:events';
import { dirname } from 'node:path';
import { connect } from 'node:tls';
import type { V1Deployment, V1MutatingWebhookConfiguration, V1Pod, V1Secret } from '@kubernetes/client-node';
import { expect } from 'chai';
import { BIN, Controller } from '../../../hack/lab/controller.ts';
import { enrol } from '../../../hack/lab/fleet.ts';
import { freePort, LOOPBACK } from '../../../hack/lab/ports.ts';
import { eventually, until } from '../../../hack/lab/wait.ts';
import { useWorld } from '../../support/world.ts';
import { argsOf, FLEET, kinds, needs, one, podOf, refusal, render, type Manifest } from './helm.ts';
import { ON_LOOPBACK, tokenOf } from './install.ts';

const CONFIGURATION = 'MutatingWebhookConfiguration';
const release = { chart: FLEET, name: 'kubevirt-ccm-fleet', namespace: 'fleet' };
const on = { admission: { enabled: true } };
const webhooksOf = (objects: Manifest[]) => one<V1MutatingWebhookConfiguration>(objects, CONFIGURATION).webhooks!;
const inNamespaces = (...namespaces: string[]) => ({ profiles: { default: { namespaces } } });

describe("the charts' webhooks", () => {
  const programs = needs('helm');

  for (const [what, values, args, policy] of [
    ['every namespace', {}, [], 'Ignore'],
    ['one profile for every namespace', { profiles: { a: { namespaces: ['a'] }, b: {} } }, [], 'Ignore'],
    ['a cluster that cannot tell launcher Pods by name', inNamespaces('a'), ['--kube-version=1.27.0'], 'Ignore'],
    ['named namespaces', inNamespaces('a', 'b'), [], 'Fail'],
    ['no protection', { profiles: { a: { config: { hostDrain: { protect: false } } } } }, [], undefined],
  ] as const) {
    it(`let Pods pass, and have the policy ${policy} on evictions, with ${what}`, async () => {
      const [pods, evictions] = webhooksOf(await render(values, { ...release, args: [...args] }));
      expect([pods.failurePolicy, evictions?.failurePolicy]).to.eql(['Ignore', policy]);
    });
  }

  it("are narrowed to the tenant's VMs in its own chart, where the API server can reach them", async () => {
    const objects = await render({ ...on, config: { namespace: 'vms' } });
    const [pods, evictions] = webhooksOf(objects);
    expect(pods.objectSelector!.matchExpressions![1]).to.deep.include({ values: ['blue'] });
    expect(evictions.failurePolicy).to.equal('Fail');
    expect(evictions.namespaceSelector!.matchExpressions![0]).to.deep.include({ values: ['vms'] });
    expect(one(objects, 'NetworkPolicy').spec).to.deep.nested.include({
      'ingress[1]': { ports: [{ port: 'admission' }] },
    });
  });

  it('are left out of a dry run, and of a release that has no value for them', async () => {
    for (const values of [{ extraArgs: ['--dry-run'] }, { admission: null }]) {
      const objects = await render(values, release);
      expect(JSON.stringify(objects)).not.to.match(/admission|virtualmachineinstancemigrations/);
    }
  });

  it("are each shard's own, and none for a shard with no replica", async () => {
    const shard = (name: string, replicas: number) => ({ [name]: { clusterSelector: `shard=${name}`, replicas } });
    const objects = await render(
      { shards: { ...shard('a', 1), ...shard('b', 2), ...shard('c', 0) } },
      { ...release, name: '1.x' },
    );
    const ids = objects.map(({ kind, metadata }) => `${kind} ${metadata.name}`);
    expect([...new Set(ids)]).to.eql(ids);
    const called = objects
      .filter(({ kind }) => kind === CONFIGURATION)
      .map((configuration) => {
        const { name } = webhooksOf([configuration])[0].clientConfig.service!;
        expect(name).to.match(/^[a-z][-a-z0-9]*$/);
        return objects.find(({ kind, metadata }) => kind === 'Service' && metadata.name === name)!.spec;
      });
    expect(called.map((spec) => /shard":"(.)/.exec(JSON.stringify(spec))![1])).to.eql(['a', 'b']);
  });

  it("take cert-manager's certificate, from an authority that outlasts it or from the operator's issuer", async () => {
    const objects = await render({ admission: { certManager: { enabled: true } } }, release);
    const name = 'kubevirt-ccm-fleet-admission';
    expect(one(objects, 'Secret').data).to.have.keys('token');
    expect(webhooksOf(objects)[0].clientConfig).not.to.have.property('caBundle');
    expect(one(objects, CONFIGURATION).metadata).to.deep.include({
      annotations: { 'cert-manager.io/inject-ca-from': `fleet/${name}-tls` },
    });
    expect(objects.find(({ metadata }) => metadata.name === `${name}-tls`)!.spec).to.eql({
      dnsNames: [`${name}.fleet.svc`],
      secretName: `${name}-tls`,
      issuerRef: { name: `${name}-ca` },
    });
    expect(podOf(objects).spec!.volumes![1].projected!.sources).to.deep.include({ secret: { name: `${name}-tls` } });
    const issuerRef = { name: 'mine', kind: 'ClusterIssuer' };
    const own = await render({ admission: { certManager: { enabled: true, issuerRef } } }, release);
    expect(kinds(own)).not.to.include('Issuer');
    expect(one(own, 'Certificate').spec).to.deep.include({ issuerRef });
  });

  for (const [what, values, name, message] of [
    ['VMs in another cluster', { ...on, infraKubeconfig: { secretName: 'infra' } }, 'blue', 'infraKubeconfig'],
    ['hosts that cannot be watched', { ...on, rbac: { hosts: 'get' } }, 'blue', 'rbac.hosts=watch'],
    ['a port that is taken', { admission: { enabled: true, port: 8080 } }, 'blue', 'must differ'],
    ['a release whose Pods look like VMs', on, 'virt-launcher', 'taken for VMs'],
  ] as const) {
    it(`are refused with ${what}`, async () => expect(await refusal(values, { name })).to.contain(message));
  }

  describe('on a real API server', () => {
    const world = useWorld();

    it('come with an upgrade, answer through a new certificate and token, block only launcher Pods, and go', async () => {
      const { infra, namespace, clusterName } = world;
      const admin = world.file('admin', world.lab.infra.kubeconfig());
      const helm = (...args: string[]) =>
        world.lab.sandbox.spawn(programs.helm, [...args, `--kubeconfig=${admin}`, '-n', namespace]).output();
      const port = await freePort();
      const values = { ...inNamespaces(namespace, 'tenant-*'), admission: { port }, reports: { installCRD: false } };
      const chart = [release.name, FLEET, `--values=${world.file('values.json', JSON.stringify(values))}`];
      const name = `${release.name}-admission`;
      const configurations = infra.of('admissionregistration.k8s.io/v1', CONFIGURATION);
      const secret = async () => (await infra.secrets(namespace).get(name)).data!;
      world.defer(() => helm('uninstall', release.name, '--ignore-not-found'));
      await helm('install', ...chart, '--set=admission.enabled=false');
      await helm('upgrade', ...chart);
      const first = await secret();
      await helm('upgrade', ...chart);
      expect(await secret()).to.eql(first);
      await infra.services(namespace).patch(name, { spec: ON_LOOPBACK });

      await world.clusterApi();
      await world.hosts.add('host-a', { zone: 'a' });
      await enrol(infra, { namespace, name: clusterName, kubeconfig: world.lab.tenant.kubeconfig() });
      const deployment = (await infra.of('apps/v1', 'Deployment', namespace).get(release.name)) as V1Deployment;
      const account = world.file(
        'account',
        world.lab.infra.kubeconfig({ context: { namespace }, user: { token: await tokenOf(world, release.name) } }),
      );
      // Nothing renews these, as the kubelet would not for a minute.
      for (const [file, data] of Object.entries(first)) world.file(`etc/admission/${file}`, atob(data));
      world.file('etc/fleet/fleet-config', JSON.stringify({ profiles: values.profiles }));
      const args = argsOf([{ ...deployment, kind: 'Deployment' } as Manifest]).map((arg) =>
        arg.replace('=/', `=${dirname(account)}/`).replace('=:', `=${LOOPBACK}:`),
      );
      const added = [`--infra-kubeconfig=${account}`, `--metrics-bind-address=${LOOPBACK}:0`, '--logging-format=json'];
      const fleet = new Controller(world.lab.sandbox, [...args, ...added]);
      world.follow(fleet.process);

      const isPlaced = async (more = {}) => {
        const labels = { 'kubevirt.io': 'virt-launcher', 'cluster.x-k8s.io/cluster-name': clusterName, ...more };
        const pod = {
          metadata: { name: 'virt-launcher-w1', labels },
          spec: { containers: [{ name: 'a', image: 'a' }] },
        };
        const { metadata } = await infra.request<V1Pod>('POST', `${infra.pods(namespace).path}?dryRun=All`, pod);
        return metadata!.annotations?.['ccm.kubevirt.io/placed'] !== undefined;
      };
      const handshake = async (data: Record<string, string>) => {
        const socket = connect({
          host: LOOPBACK,
          port,
          servername: `${name}.${namespace}.svc`,
          ca: atob(data['ca.crt']),
        });
        await once(socket, 'secureConnect').finally(() => socket.destroy());
      };
      const doctor = async (kubeconfig: string, ...more: string[]) =>
        (await world.spawn(BIN, ['doctor', `--kubeconfig=${kubeconfig}`, ...more]).outcome()).stdout;
      await until(() => isPlaced());
      await eventually(async () => (await fleet.metric('kubevirt_ccm_eviction_webhook_fails_open')) === 0);
      expect(await doctor(admin, `${namespace}/${clusterName}`)).to.match(/^OK +admission/m);
      expect(await doctor(account, '-A', ...args.filter((arg) => /^--(fleet-config|admission)/.test(arg)))).to.match(
        /^Not checked \(admission\): .*forbidden/m,
      );

      // As Argo CD does it: a render that sees no cluster, with the Secret applied first.
      const rendered = await render(values, { ...release, namespace });
      const second = one<V1Secret>(rendered, 'Secret').data!;
      expect(second.token).not.to.equal(first.token);
      const answers: boolean[] = [];
      let changing = true;
      const calls = (async () => {
        while (changing) answers.push(await isPlaced());
      })();
      try {
        await infra.secrets(namespace).patch(name, { data: second });
        await fleet.waitForLog('Took a new admission certificate or token');
        await handshake(first);
        const [pods, evictions] = webhooksOf(rendered);
        // This shows when the API server has gone over.
        pods.objectSelector!.matchExpressions!.push({ key: 'exempt', operator: 'DoesNotExist' });
        await configurations.patch(`${name}.${namespace}`, { webhooks: [pods, evictions] });
        await until(async () => !(await isPlaced({ exempt: '' })));
        answers.push(await isPlaced());
        await handshake(second);
      } finally {
        changing = false;
        await calls;
      }
      expect(answers).not.to.include(false);
      expect(fleet.logs(/forbidden/i)).to.eql([]);
      expect(fleet.process.stderr).not.to.contain(atob(first.token)).and.not.contain(atob(second.token));

      const evict = (name: string, within = namespace) =>
        infra
          .request('POST', `${infra.pods(within).path}/${name}/eviction`, {
            apiVersion: 'policy/v1',
            kind: 'Eviction',
            metadata: { name },
          })
          .catch((error: Error) => error.message);
      expect(await evict('virt-launcher-gone')).to.contain('not found');
      await fleet.kill();
      expect(await evict('virt-launcher-gone')).to.contain('failed calling webhook');
      expect(await evict(`${release.name}-abc`)).to.contain('not found');
      expect(await evict('virt-launcher-gone', 'default')).to.contain('not found');
      expect(await doctor(admin, '-A')).to.match(/^Fix \(admission\)/m);

      await helm('uninstall', release.name);
      expect(await configurations.list()).to.eql([]);
    });
  });
});
