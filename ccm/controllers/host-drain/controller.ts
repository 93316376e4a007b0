import { isDeepStrictEqual } from 'node:util';
import { map, type Observable } from 'rxjs';
import { hasCode } from '../../../informers/api/errors.ts';
import { isFresh, wakeUps, type Changed } from '../../../informers/cache/view.ts';
import { mergeLasting } from '../../../informers/merge.ts';
import type { ClusterVms } from '../../../providers/kubevirt/cluster-vms.ts';
import type { Vmi } from '../../../providers/kubevirt/instances/vmi.ts';
import { isOver, type Migration } from '../../../providers/kubevirt/migration.ts';
import { isSameRecord, type Hold } from '../../../providers/kubevirt/vm-records.ts';
import type { Controller, ReconcileContext } from '../../runtime/controller.ts';
import { done, waitingFor, type Outcome } from '../../runtime/outcome.ts';
import { tenantNodes } from '../../state/nodes.ts';
import { tenantTies, type Ties } from '../../state/ties.ts';
import type { ControllerContext } from '../descriptor.ts';
import { hasUsedLeave } from '../placement/confinement.ts';
import { DELETE_AFTER, Tries } from '../placement/tries.ts';
import { isStillThere, protects, waitingHold, type Held } from './hold.ts';
import { endFor, tenantHolds, type Holds } from './holds.ts';
import { planHold, READY } from './plan.ts';

/** One key for all of a tenant's holds, so that turns are given one after another. */
const HOLDS = 'holds';
/** Before the name of a VMI whose annotation is to be removed. Placement does that too, but may be off. */
const LEAVE = 'leave/';
/** Pods, budgets and hosts are not followed one by one: while there is a hold, they are looked at this often. */
const RECHECK = 1000;
/** A tenant can change what is awaited at will, so new words alone are recorded no more often than this. */
const REWORD_EVERY = 2000;

/** Ends holds and undoes what they began, on any replica. The leader gives turns, and migrates tied VMs. */
export class HostDrainController implements Controller {
  readonly wakeUps: Observable<Changed>;
  private readonly vms: ClusterVms;
  private readonly holds: Holds;
  private readonly ties?: Ties;
  private readonly tries: Tries;
  private readonly wordedAt = new Map<string, number>();

  constructor(private readonly context: ControllerContext) {
    const { cloud, clock, settings, terms, use } = context;
    this.vms = cloud.vms;
    this.holds = use(tenantHolds);
    this.ties = protects(settings) ? use(tenantTies) : undefined;
    this.tries = new Tries(clock, this.vms);
    const changes = mergeLasting(
      this.holds.changes,
      this.vms.migrations.changes,
      use(tenantNodes).cache.changes,
      terms,
    );
    this.wakeUps = mergeLasting(
      changes.pipe(map(() => [HOLDS])),
      wakeUps<Vmi>(this.vms.vmis, (vmi) => this.leaveKeys(vmi)),
    );
  }

  keys(): string[] {
    return [HOLDS, ...this.vms.vmis.values().flatMap((vmi) => this.leaveKeys(vmi))];
  }

  concerns(key: string): boolean {
    return key !== HOLDS || this.holds.all.length > 0 || this.migrations.length > 0;
  }

  async reconcile(key: string, ctx: ReconcileContext): Promise<Outcome> {
    const { vms, context } = this;
    const term = context.terms.value;
    const failures: unknown[] = [];
    // One VM that cannot be written holds up no other.
    const attempt = (work: Promise<void>): Promise<unknown> => work.catch((error: unknown) => failures.push(error));
    if (!isFresh(vms.vms) || !isFresh(vms.vmis)) return waitingFor('a cache is not fresh', RECHECK);
    if (key !== HOLDS) return this.removeLeave(key.slice(LEAVE.length), ctx);
    for (const held of this.holds.all) if (!this.isLive(held)) await attempt(this.end(held, ctx));
    for (const migration of this.migrations) {
      const hold = vms.get(migration.vmiName)?.hold;
      // One that has its target is left to finish, unless the drain was called off.
      const isWanted = hold
        ? hold.releasedAt === undefined || vms.targetOf(migration)?.host
        : this.hasArrived(migration);
      if (isOver(migration) || !isWanted || this.foundNoRoom(migration))
        await attempt(vms.removeMigration(migration, ctx.signal));
    }
    // The last leader knew more than one that is still starting.
    for (const { name } of term && vms.fresh && !this.ties?.workloads.starting ? this.live : [])
      await attempt(this.advance(name, { ...ctx, signal: term ?? ctx.signal }));
    const failure = failures.find((error) => !hasCode(error, 404, 409));
    return failure ? { kind: 'failed', error: failure } : done(this.concerns(HOLDS) ? RECHECK : undefined);
  }

