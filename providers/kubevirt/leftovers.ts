import type { Client } from '../../informers/api/client.ts';
import type { Evidence } from '../../informers/cache/freshness.ts';
import type { Source } from '../../informers/cache/view.ts';
import { Writer } from '../../informers/cache/writer.ts';
import { CLUSTER_LABEL } from '../names.ts';
import { TENANT_NAME_LABEL, type InfraService } from './services/infra-service.ts';

/** Few enough that the grounds for removing them are still current at the last. */
const AT_ONCE = 16;

export interface LeftoverRemoval {
  client: Client;
  /** That the cluster is gone. */
  because: Evidence;
  signal: AbortSignal;
}

/**
 * Deletes some of the infra Services that stood for a cluster's tenant Services. Its API server's own Service has the
 * cluster label too, and stays. Resolves with how many were found, or with nothing if the cache is not fresh.
 */
export async function removeLeftovers(
  services: Source<InfraService>,
  clusterName: string,
  { client, because, signal }: LeftoverRemoval,
): Promise<number | undefined> {
  const writer = new Writer(services, client);
  const some = services
    .fresh()
    ?.values()
    .filter(({ labels, deleting }) => labels[CLUSTER_LABEL] === clusterName && TENANT_NAME_LABEL in labels && !deleting)
    .slice(0, AT_ONCE);
  await Promise.all((some ?? []).map((service) => writer.remove(service, because, signal)));
  return some?.length;
}
