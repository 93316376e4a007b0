import type { Cluster } from '../lab/cluster.ts';
import { runPods } from '../lab/pods.ts';
import type { Dice } from './dice.ts';
import { LEASE_SECONDS } from './faults.ts';
import { DEDICATED, Machines, RACK } from './machines.ts';
import { checkNodes } from './node-check.ts';
import type { Action, Check, Site, Workload } from './parts.ts';
import type { Replica } from './replica.ts';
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

export const CONFIG = {
  topology: { waitFor: '1h' },
  lifecycle: { deletionGracePeriod: '1s' },
  host: { labels: [RACK], taints: [DEDICATED] },
  maintenance: { action: 'drain', deleteVMIAfterDrain: true },
  loadBalancer: { selectorless: true, enableEPSController: true },
};

export const FLAGS = [
  `--leader-elect-lease-duration=${LEASE_SECONDS}s`,
  `--leader-elect-renew-deadline=${LEASE_SECONDS - 1}s`,
  '--leader-elect-retry-period=500ms',
  // A burst of Services has to wait its turn, but not for so long that it slows the run.
  '--infra-api-qps=100',
  '--infra-api-burst=20',
];

/** What goes on in one tenant, and what must hold there. */
export interface Population {
  site: Site;
  machines: Machines;
  services: Services;
  workloads: Workload[];
  checks: Check[];
}

export async function populate(site: Site, replicas: readonly Replica[], dice: Dice): Promise<Population> {
  await runPods(site.tenant.api);
  const machines = new Machines(site, dice);
  const services = new Services(site, machines, dice);
  const checks = [
    checkNodes(site, machines),
    new ServiceCheck(site, services, replicas),
    new StrandedCheck(site, machines, replicas, site.labels),
  ];
  return { site, machines, services, workloads: [machines, services], checks };
}