  private get migrations(): Migration[] {
    const { migrations, vms, vmis } = this.vms;
    return migrations.by('purpose', 'drain').filter(({ vmiName }) => vmis.get(vmiName) ?? vms.get(vmiName));
  }

  /** Oldest first. */
  private get live(): Held[] {
    return this.holds.all.filter((held) => this.isLive(held)).sort((a, b) => a.hold.since - b.hold.since);
  }

  private isLive(held: Held): boolean {
    return this.ties !== undefined && endFor(held, this.vms, this.ties) > this.context.cloud.time();
  }

  private hasArrived(migration: Migration): boolean {
    return this.vms.targetOf(migration)?.host === this.vms.vmis.get(migration.vmiName)?.host;
  }

  private foundNoRoom(migration: Migration): boolean {
    const target = this.vms.targetOf(migration);
    return target !== undefined && !target.host && this.context.cloud.time() - target.createdAt >= DELETE_AFTER;
  }

  private leaveKeys(vmi: Vmi): string[] {
    return this.ties && hasUsedLeave(vmi) ? [LEAVE + vmi.name] : [];
  }

  private async removeLeave(name: string, ctx: ReconcileContext): Promise<Outcome> {
    const vmi = this.vms.vmis.get(name);
    if (vmi && hasUsedLeave(vmi)) await this.vms.removeLeave(vmi, ctx.signal);
    return done();
  }

  private async end(held: Held, ctx: ReconcileContext): Promise<void> {
    await this.vms.record(held, { hold: undefined }, ctx.signal);
    this.tries.forget(held.name);
    this.wordedAt.delete(held.name);
    ctx.report({ log: ['A hold has ended', { vm: held.name, host: held.hold.host }] });
  }

  private async advance(name: string, ctx: ReconcileContext): Promise<void> {
    const { vms, ties, tries, context } = this;
    const { clock, cloud, settings } = context;
    const holds = this.live;
    const held = holds.find((each) => each.name === name);
    if (!held?.vmi || !isStillThere(held) || held.hold.releasedAt !== undefined) return;
    const { hold, vmi } = held;
    // With nothing to wait for it keeps its record, or a tenant could get a new deadline between two requests.
    const plan = planHold(held, vmi, { cluster: { settings, vms }, ties, holds }) ?? READY;
    const node = ties?.nodeOf(held);
    const next = waitingHold({ ...hold, node: node?.name, bootID: node?.bootID }, plan, cloud.time());
    const matters = ({ turn, futileSince, reason }: Hold): unknown => [
      turn,
      futileSince === undefined,
      reason === 'Ready',
    ];
    const mayReword = clock.now() - (this.wordedAt.get(name) ?? -Infinity) >= REWORD_EVERY;
    if (!isSameRecord(next, hold) && (mayReword || !isDeepStrictEqual(matters(next), matters(hold)))) {
      this.wordedAt.set(name, clock.now());
      await vms.record(held, { hold: next }, ctx.signal);
    }
    // One target at a time may be waiting for room.
    const isWaiting = this.migrations.some((each) => !isOver(each) && !vms.targetOf(each)?.host);
    const { migrate } = plan;
    if (!migrate || tries.waitFor(name, migrate.open) > 0) return;
    if (migrate.open.length === 0 || isWaiting || !isFresh(vms.migrations)) return;
    tries.tried(name, migrate.open);
    await vms.migrate(vmi, 'drain', migrate.selector, ctx.signal);
    ctx.report({ log: ['Migrating a VM within its zone', { vm: name }] });
  }
}
