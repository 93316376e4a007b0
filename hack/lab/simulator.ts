import type { Api, Collection } from './api.ts';
import { Guests, type NodeSpec } from './guests.ts';
import { Hosts } from './hosts.ts';
import { bindingOf, defineVM, hostnameOf, mainNetworkOf, type Definition } from './kubevirt/definition.ts';
import type { Launchers } from './kubevirt/launchers.ts';
import { Machines } from './kubevirt/machines.ts';
import { Migration } from './kubevirt/migration.ts';
import { Outage } from './kubevirt/outage.ts';
import { chooseHost } from './kubevirt/scheduling.ts';
import { Shutdown, type FinalPhase } from './kubevirt/shutdown.ts';
import { interfacesOf, Startup, type Placement } from './kubevirt/startup.ts';
import { hasEnded, holds } from './kubevirt/status.ts';
import type { EvictionStrategy, Interface, Settings, VM, VMI } from './kubevirt/types.ts';
import { Watcher } from './kubevirt/watcher.ts';
import type { V1Node } from './objects.ts';
import { until } from './wait.ts';

export { CLUSTER_NAME } from './kubevirt/definition.ts';

export interface MachineSpec extends Definition, Placement {
  /** A VMI with no VM. */
  standalone?: boolean;
  /** Created in its final state, to set up thousands quickly. Its VM has no status yet, and it starts no watcher. */
  instant?: boolean;
}

export interface DrainOptions {
  /** Where every VM goes, instead of the host that its constraints choose. */
  to?: string;
  /** Hosts that have no room. */
  full?: string[];
  /** How long to wait for someone else to delete a VMI. */
  timeout?: number;
}

const DEFAULTS: Settings = {
  evictionStrategy: 'None',
  writesEvictionStrategy: true,
  rolloutStrategy: 'LiveUpdate',
  podNetwork: '10.244',
  launcherPods: true,
};

/**
 * Plays KubeVirt in one infra namespace, and the guests' kubelets. Each method runs a whole sequence; `startup`,
 * `shutdown`, `migration` and `outage` have its single steps. Time never moves a sequence on. For a KubeVirt that acts
 * by itself, see virt.ts.
 */
export class Simulator {
  readonly hosts: Hosts;
  readonly guests: Guests;
  readonly vms: Collection<VM>;
  readonly vmis: Collection<VMI>;
  readonly launchers: Launchers;
  /** May be changed at any time. */
  readonly settings: Settings;
  readonly startup: Startup;
  readonly shutdown: Shutdown;
  readonly migration: Migration;
  readonly outage: Outage;
  readonly watcher: Watcher;
  private readonly machines: Machines;

  constructor(
    private readonly infra: Api,
    tenant: Api,
    readonly namespace: string,
    readonly clusterName: string,
    settings: Partial<Settings> = {},
  ) {
    this.settings = { ...DEFAULTS, ...settings };
    this.hosts = new Hosts(infra);
    this.guests = new Guests(tenant);
    this.machines = new Machines(infra, namespace, this.settings);
    this.vms = this.machines.vms;
    this.vmis = this.machines.vmis;
    this.launchers = this.machines.launchers;
    this.startup = new Startup(this.machines, this.guests);
    this.shutdown = new Shutdown(this.machines, this.guests);
    this.migration = new Migration(this.machines);
    this.outage = new Outage(this.machines, this.hosts, this.guests);
    this.watcher = new Watcher(infra, this.machines, this.shutdown);
  }

  nextIP(): string {
    return this.machines.nextIP();
  }

  /** Boots a VM and joins its Node. */
  async worker(
    name: string,
    { node, ...machine }: MachineSpec & { node?: NodeSpec & { name?: string } } = {},
  ): Promise<V1Node> {
    return this.join(await this.boot(name, machine), node);
  }

