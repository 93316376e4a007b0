import type { Api, Collection, Query } from '../api.ts';
import { ignoring } from '../client.ts';
import type { KubernetesObject } from '../objects.ts';
import type { Watch } from '../watch.ts';

const versionOf = (object: KubernetesObject | undefined): number => Number(object?.metadata?.resourceVersion ?? 0);

/** A cache of one kind, by machine, that shows its own writes at once, so that nothing is done twice. */
export class Store<T extends KubernetesObject> {
  /** By machine, then by UID, oldest first. */
  private readonly objects = new Map<string, Map<string, T>>();
  private readonly gone = new Set<string>();

  constructor(
    private readonly infra: Api,
    private readonly collection: (namespace?: string) => Collection<T>,
    private readonly machineOf: (object: T) => string | undefined,
    private readonly changed: (namespace: string, machine: string) => void,
  ) {}

  /** A list is believed even if it is older, as after a restore. */
  watch(query?: Query): Promise<Watch<T>> {
    return this.collection().watch(({ type, object, listed }) => {
      if (type === 'DELETED') this.forget(object);
      else this.keep(object, listed);
    }, query);
  }

  of(namespace: string, machine: string): T[] {
    return [...(this.objects.get(`${namespace}/${machine}`)?.values() ?? [])];
  }

  async create(namespace: string, object: T): Promise<T> {
    return this.keep(await this.collection(namespace).create(object));
  }

  /** A merge patch. It fails on a successor of the same name. */
  async patch({ metadata = {} }: T, patch: KubernetesObject | object, subresource = ''): Promise<T> {
    const guarded = { ...patch, metadata: { ...(patch as KubernetesObject).metadata, uid: metadata.uid } };
    return this.keep(await this.collection(metadata.namespace).patch(`${metadata.name ?? ''}${subresource}`, guarded));
  }

  patchStatus(object: T, status: object): Promise<T> {
    return this.patch(object, { status }, '/status');
  }

  /** Fails if the object has changed, since a merge patch replaces the whole list. */
  async setFinalizer(object: T, finalizer: string, present: boolean): Promise<void> {
    const { finalizers: now = [], resourceVersion, deletionTimestamp } = object.metadata ?? {};
    if (now.includes(finalizer) === present || (present && deletionTimestamp)) return;
    const finalizers = present ? [...now, finalizer] : now.filter((each) => each !== finalizer);
    await this.patch(object, { metadata: { finalizers, resourceVersion } });
    if (deletionTimestamp && finalizers.length === 0) this.forget(object);
  }

  async delete(object: T, gracePeriodSeconds?: number): Promise<void> {
    const { name = '', namespace, uid, deletionTimestamp } = object.metadata ?? {};
    if (deletionTimestamp && gracePeriodSeconds === undefined) return;
    const path = `${this.collection(namespace).path}/${name}`;
    const options = { gracePeriodSeconds, preconditions: { uid } };
    const left = await this.infra.request<T>('DELETE', path, options).catch(ignoring(404, 409));
    if (left?.metadata?.finalizers || left?.metadata?.deletionGracePeriodSeconds) this.keep(left);
    else this.forget(object);
  }

  private keep(object: T, listed = false): T {
    const uid = object.metadata?.uid ?? '';
    if (listed) this.gone.delete(uid);
    this.edit(object, (objects) => {
      if (listed || (!this.gone.has(uid) && versionOf(object) > versionOf(objects.get(uid)))) objects.set(uid, object);
    });
    return object;
  }

  private forget(object: T): void {
    const uid = object.metadata?.uid ?? '';
    this.gone.add(uid);
    this.edit(object, (objects) => objects.delete(uid));
  }

  private edit(object: T, edit: (objects: Map<string, T>) => unknown): void {
    const [namespace = '', machine] = [object.metadata?.namespace, this.machineOf(object)];
    if (machine === undefined) return;
    const objects = this.objects.get(`${namespace}/${machine}`) ?? new Map<string, T>();
    this.objects.set(`${namespace}/${machine}`, objects);
    edit(objects);
    this.changed(namespace, machine);
  }
}
