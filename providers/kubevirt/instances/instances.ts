import { EMPTY, map, merge, type Observable } from 'rxjs';
import type { Change } from '../../../informers/cache/store.ts';
import type { Client } from '../../../informers/api/client.ts';
import type { Informer, InformerHealth, RawObject } from '../../../informers/cache/informer.ts';
import type { Resource } from '../../../informers/api/resource.ts';
import { wakeUps } from '../../../informers/cache/wake-ups.ts';
import { Writer } from '../../../informers/cache/writer.ts';
import type { Changed, Existence, Instance, InstanceLookup, Instances, NodeIdentity } from '../../cloud.ts';
import { isObjectName } from '../../names.ts';
import type { Hosts } from './hosts.ts';
import { aliasesOf, isForeign, matchVmi, type VmiIndex } from './match.ts';
import { alwaysRuns, SCHEME, trimVm, type Vm, type Vmi } from './vmi.ts';

export interface InstancesOptions {
  vmis: Informer<Vmi, VmiIndex>;
  vms?: Informer<Vm>;
  vmResource: Resource;
  hosts?: Hosts;
  client: Client;
  clusterName?: string;
}

/** Forgetting a deleted machine only makes the removal of its Node more cautious. */
const REMEMBERED_DELETIONS = 10_000;

const aliasesOfVmi = (vmi: Vmi): string[] => (vmi.hostname ? [vmi.name, vmi.hostname] : [vmi.name]);

/** VMI, VM and host, put together as an instance. */
export class KubeVirtInstances implements Instances {
  readonly changes: Observable<Changed>;
  readonly aliasesOf = aliasesOf;
  private readonly options: InstancesOptions;
  private readonly writer: Writer<Vmi>;
  /** By name, the server on which each was seen: a kubeconfig that now names another cluster deletes nothing. */
  private readonly deleted = new Map<string, string>();

  constructor(options: InstancesOptions) {
    const { vmis, vms, hosts } = options;
    this.options = options;
    this.writer = new Writer(vmis, options.client);
    for (const informer of vms ? [vmis, vms] : [vmis]) {
      (informer.changes as Observable<Change<Vm>>).subscribe(({ before, after }) => {
        if (!before || after || isForeign(before, options.clusterName)) return;
        this.deleted.set(before.name, informer.source);
        if (this.deleted.size > REMEMBERED_DELETIONS) this.deleted.delete(this.deleted.keys().next().value ?? '');
      });
    }
    const onHosts = (names: Changed): Changed =>
      names === 'all' ? names : names.flatMap((name) => vmis.by('host', name)).flatMap(aliasesOfVmi);
    this.changes = merge(
      wakeUps(vmis, aliasesOfVmi),
      vms ? wakeUps(vms, ({ name }) => [name]) : EMPTY,
      hosts?.changes.pipe(map(onHosts)) ?? EMPTY,
    );
  }

  get informer(): InformerHealth {
    return this.options.vmis;
  }

  get scope(): string {
    return `infra namespace "${this.options.vmResource.namespace ?? ''}"`;
  }

  isOurScheme(providerID: string): boolean {
    return providerID.startsWith(SCHEME);
  }

  lookup(node: NodeIdentity): InstanceLookup {
    const { vmis, hosts, clusterName } = this.options;
    const match = matchVmi(node, vmis, clusterName);
    if (typeof match === 'string')
      return { state: 'missing', reason: vmis.state === 'live' ? match : 'CacheNotSynced' };
    const host = match.hostName && hosts ? hosts.lookup(match.hostName) : ({ state: 'pending' } as const);
    return { state: 'found', instance: match, host, stale: vmis.state !== 'live' };
  }

  existence(providerID: string): Existence {
    const { vmis, vms, clusterName } = this.options;
    const name = providerID.slice(SCHEME.length);
    // No VMI can have such a name, so its absence proves nothing: the ID follows some other convention.
    if (!isObjectName(name) || vmis.state !== 'live') return { state: 'unknown' };
    const vmi = vmis.get(name);
    if (vmi) {
      if (isForeign(vmi, clusterName)) return { state: 'foreign' };
      return { state: vmi.power === 'stopped' ? 'down' : vmi.power === 'unknown' ? 'unknown' : 'up' };
    }
    if (vms?.state !== 'live') return { state: 'unknown' };
    const vm = vms.get(name);
    if (vm && isForeign(vm, clusterName)) return { state: 'foreign' };
    return vm && !vm.deleting
      ? { state: 'down' }
      : { state: 'gone', seen: vm !== undefined || this.deleted.get(name) === vms.source };
  }

  async confirmGone(providerID: string, signal: AbortSignal): Promise<boolean> {
    const { client, vmResource } = this.options;
    const name = providerID.slice(SCHEME.length);
    const [vmi, vm] = await Promise.all([
      this.writer.read({ name }, signal),
      client.get<RawObject>(vmResource, name, signal),
    ]);
    return !vmi && (!vm || trimVm(vm).deleting);
  }

  async restartElsewhere({ name }: Instance, signal: AbortSignal): Promise<{ done: boolean; refusal?: string }> {
    const { vmis, client, vmResource, clusterName } = this.options;
    const vmi = vmis.get(name);
    if (vmi?.eviction !== 'stops' || vmi.deleting) return { done: false };
    if (clusterName === undefined || vmi.cluster !== clusterName) {
      return { done: false, refusal: 'it is not labelled with the name given as --cluster-name' };
    }
    const vm = await client.get<RawObject & { spec?: unknown }>(vmResource, name, signal);
    if (!vm || trimVm(vm).deleting || !alwaysRuns(vm)) {
      return { done: false, refusal: 'it has no VM that is set to always run, so it would not come back' };
    }
    // The UID and version in the request make it fail if any of the above has changed on the VMI.
    return { done: await this.writer.remove(vmi, signal) };
  }
}