  /** Creates a VM and takes its VMI through Pending, Scheduling and Scheduled to Running. */
  async boot(name: string, machine: MachineSpec = {}): Promise<VMI> {
    const { cluster = this.clusterName } = machine;
    const defined = defineVM(name, { ...machine, cluster });
    const vm = machine.standalone ? defined : await this.vms.create(defined);
    this.machines.nodeNames.delete(name);
    if (machine.instant) return this.startup.createRunning(vm, machine);
    const vmi = await this.startup.create(vm);
    await this.watcher.start();
    return machine.host === undefined ? vmi : this.place(name, machine.host, machine);
  }

  /** Registers a guest's Node: by default under its hostname, with the firmware's UUID as its systemUUID. */
  join(vmi: VMI, { name = hostnameOf(vmi), ...node }: NodeSpec & { name?: string } = {}): Promise<V1Node> {
    this.machines.nodeNames.set(vmi.metadata?.name ?? '', name);
    return this.guests.join(name, { systemUUID: vmi.spec?.domain?.firmware?.uuid, ...node });
  }

  /** Schedules a VMI that has no host yet, and runs it. */
  async place(name: string, host: string, placement: Placement = {}): Promise<VMI> {
    await this.startup.schedule(name, host);
    return this.startup.run(name, placement);
  }

  /** A merge patch of the VMI's status, and nothing else. */
  setStatus(name: string, status: object): Promise<VMI> {
    return this.vmis.patch(name, { status });
  }

  /** On the pod network the launcher Pod gets them too. With none, the guest agent has gone quiet. */
  async setIPs(name: string, ips: string[]): Promise<VMI> {
    if (ips.length === 0) return this.setInterfaces(name, []);
    const vmi = await this.vmis.get(name);
    if (mainNetworkOf(vmi)?.pod) await this.launchers.run(vmi, ips);
    return this.setInterfaces(name, interfacesOf(vmi, ips));
  }

  /** The guest agent's word, which leaves the launcher Pod as it is. See kubevirt/interfaces.ts for its shapes. */
  setInterfaces(name: string, interfaces: Interface[]): Promise<VMI> {
    return this.setStatus(name, { interfaces });
  }

  /** A merge patch of the spec in the VM's template. Resolves once it is applied live, or RestartRequired is set. */
  async editTemplate(name: string, spec: object): Promise<void> {
    await this.vms.patch(name, { spec: { template: { spec } } });
    await this.machines.sync(name);
  }

  /** New `ips` come last, in a write of their own. A masquerade VMI gets a new address even without them. */
  async migrate(name: string, to: string, { fail, ips }: { fail?: boolean; ips?: string[] } = {}): Promise<VMI> {
    const vmi = await this.vmis.get(name);
    const next = ips ?? (bindingOf(vmi) === 'masquerade' && !fail ? [this.nextIP()] : undefined);
    await this.migration.begin(name, to, mainNetworkOf(vmi)?.pod && next);
    if (fail) return this.migration.fail(name);
    const moved = await this.finishMigration(name, to);
    return next ? this.setIPs(name, next) : moved;
  }

  beginMigration(name: string, to: string): Promise<VMI> {
    return this.migration.begin(name, to);
  }

  /** Leaves the addresses as they are. */
  async finishMigration(name: string, to: string): Promise<VMI> {
    await this.migration.switchHost(name, to);
    return this.migration.complete(name);
  }

  /** The guest ends by itself: its VMI ends and goes, its Node turns NotReady, and the VM still wants to run. */
  async powerOff(name: string, phase: FinalPhase = 'Succeeded'): Promise<void> {
    await this.shutdown.endGuest(name, phase);
    await this.shutdown.removeVMI(name);
    await this.shutdown.loseNode(name);
  }

  async stop(name: string): Promise<void> {
    await this.vms.patch(name, { spec: { runStrategy: 'Halted' } });
    await this.shutdown.deleteVMI(name);
    await this.powerOff(name);
  }

  /** Gives a VM without a VMI a new one of the same name and, given a host, boots its guest. */
  async start(name: string, placement: Placement): Promise<VMI> {
    const unplaced = await this.startup.recreate(name);
    if (placement.host === undefined) return unplaced;
    const vmi = await this.place(name, placement.host, placement);
    await this.startup.bootGuest(name);
    return vmi;
  }

