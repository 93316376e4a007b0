// The migrations that KubeVirt starts by itself, for VMIs that must leave their host.
import { hasTaint } from '../guests.ts';
import { holds } from '../kubevirt/status.ts';
import type { EvictionStrategy, VMI, VMIMigration } from '../kubevirt/types.ts';
import { hasFinished, type Machine } from './machine.ts';
import type { Settings } from './settings.ts';

const EVACUATION = 'kubevirt.io/evacuationMigration';
const WORKLOAD_UPDATE = 'kubevirt.io/workloadUpdateMigration';
const DRAIN_TAINT = 'kubevirt.io/drain';

export const evictionStrategyOf = ({ spec }: VMI, settings: Settings): EvictionStrategy =>
  spec?.evictionStrategy ?? settings.evictionStrategy;

const isKubeVirts = ({ metadata }: VMIMigration): boolean =>
  [EVACUATION, WORKLOAD_UPDATE].some((key) => metadata?.annotations?.[key] !== undefined);

/** Only KubeVirt's own migrations wait, and only for its own that have failed since the last success. */
export function backoffOf({ migrations, state }: Machine, migration: VMIMigration): number {
  const phases = migrations.filter(isKubeVirts).map(({ status }) => status?.phase);
  const failures = phases.slice(phases.lastIndexOf('Succeeded') + 1).filter((phase) => phase === 'Failed').length;
  return isKubeVirts(migration) && failures > 0 ? state.settings.durations.backoff * 2 ** (failures - 1) : 0;
}

export async function evacuate(machine: Machine): Promise<void> {
  const { state, vmi, migrations, pods, name, namespace } = machine;
  const host = vmi?.status?.nodeName;
  if (!vmi || host === undefined || hasFinished(vmi) || vmi.metadata?.deletionTimestamp) return;
  if (vmi.status?.evacuationNodeName !== host && !hasTaint(state.hosts.get(host), DRAIN_TAINT)) return;
  if (!evictionStrategyOf(vmi, state.settings).startsWith('LiveMigrate') || !holds(vmi, 'LiveMigratable')) return;
  if (!migrations.every(hasFinished) || pods.filter((pod) => !hasFinished(pod)).length > 1) return;
  await state.migrations.create(namespace, {
    metadata: { generateName: 'kubevirt-evacuation-', annotations: { [EVACUATION]: host } },
    spec: { vmiName: name, priority: 'system-critical' },
  });
}
