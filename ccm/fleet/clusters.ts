import type { Api } from '../../informers/api/api.ts';
import { Informer } from '../../informers/cache/informer.ts';
import { Lister } from '../../informers/cache/lister.ts';
import type { Clock } from '../../informers/clock.ts';
import type { Log } from '../../informers/log.ts';
import { CLUSTER_API, discovering, versionOf } from '../../providers/cluster-api.ts';
import type { TenantName } from '../config/profile.ts';
import { trimCluster, type Cluster, type RawCluster } from './cluster.ts';

const CLUSTERS = { group: CLUSTER_API, version: '', plural: 'clusters' };

/** Every Cluster, labelled or not, or only this one, for a command that looks and exits. */
export async function listClusters(
  api: Pick<Api, 'request'>,
  signal: AbortSignal,
  only?: TenantName,
): Promise<Cluster[]> {
  const clusters: Cluster[] = [];
  const resource = { ...CLUSTERS, version: await versionOf(api, CLUSTERS.plural, signal), namespace: only?.namespace };
  const lister = new Lister<RawCluster>(api, { resource, name: only?.name });
  await lister.list(signal, (raw) => clusters.push(trimCluster(raw)));
  return clusters;
}

/**
 * A cache of every Cluster, which follows Cluster API through an upgrade. A watch by label would report the loss of
 * the label as a deletion, and then miss the pause that tells a move from one.
 */
export function clusterCache(api: Api, { clock, log }: { clock: Clock; log: Log }): Informer<RawCluster, Cluster> {
  const resource = { ...CLUSTERS };
  return new Informer({ api: discovering(api, resource), resource, trim: trimCluster, clock, log });
}
