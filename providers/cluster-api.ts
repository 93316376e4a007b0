import type { Api, ApiRequest } from '../informers/api/api.ts';
import { hasCode, NotInstalled } from '../informers/api/errors.ts';
import { overriding } from '../informers/api/overriding.ts';
import type { Resource } from '../informers/api/resource.ts';
import { identify, type RawObject, type Stored } from '../informers/cache/store.ts';
import { fields, someText, text } from './untrusted.ts';

export const CLUSTER_API = 'cluster.x-k8s.io';
export const DEPLOYMENT_LABEL = `${CLUSTER_API}/deployment-name`;
const CONTROL_PLANE_LABEL = `${CLUSTER_API}/control-plane`;
/** CAPK puts it on a VM, and so on its launcher Pods. */
export const CAPK_MACHINE_LABEL = `capk.${CLUSTER_API}/kubevirt-machine-name`;
export const MACHINES = { group: CLUSTER_API, version: '', plural: 'machines' };
export const MACHINE_DEPLOYMENTS = { ...MACHINES, plural: 'machinedeployments' };

/** The better first. */
const VERSIONS = ['v1beta2', 'v1beta1'];

/** The best version in which the infra cluster serves one of Cluster API's kinds. */
export async function versionOf(api: Pick<Api, 'request'>, plural: string, signal: AbortSignal): Promise<string> {
  const group = await api
    .request<{ versions?: { version: string }[] }>({ method: 'GET', path: `/apis/${CLUSTER_API}`, signal })
    .catch((error: unknown) => {
      throw hasCode(error, 404) ? new NotInstalled('the infra cluster does not have Cluster API') : error;
    });
  for (const version of VERSIONS.filter((each) => group.versions?.some(({ version }) => version === each))) {
    // A version of the group need not have every kind.
    const { resources = [] } = await api.request<{ resources?: { name: string }[] }>({
      method: 'GET',
      path: `/apis/${CLUSTER_API}/${version}`,
      signal,
    });
    if (resources.some(({ name }) => name === plural)) return version;
  }
  const kind = plural.replace(/^./, (first) => first.toUpperCase());
  throw new NotInstalled(`the infra cluster serves ${kind} as neither ${VERSIONS.join(' nor ')}`);
}

/** The server for a cache of that kind. It fills in the resource's version, and so follows Cluster API through an upgrade. */
export function discovering(api: Api, resource: Resource): Api {
  let known = false;
  const forgetIfGone = (error: unknown): never => {
    if (hasCode(error, 404)) known = false;
    throw error;
  };
  return overriding(api, {
    async available() {
      await api.available();
      if (!known) resource.version = await versionOf(api, resource.plural, new AbortController().signal);
      known = true;
    },
    request: <T>(request: ApiRequest) => api.request<T>(request).catch(forgetIfGone),
    watch: (watch) => api.watch(watch).catch(forgetIfGone),
  });
}

/** What we keep of a Machine. */
export interface CapiMachine extends Stored {
  cluster?: string;
  /** The name of its KubevirtMachine. */
  infrastructure: string;
  /** Its MachineDeployment. */
  pool?: string;
  failureDomain?: string;
  controlPlane: boolean;
  deleting: boolean;
}

export function trimMachine(raw: RawObject & { spec?: unknown }): CapiMachine {
  const { clusterName, infrastructureRef, failureDomain } = fields(raw.spec);
  return {
    ...identify(raw),
    cluster: someText(clusterName),
    infrastructure: text(fields(infrastructureRef).name),
    pool: raw.metadata?.labels?.[DEPLOYMENT_LABEL],
    failureDomain: someText(failureDomain),
    controlPlane: raw.metadata?.labels?.[CONTROL_PLANE_LABEL] !== undefined,
    deleting: Boolean(raw.metadata?.deletionTimestamp),
  };
}
