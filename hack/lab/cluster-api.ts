import type { Api, CapiObject, CapiVersion, Collection } from './api.ts';
import { ignoring } from './client.ts';
import { eventually, until } from './wait.ts';

const NAME = 'clusters.cluster.x-k8s.io';
const VERSIONS: CapiVersion[] = ['v1beta1', 'v1beta2'];
const ANY_CONTENT = {
  schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
  subresources: { status: {} },
};
const MACHINE_KINDS = [
  { group: 'cluster.x-k8s.io', kind: 'Machine', versions: VERSIONS },
  { group: 'cluster.x-k8s.io', kind: 'MachineDeployment', versions: VERSIONS },
  { group: 'infrastructure.cluster.x-k8s.io', kind: 'KubevirtMachine', versions: ['v1alpha1'] },
];

const machineCollections = (api: Api): Collection<CapiObject>[] => [
  api.machines(),
  api.machineDeployments(),
  api.kubevirtMachines(),
];

/**
 * A definition of Cluster API's Cluster that accepts any content, and serves only the versions given. Calling it again
 * changes those and keeps the Clusters, as an upgrade of Cluster API does.
 */
export async function installClusterApi(api: Api, served: CapiVersion[] = VERSIONS): Promise<void> {
  const versions = VERSIONS.map((name) => ({
    name,
    served: served.includes(name),
    storage: name === 'v1beta2',
    ...ANY_CONTENT,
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

export interface MachineSpec {
  namespace: string;
  cluster: string;
  /** That of the Machine, its KubevirtMachine and its VM. */
  name: string;
  /** Its MachineDeployment, which is made if need be. */
  deployment?: string;
  controlPlane?: boolean;
  failureDomain?: string;
}

/** Definitions of Machine, MachineDeployment and CAPK's KubevirtMachine, which accept any content. */
export async function installMachines(api: Api): Promise<void> {
  for (const { group, kind, versions } of MACHINE_KINDS) {
    const names = { kind, plural: `${kind.toLowerCase()}s` };
    const served = versions.map((name, i) => ({ ...ANY_CONTENT, name, served: true, storage: i === 0 }));
    const spec = { group, scope: 'Namespaced', names, versions: served };
    await api.definitions.create({ metadata: { name: `${names.plural}.${group}` }, spec }).catch(ignoring(409));
  }
  await eventually(() => Promise.all(machineCollections(api).map((collection) => collection.list())));
}

export async function removeMachines(api: Api): Promise<void> {
  for (const collection of machineCollections(api)) await collection.wipe().catch(ignoring(404));
  const names = MACHINE_KINDS.map(({ group, kind }) => `${kind.toLowerCase()}s.${group}`);
  for (const name of names) await api.definitions.delete(name);
  for (const name of names) await until(async () => !(await api.definitions.find(name)), { what: `${name} to go` });
}

/** Makes what Cluster API and CAPK have made before a VM exists, and gives the labels that CAPK puts on that VM. */
export async function addMachine(api: Api, machine: MachineSpec): Promise<Record<string, string>> {
  const { namespace, cluster: clusterName, name, deployment, controlPlane, failureDomain } = machine;
  const labels = {
    'cluster.x-k8s.io/cluster-name': clusterName,
    ...(deployment && { 'cluster.x-k8s.io/deployment-name': deployment }),
    ...(controlPlane && { 'cluster.x-k8s.io/control-plane': '' }),
  };
  if (deployment) {
    const spec = { clusterName, template: { spec: { clusterName, failureDomain } } };
    await api
      .machineDeployments(namespace)
      .create({ metadata: { name: deployment, labels }, spec })
      .catch(ignoring(409));
  }
  const infrastructureRef = { apiVersion: 'infrastructure.cluster.x-k8s.io/v1alpha1', kind: 'KubevirtMachine', name };
  const spec = { clusterName, failureDomain, infrastructureRef };
  const { metadata } = await api.machines(namespace).create({ metadata: { name, labels }, spec });
  const owner = { apiVersion: 'cluster.x-k8s.io/v1beta1', kind: 'Machine', name, uid: metadata?.uid ?? '' };
  const ownerReferences = [{ ...owner, controller: true }];
  await api.kubevirtMachines(namespace).create({ metadata: { name, labels, ownerReferences }, spec: {} });
  return {
    'capk.cluster.x-k8s.io/kubevirt-machine-name': name,
    'capk.cluster.x-k8s.io/kubevirt-machine-namespace': namespace,
    'cluster.x-k8s.io/role': controlPlane ? 'control-plane' : 'worker',
  };
}
