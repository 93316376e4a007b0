import type * as models from '@kubernetes/client-node';
import type * as k8s from './objects.ts';
import { Client, ignoring } from './client.ts';
import type { VM, VMI, VMIMigration } from './kubevirt/types.ts';
import { inParallel } from './wait.ts';
import { Watch, type Change } from './watch.ts';

export type Query = Record<string, string>;

/** The parts of a Cluster API Cluster that v1beta1 and v1beta2 have in common. */
export interface CapiCluster extends k8s.KubernetesObject {
  spec?: { paused?: boolean; [field: string]: unknown };
  status?: Record<string, unknown>;
}

export interface CapiObject extends k8s.KubernetesObject {
  spec?: Record<string, unknown>;
}

export type CapiVersion = 'v1beta1' | 'v1beta2';

const ADMISSION = 'admissionregistration.k8s.io/v1';
const pluralOf = (kind: string): string => kind.toLowerCase().replace(/s$/, 'se').replace(/y$/, 'ie') + 's';

/** The objects of one resource, in one namespace or in all. */
export class Collection<T extends k8s.KubernetesObject> {
  readonly path: string;

  constructor(
    private readonly client: Client,
    private readonly apiVersion: string,
    private readonly kind: string,
    private readonly namespace?: string,
  ) {
    const root = apiVersion === 'v1' ? '/api' : '/apis';
    this.path = `${root}/${apiVersion}${namespace ? `/namespaces/${namespace}` : ''}/${pluralOf(kind)}`;
  }

  get(name: string): Promise<T> {
    return this.client.request('GET', `${this.path}/${name}`);
  }

  /** `get`, with undefined for an object that does not exist. */
  find(name: string): Promise<T | undefined> {
    return this.get(name).catch(ignoring(404));
  }

  async list(query: Query = {}): Promise<T[]> {
    return (await this.client.request<{ items: T[] }>('GET', this.url(query))).items;
  }

  create(object: T): Promise<T> {
    return this.client.request('POST', this.path, { apiVersion: this.apiVersion, kind: this.kind, ...object });
  }

  /** A merge patch: null removes a key, and a list is replaced whole. */
  patch(name: string, patch: object): Promise<T> {
    return this.client.request('PATCH', `${this.path}/${name}`, patch, 'application/merge-patch+json');
  }

  patchStatus(name: string, status: object): Promise<T> {
    return this.patch(`${name}/status`, { status });
  }

  /** Reads, edits and writes, again after a conflict. */
  async update(name: string, edit: (object: T) => unknown): Promise<T> {
    for (;;) {
      const object = await this.get(name);
      edit(object);
      const written = await this.client.request<T>('PUT', `${this.path}/${name}`, object).catch(ignoring(409));
      if (written) return written;
    }
  }

  /** An object that is already gone is no error. */
  async delete(name: string, options: k8s.V1DeleteOptions = {}): Promise<void> {
    await this.client.request('DELETE', `${this.path}/${name}`, options).catch(ignoring(404));
  }

  /** Removes every object at once, whatever its finalizers and grace period. */
  async wipe(query?: Query): Promise<void> {
    await inParallel(await this.list(query), async ({ metadata: { name = '', namespace, finalizers } = {} }) => {
      const home = new Collection(this.client, this.apiVersion, this.kind, namespace ?? this.namespace);
      if (finalizers) await home.patch(name, { metadata: { finalizers: null } }).catch(ignoring(404));
      await home.delete(name, { gracePeriodSeconds: 0 });
    });
  }

  /** Resolves once listed. The listener hears of the listed objects too. The caller stops the watch. */
  watch(listener?: (change: Change<T>) => void, query: Query = {}): Promise<Watch<T>> {
    const watch = new Watch<T>(this.client, this.url(query));
    if (listener) watch.onChange(listener);
    return watch.start();
  }

  private url(query: Query): string {
    return `${this.path}?${new URLSearchParams(query).toString()}`;
  }
}

