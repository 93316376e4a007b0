import { map, NEVER, type Observable } from 'rxjs';
import { Contests } from '../../../informers/cache/contests.ts';
import { isFresh, type Changed } from '../../../informers/cache/view.ts';
import { mergeLasting } from '../../../informers/merge.ts';
import type { ZonePreference } from '../../../providers/kubevirt/kept-zones/affinity.ts';
import type { KeptMachine, KeptZones } from '../../../providers/kubevirt/kept-zones/kept-zones.ts';
import type { Controller, ReconcileContext } from '../../runtime/controller.ts';
import { AWAITING_FRESH_CACHES, done, waitingFor, type Outcome } from '../../runtime/outcome.ts';
import { ZONE } from '../../scheduling/topology.ts';
import { tenantNodes, type Nodes } from '../../state/nodes.ts';
import { tenantStranding, type Stranding } from '../../state/stranding.ts';
import { gauge, type SetGauge } from '../../telemetry/meter.ts';
import type { ControllerContext } from '../descriptor.ts';
import { isAsWanted, keptZoneOf, wantedPreference, zoneOfHost } from './plan.ts';

export const CONTESTED_VMS = gauge(
  'kubevirt_ccm_keep_zone_contested_vms',
  'VMs that are left alone because something keeps undoing the change to their affinity.',
);

const UNDONE = {
  reason: 'KeepZoneUndone',
  message:
    "Something keeps undoing the change to this VM's zone affinity, as a GitOps tool would, so it is no longer made. Have that tool ignore the affinity, then restart the controller.",
};

/** The key for all machines at once, where they are not cached. No machine can have this name. */
const ALL = '*';
/** How long the server's word on whether we may patch VMs stands. */
const RIGHT_RECHECK = 60_000;
/** A GitOps tool may come round only every few minutes or hours. */
const PATIENCE = { rounds: 3, truce: 24 * 3_600_000 };

/** Has each VM prefer its zone; with `keepZone: never`, takes that away again. */
export class KeepZoneController implements Controller {
  readonly wakeUps: Observable<Changed>;
  private readonly machines: KeptZones;
  private readonly nodes: Nodes;
  private readonly stranding: Stranding;
  private readonly prefers: boolean;
  private readonly contests: Contests;
  /** The UIDs, by name, of machines that are left alone for the rest of the term. */
  private readonly contested = new Map<string, string>();
  /** Machines that are outside the zone kept for them. */
  private readonly away = new Set<string>();
  private right?: { at: number; allowed: Promise<boolean> };
  private toldOfRight = false;

  constructor(private readonly context: ControllerContext) {
    this.machines = context.cloud.keptZones;
    this.nodes = context.use(tenantNodes);
    this.stranding = context.use(tenantStranding);
    this.prefers = context.settings.config.topology.keepZone === 'prefer';
    this.contests = new Contests(context.clock, PATIENCE);
    const inTenant = mergeLasting(this.stranding.changes, this.nodes.cache.changes, this.nodes.cache.freshnesses);
    const moves = mergeLasting(this.nodes.instances.changes, inTenant.pipe(map(() => [...this.away])));
    this.wakeUps = mergeLasting(this.machines.changes, this.prefers ? moves : NEVER);
  }

  keys(): string[] {
    return this.machines.cached ? this.machines.names() : [ALL];
  }

  concerns(name: string): boolean {
    if (name === ALL || this.contested.has(name) || this.away.has(name)) return true;
    const machine = this.machines.get(name);
    return (
      typeof machine === 'object' &&
      machine.ours &&
      (this.prefers || machine.holdsTerms || keptZoneOf(machine) !== undefined)
    );
  }

  measure(set: SetGauge): void {
    if (this.prefers || this.contested.size > 0) set(CONTESTED_VMS, this.contested.size);
  }

