import { EMPTY, filter, type Observable } from 'rxjs';
import { isFresh, wakeUps, type CacheStatus, type Source, type View } from '../../informers/cache/view.ts';
import { mergeLasting } from '../../informers/merge.ts';
import { vmHosts, type Host } from '../instances.ts';
import { pickKeys } from '../names.ts';
import { fields, labelsIn } from '../untrusted.ts';
import type { InfraCaches } from './caches.ts';
import type { Hosts, StoredHost } from './instances/hosts.ts';
import { isForeign, type VmiIndex } from './instances/match.ts';
import type { Vm, Vmi } from './instances/vmi.ts';
import { hasEnded, type LauncherIndex, type LauncherPod } from './launcher-pod.ts';

/** The keys that KubeVirt itself puts in a launcher Pod's selector. */
const BY_KUBEVIRT = /kubevirt\.io\/|^kubernetes\.io\/arch$/;

export interface Machine {
  name: string;
  /** It is labelled as one. */
  worker: boolean;
  createdAt: number;
  deleting: boolean;
  stopped?: Vm['stopped'];
  instance?: Vmi;
}

interface Scope {
  /** Where the caches span namespaces. */
  namespace?: string;
  clusterName?: string;
  /** These are read one by one where they may not be watched. */
  hosts?: Hosts;
}

/** A tenant's machines as the infra cluster alone shows them, so also while the tenant is down. */
export class Machines {
  /** Those without which nothing here can be trusted. */
  readonly caches: readonly CacheStatus[];
  /** Fires when one of them changes, or a host under one. */
  readonly changes: Observable<unknown>;
  private readonly vmis: Source<Vmi, VmiIndex>;
  private readonly vms: View<Vm, 'cluster'>;
  private readonly launchers: View<LauncherPod, LauncherIndex>;
  private readonly watched?: View<StoredHost>;

  constructor(
    caches: InfraCaches,
    private readonly scope: Scope,
  ) {
    const { namespace, clusterName, hosts } = scope;
    const only = (machine: { cluster?: string }): boolean => !isForeign(machine, clusterName);
    const [vmis, vms] = [caches.vmis.view({ namespace, only }), caches.vms.view({ namespace, only })];
    this.vmis = vmis;
    this.vms = vms;
    this.launchers = caches.launchers.view({ namespace });
    this.watched = caches.hosts?.view();
    this.caches = caches.needed.includes(caches.vms) ? [vmis, vms] : [vmis];
    const hostChanges = hosts?.changes ?? (this.watched ? wakeUps(this.watched, ({ name }) => [name]) : EMPTY);
    this.changes = mergeLasting(
      vmis.changes,
      vms.changes,
      hostChanges.pipe(filter((names) => names === 'all' || names.some((name) => vmis.by('host', name).length > 0))),
    );
  }

  get namespace(): string {
    return this.scope.namespace ?? this.vmis.resource.namespace ?? '';
  }

  /** Those with the cluster's label. */
  labelled(): Machine[] {
    const { clusterName } = this.scope;
    const found = clusterName ? [...this.vms.by('cluster', clusterName), ...this.vmis.by('worker', clusterName)] : [];
    return [...new Set(found.map(({ name }) => name))].flatMap((name) => this.get(name) ?? []);
  }

  get(name: string): Machine | undefined {
    const [vm, instance] = [this.vms.get(name), this.vmis.get(name)];
    const owner = vm ?? instance;
    if (!owner) return undefined;
    const { createdAt, deleting } = owner;
    return { name, worker: (instance ?? owner).worker, createdAt, deleting, stopped: vm?.stopped, instance };
  }

  host(name: string): Host | undefined {
    const lookup = this.scope.hosts?.lookup(name);
    return lookup?.state === 'known' ? lookup.host : this.watched?.get(name);
  }

  /** Every host that can run machines, whether it is open just now or not. Nothing if hosts cannot be listed. */
  hosts(): StoredHost[] | undefined {
    return this.watched && isFresh(this.watched) ? vmHosts(this.watched.values()) : undefined;
  }

  /** What decides which hosts it can go to: its launcher Pod's rules or, with no Pod to read, its own. */
  hostRulesOf({ uid, host, hostRules }: Vmi): string | undefined {
    const pod = this.launchers.by('vmiUID', uid).find((each) => each.host === host && !hasEnded(each));
    if (!pod?.migrationUID) return pod ? pod.hostRules : hostRules;
    // A migration's own selector stays on its target, and does not bind the next one.
    const [rules, own] = [pod.hostRules, hostRules].map((json = '{}') => fields(JSON.parse(json)));
    const isLasting = (key: string): boolean => BY_KUBEVIRT.test(key) || key in fields(own?.nodeSelector);
    return JSON.stringify({ ...rules, nodeSelector: pickKeys(labelsIn(rules?.nodeSelector), isLasting) });
  }
}
