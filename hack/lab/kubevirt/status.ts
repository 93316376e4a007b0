// What the state of a VMI says, and the status that its VM gets from it.
import { isDeepStrictEqual } from 'node:util';
import type { Condition, Constraints, Settings, VM, VMI, VMISpec } from './types.ts';

/** As Kubernetes writes times: in whole seconds. */
export const timestamp = (): string => new Date().toISOString().replace(/\.\d+/, '');

export const holds = (object: VM | VMI | undefined, type: string): boolean =>
  object?.status?.conditions?.some((condition) => condition.type === type && condition.status === 'True') ?? false;

export const hasEnded = ({ status }: VMI): boolean => status?.phase === 'Succeeded' || status?.phase === 'Failed';

export const isMigrating = ({ status }: VMI): boolean =>
  status?.migrationState !== undefined && !status.migrationState.endTimestamp;

export const ready = (): Condition => ({ type: 'Ready', status: 'True', lastTransitionTime: timestamp() });

export const notReady = (reason?: string): Condition => ({ ...ready(), status: 'False', reason });

export function setCondition(vmi: VMI, condition: Condition): void {
  const others = vmi.status?.conditions?.filter(({ type }) => type !== condition.type) ?? [];
  vmi.status = { ...vmi.status, conditions: [condition, ...others] };
}

/** From version 1.7, KubeVirt dates an eviction with a condition. Returns whether that had to be set or removed. */
export function dateEviction(vmi: VMI): boolean {
  const type = 'EvictionRequested';
  const evicted = Boolean(vmi.status?.evacuationNodeName);
  if (evicted === holds(vmi, type)) return false;
  if (evicted) setCondition(vmi, { type, status: 'True', lastTransitionTime: timestamp() });
  else vmi.status = { ...vmi.status, conditions: vmi.status?.conditions?.filter((each) => each.type !== type) };
  return true;
}

export function constraintsOf({ nodeSelector, affinity, tolerations }: VMISpec = {}): Constraints {
  return { nodeSelector, affinity, tolerations };
}

/** Whether the template has changed, since the VMI was made from `started`, in a way that only a restart applies. */
export function needsRestart(
  vm: VM,
  started: VMISpec | undefined,
  { rolloutStrategy }: Pick<Settings, 'rolloutStrategy'>,
): boolean {
  const live = rolloutStrategy === 'LiveUpdate' ? constraintsOf() : {};
  return !isDeepStrictEqual({ ...started, ...live }, { ...vm.spec.template.spec, ...live });
}

function printableStatus(vm: VM, vmi: VMI | undefined): string {
  if (vm.metadata?.deletionTimestamp) return 'Terminating';
  if (!vmi || hasEnded(vmi)) return 'Stopped';
  if (vmi.metadata?.deletionTimestamp) return 'Stopping';
  if (isMigrating(vmi)) return 'Migrating';
  return vmi.status?.phase === 'Running' ? 'Running' : 'Starting';
}

export function statusOfVM(vm: VM, vmi: VMI | undefined, restartRequired: boolean): NonNullable<VM['status']> {
  const conditions = vmi?.status?.conditions ?? [{ type: 'Ready', status: 'False', reason: 'VMINotExists' }];
  return {
    printableStatus: printableStatus(vm, vmi),
    created: vmi !== undefined,
    ready: holds(vmi, 'Ready'),
    conditions: [...conditions, ...(restartRequired ? [{ type: 'RestartRequired', status: 'True' }] : [])],
  };
}
