// A VirtualMachineInstanceMigration's life, as virt-controller and the two hosts' virt-handlers write it.
import { inPhase, NODE_NAME } from '../kubevirt/launcher.ts';
import { timestamp } from '../kubevirt/status.ts';
import type { VMI, VMIMigration } from '../kubevirt/types.ts';
import type { V1Pod } from '../objects.ts';
import { isReady } from '../pods.ts';
import { backoffOf } from './evacuation.ts';
import { targetPod } from './launcher.ts';
import { hasFinished, type Machine } from './machine.ts';
import { interfacesIn } from './vmi.ts';

const FINALIZER = 'kubevirt.io/migrationJobFinalize';
const VMI_NAME = 'kubevirt.io/vmi-name';
const TARGET_NODE = 'kubevirt.io/migrationTargetNodeName';
const UNSCHEDULABLE_TIMEOUT = 'kubevirt.io/migrationUnschedulablePodTimeoutSeconds';
const FINISHED_KEPT = 5;

type MigrationState = NonNullable<VMI['status']>['migrationState'];

/** The VMI's record, once this migration has been handed to the hosts. */
function stateOf({ vmi }: Machine, { metadata }: VMIMigration): MigrationState {
  const state = vmi?.status?.migrationState;
  return state?.migrationUid === metadata?.uid ? state : undefined;
}

async function enter(machine: Machine, migration: VMIMigration, phase: string): Promise<void> {
  const earlier = migration.status?.phaseTransitionTimestamps ?? [];
  const phaseTransitionTimestamps = [...earlier, { phase, phaseTransitionTimestamp: timestamp() }];
  const migrationState = hasFinished({ status: { phase } }) ? stateOf(machine, migration) : undefined;
  await machine.state.migrations.patchStatus(migration, { phase, phaseTransitionTimestamps, migrationState });
}

/** One that fails before its target runs leaves no trace on the VMI. */
async function fail(machine: Machine, migration: VMIMigration): Promise<void> {
  const { state, vmi } = machine;
  const [target, handedOver] = [machine.targetOf(migration), stateOf(machine, migration)];
  if (vmi && handedOver) {
    const aborted = migration.metadata?.deletionTimestamp && { abortRequested: true, abortStatus: 'Succeeded' };
    const migrationState = { endTimestamp: timestamp(), completed: true, failed: true, ...aborted };
    await state.vmis.patch(vmi, { metadata: { labels: { [TARGET_NODE]: null } }, status: { migrationState } });
  }
  if (target && !hasFinished(target)) {
    await (handedOver ? state.pods.patchStatus(target, inPhase('Failed')) : state.pods.delete(target));
  }
  await enter(machine, migration, 'Failed');
}

function takeSlot(machine: Machine, host: string | undefined): boolean {
  const { slots, settings } = machine.state;
  const others = [...slots].filter(([holder]) => holder !== machine).map(([, source]) => source);
  const fromHost = others.filter((source) => source === host);
  const free = others.length < settings.migrationsPerCluster && fromHost.length < settings.migrationsPerHost;
  if (free) slots.set(machine, host);
  machine.waiting ||= !free;
  return free;
}

async function createTarget(machine: Machine, migration: VMIMigration, vmi: VMI): Promise<void> {
  const { state, launcher } = machine;
  const host = state.hosts.get(vmi.status?.nodeName);
  if (!host || !launcher || vmi.status?.phase !== 'Running' || vmi.metadata?.deletionTimestamp) return;
  if (!machine.waited(backoffOf(machine, migration), 'backoff', migration)) return;
  if (machine.pods.filter((pod) => !hasFinished(pod)).length > 1 || !takeSlot(machine, host.metadata?.name)) return;
  await state.pods.create(machine.namespace, targetPod(vmi, migration, launcher, host));
}

/** The VMI's last record is cleared first, in the same write. */
async function handOver(machine: Machine, migration: VMIMigration, vmi: VMI, target: V1Pod): Promise<void> {
  const targetNode = target.spec?.nodeName;
  const migrationState = {
    ...Object.fromEntries(Object.keys(vmi.status?.migrationState ?? {}).map((key) => [key, null])),
    migrationUid: migration.metadata?.uid,
    sourceNode: vmi.status?.nodeName,
    sourcePod: machine.launcher?.metadata?.name,
    targetNode,
    targetPod: target.metadata?.name,
  };
  const labels = { [TARGET_NODE]: targetNode };
  await machine.state.vmis.patch(vmi, { metadata: { labels }, status: { migrationState } });
}

