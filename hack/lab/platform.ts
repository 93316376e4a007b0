import { Admission } from './admission.ts';
import { installClusterApi } from './cluster-api.ts';
import type { Controller } from './controller.ts';
import { deployFleet, startFleet, type FleetDeployment, type FleetSpec } from './fleet.ts';
import type { Lab } from './lab.ts';
import { KubeVirt } from './virt.ts';
import type { Options } from './virt/settings.ts';

export interface PlatformSpec extends Pick<FleetSpec, 'profiles'> {
  /** How many hosts each zone has. Those of zone a are a1, a2 and so on. */
  zones: Record<string, number>;
  /** For VMs on each host. */
  room?: number;
  virt?: Options;
}

export const zoneOfHost = (host: string): string => host.replace(/\d+$/, '');

/** Hosts in zones, the KubeVirt that drives itself, and what a fleet with its webhooks needs in order to run there. */
export class Platform {
  private readonly replicas: Controller[] = [];
  private admission: Admission | undefined;

  private constructor(
    readonly lab: Lab,
    readonly kubevirt: KubeVirt,
    readonly hosts: string[],
    private readonly deployment: FleetDeployment,
  ) {}

  static async start(lab: Lab, { zones, room, virt, profiles }: PlatformSpec): Promise<Platform> {
    const [kubevirt, deployment] = await Promise.all([
      KubeVirt.start(lab, virt),
      deployFleet(lab, { profiles }),
      installClusterApi(lab.infra.api),
    ]);
    const hosts = Object.entries(zones).flatMap(([zone, length]) =>
      Array.from({ length }, (_, i) => `${zone}${i + 1}`),
    );
    await Promise.all(hosts.map((host) => kubevirt.hosts.add(host, { zone: zoneOfHost(host), room })));
    return new Platform(lab, kubevirt, hosts, deployment);
  }

  /** Starts replicas, and resolves once the API server consults their webhooks. */
  async protect(replicas = 1, args: string[] = []): Promise<Controller[]> {
    const admission = (this.admission = new Admission(this.lab));
    const started = await Promise.all(Array.from({ length: replicas }, () => this.addReplica(args)));
    await admission.start();
    return started;
  }

  /** It serves the webhooks if they are on. */
  async addReplica(args: string[] = []): Promise<Controller> {
    const replica = startFleet(this.lab, this.deployment, [...(this.admission?.args ?? []), ...args]);
    this.replicas.push(replica);
    await (this.admission?.add(replica) ?? replica.synced());
    return replica;
  }

  /** Takes the webhooks and every replica away. */
  async uninstall(): Promise<void> {
    await this.admission?.stop();
    this.admission = undefined;
    await Promise.all(this.replicas.splice(0).map((replica) => replica.stop()));
  }

  /** Leaves the infra cluster without hosts, VMs or Clusters. */
  async stop(): Promise<void> {
    const infra = this.lab.infra.api;
    await this.uninstall();
    await this.kubevirt.stop();
    for (const each of [infra.clusters(), infra.vms(), infra.vmis(), infra.migrations(), infra.pods(), infra.nodes])
      await each.wipe();
  }
}
