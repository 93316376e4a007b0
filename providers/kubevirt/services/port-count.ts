import { Subject } from 'rxjs';
import type { View } from '../../../informers/cache/view.ts';
import { subscribeUntil } from '../../../informers/until.ts';
import type { InfraService } from './infra-service.ts';

/** Holds a tenant's infra Services to `maxPorts`, since each port takes a node port of the infra cluster. */
export class PortCount {
  /** Fires when ports are given up after a Service found no room. */
  readonly freed = new Subject<void>();
  private total = 0;
  /** The ports of writes in flight, by Service. */
  private readonly reserved = new Map<string, number>();
  private refused = false;
  /** A Service found no room only because of a write in flight. */
  private crowdedOut = false;

  constructor(
    private readonly services: View<InfraService>,
    private readonly most: number,
    signal: AbortSignal,
  ) {
    for (const { ports } of services.values()) this.total += ports.length;
    subscribeUntil(signal, services.changes, ({ before, after }) => {
      const growth = (after?.ports.length ?? 0) - (before?.ports.length ?? 0);
      this.total += growth;
      if (growth < 0) this.wake();
    });
  }

  /** Ports that a Service has already always fit. */
  fits(name: string, ports: number): boolean {
    const growth = this.growthOf(name, ports);
    if (growth === 0) return true;
    let taken = this.total;
    for (const [other, count] of this.reserved) if (other !== name) taken += this.growthOf(other, count);
    if (taken + growth <= this.most) return true;
    this.refused = true;
    this.crowdedOut ||= this.total + growth <= this.most;
    return false;
  }

  /** Counts these ports as taken while `write` runs, so that Services made at the same time cannot share them. */
  async reserve(name: string, ports: number, write: () => Promise<void>): Promise<void> {
    this.reserved.set(name, ports);
    try {
      await write();
    } catch (error) {
      if (this.crowdedOut) this.wake();
      throw error;
    } finally {
      this.reserved.delete(name);
    }
  }

  private growthOf(name: string, ports: number): number {
    return Math.max(0, ports - (this.services.get(name)?.ports.length ?? 0));
  }

  private wake(): void {
    if (!this.refused) return;
    this.refused = this.crowdedOut = false;
    this.freed.next();
  }
}
