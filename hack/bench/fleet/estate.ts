import { installClusterApi } from '../../lab/cluster-api.ts';
import { enrol, putKubeconfig, type Enrolment } from '../../lab/fleet.ts';
import { Hosts } from '../../lab/hosts.ts';
import type { Lab } from '../../lab/lab.ts';
import { installReports } from '../../lab/reports.ts';
import { Simulator } from '../../lab/simulator.ts';
import { inParallel } from '../../lab/wait.ts';
import { workerNames } from '../stage.ts';
import { StandIns } from './stand-ins.ts';

export const NODES_EACH = 10;
/** The first worker of each of the first tenants is on this one host. */
export const SHARED_HOST = 'host-shared';
export const MOST_SHARING = 100;

export const tenantAt = (index: number): Enrolment => ({ namespace: `tenant-${index}`, name: `tenant-${index}` });

/** Tenants as the real infra cluster holds them: each a namespace with a Cluster, a Secret and running VMs in their launcher Pods. */
export class Estate {
  private size = 0;

  constructor(
    private readonly lab: Lab,
    private readonly hosts: number,
  ) {}

  async growTo(size: number): Promise<void> {
    const infra = this.lab.infra.api;
    if (this.size === 0) {
      await Promise.all([
        installClusterApi(infra),
        installReports(infra),
        new Hosts(infra).add(SHARED_HOST, { zone: 'zone-0' }),
      ]);
    }
    await inParallel([...Array(size).keys()].slice(this.size), async (index) => {
      const { namespace, name } = tenantAt(index);
      await infra.namespaces.create({ metadata: { name: namespace } });
      await enrol(infra, tenantAt(index));
      const sim = new Simulator(infra, this.lab.tenant.api, namespace, name);
      for (const [i, worker] of workerNames(NODES_EACH).entries()) {
        const host = i === 0 && index < MOST_SHARING ? SHARED_HOST : `host-${(index * NODES_EACH + i) % this.hosts}`;
        await sim.boot(worker, { host, instant: true });
      }
    });
    this.size = size;
  }

  /** Gives a range of tenants new API servers, in one process, whose Nodes have yet to be initialised. */
  async standIn(from: number, to: number): Promise<StandIns> {
    const standIns = await StandIns.start(this.lab, to - from, workerNames(NODES_EACH));
    await inParallel(standIns.kubeconfigs.entries(), ([i, kubeconfig]) =>
      putKubeconfig(this.lab.infra.api, { ...tenantAt(from + i), kubeconfig }),
    );
    return standIns;
  }
}
