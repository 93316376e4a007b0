import { isDeepStrictEqual } from 'node:util';
import type { Api, Collection } from '../api.ts';
import { ignoring } from '../client.ts';
import { defineVMI, hostnameOf } from './definition.ts';
import { Launchers } from './launchers.ts';
import { constraintsOf, dateEviction, hasEnded, isMigrating, needsRestart, statusOfVM } from './status.ts';
import type { Settings, VM, VMI, VMISpec, VMIStatus } from './types.ts';

/** What the simulator remembers of a machine that it made. */
interface Machine {
  /** The VM's, or that of a VMI with no VM. */
  uid: string | undefined;
  /** The template as it was when the VMI was made. */
  started: VMISpec | undefined;
}

/** The VMs and VMIs of one namespace, with each VM kept in line with its VMI. */
export class Machines {
  readonly vms: Collection<VM>;
  readonly vmis: Collection<VMI>;
  readonly launchers: Launchers;
  readonly known = new Map<string, Machine>();
  /** By machine. A Node outlives its machine, so these stay. */
  readonly nodeNames = new Map<string, string>();
  private readonly turns = new Map<string, Promise<unknown>>();
  private allocated = 0;
  private spare = 0;

  constructor(
    infra: Api,
    namespace: string,
    readonly settings: Settings,
  ) {
    this.vms = infra.vms(namespace);
    this.vmis = infra.vmis(namespace);
    this.launchers = new Launchers(infra, namespace, settings);
  }

  nextIP(): string {
    const n = this.allocated++;
    return `${this.settings.podNetwork}.${Math.floor(n / 250)}.${(n % 250) + 1}`;
  }

  /** For a launcher Pod whose address no VMI reports. */
  spareIP(): string {
    const n = this.spare++;
    return `${this.settings.podNetwork}.${255 - Math.floor(n / 250)}.${(n % 250) + 1}`;
  }

  nodeOf(name: string): string {
    return this.nodeNames.get(name) ?? name;
  }

  async on(host: string): Promise<VMI[]> {
    return (await this.vmis.list()).filter(({ status }) => status?.nodeName === host);
  }

  async createVMI(vm: VM, statusOf: (vmi: VMI) => VMIStatus): Promise<VMI> {
    const [name, defined] = [vm.metadata?.name ?? '', defineVMI(vm, this.settings)];
    const vmi = await this.vmis.create({ ...defined, status: statusOf(defined) });
    this.known.set(name, { uid: vm.metadata?.uid ?? vmi.metadata?.uid, started: vm.spec.template.spec });
    if (!this.nodeNames.has(name)) this.nodeNames.set(name, hostnameOf(vmi));
    return vmi;
  }

  /** A merge patch of the VMI's status, which the VM's then follows. */
  async report(name: string, status: object): Promise<VMI> {
    const vmi = await this.vmis.patch(name, { status });
    await this.sync(name);
    return vmi;
  }

  /** Does nothing if that VMI has gone, even if it has a successor. */
  async edit({ metadata: { name = '', uid } = {} }: VMI, edit: (vmi: VMI) => unknown): Promise<void> {
    await this.vmis.update(name, (vmi) => vmi.metadata?.uid === uid && edit(vmi)).catch(ignoring(404));
    await this.sync(name);
  }

  /** Applies live updates to the VMI and writes the VM's status. In turns, so that an older status never wins. */
  sync(name: string): Promise<void> {
    const run = (): Promise<void> => this.reconcile(name).catch(ignoring(404));
    const turn = (this.turns.get(name) ?? Promise.resolve()).then(run, run);
    this.turns.set(name, turn);
    return turn;
  }

  private async reconcile(name: string): Promise<void> {
    const [vm, vmi] = await Promise.all([this.vms.get(name), this.vmis.find(name)]);
    const machine = this.known.get(name);
    const active = vmi !== undefined && !hasEnded(vmi) && !vmi.metadata?.deletionTimestamp;
    const restartRequired = active && machine !== undefined && needsRestart(vm, machine.started, this.settings);
    const wanted = constraintsOf(vm.spec.template.spec);
    const updatable = active && this.settings.rolloutStrategy === 'LiveUpdate' && !restartRequired && !isMigrating(vmi);
    if (updatable && !isDeepStrictEqual(wanted, constraintsOf(vmi.spec))) {
      await this.vmis.update(name, (latest) => (latest.spec = { ...latest.spec, ...wanted }));
    }
    if (active && dateEviction(vmi)) await this.vmis.update(name, dateEviction);
    const status = statusOfVM(vm, vmi, restartRequired);
    if (!isDeepStrictEqual(status, vm.status)) await this.vms.patchStatus(name, status);
  }
}
