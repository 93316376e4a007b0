import { randomUUID } from 'node:crypto';
import type { V1Node } from './objects.ts';
import type { Api, Collection } from './api.ts';
import { ignoring } from './client.ts';
import { Guests, type NodeSpec } from './guests.ts';
import { Hosts } from './hosts.ts';
import type { EvictionStrategy, Interface, VM, VMI } from './kubevirt.ts';
import { until } from './wait.ts';

export const CLUSTER_NAME = 'cluster.x-k8s.io/cluster-name';

export interface Placement {
  /** Without one the VMI stays in the phase Scheduling, until `place`. */
  host?: string;
  /** Of the interface `default`. One IPv4 address is allocated if left out. */
  ips?: string[];
  /** The whole of status.interfaces, instead of `ips`. */
  interfaces?: Interface[];
  migratable?: boolean;
}

export interface MachineSpec extends Placement {
  /** The cluster-name label; null for none. */
  cluster?: string | null;
  hostname?: string;
  instanceType?: string;
  evictionStrategy?: EvictionStrategy;
  runStrategy?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  /** Replaces fields of the VMI's spec, such as `networks` and `domain`. The default is a bridged pod network. */
  spec?: Record<string, unknown>;
  /** A VMI with no VM. */
  standalone?: boolean;
  /** Created in its final state, to set up thousands quickly. */
  instant?: boolean;
}

const interfacesOf = (ips: string[]): Interface[] => [{ name: 'default', ipAddress: ips[0], ipAddresses: ips }];

/** Plays KubeVirt in one infra namespace, and the guests' kubelets. Nothing happens unless a method is called. */
export class Simulator {
  readonly hosts: Hosts;
  readonly guests: Guests;
  readonly vms: Collection<VM>;
  readonly vmis: Collection<VMI>;
  private allocated = 0;

  constructor(
    infra: Api,
    tenant: Api,
    readonly namespace: string,
    readonly clusterName: string,
  ) {
    this.hosts = new Hosts(infra);
    this.guests = new Guests(tenant);
    this.vms = infra.vms(namespace);
    this.vmis = infra.vmis(namespace);
  }

  nextIP(): string {
    const n = this.allocated++;
    return `10.244.${Math.floor(n / 250)}.${(n % 250) + 1}`;
  }

  /** Boots a VM and joins a Node of the same name. */
  async worker(name: string, { node, ...machine }: MachineSpec & { node?: NodeSpec } = {}): Promise<V1Node> {
    await this.boot(name, machine);
    return this.guests.join(name, node);
  }

  /** Creates a VM and takes its VMI through Pending, Scheduling and Scheduled to Running. */
  async boot(name: string, machine: MachineSpec = {}): Promise<VMI> {
    const { cluster = this.clusterName, hostname, instanceType, evictionStrategy, runStrategy = 'Always' } = machine;
    const labels = {
      ...(cluster && { [CLUSTER_NAME]: cluster }),
      'cluster.x-k8s.io/role': 'worker',
      ...machine.labels,
    };
    const annotations = {
      ...(instanceType && { 'kubevirt.io/instancetype-name': instanceType }),
      ...machine.annotations,
    };
    const domain = { devices: { interfaces: [{ name: 'default', bridge: {} }] } };
    const spec = { hostname, evictionStrategy, domain, networks: [{ name: 'default', pod: {} }], ...machine.spec };
    const template = { metadata: { labels, annotations }, spec };
    const vm = { metadata: { name, labels }, spec: { runStrategy, template } };
    return this.launch(name, machine.standalone ? vm : await this.vms.create(vm), machine);
  }

  /** Schedules a VMI that has no host yet, and runs it. */
  async place(name: string, host: string, placement: Placement = {}): Promise<VMI> {
    await this.setStatus(name, { phase: 'Scheduled', nodeName: host });
    return this.setStatus(name, this.running({ ...placement, host }));
  }

  /** A merge patch of the VMI's status. */
  setStatus(name: string, status: object): Promise<VMI> {
    return this.vmis.patch(name, { status });
  }

  /** With no addresses, the guest agent has gone quiet. */
  setIPs(name: string, ips: string[]): Promise<VMI> {
    return this.setStatus(name, { interfaces: ips.length > 0 ? interfacesOf(ips) : [] });
  }

  /** New `ips` come in a write of their own after the host's, as with masquerade. */
  async migrate(name: string, to: string, { fail, ips }: { fail?: boolean; ips?: string[] } = {}): Promise<VMI> {
    await this.beginMigration(name, to);
    if (fail) return this.setStatus(name, { migrationState: { completed: true, failed: true } });
    const moved = await this.finishMigration(name, to);
    return ips ? this.setIPs(name, ips) : moved;
  }

