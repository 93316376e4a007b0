import { assignAddresses } from '../lab/balancers.ts';
import { Chart } from '../lab/chart.ts';
import type { Cluster } from '../lab/cluster.ts';
import type { Lab } from '../lab/lab.ts';
import { runPods } from '../lab/pods.ts';
import { Simulator } from '../lab/simulator.ts';
import type { Dice } from './dice.ts';
import { LEASE_SECONDS } from './faults.ts';
import { FreshnessCheck } from './freshness-check.ts';
import { DEDICATED, Machines, RACK } from './machines.ts';
import { checkNodes } from './node-check.ts';
import type { Action, Check, Workload } from './parts.ts';
import { startReplica, type Replica } from './replica.ts';
import { ServiceCheck } from './service-check.ts';
import { Services } from './services.ts';
import { StrandedCheck } from './stranded-check.ts';

/** All that a soak runs on. */
export interface Stage {
  infra: Cluster;
  tenants: Cluster[];
  /** Those that stand for election. */
  replicas: Replica[];
  /** Dry runs, which only follow the clusters. */
  onlookers: Replica[];
  workloads: Workload[];
  checks: Check[];
  /** A burst of work for the leader. */
  busy: Action;
}

const CONFIG = {
  topology: { waitFor: '1h' },
  lifecycle: { deletionGracePeriod: '1s' },
  host: { labels: [RACK], taints: [DEDICATED] },
  maintenance: { action: 'drain', deleteVMIAfterDrain: true },
  loadBalancer: { selectorless: true, enableEPSController: true },
};

const FLAGS = [
  `--leader-elect-lease-duration=${LEASE_SECONDS}s`,
  `--leader-elect-renew-deadline=${LEASE_SECONDS - 1}s`,
  '--leader-elect-retry-period=500ms',
  // A burst of Services has to wait its turn, but not for so long that it slows the run.
  '--infra-api-qps=100',
  '--infra-api-burst=20',
];

/** One tenant, served by a replica on HTTP/2 and one on HTTP/1.1. */
export async function oneTenant(lab: Lab, dice: Dice): Promise<Stage> {
  const [{ infra, tenant }, namespace, clusterName] = [lab, 'tenant-soak', 'soak'];
  await infra.api.namespaces.create({ metadata: { name: namespace } });
  await Promise.all([runPods(tenant.api), assignAddresses(infra.api, namespace)]);
  const site = { infra, tenant, namespace, sim: new Simulator(infra.api, tenant.api, namespace, clusterName) };
  const machines = new Machines(site, dice);
  const services = new Services(site, machines, dice);

  const rights = await new Chart(lab).rights({ clusterName, config: CONFIG }, namespace);
  const spec = { namespace, clusterName, config: CONFIG, rights };
  const pair = (role: string, args: string[]): Promise<Replica[]> =>
    Promise.all(
      (['h2', 'http/1.1'] as const).map((protocol) =>
        startReplica(lab, { name: `the ${protocol} ${role}`, protocol, args }, spec),
      ),
    );
  const [replicas, onlookers] = await Promise.all([pair('replica', FLAGS), pair('onlooker', ['--dry-run'])]);
  return {
    infra,
    tenants: [tenant],
    replicas,
    onlookers,
    workloads: [machines, services],
    checks: [
      checkNodes(site, machines),
      new ServiceCheck(site, services, replicas),
      new StrandedCheck(site, machines, replicas),
      new FreshnessCheck([...replicas, ...onlookers]),
    ],
    busy: () => services.churn(),
  };
}
