import type { V1Node } from '@kubernetes/client-node';
import type { Client } from '../../../informers/api/client.ts';
import { hasCode } from '../../../informers/api/errors.ts';
import { basedOn } from '../../../informers/cache/freshness.ts';
import { isFresh, type View } from '../../../informers/cache/view.ts';
import { readLive } from '../../../informers/cache/writer.ts';
import { subscribeUntil } from '../../../informers/until.ts';
import type { Downtime, Downtimes, Verdict } from '../../downtimes.ts';
import { HOSTS } from '../instances/hosts.ts';
import { isForeign, isLabelled, nameIn } from '../instances/match.ts';
import { trimVm, trimVmi, type Vm, type Vmi } from '../instances/vmi.ts';
import { seal, unseal } from './seal.ts';
import { follow, mayRun, type LastHosts } from './last-hosts.ts';

export interface DowntimesOptions {
  vms: View<Vm>;
  vmis: View<Vmi>;
  client: Client;
  clusterName?: string;
  /** By the infra cluster's clock. */
  time: () => number;
  signal: AbortSignal;
}

/** Whether a host vouches that no guest runs there unseen. One that has been deleted may still be running. */
function vouches(host: V1Node | undefined, readyBy: number): boolean {
  if (host?.spec?.taints?.some(({ key }) => key === 'node.kubernetes.io/out-of-service')) return true;
  const ready = host?.status?.conditions?.find(({ type }) => type === 'Ready');
  return ready?.status === 'True' && !(Date.parse(String(ready.lastTransitionTime)) > readyBy);
}

/** Follows where each of our VMs last ran. It does so on a standby too, which then knows it when it takes over. */
export class KubeVirtDowntimes implements Downtimes {
  private readonly options: DowntimesOptions;
  private readonly lastHostsByVm = new Map<string, LastHosts>();

  constructor(options: DowntimesOptions) {
    const { vms, vmis, clusterName, time, signal } = options;
    this.options = options;
    subscribeUntil(signal, vmis.changes, (change) => {
      const name = (change.after ?? change.before)?.name ?? '';
      const followed = change.via === 'watch' && isLabelled(vms.get(name), clusterName);
      this.keep(name, followed ? follow(this.lastHostsByVm.get(name), change, time()) : undefined);
    });
    subscribeUntil(signal, vms.changes, ({ before, after }) => {
      if (before && before.uid !== after?.uid) this.lastHostsByVm.delete(before.name);
    });
    // Across a gap in the watch, a whole VMI may have come and gone.
    subscribeUntil(signal, vmis.freshnesses, () => this.lastHostsByVm.clear());
  }

  of(providerID: string, sealedRecord: string | undefined): Downtime {
    const { vms, vmis, clusterName, time } = this.options;
    if (!isFresh(vms) || !isFresh(vmis)) return { state: 'unknown' };
    const name = nameIn(providerID) ?? '';
    const [vm, vmi] = [vms.get(name), vmis.get(name)];
    if (!vm || vm.deleting || isForeign(vm, clusterName) || mayRun(vmi)) return { state: 'none' };
    if (!isLabelled(vm, clusterName)) return { state: 'doubtful', doubt: 'unlabelled' };
    const known =
      this.lastHostsByVm.get(name) ?? (sealedRecord === undefined ? undefined : unseal(sealedRecord, { vm, vmi }));
    const lastHosts = follow(known, { after: vmi }, time());
    this.keep(name, lastHosts);
    if (lastHosts?.since === undefined) return { state: 'doubtful', doubt: 'host-unknown' };
    return { state: 'down', since: lastHosts.since, sealedRecord: seal(lastHosts, { vm, vmi }) };
  }

  async confirm(providerID: string, settled: number, signal: AbortSignal): Promise<Verdict> {
    const { vms, vmis, client, clusterName, time } = this.options;
    const name = nameIn(providerID) ?? '';
    const [lastHosts, cachedVm, cachedVmi] = [this.lastHostsByVm.get(name), vms.get(name), vmis.get(name)];
    if (!lastHosts) return { state: 'changed' };
    // Hosts first: while one is silent, that is the only request.
    const hosts = [];
    for (const host of lastHosts.hosts) {
      const read = await readLive<V1Node>(client, HOSTS, host, signal).catch((error: unknown) => {
        if (!hasCode(error, 403)) throw error;
      });
      if (!read) return { state: 'doubtful', doubt: 'host-unreadable', host };
      if (!vouches(read.found, time() - settled)) return { state: 'doubtful', doubt: 'host-silent', host };
      hosts.push(read);
    }
    const [vmRead, vmiRead] = await Promise.all([
      readLive(client, vms.resource, name, signal),
      readLive(client, vmis.resource, name, signal),
    ]);
    const [vm, vmi] = [vmRead.found && trimVm(vmRead.found), vmiRead.found && trimVmi(vmiRead.found)];
    const isDown = isLabelled(vm, clusterName) && !vm?.deleting && !mayRun(vmi);
    // The trail comes from the caches, so it holds only if they have missed nothing.
    const isAsCached =
      vm?.resourceVersion === cachedVm?.resourceVersion && vmi?.resourceVersion === cachedVmi?.resourceVersion;
    return isDown && isAsCached
      ? { state: 'stopped', evidence: basedOn([vmRead, vmiRead, ...hosts], {}) }
      : { state: 'changed' };
  }

  private keep(name: string, lastHosts: LastHosts | undefined): void {
    if (lastHosts) this.lastHostsByVm.set(name, lastHosts);
    else this.lastHostsByVm.delete(name);
  }
}
