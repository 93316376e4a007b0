import { ignoring } from '../client.ts';
import type { Guests } from '../guests.ts';
import type { KubernetesObject } from '../objects.ts';
import { VM_FINALIZER, VMI_FINALIZER } from './definition.ts';
import type { Machines } from './machines.ts';
import { hasEnded, notReady, setCondition } from './status.ts';
import type { VMI } from './types.ts';

export type FinalPhase = 'Succeeded' | 'Failed';

function dropFinalizers({ metadata = {} }: KubernetesObject): void {
  metadata.finalizers = metadata.finalizers?.filter((name) => name !== VM_FINALIZER && name !== VMI_FINALIZER);
}

/**
 * The steps by which a machine goes: `deleteVM` or `deleteVMI`, then `endGuest`, `removeVMI`, `removeVM` and
 * `loseNode`. A step whose object has gone does nothing.
 */
export class Shutdown {
  private readonly ownDeletions = new Set<string | undefined>();
  private readonly held = new Set<string>();

  constructor(
    private readonly machines: Machines,
    private readonly guests: Guests,
  ) {}

  /** Whether the deletion of this VM or VMI was the simulator's own. */
  began({ metadata }: KubernetesObject): boolean {
    return this.ownDeletions.has(metadata?.uid);
  }

  /** From now on, when someone else deletes this machine, it stays as after `deleteVMI` until the steps are called. */
  hold(name: string): void {
    this.held.add(name);
  }

  /** The VM is Terminating, and its VMI is as after `deleteVMI`. */
  async deleteVM(name: string): Promise<void> {
    const vm = await this.machines.vms.find(name);
    if (vm) this.ownDeletions.add(vm.metadata?.uid);
    await this.machines.vms.delete(name);
    await this.deleteVMI(name);
  }

  /** The VMI has a deletionTimestamp and is not Ready, but keeps its phase and addresses. */
  async deleteVMI(name: string): Promise<void> {
    const vmi = await this.machines.vmis.find(name);
    if (!vmi) return this.machines.sync(name);
    await this.delete(vmi);
    await this.terminate(vmi);
  }

  /** The VMI is in its final phase. Without `deleteVMI` before it, the guest has powered off or crashed. */
  async endGuest(name: string, phase: FinalPhase = 'Succeeded'): Promise<void> {
    const vmi = await this.machines.vmis.find(name);
    if (vmi) await this.end(vmi, phase);
  }

  /** The VMI is gone. Its VM is still there, and its Node may still read Ready. */
  async removeVMI(name: string): Promise<void> {
    const vmi = await this.machines.vmis.find(name);
    if (!vmi) return;
    await this.delete(vmi);
    await this.remove(vmi);
  }

  /** The VMI is gone at once, and its launcher Pod runs on until the test deletes it from `sim.launchers.pods`. */
  async forceDeleteVMI(name: string): Promise<void> {
    this.machines.launchers.abandon(await this.machines.vmis.get(name));
    await this.removeVMI(name);
  }

  /** A deleted VM is gone. */
  async removeVM(name: string): Promise<void> {
    await this.machines.vms
      .update(name, (vm) => vm.metadata?.deletionTimestamp && dropFinalizers(vm))
      .catch(ignoring(404));
  }

  /** The tenant notices that the kubelet is silent, which really takes about 45 s. */
  loseNode(name: string): Promise<void> {
    return this.guests.setReady(this.machines.nodeOf(name), false);
  }

  /** Carries out a deletion by someone else. The Node is left as it is, and no new VMI is made. */
  async follow(name: string): Promise<void> {
    const [vm, vmi] = await Promise.all([this.machines.vms.find(name), this.machines.vmis.find(name)]);
    const deleted = (object: KubernetesObject | undefined): boolean =>
      object?.metadata?.deletionTimestamp !== undefined && !this.began(object);
    if (vmi && (deleted(vm) || deleted(vmi))) {
      if (deleted(vm)) await this.delete(vmi);
      await this.terminate(vmi);
      if (this.held.has(name)) return;
      await this.end(vmi, 'Succeeded');
      await this.remove(vmi);
    }
    if (deleted(vm) && !this.held.has(name)) await this.removeVM(name);
  }

  private async delete({ metadata: { name = '', uid, deletionTimestamp } = {} }: VMI): Promise<void> {
    if (deletionTimestamp) return;
    this.ownDeletions.add(uid);
    await this.machines.vmis.delete(name, { preconditions: { uid } }).catch(ignoring(409));
  }

  private async remove(vmi: VMI): Promise<void> {
    await this.machines.launchers.remove(vmi);
    await this.machines.edit(vmi, dropFinalizers);
  }

  private async terminate(vmi: VMI): Promise<void> {
    await this.machines.launchers.terminate(vmi);
    await this.machines.edit(vmi, (latest) => setCondition(latest, notReady('PodTerminating')));
  }

  private async end(vmi: VMI, phase: FinalPhase): Promise<void> {
    await this.machines.launchers.end(vmi, phase);
    await this.machines.edit(vmi, (latest) => {
      if (hasEnded(latest)) return;
      latest.status = { ...latest.status, phase };
      setCondition(latest, notReady('PodTerminating'));
    });
  }
}
