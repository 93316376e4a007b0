import { Drain } from '../../lab/drain.ts';
import { zoneOfHost, type Platform } from '../../lab/platform.ts';
import { hasFinished } from '../../lab/virt/machine.ts';

export const ROOM = 12;

/** Whoever looks after the hosts: drains them with the real kubectl, and knows which have room. */
export class Operator {
  readonly drains = new Map<string, Drain>();
  readonly cordoned = new Set<string>();
  readonly counts = { ended: 0, held: 0, calledOff: 0, repeated: 0 };
  private readonly room = new Map<string, number>();

  constructor(private readonly platform: Platform) {}

  get open(): string[] {
    return this.platform.hosts.filter((host) => !this.cordoned.has(host));
  }

  /** Cordoned, and not being drained. */
  get resting(): string[] {
    return [...this.cordoned].filter((host) => !this.drains.has(host));
  }

  hostsIn(zone: string): string[] {
    return this.platform.hosts.filter((host) => zoneOfHost(host) === zone);
  }

  launchersOn(host: string): number {
    const pods = this.platform.kubevirt.machines.flatMap(({ allPods }) => allPods);
    return pods.filter((pod) => pod.spec?.nodeName === host && !hasFinished(pod)).length;
  }

  hasRoom(zone: string): boolean {
    const fits = (host: string): boolean => this.launchersOn(host) < (this.room.get(host) ?? ROOM);
    return this.hostsIn(zone).some((host) => !this.cordoned.has(host) && fits(host));
  }

  /** Leaves the zone's hosts room for just the VMs that they have. */
  async fill(zone: string): Promise<void> {
    for (const host of this.hostsIn(zone)) await this.setRoom(host, this.launchersOn(host));
  }

  async free(zone: string): Promise<void> {
    for (const host of this.hostsIn(zone)) await this.setRoom(host, ROOM);
  }

  async cordon(host: string): Promise<void> {
    this.cordoned.add(host);
    await this.platform.kubevirt.hosts.cordon(host);
  }

  async uncordon(host: string): Promise<void> {
    await this.platform.kubevirt.hosts.uncordon(host);
    this.cordoned.delete(host);
  }

  async drain(host: string): Promise<void> {
    await this.cordon(host);
    this.drains.set(host, await Drain.start(this.platform.lab, host));
  }

  async callOff(host: string): Promise<void> {
    await this.drains.get(host)?.process.kill();
    this.drains.delete(host);
    this.counts.calledOff++;
    await this.uncordon(host);
  }

  /** Notes the drains that have ended. kubectl gives up if a replica dies under its request, and is then run again. */
  async look(): Promise<void> {
    for (const [host, { process, output }] of this.drains) {
      if (process.running) continue;
      this.drains.delete(host);
      if (process.exit?.code === 0) {
        this.counts.ended++;
        if (output.includes('is held')) this.counts.held++;
      } else if (output.includes('failed calling webhook "evictions.ccm.kubevirt.io"')) {
        this.counts.repeated++;
        await this.drain(host);
      } else throw new Error(`The drain of ${host} failed:\n${output}`);
    }
  }

  private async setRoom(host: string, room: number): Promise<void> {
    await this.platform.kubevirt.hosts.edit(host, { room });
    this.room.set(host, room);
  }
}
