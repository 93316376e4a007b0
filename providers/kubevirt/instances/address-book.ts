import { BlockList } from 'node:net';
import type { V1Node } from '@kubernetes/client-node';
import { distinctUntilChanged, map, merge, NEVER, Observable, skip, Subject } from 'rxjs';
import type { Informer } from '../../../informers/cache/informer.ts';
import type { RawObject } from '../../../informers/cache/store.ts';
import { isFresh, isLoading, type CacheStatus, type Changed, type View } from '../../../informers/cache/view.ts';
import type { Clock } from '../../../informers/clock.ts';
import { subscribeUntil } from '../../../informers/until.ts';
import { familyOf } from '../../address.ts';
import type { LauncherIndex, LauncherPod } from '../launcher-pod.ts';
import { isVouched, type AddressFacts } from './address-check.ts';
import { AddressClaims, type Claim, type VmName } from './address-claims.ts';
import type { StoredHost } from './hosts.ts';
import type { VmiIndex } from './match.ts';
import type { Vm, Vmi } from './vmi.ts';

interface Caches {
  vmis: Informer<RawObject, Vmi, VmiIndex>;
  vms: Informer<RawObject, Vm>;
  launchers: Informer<RawObject, LauncherPod, LauncherIndex>;
  hosts?: Informer<V1Node, StoredHost>;
}

const typeOf = (address: string): 'ipv4' | 'ipv6' => (familyOf(address) === 'IPv4' ? 'ipv4' : 'ipv6');

/** Who has which address, across all of a process's tenants. It follows the infra caches, and asks for nothing itself. */
export class AddressBook implements AddressFacts {
  /** Goes up with each change, so that a conclusion can be kept until then. */
  version = 0;
  /** By namespace, so that a change wakes only the tenants there. */
  private readonly subjects = new Map<string, Subject<Changed>>();
  private readonly witnesses: readonly CacheStatus[];
  private readonly claims: AddressClaims;
  /** How many hosts and launcher Pods name each address as a host's. Pods do so even where hosts may not be read. */
  private readonly hostAddresses = new Map<string, number>();
  /** By VMI UID, a Pod that has gone before its VMI. Without it, the guest's last word would go unchecked. */
  private readonly deleted = new Map<string, LauncherPod>();
  /** Addresses whose claimants are yet to be woken. */
  private readonly contested = new Set<string>();
  /** Of all hosts. Made when it is first asked about. */
  private podRanges?: BlockList;

  constructor(
    private readonly caches: Caches,
    clock: Clock,
  ) {
    this.claims = new AddressClaims(clock);
    this.witnesses = [caches.launchers.status, ...(caches.hosts ? [caches.hosts.status] : [])];
  }

  start(signal: AbortSignal): void {
    const { vmis, vms, launchers, hosts } = this.caches;
    const { claims } = this;
    const on = <T>(source: Observable<T>, call: (value: T) => void): void =>
      subscribeUntil(signal, source, (value) => {
        this.version++;
        call(value);
        this.version++;
      });
    const releaseIfGone = (vm: VmName): void => {
      const machines: View<Vm> = vms.view(vm);
      if (!this.vmi(vm) && isFresh(machines) && machines.get(vm.name)?.deleting !== false) claims.release(vm);
    };
    claims.endWith(signal);
    on(claims.changes, (address) => this.contest([address]));
    on(vmis.changes, ([namespace, change]) => {
      claims.follow({ namespace, name: change.key }, change);
      if (change.before && change.before.uid !== change.after?.uid) this.deleted.delete(change.before.uid);
      if (!change.after) releaseIfGone({ namespace, name: change.key });
    });
    on(vms.changes, ([namespace, { key, after }]) => {
      if (after?.deleting !== false) releaseIfGone({ namespace, name: key });
    });
    on(launchers.changes, ([namespace, { before, after }]) => {
      const vmi = before && !after ? this.vmi({ namespace, name: before.vmiName }) : undefined;
      if (vmi && vmi.uid === before?.vmiUID && vmi.host === before.host)
        this.deleted.set(vmi.uid, { ...before, phase: 'Failed' });
      this.countHosts(before?.hostAddresses, after?.hostAddresses);
      this.contest([...(before?.addresses ?? []), ...(after?.addresses ?? [])]);
      this.wake({ namespace, name: (after ?? before)?.vmiName ?? '' });
    });
    on(hosts?.changes ?? NEVER, ([, { before, after }]) => {
      if (before?.podCIDRs.join() !== after?.podCIDRs.join()) this.podRanges = undefined;
      this.countHosts(before?.addresses, after?.addresses);
    });
    const standing = merge(...this.witnesses.map(({ freshnesses }) => freshnesses)).pipe(
      map(() => [this.pending(), this.witnesses[0]?.polled].join()),
      distinctUntilChanged(),
      skip(1),
    );
    on(standing, () => {
      for (const subject of this.subjects.values()) subject.next('all');
    });
  }

