import type { Api, CapiVersion } from './api.ts';
import { ignoring } from './client.ts';
import { eventually, until } from './wait.ts';

const NAME = 'clusters.cluster.x-k8s.io';
const VERSIONS: CapiVersion[] = ['v1beta1', 'v1beta2'];

/**
 * A definition of Cluster API's Cluster that accepts any content, and serves only the versions given. Calling it again
 * changes those and keeps the Clusters, as an upgrade of Cluster API does.
 */
export async function installClusterApi(api: Api, served: CapiVersion[] = VERSIONS): Promise<void> {
  const versions = VERSIONS.map((name) => ({
    name,
    served: served.includes(name),
    storage: name === 'v1beta2',
    schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
    subresources: { status: {} },
  }));
  const spec = {
    group: 'cluster.x-k8s.io',
    scope: 'Namespaced',
    names: { kind: 'Cluster', plural: 'clusters' },
    versions,
  };
  const created = await api.definitions.create({ metadata: { name: NAME }, spec }).catch(ignoring(409));
  if (!created) await api.definitions.patch(NAME, { spec });
  for (const version of VERSIONS) {
    const answers = async (): Promise<boolean> =>
      (await api.clusters(undefined, version).list().catch(ignoring(404))) !== undefined;
    await eventually(async () => (await answers()) === served.includes(version), { what: `Clusters of ${version}` });
  }
}

/** Removes the definition, and every Cluster with it. */
export async function removeClusterApi(api: Api): Promise<void> {
  for (const version of VERSIONS) await api.clusters(undefined, version).wipe().catch(ignoring(404));
  await api.definitions.delete(NAME);
  await until(async () => !(await api.definitions.find(NAME)), { what: `${NAME} to go` });
}
