import type { Api, ApiRequest } from '../../informers/api/api.ts';
import { hasCode } from '../../informers/api/errors.ts';
import type { Resource } from '../../informers/api/resource.ts';
import { Informer } from '../../informers/cache/informer.ts';
import { Lister } from '../../informers/cache/lister.ts';
import type { Clock } from '../../informers/clock.ts';
import type { Log } from '../../informers/log.ts';
import type { TenantName } from '../config/profile.ts';
import { CLUSTER_API, trimCluster, type Cluster, type RawCluster } from './cluster.ts';
import { overriding } from './overriding.ts';

/** The better first. */
const VERSIONS = ['v1beta2', 'v1beta1'];

/** Where Clusters are, in the best version that the infra cluster serves. */
async function findClusters(api: Pick<Api, 'request'>, signal: AbortSignal): Promise<Resource> {
  const group = await api
    .request<{ versions?: { version: string }[] }>({ method: 'GET', path: `/apis/${CLUSTER_API}`, signal })
    .catch((error: unknown) => {
      throw hasCode(error, 404) ? new Error('the infra cluster does not have Cluster API') : error;
    });
  for (const version of VERSIONS.filter((each) => group.versions?.some(({ version }) => version === each))) {
    // A version of the group need not have every kind.
    const { resources = [] } = await api.request<{ resources?: { name: string }[] }>({
      method: 'GET',
      path: `/apis/${CLUSTER_API}/${version}`,
      signal,
    });
    if (resources.some(({ name }) => name === 'clusters')) return { group: CLUSTER_API, version, plural: 'clusters' };
  }
  throw new Error(`the infra cluster serves Clusters as neither ${VERSIONS.join(' nor ')}`);
}

/** Every Cluster, labelled or not, or only this one, for a command that looks and exits. */
export async function listClusters(
  api: Pick<Api, 'request'>,
  signal: AbortSignal,
  only?: TenantName,
): Promise<Cluster[]> {
  const clusters: Cluster[] = [];
  const resource = { ...(await findClusters(api, signal)), namespace: only?.namespace };
  const lister = new Lister<RawCluster>(api, { resource, name: only?.name });
  await lister.list(signal, (raw) => clusters.push(trimCluster(raw)));
  return clusters;
}

/**
 * A cache of every Cluster, which follows Cluster API through an upgrade. A watch by label would report the loss of
 * the label as a deletion, and then miss the pause that tells a move from one.
 */
export function clusterCache(
  api: Api,
  context: { clock: Clock; log: Log; signal: AbortSignal },
): Informer<RawCluster, Cluster> {
  const { clock, log, signal } = context;
  const resource = { group: CLUSTER_API, version: '', plural: 'clusters' };
  let known = false;
  const forgetIfGone = (error: unknown): never => {
    if (hasCode(error, 404)) known = false;
    throw error;
  };
  const discovering = overriding(api, {
    async available() {
      await api.available();
      if (!known) resource.version = (await findClusters(api, signal)).version;
      known = true;
    },
    request: <T>(request: ApiRequest) => api.request<T>(request).catch(forgetIfGone),
    watch: (watch) => api.watch(watch).catch(forgetIfGone),
  });
  return new Informer({ api: discovering, resource, trim: trimCluster, clock, log });
}