  async restart(name: string, placement: Placement): Promise<VMI> {
    await this.shutdown.deleteVMI(name);
    await this.powerOff(name);
    return this.start(name, placement);
  }

  /** Deletes the VM, which goes after its VMI. The Node stays, NotReady. */
  async delete(name: string): Promise<void> {
    await this.shutdown.deleteVM(name);
    await this.shutdown.endGuest(name);
    await this.shutdown.removeVMI(name);
    await this.shutdown.removeVM(name);
    await this.shutdown.loseNode(name);
  }

  /** Asks to evict a VMI from its host, and tells whether KubeVirt answers by setting evacuationNodeName. */
  async evict(name: string): Promise<boolean> {
    await this.watcher.start();
    const vmi = await this.vmis.get(name);
    const strategy = this.strategyOf(vmi);
    const marked = strategy === 'External' || (strategy !== 'None' && holds(vmi, 'LiveMigratable'));
    if (marked) await this.machines.report(name, { evacuationNodeName: vmi.status?.nodeName });
    return marked;
  }

  cancelEviction(name: string): Promise<VMI> {
    return this.machines.report(name, { evacuationNodeName: null });
  }

  /**
   * Cordons a host and resolves once its VMs have left. Like a real drain, it waits for someone else to delete a VMI
   * whose strategy is External, or LiveMigrate while it cannot migrate. A VM that stops and fits nowhere stays in
   * Scheduling; one that should migrate and fits nowhere stays evacuating, and the drain fails.
   */
  async drain(host: string, options: DrainOptions = {}): Promise<void> {
    await this.hosts.cordon(host);
    const vmis = (await this.machines.on(host)).filter((vmi) => !hasEnded(vmi));
    const results = await Promise.allSettled(vmis.map((vmi) => this.leave(vmi, host, options)));
    for (const result of results) if (result.status === 'rejected') throw result.reason;
  }

  /** The host and its guests' Nodes turn NotReady, and its VMIs end as Failed. `restart` brings one back elsewhere. */
  async killHost(host: string): Promise<void> {
    await this.outage.loseNodes(host);
    await this.cutOffHost(host);
  }

  /** To the infra cluster the same as `killHost`, but the guests run on and their Nodes stay Ready. */
  async cutOffHost(host: string): Promise<void> {
    await this.outage.loseHost(host);
    await this.outage.unreadyVMIs(host);
    await this.outage.failVMIs(host);
  }

  private strategyOf({ spec }: VMI): EvictionStrategy {
    return spec?.evictionStrategy ?? this.settings.evictionStrategy;
  }

  private async leave(vmi: VMI, host: string, { to, full = [], timeout = 60_000 }: DrainOptions): Promise<void> {
    const [{ name = '', uid } = {}, strategy] = [vmi.metadata, this.strategyOf(vmi)];
    const target = async (unfit: string[]): Promise<string | undefined> => {
      const hosts = (await this.infra.nodes.list()).filter(({ metadata }) => !unfit.includes(metadata?.name ?? ''));
      return to ?? chooseHost(hosts, (await this.vmis.get(name)).spec ?? {});
    };
    // The watcher may not have seen the latest edit of the VM yet.
    await this.machines.sync(name);
    if ((await this.evict(name)) && strategy !== 'External') {
      const destination = await target([host, ...full]);
      if (!destination) throw new Error(`The drain of ${host} is blocked: no host fits ${name}`);
      await this.migrate(name, destination);
      return;
    }
    if (strategy === 'External' || strategy === 'LiveMigrate') {
      const stays = (now: VMI | undefined): boolean => now?.metadata?.uid === uid && now?.status?.nodeName === host;
      await until(async () => !stays(await this.vmis.find(name)), { timeout, what: `${name} to leave ${host}` });
      if (await this.vmis.find(name)) return;
    }
    await this.powerOff(name);
    const vm = await this.vms.find(name);
    if (vm?.metadata?.deletionTimestamp || vm?.spec.runStrategy !== 'Always') return;
    await this.startup.recreate(name);
    const destination = await target(full);
    if (!destination) return;
    await this.place(name, destination);
    await this.startup.bootGuest(name);
  }
}
