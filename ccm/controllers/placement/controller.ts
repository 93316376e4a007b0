import { filter, map, NEVER, type Observable } from 'rxjs';
import { isFresh, wakeUps, type Changed } from '../../../informers/cache/view.ts';
import { mergeLasting } from '../../../informers/merge.ts';
import type { ClusterVm, ClusterVms } from '../../../providers/kubevirt/cluster-vms.ts';
import type { StoredHost } from '../../../providers/kubevirt/instances/hosts.ts';
import type { Vmi } from '../../../providers/kubevirt/instances/vmi.ts';
import type { LauncherPod } from '../../../providers/kubevirt/launcher-pod.ts';
import { isOver, type Migration, type Purpose } from '../../../providers/kubevirt/migration.ts';
import { isSameRecord } from '../../../providers/kubevirt/vm-records.ts';
import type { Controller, ReconcileContext } from '../../runtime/controller.ts';
import { AWAITING_FRESH_CACHES, done, waitingFor, type Outcome } from '../../runtime/outcome.ts';
import { ZONE, zoneOf } from '../../scheduling/topology.ts';
import { tenantNodes } from '../../state/nodes.ts';
import { tenantStranding } from '../../state/stranding.ts';
import { tenantTies } from '../../state/ties.ts';
import { tenantWorkloads } from '../../state/workload-caches.ts';
import type { SetGauge } from '../../telemetry/meter.ts';
import type { ControllerContext } from '../descriptor.ts';
import { failureDomainOf, hasUsedLeave } from './confinement.ts';
import { hostsAtHome, needOf, wasAimed, type ZoneNeed } from './home.ts';
import { isOpen } from './hosts.ts';
import { DELETE_AFTER, Tries } from './tries.ts';
import { UNPLACED, unplacedPods } from './unplaced.ts';

/** After this KubeVirt is asked to fail a target with no room, and if it does not, the migration is deleted. */
const NO_ROOM_AFTER = 10_000;
/** Longer than KubeVirt's pause between two evacuations. */
const NO_ROOM_LASTS = 900_000;
const RETURN_EVERY = 3_600_000;

/** Gives up on confined targets that find no room, on any replica. The leader records zones, and brings VMs home. */
export class PlacementController implements Controller {
  readonly wakeUps: Observable<Changed>;
  private readonly vms: ClusterVms;
  private readonly tries: Tries;
  /** VMs that are outside the zone recorded for them. */
  private readonly away = new Set<string>();
  /** The VM whose migration home is being made, which the cache does not show yet. */
  private starting?: string;

  constructor(private readonly context: ControllerContext) {
    const { cloud, clock, terms, use } = context;
    const { vms } = cloud;
    this.vms = vms;
    this.tries = new Tries(clock, vms);
    const onHost = ({ name }: StoredHost): string[] => [
      ...this.away,
      ...vms.vmis.by('host', name).map((vmi) => vmi.name),
    ];
    const workloads = use(tenantWorkloads);
    const loaded = workloads.trustChanges.pipe(filter(() => !workloads.loading));
    const others = mergeLasting(use(tenantStranding).changes, use(tenantNodes).cache.changes, vms.migrations.changes);
    this.wakeUps = mergeLasting(
      vms.changes,
      wakeUps(vms.launchers, ({ vmiName, migrationUID }) => (migrationUID && vms.vmis.get(vmiName) ? [vmiName] : [])),
      vms.hosts ? wakeUps(vms.hosts, onHost) : NEVER,
      others.pipe(map(() => [...this.away])),
      mergeLasting(terms, loaded).pipe(map(() => 'all' as const)),
    );
  }

  keys(): string[] {
    return this.vms.names();
  }

  measure(set: SetGauge): void {
    set(UNPLACED, unplacedPods(this.vms, this.context.cloud.time()).length);
  }

  async reconcile(name: string, ctx: ReconcileContext): Promise<Outcome> {
    const { vms, context } = this;
    if (!vms.fresh) return AWAITING_FRESH_CACHES;
    const vm = vms.get(name);
    this.away.delete(name);
    if (!vm || vm.vm?.deleting) {
      this.tries.forget(name);
      return done();
    }
    if (vm.vmi && hasUsedLeave(vm.vmi)) {
      await vms.removeLeave(vm.vmi, ctx.signal);
      return done();
    }
    const active = vms.migrationsOf(name).find((each) => !isOver(each));
    const target = active && vms.targetOf(active);
    if (active && target && !target.host && (target.placed === 'confined' || active.purpose !== undefined)) {
      return this.giveUp(vm, active, target, ctx);
    }
    const term = context.terms.value;
    // A fleet's first start has thousands of zones to record, which can wait behind the tenants that are starting.
    if (!vm.placement && context.use(tenantWorkloads).loading) return AWAITING_FRESH_CACHES;
    return term ? this.keepHome(vm, active, { ...ctx, signal: term }) : done();
  }

