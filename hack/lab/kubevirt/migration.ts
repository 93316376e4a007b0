import { randomUUID } from 'node:crypto';
import type { Machines } from './machines.ts';
import { holds, timestamp } from './status.ts';
import type { VMI } from './types.ts';

/** The steps of a live migration: `begin`, then `switchHost` and `complete`, or `fail`. A new address comes after. */
export class Migration {
  constructor(private readonly machines: Machines) {}

  /** The target is named, and the guest is still on its source. `podIPs` are the target Pod's, if they differ. */
  async begin(name: string, to: string, podIPs?: string[]): Promise<VMI> {
    const vmi = await this.machines.vmis.get(name);
    if (!holds(vmi, 'LiveMigratable')) throw new Error(`The VMI ${name} is not LiveMigratable`);
    const route = { migrationUid: randomUUID(), sourceNode: vmi.status?.nodeName, targetNode: to };
    await this.machines.launchers.addTarget(vmi, route.migrationUid, to, podIPs);
    const progress = { startTimestamp: timestamp(), endTimestamp: null, completed: null, failed: null };
    return this.machines.report(name, { migrationState: { ...route, ...progress } });
  }

  /** The guest is on the target, and its evacuation is over. One request, so that a benchmark can time from it. */
  switchHost(name: string, to: string): Promise<VMI> {
    const status = { nodeName: to, evacuationNodeName: null, migrationState: { endTimestamp: timestamp() } };
    return this.machines.vmis.patch(name, { status });
  }

  /** The source Pod finishes. */
  async complete(name: string): Promise<VMI> {
    const vmi = await this.machines.report(name, { migrationState: { completed: true } });
    await this.machines.launchers.endMigration(vmi, true);
    return vmi;
  }

  /** It reads as completed too. The target stays named, and so does evacuationNodeName. */
  async fail(name: string): Promise<VMI> {
    const migrationState = { endTimestamp: timestamp(), completed: true, failed: true };
    const vmi = await this.machines.report(name, { migrationState });
    await this.machines.launchers.endMigration(vmi, false);
    return vmi;
  }
}
