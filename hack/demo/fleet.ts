import { installClusterApi } from '../lab/cluster-api.ts';
import { deployFleet, enrol, PROFILE, startFleet } from '../lab/fleet.ts';
import { installReports, reportsIn } from '../lab/reports.ts';
import { Simulator } from '../lab/simulator.ts';
import { table } from '../lab/table.ts';
import { once, usable, type Cast } from './cast.ts';

const namespace = 'team-a';
const DOOMED = 'host-d1';
const WORKERS = {
  blue: { w1: 'host-a1', w2: 'host-b2', w3: DOOMED },
  red: { r1: 'host-a1', r2: 'host-a1', r3: 'host-a1' },
};

export async function fleet({ lab, sim, narrator }: Cast): Promise<void> {
  const infra = lab.infra.api;
  narrator.chapter('Two more tenants join a fleet, with no controller of their own');
  const [blue, red, deployment] = await Promise.all([
    lab.addTenant('blue'),
    lab.addTenant('red'),
    deployFleet(lab),
    installClusterApi(infra),
    installReports(infra),
    infra.namespaces.create({ metadata: { name: namespace } }),
    sim.hosts.add(DOOMED, { zone: 'zone-d' }),
  ]);
  const tenants = [
    { name: 'blue', server: blue, workers: WORKERS.blue },
    { name: 'red', server: red, workers: WORKERS.red },
  ];
  await Promise.all([
    startFleet(lab, deployment).synced(),
    ...tenants.map(async ({ name, server, workers }) => {
      await enrol(infra, { namespace, name, kubeconfig: server.kubeconfig(), profile: null });
      const own = new Simulator(infra, server.api, namespace, name);
      for (const [worker, host] of Object.entries(workers)) await own.worker(worker, { host });
    }),
  ]);
  narrator.say('One `fleet` process is running, and six workers wait with their taints.');
  const labelled = { metadata: { labels: { [PROFILE]: 'default' } } };
  await narrator.measure(
    `Their Clusters get the label ${PROFILE}=default, and w1 is in zone-a and open for Pods`,
    () => Promise.all(tenants.map(({ name }) => infra.clusters(namespace).patch(name, labelled))),
    once(async () => usable(await blue.api.nodes.get('w1'), 'zone-a')),
  );

  const reports = reportsIn(infra, namespace);
  const reads = async (name: string, health: string, nodes: string): Promise<boolean> => {
    const { status } = (await reports.find(name)) ?? {};
    return status?.health === health && status.readyNodes === nodes;
  };
  await once(async () => (await reads('blue', 'Healthy', '3/3')) && reads('red', 'AtRisk', '3/3'))('the reports');
  await narrator.measure(
    `${DOOMED} dies, and the report of blue says so`,
    () => sim.hosts.setReady(DOOMED, false),
    once(() => reads('blue', 'Degraded', '2/3')),
  );
  narrator.quote('kubectl get tenantreports -A', table(await infra.table(reportsIn(infra).path)).join('\n'));
}
