import type { Guests } from '../guests.ts';
import { bindingOf, mainNetworkOf, migratability } from './definition.ts';
import { named, nameless } from './interfaces.ts';
import type { Machines } from './machines.ts';
import { notReady, ready } from './status.ts';
import type { Interface, VM, VMI, VMIStatus } from './types.ts';

export interface Placement {
  /** Without one the VMI stays in the phase Scheduling, until `place`. */
  host?: string;
  /** Of the main network. One IPv4 address is allocated if left out. */
  ips?: string[];
  /** The whole of status.interfaces, instead of `ips`. */
  interfaces?: Interface[];
  /** The launcher Pod's, where they are not what the VMI reports for the pod network. */
  podIPs?: string[];
}

/** Link-local addresses, and the guest's side of a masquerade. */
const INSIDE_GUEST = /^(fe80:|10\.0\.2\.|fd10:0:2:)/;

/** What a VMI reports when all is well. */
export const interfacesOf = (vmi: VMI, ips: string[]): Interface[] =>
  (bindingOf(vmi) === 'sriov' ? nameless : named)(ips, mainNetworkOf(vmi)?.name);

/** The steps by which a machine starts: `recreate`, `schedule`, `run`, `bootGuest`. */
export class Startup {
  constructor(
    private readonly machines: Machines,
    private readonly guests: Guests,
  ) {}

  /** Takes a new VMI through Pending to Scheduling. */
  async create(vm: VM): Promise<VMI> {
    const vmi = await this.machines.createVMI(vm, () => ({ phase: 'Pending', conditions: [notReady('PodNotExists')] }));
    await this.machines.launchers.create(vmi);
    const scheduling = { phase: 'Scheduling', conditions: [notReady('GuestNotRunning')] };
    return this.machines.report(vm.metadata?.name ?? '', scheduling);
  }

  /** Makes a Running VMI in one write, and leaves the VM without a status. */
  async createRunning(vm: VM, placement: Placement): Promise<VMI> {
    const { host } = placement;
    const vmi = await this.machines.createVMI(vm, (defined) => ({
      ...this.running(defined, placement),
      nodeName: host,
    }));
    await this.machines.launchers.create(vmi, host);
    await this.runLauncher(vmi, placement);
    return vmi;
  }

  /** Gives a VM without a VMI a new one, in the phase Scheduling. The Node still shows the old guest. */
  async recreate(name: string): Promise<VMI> {
    const { vms } = this.machines;
    const vm = await vms.get(name);
    await this.guests.ageHeartbeat(this.machines.nodeOf(name));
    const halted = vm.spec.runStrategy === 'Halted';
    return this.create(halted ? await vms.patch(name, { spec: { runStrategy: 'Always' } }) : vm);
  }

  /** Scheduled: the VMI has a host, and no guest yet. */
  async schedule(name: string, host: string): Promise<VMI> {
    await this.machines.launchers.bind(await this.machines.vmis.get(name), host);
    return this.machines.vmis.patch(name, { status: { phase: 'Scheduled', nodeName: host } });
  }

  /** Running and Ready. The kubelet has not reported yet. */
  async run(name: string, placement: Omit<Placement, 'host'> = {}): Promise<VMI> {
    const vmi = await this.machines.vmis.get(name);
    const status = this.running(vmi, placement);
    await this.runLauncher({ ...vmi, status }, placement);
    return this.machines.report(name, status);
  }

  /** The kubelet reports, with a new bootID and heartbeat. */
  bootGuest(name: string, { ready = true } = {}): Promise<void> {
    return this.guests.boot(this.machines.nodeOf(name), ready);
  }

  /** A launcher whose guest is not on the pod network still has an address there, from a range of its own. */
  private runLauncher(vmi: VMI, { podIPs }: Placement): Promise<void> {
    const network = vmi.spec?.networks?.find(({ pod }) => pod);
    const reported = network && vmi.status?.interfaces?.find(({ name }) => name === network.name)?.ipAddresses;
    const own = reported?.filter((ip) => !INSIDE_GUEST.test(ip)) ?? [];
    return this.machines.launchers.run(vmi, podIPs ?? (own.length > 0 ? own : [this.machines.spareIP()]));
  }

  private running(vmi: VMI, { ips, interfaces }: Placement): VMIStatus {
    return {
      phase: 'Running',
      conditions: [ready(), migratability(vmi)],
      interfaces: interfaces ?? interfacesOf(vmi, ips ?? [this.machines.nextIP()]),
    };
  }
}