  private async giveUp(
    vm: ClusterVm,
    migration: Migration,
    target: LauncherPod,
    ctx: ReconcileContext,
  ): Promise<Outcome> {
    const { vms } = this;
    const now = this.context.cloud.time();
    const waited = now - target.createdAt;
    if (waited < NO_ROOM_AFTER) return waitingFor('room for a target', NO_ROOM_AFTER - waited);
    if (waited >= DELETE_AFTER) await vms.removeMigration(migration, ctx.signal);
    else if (!migration.timed) {
      await vms.timeOut(migration, ctx.signal);
      ctx.report({ log: ['Gave up on a migration that found no room', { vm: vm.name, migration: migration.name }] });
    }
    const [host = '', { noRoom }] = [vm.vmi?.host, vm.placement ?? {}];
    // Our own migrations have deadlines of their own.
    if (migration.purpose === undefined && (noRoom?.host !== host || noRoom.last < target.createdAt)) {
      const since = noRoom?.host === host ? noRoom.since : now;
      await vms.record(vm, { placement: { ...vm.placement, noRoom: { host, since, last: now } } }, ctx.signal);
    }
    return done(waited < DELETE_AFTER ? DELETE_AFTER - waited : undefined);
  }

  private async keepHome(vm: ClusterVm, active: Migration | undefined, ctx: ReconcileContext): Promise<Outcome> {
    const { vms, context } = this;
    const { vmi, placement: before = {} } = vm;
    const host = vms.hostOf(vm);
    if (!vmi || !host || vmi.power === 'stopped') return done();
    const [now, here, left] = [context.cloud.time(), zoneOf(host), before.zone];
    const need = left === undefined || left === here || wasAimed(vm, left, vms) ? 'no' : this.needOf(vm, left);
    const returning = active?.purpose === 'home' && vms.targetOf(active)?.host !== undefined;
    const { noRoom, returnedAt = -Infinity } = before;
    const noRoomEnds = noRoom?.host !== host.name ? 0 : vmi.eviction ? Infinity : noRoom.last + NO_ROOM_LASTS;
    const placement = {
      zone: need === 'no' ? here : left,
      returnedAt: now - returnedAt < RETURN_EVERY ? returnedAt : returning ? now : undefined,
      noRoom: now < noRoomEnds ? noRoom : undefined,
    };
    if (need === 'no') this.tries.forget(vm.name);
    else this.away.add(vm.name);
    if (!isSameRecord(placement, before)) {
      await vms.record(vm, { placement }, ctx.signal);
      return done();
    }
    const ended = vms.migrationsOf(vm.name).filter((each) => each.purpose === 'home' && isOver(each));
    for (const migration of ended) await vms.removeMigration(migration, ctx.signal);
    if (need === 'yes' && left !== undefined && !active) return this.returnHome(vm, vmi, left, ctx);
    return done(placement.noRoom && noRoomEnds < Infinity ? noRoomEnds - now : undefined);
  }

  private needOf(vm: ClusterVm, zone: string): ZoneNeed {
    const { use } = this.context;
    return failureDomainOf(vm.name, this.vms) === zone
      ? 'yes'
      : needOf(vm, zone, use(tenantTies), use(tenantStranding));
  }

  private async returnHome(vm: ClusterVm, vmi: Vmi, zone: string, ctx: ReconcileContext): Promise<Outcome> {
    const { vms, tries, context } = this;
    const canMove = vmi.migratable && vmi.power === 'running' && !vmi.deleting && !vm.hold && isFresh(vms.migrations);
    if (!context.settings.config.placement.returnHome || !canMove) return done();
    const early = (vm.placement?.returnedAt ?? -Infinity) + RETURN_EVERY - context.cloud.time();
    if (early > 0) return waitingFor('an hour since its last return', early);
    if (this.starting !== undefined || hasMigrationFor('home', vms)) return waitingFor("another VM's return");
    const open = hostsAtHome(vm, zone, vms, context.use(tenantTies)).filter(isOpen);
    const wait = tries.waitFor(vm.name, open);
    // What ties it where it is may end without a word.
    if (open.length === 0 || wait > 0) return waitingFor('room in its zone', wait || 30_000);
    tries.tried(vm.name, open);
    this.starting = vm.name;
    try {
      await vms.migrate(vmi, 'home', { [ZONE[0]]: zone }, ctx.signal);
    } finally {
      this.starting = undefined;
    }
    ctx.report({ log: ['Migrating a VM back to its zone', { vm: vm.name, zone }] });
    return done();
  }
}

/** Whether one of the cluster's VMs has such a migration under way. */
const hasMigrationFor = (purpose: Purpose, vms: ClusterVms): boolean =>
  vms.migrations.by('purpose', purpose).some((each) => !isOver(each) && vms.vmis.get(each.vmiName));
