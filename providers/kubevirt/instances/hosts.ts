import type { V1Node } from '@kubernetes/client-node';
import { map, merge, type Observable } from 'rxjs';
import type { Stored } from '../../../informers/cache/store.ts';
import { identify, type Informer } from '../../../informers/cache/informer.ts';
import { wakeUps } from '../../../informers/cache/wake-ups.ts';
import type { Changed, Host, HostLookup } from '../../cloud.ts';
import { pickKeys } from '../../names.ts';
import type { HostNeeds } from '../settings.ts';
import type { HostPoller } from './host-poller.ts';

export const HOSTS = { group: '', version: 'v1', plural: 'nodes' };

export type StoredHost = Stored & Host;

export function trimHost(raw: V1Node, needs: HostNeeds): StoredHost {
  const taints = (raw.spec?.taints ?? []).filter(({ key }) => needs.taint(key));
  return {
    ...identify(raw),
    labels: pickKeys(raw.metadata?.labels, (key) => needs.label(key)),
    taints: taints.map(({ key, value, effect }) => (value ? { key, value, effect } : { key, effect })),
    cordoned: needs.spec && raw.spec?.unschedulable === true,
  };
}

/** Hosts, by watch where RBAC allows it and by single reads where it does not. */
export class Hosts {
  /** Names of hosts. */
  readonly changes: Observable<Changed>;
  private readonly informer: Informer<StoredHost>;
  private readonly poller: HostPoller;

  constructor(informer: Informer<StoredHost>, poller: HostPoller) {
    this.informer = informer;
    this.poller = poller;
    informer.states.subscribe((state) => {
      // Single reads also cover a first list that has failed, since the next may be slow.
      if (state !== 'failing' || !informer.synced) poller.enable(state === 'forbidden' || state === 'failing');
    });
    this.changes = merge(
      wakeUps(informer, ({ name }) => [name]),
      poller.changes.pipe(map((name) => [name])),
    );
  }

  all(): Map<string, Host> {
    return new Map(this.poller.enabled ? this.poller.all() : this.informer.values().map((host) => [host.name, host]));
  }

  lookup(name: string): HostLookup {
    const polled = this.poller.enabled ? this.poller.lookup(name) : undefined;
    if (polled) return polled;
    // A server that refuses everything for a while refuses single reads too; what the watch last showed then stands.
    const host = this.informer.get(name);
    if (host) return { state: 'known', host, stale: this.informer.state !== 'live' };
    return { state: this.informer.state === 'starting' ? 'pending' : 'unreadable' };
  }
}
