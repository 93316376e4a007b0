import type { V1Node } from '@kubernetes/client-node';
import { map, type Observable } from 'rxjs';
import { identify, type Stored } from '../../../informers/cache/store.ts';
import { isFresh, isLoading, wakeUps, type Changed, type View } from '../../../informers/cache/view.ts';
import { mergeLasting } from '../../../informers/merge.ts';
import { subscribeUntil } from '../../../informers/until.ts';
import { isCIDR, usableAddresses } from '../../address.ts';
import type { Host, HostLookup } from '../../instances.ts';
import { readResources, type Resources } from '../../resources.ts';
import type { HostPoller } from './host-poller.ts';

export const HOSTS = { group: '', version: 'v1', plural: 'nodes' };

export type StoredHost = Stored &
  Host & { addresses: readonly string[]; podCIDRs: readonly string[]; allocatable?: Resources };

export function trimHost(raw: V1Node): StoredHost {
  const unready = raw.status?.conditions?.find(({ type, status }) => type === 'Ready' && status !== 'True');
  return {
    ...identify(raw),
    labels: raw.metadata?.labels ?? {},
    taints: (raw.spec?.taints ?? []).map(({ key, value, effect }) =>
      value ? { key, value, effect } : { key, effect },
    ),
    cordoned: raw.spec?.unschedulable === true,
    addresses: usableAddresses(raw.status?.addresses?.map(({ address }) => address) ?? []),
    podCIDRs: raw.spec?.podCIDRs?.filter(isCIDR) ?? [],
    ...(raw.status?.allocatable && { allocatable: readResources(raw.status.allocatable) }),
    ...(unready && { notReadySince: String(unready.lastTransitionTime ?? '') }),
  };
}

/** Hosts, by watch where RBAC allows it and by single reads where it does not. */
export class Hosts {
  /** Names of hosts. */
  readonly changes: Observable<Changed>;

  constructor(
    private readonly cache: View<StoredHost>,
    private readonly poller: HostPoller,
    signal: AbortSignal,
  ) {
    subscribeUntil(signal, cache.freshnesses, (freshness) => {
      if (freshness.state === 'fresh') poller.enable(false);
      // Single reads also cover a first list that has failed, since the next may be slow.
      else if (freshness.denied || (freshness.state === 'unknown' && freshness.cause)) poller.enable(true);
    });
    this.changes = mergeLasting(
      wakeUps(cache, ({ name }) => [name]),
      poller.changes.pipe(map((name) => [name])),
    );
  }

  all(): Map<string, Host> {
    return new Map(this.poller.enabled ? this.poller.all() : this.cache.values().map((host) => [host.name, host]));
  }

  lookup(name: string): HostLookup {
    const polled = this.poller.enabled ? this.poller.lookup(name) : undefined;
    if (polled) return polled;
    // A server that refuses everything for a while refuses single reads too; what the watch last showed then stands.
    const host = this.cache.get(name);
    if (host) return { state: 'known', host, stale: !isFresh(this.cache) };
    if (isLoading(this.cache)) return { state: 'pending' };
    return { state: 'unreadable', gone: isFresh(this.cache) };
  }
}