/** A client with the collections that the lab uses. Without a namespace, a collection spans all of them. */
export class Api extends Client {
  readonly nodes = this.of<k8s.V1Node>('v1', 'Node');
  readonly namespaces = this.of<k8s.V1Namespace>('v1', 'Namespace');
  readonly pods = this.namespaced<k8s.V1Pod>('v1', 'Pod');
  readonly services = this.namespaced<k8s.V1Service>('v1', 'Service');
  readonly events = this.namespaced<k8s.CoreV1Event>('v1', 'Event');
  readonly leases = this.namespaced<k8s.V1Lease>('coordination.k8s.io/v1', 'Lease');
  readonly endpointSlices = this.namespaced<k8s.V1EndpointSlice>('discovery.k8s.io/v1', 'EndpointSlice');
  readonly budgets = this.namespaced<k8s.V1PodDisruptionBudget>('policy/v1', 'PodDisruptionBudget');
  readonly vms = this.namespaced<VM>('kubevirt.io/v1', 'VirtualMachine');
  readonly vmis = this.namespaced<VMI>('kubevirt.io/v1', 'VirtualMachineInstance');
  readonly migrations = this.namespaced<VMIMigration>('kubevirt.io/v1', 'VirtualMachineInstanceMigration');
  /** These three are served once `installMachines` has run. */
  readonly machines = this.namespaced<CapiObject>('cluster.x-k8s.io/v1beta1', 'Machine');
  readonly machineDeployments = this.namespaced<CapiObject>('cluster.x-k8s.io/v1beta1', 'MachineDeployment');
  readonly kubevirtMachines = this.namespaced<CapiObject>(
    'infrastructure.cluster.x-k8s.io/v1alpha1',
    'KubevirtMachine',
  );
  readonly volumes = this.of<models.V1PersistentVolume>('v1', 'PersistentVolume');
  readonly claims = this.namespaced<models.V1PersistentVolumeClaim>('v1', 'PersistentVolumeClaim');
  readonly storageClasses = this.of<models.V1StorageClass>('storage.k8s.io/v1', 'StorageClass');
  readonly statefulSets = this.namespaced<models.V1StatefulSet>('apps/v1', 'StatefulSet');
  readonly deployments = this.namespaced<models.V1Deployment>('apps/v1', 'Deployment');
  readonly replicaSets = this.namespaced<models.V1ReplicaSet>('apps/v1', 'ReplicaSet');
  readonly revisions = this.namespaced<models.V1ControllerRevision>('apps/v1', 'ControllerRevision');
  readonly secrets = this.namespaced<models.V1Secret>('v1', 'Secret');
  readonly quotas = this.namespaced<models.V1ResourceQuota>('v1', 'ResourceQuota');
  readonly validatingWebhooks = this.of<models.V1ValidatingWebhookConfiguration>(
    ADMISSION,
    'ValidatingWebhookConfiguration',
  );
  readonly mutatingWebhooks = this.of<models.V1MutatingWebhookConfiguration>(ADMISSION, 'MutatingWebhookConfiguration');
  readonly definitions = this.of<k8s.V1CustomResourceDefinition>('apiextensions.k8s.io/v1', 'CustomResourceDefinition');

  /** Served once `installClusterApi` has run. */
  clusters(namespace?: string, version: CapiVersion = 'v1beta1'): Collection<CapiCluster> {
    return this.of(`cluster.x-k8s.io/${version}`, 'Cluster', namespace);
  }

  /** Any kind with a regular plural. */
  of<T extends k8s.KubernetesObject = k8s.KubernetesObject & Record<string, unknown>>(
    apiVersion: string,
    kind: string,
    namespace?: string,
  ): Collection<T> {
    return new Collection(this, apiVersion, kind, namespace);
  }

  private namespaced<T extends k8s.KubernetesObject>(version: string, kind: string): (ns?: string) => Collection<T> {
    return (namespace) => this.of(version, kind, namespace);
  }
}
