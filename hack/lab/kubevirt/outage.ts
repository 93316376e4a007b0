import type { Guests } from '../guests.ts';
import type { Hosts } from '../hosts.ts';
import type { Machines } from './machines.ts';
import { hasEnded, notReady, setCondition } from './status.ts';
import type { VMI } from './types.ts';

/**
 * The steps by which a host is lost: `loseHost`, `unreadyVMIs`, `failVMIs`. They are the same whether it is dead or
 * only cut off, with its guests still running. `loseNodes` can come at any point, or for a cut-off host never.
 * Launcher Pods stay behind, Running and Terminating, until `removePods`.
 */
export class Outage {
  constructor(
    private readonly machines: Machines,
    private readonly hosts: Hosts,
    private readonly guests: Guests,
  ) {}

  /** The host is NotReady. Its VMIs still read Running and Ready. */
  loseHost(host: string): Promise<void> {
    return this.hosts.setReady(host, false);
  }

  /** The tenant's Nodes on that host are NotReady. */
  async loseNodes(host: string): Promise<void> {
    for (const { metadata: { name = '' } = {} } of await this.machines.on(host)) {
      await this.guests.setReady(this.machines.nodeOf(name), false);
    }
  }

  /** Its VMIs are Running, and not Ready. */
  async unreadyVMIs(host: string): Promise<void> {
    for (const vmi of await this.machines.on(host)) await this.machines.launchers.unready(vmi);
    await this.editAll(host, (vmi) => setCondition(vmi, notReady()));
  }

  /** Its VMIs are Failed. */
  async failVMIs(host: string): Promise<void> {
    for (const vmi of await this.machines.on(host)) {
      await this.machines.launchers.terminate(vmi);
      this.machines.launchers.abandon(vmi);
    }
    await this.editAll(host, (vmi) => {
      vmi.status = { ...vmi.status, phase: 'Failed' };
      setCondition(vmi, notReady('PodNotExists'));
    });
  }

  /** Its Pods go, as when its kubelet is back, or someone force-deletes them while their guests may still run. */
  removePods(host: string): Promise<void> {
    return this.machines.launchers.pods.wipe({ fieldSelector: `spec.nodeName=${host}` });
  }

  private async editAll(host: string, edit: (vmi: VMI) => void): Promise<void> {
    const vmis = (await this.machines.on(host)).filter((vmi) => !hasEnded(vmi));
    await Promise.all(vmis.map((vmi) => this.machines.edit(vmi, edit)));
  }
}