  /** Names of VMs whose addresses must be checked again, though their VMI has not changed. */
  changesIn(namespace: string): Observable<Changed> {
    return new Observable((subscriber) => {
      const subject = this.subjects.get(namespace) ?? new Subject<Changed>();
      this.subjects.set(namespace, subject);
      const subscription = subject.subscribe(subscriber);
      return () => {
        subscription.unsubscribe();
        if (!subject.observed) this.subjects.delete(namespace);
      };
    });
  }

  pending(): boolean {
    return this.witnesses.some(isLoading);
  }

  isHostAddress(address: string): boolean {
    return this.hostAddresses.has(address);
  }

  isInPodRange(address: string): boolean {
    if (!this.podRanges) {
      this.podRanges = new BlockList();
      for (const cidr of this.caches.hosts
        ?.view()
        .values()
        .flatMap(({ podCIDRs }) => podCIDRs) ?? []) {
        const [network = '', length] = cidr.split('/');
        this.podRanges.addSubnet(network, Number(length), typeOf(network));
      }
    }
    return this.podRanges.check(address, typeOf(address));
  }

  claimsOn(address: string): readonly Claim[] {
    return this.claims.on(address);
  }

  vmi({ namespace, name }: VmName): Vmi | undefined {
    return this.caches.vmis.reader(namespace)?.get(name);
  }

  /** A Pod never changes its address, so a stale cache serves; but not one that we may no longer follow. */
  launchersOf(namespace: string, { uid }: Vmi): readonly LauncherPod[] {
    if (this.witnesses[0]?.polled) return [];
    return (this.caches.launchers.reader(namespace)?.by('vmiUID', uid) ?? []).concat(this.deleted.get(uid) ?? []);
  }

  private wake({ namespace, name }: VmName): void {
    this.subjects.get(namespace)?.next([name]);
  }

  /** Where networks overlap, hundreds of VMs claim one address. Each is looked at once for a whole list of changes. */
  private contest(addresses: readonly string[]): void {
    const { contested } = this;
    if (contested.size === 0) {
      queueMicrotask(() => {
        const claims = [...contested].flatMap((address) => this.claims.on(address));
        contested.clear();
        for (const claim of claims) if (!isVouched(claim, claim.address, this)) this.wake(claim);
      });
    }
    for (const address of addresses) contested.add(address);
  }

  private countHosts(before: readonly string[] = [], after: readonly string[] = []): void {
    const count = (address: string, by: 1 | -1): void => {
      const old = this.hostAddresses.get(address) ?? 0;
      if (old + by > 0) this.hostAddresses.set(address, old + by);
      else this.hostAddresses.delete(address);
      if (old === 0 || old + by === 0) for (const claim of this.claims.on(address)) this.wake(claim);
    };
    for (const address of after) count(address, 1);
    for (const address of before) count(address, -1);
  }
}
