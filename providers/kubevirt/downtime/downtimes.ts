import type { V1Node } from '@kubernetes/client-node';
import type { Client } from '../../../informers/api/client.ts';
import { hasCode } from '../../../informers/api/errors.ts';
import { basedOn, type Evidence } from '../../../informers/cache/freshness.ts';
import { isFresh, type View } from '../../../informers/cache/view.ts';
import { readLive } from '../../../informers/cache/writer.ts';
import { every, type Clock } from '../../../informers/clock.ts';
import { inBackground } from '../../../informers/crashes.ts';
import { subscribeUntil } from '../../../informers/until.ts';
import { HOSTS } from '../instances/hosts.ts';
import { isForeign, isLabelled, nameIn } from '../instances/match.ts';
import { trimVm, trimVmi, type Vm, type Vmi } from '../instances/vmi.ts';
import { hasEnded, type LauncherPod } from '../launcher-pod.ts';
import { follow, mayRun, type LastHosts } from './last-hosts.ts';
import { hostsLeftBy, LeftBehind } from './left-behind.ts';
import { seal, unseal } from './seal.ts';
import { isFenced, vouches } from './vouching.ts';

/** Why a machine that looks down is not known to be. */
export type Doubt =
  /** It is not labelled with our `--cluster-name`. */
  | 'unlabelled'
  /** Nobody saw where it last ran. */
  | 'host-unknown'
  /** A host that it may run on is neither in contact nor out of service, and so may only be cut off. */
  | 'host-silent'
  /** A launcher Pod of its has not ended. */
  | 'launcher-runs'
  /** We may not read such a host. */
  | 'host-unreadable';

export type Downtime =
  /** `unknown`: the caches are not fresh. `none`: it may be running, or there is no such machine of ours. */
  | { state: 'unknown' | 'none' }
  | { state: 'doubtful'; doubt: Doubt }
  /** `since` is by the infra cluster's clock. */
  | { state: 'down'; since: number; sealedRecord: string };

/** `host` is for the log, and not for the tenant. */
export interface HostDoubt {
  state: 'doubtful';
  doubt: Extract<Doubt, 'host-silent' | 'launcher-runs' | 'host-unreadable'>;
  host: string;
}

/** `changed`: live reads do not show what the caches do. */
export type Verdict = { state: 'stopped'; evidence: Evidence } | { state: 'changed' } | HostDoubt;

export interface DowntimesOptions {
  vms: View<Vm>;
  vmis: View<Vmi>;
  launchers: View<LauncherPod>;
  client: Client;
  clock: Clock;
  clusterName?: string;
  /** By the infra cluster's clock. */
  time: () => number;
  signal: AbortSignal;
}

/** How often, and after how long, the hosts on which a guest may have been left are asked about while nobody waits. */
const [REVIEW_INTERVAL, REVIEW_AFTER] = [60_000, 600_000];

/** The last hosts' seal covers the VM's version, so it is void once anything has happened to the VM. */
const momentOf = (vm: Vm, vmi: Vmi | undefined): (string | undefined)[] => [vm.resourceVersion, vmi?.uid];

/** Follows where each of our VMs last ran. It does so on a standby too, which then knows it when it takes over. */
export class Downtimes {
  private readonly lastHostsByVm = new Map<string, LastHosts>();
  private readonly leftBehind = new LeftBehind();
  private reviewing = false;

  constructor(private readonly options: DowntimesOptions) {
    const { vms, vmis, launchers, clusterName, clock, time, signal } = options;
    subscribeUntil(signal, vmis.changes, (change) => {
      const name = (change.after ?? change.before)?.name ?? '';
      const followed = change.via === 'watch' && isLabelled(vms.get(name), clusterName);
      this.keep(name, followed ? follow(this.lastHostsByVm.get(name), change, time()) : undefined);
      if (isForeign(change.after ?? change.before ?? {}, clusterName)) return;
      for (const host of hostsLeftBy(change)) this.leftBehind.add(name, host, time());
    });
    // A Pod that outlives its VMI, and then goes without having ended, was deleted by force.
    subscribeUntil(signal, launchers.changes, ({ before, after, last = before }) => {
      if (after || !last?.host || hasEnded(last) || vmis.get(last.vmiName)?.uid === last.vmiUID) return;
      if (isLabelled(vms.get(last.vmiName), clusterName)) this.leftBehind.add(last.vmiName, last.host, time());
    });
    subscribeUntil(signal, vms.changes, ({ before, after }) => {
      if (!before || before.uid === after?.uid) return;
      this.lastHostsByVm.delete(before.name);
      this.leftBehind.forget(before.name);
    });
    // Across a gap in the watch, a whole VMI may have come and gone.
    subscribeUntil(signal, vmis.freshnesses, () => this.lastHostsByVm.clear());
    every(clock, REVIEW_INTERVAL, signal, () => inBackground(signal, this.review()));
  }

  /**
   * The sealed record of hosts on which an earlier guest may still run, whether or not the machine is down now. Give it
   * the one that was kept. Nothing if there is no such host.
   */
  leftBehindRecord(providerID: string, record: string | undefined): string | undefined {
    const { vms, clusterName } = this.options;
    const vm = vms.get(nameIn(providerID) ?? '');
    if (!isFresh(vms)) return record;
    return vm && isLabelled(vm, clusterName) ? this.leftBehind.merge(vm, record) : undefined;
  }