/** In separate writes: the host, then `completed`, then the address. Each may be repeated. */
async function complete(machine: Machine, migration: VMIMigration, vmi: VMI, target: V1Pod): Promise<void> {
  const { vmis, pods } = machine.state;
  const { targetNode: nodeName, sourcePod, endTimestamp = timestamp() } = stateOf(machine, migration) ?? {};
  const status = { nodeName, evacuationNodeName: null, migrationState: { endTimestamp } };
  await vmis.patch(vmi, { metadata: { labels: { [NODE_NAME]: nodeName } }, status });
  await vmis.patch(vmi, { status: { migrationState: { completed: true } } });
  const interfaces = interfacesIn(machine, vmi, target);
  await vmis.patch(vmi, { metadata: { labels: { [TARGET_NODE]: null } }, status: { interfaces } });
  const source = machine.pods.find(({ metadata }) => metadata?.name === sourcePod);
  if (source) await pods.patchStatus(source, inPhase('Succeeded'));
  await enter(machine, migration, 'Succeeded');
}

async function advance(machine: Machine, migration: VMIMigration): Promise<void> {
  const { state, vmi, wishes } = machine;
  const { durations } = state.settings;
  const [target, phase] = [machine.targetOf(migration), migration.status?.phase];
  const next = (to: string): Promise<void> => enter(machine, migration, to);
  if (vmi && target && stateOf(machine, migration)?.endTimestamp && !stateOf(machine, migration)?.failed) {
    return complete(machine, migration, vmi, target);
  }
  if (!vmi || hasFinished(vmi) || migration.metadata?.deletionTimestamp) return fail(machine, migration);
  if (phase === undefined) {
    const first = machine.migrations.find((each) => !hasFinished(each));
    return next(first?.metadata?.uid === migration.metadata?.uid ? 'Pending' : 'Failed');
  }
  if (phase === 'Pending') return target ? next('Scheduling') : createTarget(machine, migration, vmi);
  if (!target || hasFinished(target)) return fail(machine, migration);
  if (phase === 'Scheduling') {
    if (isReady(target)) return next('Scheduled');
    const seconds = Number(migration.metadata?.annotations?.[UNSCHEDULABLE_TIMEOUT]);
    const patience = !target.spec?.nodeName && seconds >= 0 ? seconds * 1000 : durations.pendingTarget;
    return machine.waited(patience, 'pending', target) ? fail(machine, migration) : undefined;
  }
  if (!isReady(target) || !machine.running) return fail(machine, migration);
  if (phase === 'Scheduled') return handOver(machine, migration, vmi, target).then(() => next('PreparingTarget'));
  if (phase === 'PreparingTarget') return next('TargetReady');
  if (phase === 'TargetReady') {
    await state.vmis.patch(vmi, { status: { migrationState: { startTimestamp: timestamp() } } });
    return next('Running');
  }
  if (!machine.waited(durations.migration, 'copy', migration)) return;
  if (!wishes.failedMigrations) return complete(machine, migration, vmi, target);
  await fail(machine, migration);
  wishes.failedMigrations--;
}

export async function runMigrations(machine: Machine): Promise<void> {
  const { migrations, slots, pods } = machine.state;
  try {
    for (const migration of machine.migrations) {
      const { labels, deletionTimestamp, finalizers = [], resourceVersion } = migration.metadata ?? {};
      if (hasFinished(migration)) await migrations.setFinalizer(migration, FINALIZER, false);
      else if (deletionTimestamp || labels?.[VMI_NAME]) await advance(machine, migration);
      else {
        const metadata = { labels: { [VMI_NAME]: machine.name.slice(0, 63) }, finalizers: [...finalizers, FINALIZER] };
        await migrations.patch(migration, { metadata: { ...metadata, resourceVersion } });
      }
    }
  } finally {
    if (!machine.migrations.some((each) => !hasFinished(each) && machine.targetOf(each))) slots.delete(machine);
  }
  // A VMI's migrations go with it.
  for (const old of machine.migrations.filter(hasFinished).slice(0, machine.vmi ? -FINISHED_KEPT : undefined)) {
    const { failed, sourcePod, targetPod: target } = old.status?.migrationState ?? {};
    const left = machine.pods.find(({ metadata }) => metadata?.name === (failed ? target : sourcePod));
    if (left) await pods.delete(left);
    await migrations.delete(old);
  }
}