  async reconcile(name: string, ctx: ReconcileContext): Promise<Outcome> {
    if (name === ALL) return this.releaseAll(ctx);
    const machine = this.machines.get(name);
    if (machine === 'unknown') return AWAITING_FRESH_CACHES;
    this.away.delete(name);
    if (!machine?.ours) return this.settled(name, ctx);
    if (!this.prefers) return this.make(machine, undefined, ctx);
    if (machine.applied) return this.make(machine, machine.preference, ctx);
    // A machine that is on no host keeps what it has, and so starts again in its zone.
    const lookup = machine.placed && this.nodes.instances.host(machine.placed.host);
    if (lookup?.state !== 'known' || lookup.stale) {
      return machine.holdsTerms ? this.make(machine, machine.preference, ctx) : waitingFor('its host');
    }
    const wanted = wantedPreference(machine, lookup.host, (zone) => this.isMissed(machine, zone));
    if (wanted?.zone !== zoneOfHost(lookup.host)?.zone) this.away.add(name);
    return this.make(machine, wanted, ctx);
  }

  /** Only a clear no lets go of a zone. While a Node still has it as its label, nothing there shows as stranded. */
  private isMissed(machine: KeptMachine, zone: string): boolean {
    if (!isFresh(this.nodes.cache)) return true;
    const nodes = this.nodes.behind(machine.name, machine.placed);
    const isNeeded = (node: string): boolean => this.stranding.needsZone(node, zone) !== 'no';
    // Until its Node registers again, a volume that fits no Node still asks for the zone.
    if (nodes.length === 0) return isNeeded(machine.name);
    return nodes.some(({ name, labels }) => ZONE.some((key) => labels[key] === zone) || isNeeded(name));
  }

  private async make(
    machine: KeptMachine,
    wanted: ZonePreference | undefined,
    ctx: ReconcileContext,
  ): Promise<Outcome> {
    const { name, uid } = machine;
    if (isAsWanted(machine, wanted)) return this.settled(name, ctx);
    // Giving up our hold on the terms is never left undone, since it would break their owner's apply.
    const isContested = this.contested.get(name) === uid || this.contests.pause(uid, [wanted?.zone]) > 0;
    if (isContested && !machine.holdsTerms) {
      if (!this.contested.has(name))
        this.context.log.warn("Something keeps undoing a VM's zone affinity", { vm: name });
      this.contested.set(name, uid);
      const [node] = this.nodes.behind(machine.name, machine.placed);
      if (node) ctx.warn(node, [UNDONE]);
      return done();
    }
    if (!(await this.mayPatch())) {
      if (!this.toldOfRight) this.context.log.warn('No permission to change the zone affinity of VMs', { vm: name });
      this.toldOfRight = true;
      return waitingFor('the right to patch VMs', RIGHT_RECHECK);
    }
    await this.write(name, wanted, ctx, () => this.contests.wrote(uid, [wanted?.zone]));
    return done();
  }

  private settled(name: string, ctx: ReconcileContext): Outcome {
    this.contested.delete(name);
    ctx.clearWarnings();
    return done();
  }

  /** Roles that cannot patch VMs may not be able to list them either. */
  private async releaseAll(ctx: ReconcileContext): Promise<Outcome> {
    if (this.context.settings.clusterName === undefined || !(await this.mayPatch())) return done();
    for (const { name, ours } of await this.machines.list(ctx.signal)) if (ours) await this.write(name, undefined, ctx);
    return done();
  }

  private async write(
    vm: string,
    wanted: ZonePreference | undefined,
    ctx: ReconcileContext,
    remember?: () => void,
  ): Promise<void> {
    if (!(await this.machines.write(vm, wanted, ctx.signal))) return;
    const message = wanted ? 'Set the zone that a VM prefers' : "Removed a VM's zone affinity";
    ctx.report({ log: [message, { vm, zone: wanted?.zone }], remember });
  }

  /** One question stands for all machines, where each would otherwise be refused again and again. */
  private async mayPatch(): Promise<boolean> {
    const { clock, signal } = this.context;
    if (!this.right || clock.now() - this.right.at >= RIGHT_RECHECK) {
      this.right = { at: clock.now(), allowed: this.machines.mayWrite(signal) };
    }
    try {
      return await this.right.allowed;
    } catch (error) {
      this.right = undefined;
      throw error;
    }
  }
}
