import type { Observable } from 'rxjs';
import type { Client } from '../../informers/api/client.ts';
import type { Stored } from '../../informers/cache/store.ts';
import { isFresh, wakeUps, type Changed, type Source, type View } from '../../informers/cache/view.ts';
import { Writer } from '../../informers/cache/writer.ts';
import { mergeLasting } from '../../informers/merge.ts';
import type { CapiMachine } from '../cluster-api.ts';
import { amountOf, sumOf } from '../resources.ts';
import type { Labels } from '../terms.ts';
import type { InfraCaches } from './caches.ts';
import type { StoredHost } from './instances/hosts.ts';
import { isLabelled, type VmiIndex } from './instances/match.ts';
import type { Vm, Vmi } from './instances/vmi.ts';
import { hasEnded, type LauncherIndex, type LauncherPod } from './launcher-pod.ts';
import { newMigration, TARGET_TIMEOUT, type Migration, type Purpose } from './migration.ts';
import { LEAVE_ANNOTATION, RECORD_KEYS, type VmRecords } from './vm-records.ts';

/** One of a cluster's VMs with its VMI. Either may be missing. */
export interface ClusterVm extends VmRecords {
  name: string;
  vm?: Vm;
  vmi?: Vmi;
}

export interface ClusterVmsOptions {
  caches: InfraCaches;
  /** Where the caches span namespaces. */
  namespace?: string;
  /** Without it there are none: only VMs with this label are ever steered. */
  clusterName?: string;
  client: Client;
}

/** The VMs that are labelled as one cluster's, with all that is needed to place and to move them. */
export class ClusterVms {
  readonly vms: Source<Vm, 'cluster'>;
  readonly vmis: Source<Vmi, VmiIndex>;
  readonly launchers: View<LauncherPod, LauncherIndex>;
  readonly migrations: Source<Migration, 'vmi' | 'purpose'>;
  readonly machines: View<CapiMachine, 'infrastructure' | 'pool'>;
  readonly hosts?: View<StoredHost>;

  constructor(private readonly options: ClusterVmsOptions) {
    const { caches, namespace, clusterName } = options;
    const only = (machine: { cluster?: string }): boolean => isLabelled(machine, clusterName);
    this.vms = caches.vms.view({ namespace, only });
    this.vmis = caches.vmis.view({ namespace, only });
    this.launchers = caches.launchers.view({ namespace });
    this.migrations = caches.migrations.view({ namespace });
    this.machines = caches.capiMachines.view({ namespace, only });
    this.hosts = caches.hosts?.view();
  }

  get namespace(): string {
    return this.options.namespace ?? this.vmis.resource.namespace ?? '';
  }

  /** Whether what it shows may be acted on. */
  get fresh(): boolean {
    return isFresh(this.vms) && isFresh(this.vmis) && this.hosts !== undefined && isFresh(this.hosts);
  }

  /** The names of VMs that have changed, or whose VMI or migration has. */
  get changes(): Observable<Changed> {
    const named = ({ name }: Stored): string[] => [name];
    const migrated = ({ vmiName }: Migration): string[] => (this.vmis.get(vmiName) ? [vmiName] : []);
    return mergeLasting(wakeUps(this.vms, named), wakeUps<Vmi>(this.vmis, named), wakeUps(this.migrations, migrated));
  }

  get(name: string): ClusterVm | undefined {
    const [vm, vmi] = [this.vms.get(name), this.vmis.get(name)];
    const owner = vm ?? vmi;
    return owner && { name, vm, vmi, placement: owner.placement, hold: owner.hold };
  }

  names(): string[] {
    return [...new Set([...this.vms.keys(), ...this.vmis.keys()])];
  }

  all(): ClusterVm[] {
    return this.names().flatMap((name) => this.get(name) ?? []);
  }

  hostOf({ vmi }: ClusterVm): StoredHost | undefined {
    return vmi?.host === undefined ? undefined : this.hosts?.get(vmi.host);
  }

  /** Whether the launcher Pods that we see, of any tenant, leave a host too little for a VMI. Other Pods may fill it too. */
  isFull({ name, allocatable = {} }: StoredHost, vmi: Vmi): boolean {
    const needs = this.launchers.by('vmiUID', vmi.uid).find((pod) => !hasEnded(pod))?.requests ?? {};
    const there = this.options.caches.launchers.everywhere('host', name).filter((pod) => !hasEnded(pod));
    const taken = sumOf(there.map(({ requests }) => requests));
    return Object.entries(allocatable).some(
      ([resource, all]) => amountOf(needs, resource) > Math.max(0, all - amountOf(taken, resource)),
    );
  }

  /** The Cluster API Machine that a VM was made for. CAPK gives a VM the name of its KubevirtMachine. */
  machineOf(name: string): CapiMachine | undefined {
    return this.machines.by('infrastructure', name)[0];
  }

  /** Oldest first. */
  migrationsOf(name: string): Migration[] {
    return this.migrations.by('vmi', name).sort((a, b) => a.createdAt - b.createdAt);
  }

  targetOf({ vmiName, uid }: Migration): LauncherPod | undefined {
    const pods = this.launchers.by('vmiUID', this.vmis.get(vmiName)?.uid ?? '');
    return pods.find(({ migrationUID }) => migrationUID === uid);
  }

  /** Replaces records, or with `undefined` removes them. It fails if the VM has changed since it was read. */
  async record({ vm, vmi }: ClusterVm, records: VmRecords, signal: AbortSignal): Promise<void> {
    const changes = (['placement', 'hold'] as const).flatMap((kind) => {
      if (!(kind in records)) return [];
      const json = JSON.stringify(records[kind] ?? {});
      return [[RECORD_KEYS[kind], json === '{}' ? null : json] as const];
    });
    const patch = { metadata: { annotations: Object.fromEntries(changes) } };
    if (vm) await new Writer(this.vms, this.options.client).patch(vm, patch, signal);
    else if (vmi) await new Writer(this.vmis, this.options.client).patch(vmi, patch, signal);
  }

  async removeLeave(vmi: Vmi, signal: AbortSignal): Promise<void> {
    const patch = { metadata: { annotations: { [LEAVE_ANNOTATION]: null } } };
    await new Writer(this.vmis, this.options.client).patch(vmi, patch, signal);
  }

  migrate(vmi: Vmi, purpose: Purpose, selector: Labels | undefined, signal: AbortSignal): Promise<void> {
    return this.migrationWriter.create(newMigration(vmi, purpose, selector), signal);
  }

  /** Has KubeVirt fail a migration whose target has no room, so that its own back-off applies to the next. */
  async timeOut(migration: Migration, signal: AbortSignal): Promise<void> {
    await this.migrationWriter.patch(migration, { metadata: { annotations: { [TARGET_TIMEOUT]: '1' } } }, signal);
  }

  /** One that is under way is aborted. */
  async removeMigration({ name }: Migration, signal: AbortSignal): Promise<void> {
    const migration = this.migrations.fresh()?.get(name);
    if (migration && !migration.deleting) await this.migrationWriter.remove(migration, migration, signal);
  }

  private get migrationWriter(): Writer<Migration> {
    return new Writer(this.migrations, this.options.client);
  }
}