  async beginMigration(name: string, to: string): Promise<VMI> {
    const sourceNode = (await this.vmis.get(name)).status?.nodeName;
    const migrationState = { migrationUid: randomUUID(), sourceNode, targetNode: to, completed: null, failed: null };
    return this.setStatus(name, { migrationState });
  }

  finishMigration(name: string, to: string): Promise<VMI> {
    return this.setStatus(name, { nodeName: to, evacuationNodeName: null, migrationState: { completed: true } });
  }

  /** The first half of a restart: the VMI ends and goes, its Node turns NotReady, and the VM still wants to run. */
  async powerOff(name: string, phase: 'Succeeded' | 'Failed' = 'Succeeded'): Promise<void> {
    await this.setStatus(name, { phase, interfaces: null }).catch(ignoring(404));
    await this.vmis.delete(name);
    await this.guests.setReady(name, false);
    await this.vms.patchStatus(name, { printableStatus: 'Stopped' }).catch(ignoring(404));
  }

  async stop(name: string): Promise<void> {
    await this.vms.patch(name, { spec: { runStrategy: 'Halted' } });
    await this.powerOff(name);
  }

  /** Gives a VM without a VMI a new one of the same name, and turns its Node Ready. */
  async start(name: string, placement: Placement): Promise<VMI> {
    const vmi = await this.launch(name, await this.vms.patch(name, { spec: { runStrategy: 'Always' } }), placement);
    await this.guests.setReady(name, true);
    return vmi;
  }

  async restart(name: string, placement: Placement): Promise<VMI> {
    await this.powerOff(name);
    return this.start(name, placement);
  }

  /** Deletes the VM and then its VMI. The Node stays, NotReady. */
  async delete(name: string): Promise<void> {
    await this.vms.delete(name);
    await this.powerOff(name);
  }

  /** Evicts a VMI from its host, and tells whether KubeVirt blocks that and sets evacuationNodeName. */
  async evict(name: string): Promise<boolean> {
    const { spec, status } = await this.vmis.get(name);
    const migratable = status?.conditions?.some((c) => c.type === 'LiveMigratable' && c.status === 'True') ?? false;
    const strategy = spec?.evictionStrategy ?? 'None';
    const marked = strategy === 'External' || (strategy !== 'None' && migratable);
    if (marked) await this.setStatus(name, { evacuationNodeName: status?.nodeName });
    return marked;
  }

  cancelEviction(name: string): Promise<VMI> {
    return this.setStatus(name, { evacuationNodeName: null });
  }

  /**
   * Cordons a host and resolves once its VMs run on `to`. Like a real drain, it waits for someone else to delete a VMI
   * whose strategy is External, or LiveMigrate while it cannot migrate.
   */
  async drainHost(host: string, to: string, timeout = 60_000): Promise<void> {
    await this.hosts.cordon(host);
    const leave = async ({ metadata: { name = '' } = {}, spec }: VMI): Promise<unknown> => {
      const strategy = spec?.evictionStrategy;
      if ((await this.evict(name)) && strategy !== 'External') return this.migrate(name, to);
      if (strategy === 'External' || strategy === 'LiveMigrate') {
        await until(async () => !(await this.vmis.find(name)), { timeout, what: `${name} to leave ${host}` });
      }
      return this.restart(name, { host: to });
    };
    await Promise.all((await this.vmis.list()).filter((vmi) => vmi.status?.nodeName === host).map(leave));
  }

  private running({ host, ips, interfaces, migratable = true }: Placement): NonNullable<VMI['status']> {
    const conditions = [
      { type: 'Ready', status: 'True' },
      { type: 'LiveMigratable', status: migratable ? 'True' : 'False' },
    ];
    return {
      phase: 'Running',
      nodeName: host,
      conditions,
      interfaces: interfaces ?? interfacesOf(ips ?? [this.nextIP()]),
    };
  }

  private async launch(name: string, vm: VM, placement: Placement & { instant?: boolean }): Promise<VMI> {
    const { uid } = vm.metadata ?? {};
    const ownerReferences = uid
      ? [{ apiVersion: 'kubevirt.io/v1', kind: 'VirtualMachine', name, uid, controller: true }]
      : [];
    const vmi = { metadata: { ...vm.spec.template.metadata, name, ownerReferences }, spec: vm.spec.template.spec };
    if (placement.instant) return this.vmis.create({ ...vmi, status: this.running(placement) });
    await this.vmis.create({ ...vmi, status: { phase: 'Pending' } });
    const unplaced = await this.setStatus(name, { phase: 'Scheduling' });
    if (placement.host === undefined) return unplaced;
    const running = await this.place(name, placement.host, placement);
    if (uid) await this.vms.patchStatus(name, { printableStatus: 'Running' });
    return running;
  }
}
