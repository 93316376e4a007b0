import { EMPTY, filter, map, type Observable } from 'rxjs';
import type { Client } from '../../../informers/api/client.ts';
import type { Resource } from '../../../informers/api/resource.ts';
import { basedOn, type Evidence } from '../../../informers/cache/freshness.ts';
import type { Change, RawObject } from '../../../informers/cache/store.ts';
import {
  isFilled,
  isFresh,
  wakeUps,
  type CacheStatus,
  type Changed,
  type Source,
  type View,
} from '../../../informers/cache/view.ts';
import { readLive, Writer } from '../../../informers/cache/writer.ts';
import { mergeLasting } from '../../../informers/merge.ts';
import { subscribeUntil } from '../../../informers/until.ts';
import type { Existence, HostLookup, Instance, InstanceLookup, NodeIdentity } from '../../instances.ts';
import { isObjectName } from '../../names.ts';
import type { AddressBook } from './address-book.ts';
import { isTaken } from './address-check.ts';
import type { Hosts } from './hosts.ts';
import {
  aliasesOf,
  aliasesOfVmi,
  INSTANCE_ID_LABEL,
  isForeign,
  matchVmi,
  nameIn,
  serves,
  type MatchSettings,
  type VmiIndex,
} from './match.ts';
import { alwaysRuns, trimVm, type Vm, type Vmi } from './vmi.ts';

export interface InstancesOptions extends MatchSettings {
  vmis: Source<Vmi, VmiIndex>;
  vms?: View<Vm>;
  vmResource: Resource;
  hosts?: Hosts;
  addresses: { book: AddressBook; namespace: string };
  client: Client;
  signal: AbortSignal;
}

/** Forgetting a deleted machine only makes the removal of its Node more cautious. */
const REMEMBERED_DELETIONS = 10_000;

/** VMI, VM and host, put together as an instance. */
export class Instances {
  /** Aliases, as `aliasesOf` gives them. */
  readonly changes: Observable<Changed>;
  /** The labels by which a Node can name its instance. */
  readonly identityLabels = [INSTANCE_ID_LABEL];
  /** The names by which a Node could match an instance. */
  readonly aliasesOf = aliasesOf;
  private readonly writer: Writer<Vmi>;
  /** Names of machines that were there, and have gone since. */
  private readonly deleted = new Set<string>();

  constructor(private readonly options: InstancesOptions) {
    const { vmis, vms, hosts, addresses } = options;
    this.writer = new Writer(vmis, options.client);
    const machines = mergeLasting(vmis.changes, vms?.changes ?? EMPTY);
    subscribeUntil<Change<Vm>>(options.signal, machines, ({ before, after, via }) => {
      if (!before || after || isForeign(before, options.clusterName)) return;
      // A kubeconfig that now names another cluster deletes nothing.
      if (via === 'new-history') this.deleted.delete(before.name);
      else this.deleted.add(before.name);
      if (this.deleted.size > REMEMBERED_DELETIONS) this.deleted.delete(this.deleted.keys().next().value ?? '');
    });
    // Until there are VMIs, each list that arrives would have every Node looked at, to no end.
    const onHosts = (names: Changed): Changed => {
      if (names !== 'all') return names.flatMap((name) => vmis.by('host', name)).flatMap(aliasesOfVmi);
      return isFilled(vmis) ? names : vmis.values().flatMap(aliasesOfVmi);
    };
    const ofVms = (names: Changed): Changed =>
      names === 'all' ? names : names.flatMap((name) => vmis.get(name) ?? []).flatMap(aliasesOfVmi);
    this.changes = mergeLasting(
      addresses.book.changesIn(addresses.namespace).pipe(
        filter(() => isFilled(vmis)),
        map(ofVms),
      ),
      wakeUps(vmis, aliasesOfVmi),
      vms ? wakeUps(vms, ({ name }) => [name]).pipe(filter(() => isFilled(vmis))) : EMPTY,
      hosts?.changes.pipe(map(onHosts)) ?? EMPTY,
    );
  }

