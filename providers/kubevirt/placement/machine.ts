import type { RawObject } from '../../../informers/cache/store.ts';
import type { OnDrain, PlacedMachine } from '../../placement.ts';
import { fields, list } from '../../untrusted.ts';
import { alwaysRuns } from '../instances/vmi.ts';

interface Scheduling {
  nodeSelector?: unknown;
  affinity?: unknown;
  tolerations?: unknown;
  topologySpreadConstraints?: unknown;
}

export interface RawVmi extends RawObject {
  spec?: Scheduling & { evictionStrategy?: unknown };
  status?: { phase?: unknown; nodeName?: unknown; conditions?: unknown };
}

export interface RawVm extends RawObject {
  spec?: { template?: { spec?: Scheduling } };
}

function isMigratable({ status }: RawVmi): boolean {
  const conditions = list(status?.conditions).map(fields);
  return conditions.some((condition) => condition.type === 'LiveMigratable' && condition.status === 'True');
}

/** KubeVirt writes the cluster's default strategy into each VMI, so one without any has none. */
function onDrain(vmi: RawVmi): OnDrain {
  const strategy = vmi.spec?.evictionStrategy;
  if (strategy === 'External') return 'waits';
  if (strategy === 'LiveMigrate') return isMigratable(vmi) ? 'migrates' : 'blocks';
  return strategy === 'LiveMigrateIfPossible' && isMigratable(vmi) ? 'migrates' : 'stops';
}

/** Nothing for a VMI that is on no host. `vms` is absent if they may not be read: an owner then counts as a VM that restarts. */
export function placedMachine(vmi: RawVmi, vms: ReadonlyMap<string, RawVm> | undefined): PlacedMachine | undefined {
  const { name, labels, ownerReferences = [] } = vmi.metadata ?? {};
  const { phase, nodeName: host } = vmi.status ?? {};
  if (!name || typeof host !== 'string' || !host || phase === 'Succeeded' || phase === 'Failed') return undefined;
  const vm = vms?.get(name);
  const fate = onDrain(vmi);
  // A restart makes a new VMI from the template, which may differ from the one that runs.
  const spec = (fate === 'migrates' ? undefined : vm?.spec?.template?.spec) ?? vmi.spec ?? {};
  const { nodeSelector, affinity, tolerations, topologySpreadConstraints } = spec;
  return {
    name,
    host,
    // Affinities select the launcher Pod, which has these labels too.
    labels: { ...labels, 'kubevirt.io': 'virt-launcher', 'vm.kubevirt.io/name': name },
    onDrain: fate,
    restarts: vms ? vm !== undefined && !vm.metadata?.deletionTimestamp && alwaysRuns(vm) : ownerReferences.length > 0,
    scheduling: { nodeSelector, affinity, tolerations, topologySpreadConstraints },
  };
}
