import { setTimeout as sleep } from 'node:timers/promises';
import type { Api } from '../../lab/api.ts';
import { loadBalancer } from '../../lab/balancers.ts';
import { installClusterApi } from '../../lab/cluster-api.ts';
import { deployFleet, enrol, startFleet } from '../../lab/fleet.ts';
import { Guests } from '../../lab/guests.ts';
import { Hosts, ZONE } from '../../lab/hosts.ts';
import type { Lab } from '../../lab/lab.ts';
import { pod } from '../../lab/pods.ts';
import { installReports } from '../../lab/reports.ts';
import { Simulator } from '../../lab/simulator.ts';
import { inParallel } from '../../lab/wait.ts';
import { JOIN_PAUSE } from '../sampling.ts';
import type { Report } from '../scenario.ts';
import { workerNames } from '../stage.ts';
import { enrolled } from './failover.ts';

const PLACE = { namespace: 'bench-hostile', host: 'host-hostile' };
const WATCHED_FOR = 15_000;

interface Trouble {
  name: string;
  /** Each builds on those before it. */
  prepare: (tenant: Api) => Promise<unknown>;
  /** Three times a second. */
  stir?: (tenant: Api, count: number) => Promise<unknown>;
}

const addNodes = (tenant: Api, from: number, to: number, tainted: boolean): Promise<unknown> =>
  inParallel(workerNames(to - from, from), (name) =>
    new Guests(tenant).join(name, { tainted, labels: { [ZONE]: '1' } }),
  );

const TROUBLES: Trouble[] = [
  {
    name: '200 Nodes, 40 Pods of 480 Gt requirements, and 3 taint edits a second',
    async prepare(tenant) {
      await addNodes(tenant, 0, 200, false);
      await inParallel(Array(40).keys(), (index) => {
        const nodeSelectorTerms = Array.from({ length: 480 }, (_, i) => ({
          matchExpressions: [{ key: ZONE, operator: 'Gt', values: [String(1000 * index + i + 1)] }],
        }));
        const nodeAffinity = { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } };
        return tenant.pods('default').create(pod(`picky-${index}`, { affinity: { nodeAffinity } }));
      });
    },
    stir: (tenant, count) =>
      tenant.nodes.patch('worker-0', { spec: { taints: [{ key: 'edit', value: `v${count}`, effect: 'NoSchedule' }] } }),
  },
  { name: '5,000 Nodes, most of them waiting', prepare: (tenant) => addNodes(tenant, 200, 5000, true) },
  {
    name: 'those, and 600 Services with an annotation of 120 KB',
    prepare: (tenant) =>
      inParallel(Array(600).keys(), (index) => {
        const metadata = { name: `big-${index}`, annotations: { 'example.test/note': 'x'.repeat(120_000) } };
        return tenant.services('default').create({ ...loadBalancer(metadata.name), metadata });
      }),
  },
  {
    name: '50,000 Nodes',
    prepare: (tenant) => Promise.all([tenant.services('default').wipe(), addNodes(tenant, 5000, 50_000, true)]),
  },
];

/** Joins in one real tenant of a fleet, from the moment when a troublesome one is enrolled beside it. */
export async function measureHostile(lab: Lab, report: Report): Promise<void> {
  const infra = lab.infra.api;
  const [calm, hostile] = await Promise.all([lab.addTenant('calm'), lab.addTenant('hostile')]);
  await Promise.all([
    installClusterApi(infra),
    installReports(infra),
    infra.namespaces.create({ metadata: { name: PLACE.namespace } }),
    new Hosts(infra).add(PLACE.host, { zone: 'zone-0' }),
  ]);
  const neighbour = await enrolled(lab, calm, 'calm', PLACE);
  const fleet = startFleet(lab, await deployFleet(lab));
  await Promise.all([fleet.waitForLog('Leading'), neighbour.boot()]);

  for (const [index, { name, prepare, stir }] of TROUBLES.entries()) {
    await prepare(hostile.api);
    const cluster = { namespace: PLACE.namespace, name: `hostile-${index}` };
    // A Cluster with no VM is left alone.
    const sim = new Simulator(infra, hostile.api, cluster.namespace, cluster.name);
    await sim.boot(cluster.name, { host: PLACE.host, instant: true });
    await enrol(infra, { ...cluster, kubeconfig: hostile.kubeconfig() });
    const end = performance.now() + WATCHED_FOR;
    const joins: number[] = [];
    const joining = async (): Promise<void> => {
      while (performance.now() < end) {
        joins.push(await neighbour.timeJoin());
        await Promise.all([neighbour.boot(), sleep(JOIN_PAUSE)]);
      }
    };
    const stirring = async (): Promise<void> => {
      for (let count = 0; stir && performance.now() < end; count++)
        await Promise.all([stir(hostile.api, count), sleep(333)]);
    };
    await Promise.all([joining(), stirring()]);
    await fleet.waitForLog(new RegExp(`"TenantServed".*/${cluster.name}"`));
    report(`the slowest join beside ${name}`, 'ms', Math.max(...joins));
    report(`resident memory beside ${name}`, 'MiB', fleet.process.memory().resident);
    await infra.clusters(cluster.namespace).delete(cluster.name);
  }
  await fleet.kill();
  await Promise.all([neighbour.stop(), infra.nodes.delete(PLACE.host)]);
}