  /** The cache without which no Node can be matched. */
  get cache(): CacheStatus {
    return this.options.vmis;
  }

  /** Where instances are looked for, for messages. */
  get scope(): string {
    return `infra namespace "${this.options.vmResource.namespace ?? ''}"`;
  }

  /** Whether a Node with this providerID is ours to look after: it has our scheme, or one that we were told to serve. */
  serves(providerID: string): boolean {
    return serves(providerID, this.options);
  }

  lookup(node: NodeIdentity): InstanceLookup {
    const { vmis } = this.options;
    const match = matchVmi(node, vmis, this.options);
    if (typeof match === 'string') return { state: 'missing', reason: isFresh(vmis) ? match : 'CacheNotSynced' };
    const host = match.host ? this.host(match.host) : ({ state: 'pending' } as const);
    return { state: 'found', instance: match, host, stale: !isFresh(vmis) };
  }

  /** With only `get` on hosts, this knows just those that instances are on. */
  host(name: string): HostLookup {
    return this.options.hosts?.lookup(name) ?? { state: 'pending', never: true };
  }

  /** For a Node that has no instance: whether an address that it had has gone to a host or another instance. */
  isTaken(node: NodeIdentity, address: string): boolean {
    const { book, namespace } = this.options.addresses;
    return isTaken({ namespace, name: aliasesOf(node)[0] ?? '' }, address, book);
  }

  existence(providerID: string): Existence {
    const { clusterName } = this.options;
    const [vmis, vms] = [this.options.vmis.fresh(), this.options.vms?.fresh()];
    const name = nameIn(providerID) ?? '';
    // No VMI can have such a name, so its absence proves nothing: the ID follows some other convention.
    if (!isObjectName(name) || !vmis) return { state: 'unknown' };
    const vmi = vmis.get(name);
    if (vmi) {
      if (isForeign(vmi, clusterName)) return { state: 'foreign' };
      return { state: vmi.power === 'stopped' ? 'down' : vmi.power === 'unknown' ? 'unknown' : 'up' };
    }
    if (!vms) return { state: 'unknown' };
    const vm = vms.get(name);
    if (vm && isForeign(vm, clusterName)) return { state: 'foreign' };
    return vm && !vm.deleting ? { state: 'down' } : { state: 'gone', seen: vm !== undefined || this.deleted.has(name) };
  }

  /** Asks the server, not the cache, and resolves with evidence only if the machine is gone for good. */
  async confirmGone(providerID: string, signal: AbortSignal): Promise<Evidence | undefined> {
    const { client, vmResource } = this.options;
    const name = nameIn(providerID) ?? '';
    const [vmi, vm] = await Promise.all([
      this.writer.read({ name }, signal),
      readLive(client, vmResource, name, signal),
    ]);
    return !vmi.found && (!vm.found || trimVm(vm.found).deleting) ? basedOn([vmi, vm], {}) : undefined;
  }

  /** Stops an evicted instance so that it starts on another host, or says why that is not safe. */
  async restartElsewhere(
    { name }: Instance,
    drained: Evidence,
    signal: AbortSignal,
  ): Promise<{ done: boolean; refusal?: string }> {
    const { vmis, client, vmResource, clusterName } = this.options;
    const vmi = vmis.fresh()?.get(name);
    if (vmi?.eviction !== 'stops' || vmi.deleting) return { done: false };
    if (clusterName === undefined || vmi.cluster !== clusterName) {
      return {
        done: false,
        refusal: "it is not labelled with the cluster's name, as --cluster-name or a fleet's Cluster gives it",
      };
    }
    if (vmi.migration === 'running') return { done: false, refusal: 'it is migrating' };
    const vm = await client.get<RawObject & { spec?: unknown }>(vmResource, name, signal);
    if (!vm || trimVm(vm).deleting || !alwaysRuns(vm)) {
      return { done: false, refusal: 'it has no VM that is set to always run, so it would not come back' };
    }
    // The UID and version in the request make it fail if any of the above has changed on the VMI.
    return { done: await this.writer.remove(vmi, drained, signal) };
  }
}