  /**
   * By the caches. A `sealedRecord` is what an earlier answer gave, perhaps to another process: it carries what was known
   * then. It may be kept where the tenant can write, since one that is forged or out of date counts for nothing.
   */
  of(providerID: string, sealedRecord: string | undefined): Downtime {
    const { vms, vmis, clusterName, time } = this.options;
    if (!isFresh(vms) || !isFresh(vmis)) return { state: 'unknown' };
    const name = nameIn(providerID) ?? '';
    const [vm, vmi] = [vms.get(name), vmis.get(name)];
    if (!vm || vm.deleting || isForeign(vm, clusterName) || mayRun(vmi)) return { state: 'none' };
    if (!isLabelled(vm, clusterName)) return { state: 'doubtful', doubt: 'unlabelled' };
    const moment = momentOf(vm, vmi);
    const known = this.lastHostsByVm.get(name) ?? (unseal(sealedRecord ?? '', vm, moment) as LastHosts | undefined);
    const lastHosts = follow(known, { after: vmi }, time());
    this.keep(name, lastHosts);
    if (lastHosts?.since === undefined) return { state: 'doubtful', doubt: 'host-unknown' };
    return { state: 'down', since: lastHosts.since, sealedRecord: seal(lastHosts, vm, moment) };
  }

  /** Asks the server. A host that has been Ready for less than `settled` milliseconds may still be ending the guest. */
  async confirm(providerID: string, settled: number, signal: AbortSignal): Promise<Verdict> {
    const { vms, vmis, client, clusterName } = this.options;
    const name = nameIn(providerID) ?? '';
    const [lastHosts, cachedVm, cachedVmi] = [this.lastHostsByVm.get(name), vms.get(name), vmis.get(name)];
    if (!lastHosts || !this.knowsLaunchers()) return { state: 'changed' };
    // Hosts first: while one is silent, that is the only request.
    const hosts = [];
    for (const host of new Set([...lastHosts.hosts, ...this.leftBehind.of(name).keys(), ...this.launcherHosts(name)])) {
      const answer = await this.ask(name, host, settled, signal);
      if (typeof answer === 'string') return { state: 'doubtful', doubt: answer, host };
      hosts.push(answer);
    }
    const [vmRead, vmiRead] = await Promise.all([
      readLive(client, vms.resource, name, signal),
      readLive(client, vmis.resource, name, signal),
    ]);
    const [vm, vmi] = [vmRead.found && trimVm(vmRead.found), vmiRead.found && trimVmi(vmiRead.found)];
    const isDown = isLabelled(vm, clusterName) && !vm?.deleting && !mayRun(vmi);
    // The last hosts come from the caches, so they hold only if those have missed nothing.
    const isAsCached =
      vm?.resourceVersion === cachedVm?.resourceVersion && vmi?.resourceVersion === cachedVmi?.resourceVersion;
    return isDown && isAsCached
      ? { state: 'stopped', evidence: basedOn([vmRead, vmiRead, ...hosts], {}) }
      : { state: 'changed' };
  }

  /** Under roles that hide Pods, the hosts' word has to do. */
  private knowsLaunchers(): boolean {
    return isFresh(this.options.launchers) || this.options.launchers.polled;
  }

  /** Hosts with a launcher Pod that may hold a guest which no VMI shows. */
  private launcherHosts(name: string): string[] {
    const { vmis, launchers } = this.options;
    const vmi = vmis.get(name);
    const accountedFor = vmi && (vmi.power !== 'stopped' || vmi.shutDown) ? vmi.uid : undefined;
    return (launchers.fresh()?.values() ?? []).flatMap((pod) =>
      pod.vmiName === name && pod.vmiUID !== accountedFor && pod.host && !hasEnded(pod) ? [pod.host] : [],
    );
  }

  /** Evidence that no unseen guest of this VM runs on the host, or why there is none. */
  private async ask(
    name: string,
    host: string,
    settled: number,
    signal: AbortSignal,
  ): Promise<Evidence | HostDoubt['doubt']> {
    const { client, time } = this.options;
    const read = await readLive<V1Node>(client, HOSTS, host, signal).catch((error: unknown) => {
      if (!hasCode(error, 403)) throw error;
    });
    if (!read) return 'host-unreadable';
    const leftAt = this.leftBehind.of(name).get(host);
    if (!isFenced(read.found)) {
      if (!vouches(read.found, time(), settled, leftAt)) return 'host-silent';
      if (this.launcherHosts(name).includes(host)) return 'launcher-runs';
    }
    this.leftBehind.strikeOff(name, host);
    return read;
  }

  /** A host is struck off while it can still answer: by the time that the VM is next down, it may have been removed. */
  private async review(): Promise<void> {
    const { vms, signal } = this.options;
    if (this.reviewing || !isFresh(vms) || !this.knowsLaunchers()) return;
    this.reviewing = true;
    for (const name of this.leftBehind.names()) {
      if (!vms.get(name)) this.leftBehind.forget(name);
      // A read that fails leaves the doubt as it is.
      for (const host of this.leftBehind.of(name).keys())
        await this.ask(name, host, REVIEW_AFTER, signal).catch(() => undefined);
    }
    this.reviewing = false;
  }

  private keep(name: string, lastHosts: LastHosts | undefined): void {
    if (lastHosts) this.lastHostsByVm.set(name, lastHosts);
    else this.lastHostsByVm.delete(name);
  }
}
