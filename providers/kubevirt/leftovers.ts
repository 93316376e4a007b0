import type { Client } from '../../informers/api/client.ts';
import type { Evidence } from '../../informers/cache/freshness.ts';
import { isFresh } from '../../informers/cache/view.ts';
import { Writer } from '../../informers/cache/writer.ts';
import type { OrphanStep } from '../load-balancers.ts';
import { CLUSTER_LABEL } from '../names.ts';
import type { InfraCaches } from './caches.ts';
import { TENANT_NAME_LABEL, type InfraService } from './services/infra-service.ts';
import { orphanStep, settleOrphan } from './services/orphans.ts';

/** Few enough that the grounds for removing them are still current at the last. */
const AT_ONCE = 16;

interface Removal {
  client: Client;
  /** That the cluster is gone. */
  because: Evidence;
  signal: AbortSignal;
}

/** An infra Service whose Cluster and VMs are gone. */
export interface Leftover {
  namespace: string;
  name: string;
  cluster: string;
  /** A fleet is known to have served it. One that may be another controller's is only reported. */
  recorded: boolean;
}

/** The API server's own Service has the cluster label too, and stands for no tenant Service. */
const clusterOf = ({ labels, deleting }: InfraService): string | undefined =>
  TENANT_NAME_LABEL in labels && !deleting ? labels[CLUSTER_LABEL] : undefined;

/** The infra Services of clusters that are gone, over caches that span namespaces. */
export class Leftovers {
  constructor(private readonly caches: InfraCaches) {}

  /** Deletes some of a cluster's. Resolves with how many were found, or with nothing if the cache is not fresh. */
  async removeAll(
    { namespace, name }: { namespace: string; name: string },
    { client, because, signal }: Removal,
  ): Promise<number | undefined> {
    const services = this.caches.services.view({ namespace, only: (service) => clusterOf(service) === name });
    const writer = new Writer(services, client);
    const some = services.fresh()?.values().slice(0, AT_ONCE);
    await Promise.all((some ?? []).map((service) => writer.remove(service, because, signal)));
    return some?.length;
  }

  /** Nothing unless the caches are fresh. VMs outlive a Cluster that was moved elsewhere, and so keep its Services. */
  find(hasCluster: (namespace: string, name: string) => boolean, only?: string): Leftover[] | undefined {
    const { services, vms, vmis, needed } = this.caches;
    if (!needed.includes(services)) return [];
    if (![services, vms, vmis].every(({ status }) => isFresh(status))) return undefined;
    return (only ? [only] : services.namespaces()).flatMap((namespace) => {
      let inUse: Set<string> | undefined;
      return services
        .view({ namespace })
        .values()
        .flatMap((service) => {
          const cluster = clusterOf(service);
          if (cluster === undefined || hasCluster(namespace, cluster)) return [];
          const machines = (): { cluster?: string }[] => [
            ...vms.view({ namespace }).values(),
            ...vmis.view({ namespace }).values(),
          ];
          inUse ??= new Set(machines().map((machine) => machine.cluster ?? ''));
          const recorded = service.clusterUID !== undefined;
          // A tenant with a release of its own needs no Cluster, and no label on its VMs.
          const mayBeServed = !recorded && (service.tenantID !== undefined || inUse.has(''));
          return inUse.has(cluster) || mayBeServed ? [] : { namespace, name: service.name, cluster, recorded };
        });
    });
  }

  /** What `settle` would do. */
  due({ namespace, name }: Leftover, now: number, deleteAfter: number): OrphanStep | undefined {
    const service = this.caches.services.view({ namespace }).get(name);
    return service && orphanStep(service, now, deleteAfter);
  }

  /** Closes it, or deletes it once it has been closed for long enough. */
  async settle(
    { namespace, name }: Leftover,
    options: Removal & { now: number; deleteAfter: number },
  ): Promise<OrphanStep | undefined> {
    const services = this.caches.services.view({ namespace });
    const service = services.fresh()?.get(name);
    if (!service) return undefined;
    const { client, because, signal } = options;
    // Our slices are a route of their own.
    const slices = this.caches.slices.view({ namespace });
    for (const slice of slices.fresh()?.by('service', name) ?? [])
      await new Writer(slices, client).remove(slice, because, signal);
    return settleOrphan(service, { ...options, writer: new Writer(services, client) });
  }
}
