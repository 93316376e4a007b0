import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { expect } from 'chai';
import { Effort } from '../../../ccm/scheduling/effort.ts';
import { nodesFor } from '../../../ccm/scheduling/fit.ts';
import { Layout } from '../../../ccm/scheduling/layout.ts';
import { readPod } from '../../../ccm/scheduling/pod.ts';
import { Shapes } from '../../../ccm/scheduling/shapes.ts';
import { readVolume } from '../../../ccm/scheduling/volume.ts';
import { indexed, POD_INDEXES, VOLUME_INDEXES, Workloads } from '../../../ccm/scheduling/workloads.ts';
import { inParallel } from '../../../hack/lab/wait.ts';
import { need, programs } from '../../support/programs.ts';
import { useWorld } from '../../support/world.ts';
import { randomCluster } from './random-cluster.ts';

const SEEDS = process.env.SEEDS?.split(',') ?? ['1', '2'];
const SIZE = { nodes: 14, residents: 90, probes: 300 };

describe('the model of what fits where', () => {
  const world = useWorld();

  /** An extender is told every Node that passed the scheduler's filters. It refuses them all, so nothing changes. */
  async function startScheduler() {
    const feasible = new Map<string, string[]>();
    const extender = createServer(async (request, response) => {
      const { Pod, NodeNames } = (await json(request)) as { Pod: { metadata: { name: string } }; NodeNames: string[] };
      feasible.set(Pod.metadata.name, NodeNames.sort());
      response.end(JSON.stringify({ NodeNames: [] }));
    }).listen(0, '127.0.0.1');
    await once(extender, 'listening');
    world.defer(() => extender.close().closeAllConnections());
    const urlPrefix = `http://127.0.0.1:${(extender.address() as AddressInfo).port}`;
    const config = {
      apiVersion: 'kubescheduler.config.k8s.io/v1',
      kind: 'KubeSchedulerConfiguration',
      clientConnection: { kubeconfig: world.file('kubeconfig', world.lab.tenant.kubeconfig()), qps: 1000, burst: 1000 },
      leaderElection: { leaderElect: false },
      profiles: [{ plugins: { postFilter: { disabled: [{ name: '*' }] } } }],
      extenders: [{ urlPrefix, filterVerb: 'filter', nodeCacheCapable: true }],
    };
    const args = [`--config=${world.file('scheduler.json', JSON.stringify(config))}`, '--secure-port=0'];
    return { feasible, process: world.spawn(await programs.require('kube-scheduler'), args) };
  }

  for (const seed of SEEDS) {
    it(`gives each random Pod the very Nodes that kube-scheduler does (seed ${seed})`, async function () {
      await need(this, 'kube-scheduler');
      const { tenant } = world;
      const cluster = randomCluster(seed, world.namespace, SIZE);
      const volumes = tenant.of('v1', 'PersistentVolume');
      const claims = (namespace?: string) => tenant.of('v1', 'PersistentVolumeClaim', namespace);
      world.defer(() => Promise.all([volumes.wipe(), claims().wipe()]));

      await inParallel(cluster.namespaces, (namespace) => tenant.namespaces.create(namespace));
      await inParallel(cluster.nodes, ({ name, ...spec }) => world.guests.join(name, { ...spec, tainted: false }));
      await inParallel(cluster.volumes, async (volume) => {
        const { namespace, name } = volume.spec.claimRef;
        await volumes.create(volume);
        await volumes.patchStatus(name, { phase: 'Bound' });
        await claims(namespace).create({
          metadata: { name, annotations: { 'pv.kubernetes.io/bind-completed': 'yes' } },
          spec: { volumeName: name, accessModes: ['ReadWriteMany'], resources: { requests: { storage: '1Gi' } } },
        });
      });
      await inParallel([...cluster.residents, ...cluster.probes], (pod) =>
        tenant.pods(pod.metadata.namespace).create(pod),
      );
      // With no kubelet these stay Terminating; spread does not count them, and anti-affinity does.
      await inParallel(cluster.residents.slice(0, 8), ({ metadata }) =>
        tenant.pods(metadata.namespace).delete(metadata.name),
      );
      await inParallel(cluster.residents.slice(8, 12), ({ metadata }) =>
        tenant.pods(metadata.namespace).patchStatus(metadata.name, { phase: 'Succeeded' }),
      );

      const watch = await world.record(tenant.pods());
      const scheduler = await startScheduler();
      const judged = () => [...watch.items.values()].filter(({ status }) => status?.conditions?.length).length;
      await watch.until(() => judged() >= SIZE.probes, { timeout: 90_000, what: 'a verdict on every Pod' });
      await scheduler.process.kill();

      const [shapes, effort] = [new Shapes(), new Effort(Infinity)];
      const pods = [...watch.items.values()].map((pod) => readPod(pod, shapes));
      const labelled = ({ metadata }) => ({ name: metadata.name, labels: metadata.labels });
      const workloads = new Workloads(
        {
          pods: indexed(pods, POD_INDEXES),
          volumes: indexed(
            (await volumes.list()).map((volume) => readVolume(volume, shapes)),
            VOLUME_INDEXES,
          ),
          namespaces: new Map((await tenant.namespaces.list()).map((each) => [each.metadata.name, labelled(each)])),
        },
        effort,
      );
      const nodes = (await tenant.nodes.list()).map((node) => ({ ...labelled(node), taints: node.spec?.taints ?? [] }));
      const layout = new Layout(nodes, effort);
      const probes = pods.filter(({ node }) => !node);
      expect(probes).to.have.length(SIZE.probes);
      for (const pod of probes) {
        const { spec, status } = watch.items.get(`${pod.namespace}/${pod.name}`)!;
        const ours = nodesFor(pod, workloads, layout).map(({ name }) => name);
        expect(ours.sort(), JSON.stringify({ spec, status })).to.deep.equal(scheduler.feasible.get(pod.name) ?? []);
      }
      // Agreeing that nothing fits anywhere would prove little.
      expect(scheduler.feasible.size).to.be.within(SIZE.probes / 3, SIZE.probes - 10);
    });
  }
});
