import { isDeepStrictEqual } from 'node:util';
import type { RawObject } from '../../../informers/cache/store.ts';
import { CAPK_MACHINE_LABEL } from '../../cluster-api.ts';
import { pickKeys } from '../../names.ts';
import type { NextPod, PlacedMachine } from '../../placement.ts';
import type { Labels } from '../../terms.ts';
import { fields, labelsIn, list, text, type Fields } from '../../untrusted.ts';
import { alwaysRuns } from '../instances/vmi.ts';
import { LAUNCHER_LABELS, MIGRATION_UID_LABEL, PLACED } from '../launcher-pod.ts';

const CPU_VENDOR = 'cpu-vendor.node.kubevirt.io/';
const HOST_MODEL = 'host-model-cpu.node.kubevirt.io/';
const HOST_FEATURE = 'host-model-required-features.node.kubevirt.io/';
const TAKES_MODEL = 'cpu-model-migration.node.kubevirt.io/';
const HAS_FEATURE = 'cpu-feature.node.kubevirt.io/';

const specOf = (object: unknown): Fields => fields(fields(object).spec);

/** Whether KubeVirt itself works this selector out, from the VM's spec or its first host. */
const isDerived = (key: string): boolean =>
  /^([^/]+\.)?kubevirt\.io\//.test(key) || key === 'cpumanager' || key === 'kubernetes.io/arch';

/** KubeVirt writes the cluster's default strategy into each VMI, so one without any has none. */
function evictionOf(vmi: RawObject, vm: RawObject | undefined, migratable: boolean): PlacedMachine['eviction'] {
  const strategy = specOf(vmi).evictionStrategy;
  if (strategy === 'External')
    return [vm, vmi].some((each) => each?.metadata?.labels?.[CAPK_MACHINE_LABEL]) ? 'external' : 'unattended';
  return strategy === 'LiveMigrate' || (strategy === 'LiveMigrateIfPossible' && migratable) ? 'migrate' : 'stop';
}

/** A guest keeps its CPU's vendor. One that copied its first host's model needs that, and its features, everywhere. */
function cpuOf(spec: Fields, selector: Labels, host: Labels): Labels {
  const under = (prefix: string, renamed: string): string[] =>
    Object.keys(host).flatMap((key) => (key.startsWith(prefix) ? renamed + key.slice(prefix.length) : []));
  const { model = 'host-model' } = fields(fields(spec.domain).cpu);
  const onFirstHost = model === 'host-model' && !Object.keys(selector).some((key) => key.startsWith(TAKES_MODEL));
  const copied = onFirstHost ? [...under(HOST_MODEL, TAKES_MODEL), ...under(HOST_FEATURE, HAS_FEATURE)] : [];
  return Object.fromEntries([...under(CPU_VENDOR, CPU_VENDOR), ...copied].map((key) => [key, 'true']));
}

/**
 * The next launcher Pod is like this one, under the VM's rules as they are by then. What else this one selects comes
 * from KubeVirt or the cluster and will come again, unless a migration may have aimed it, or our webhook placed it.
 */
function nextPod(own: Fields, launcher: RawObject | undefined, isKept: (key: string) => boolean): NextPod {
  const pod = specOf(launcher);
  const { affinity, topologySpreadConstraints, schedulerName = pod.schedulerName } = own;
  const tolerations = [...list(pod.tolerations), ...list(own.tolerations)];
  const wasTarget = launcher?.metadata?.labels?.[MIGRATION_UID_LABEL] !== undefined;
  const selector = pickKeys(labelsIn(pod.nodeSelector), isKept);
  const nodeSelector = { ...pickKeys(selector, (key) => !wasTarget || isDerived(key)), ...labelsIn(own.nodeSelector) };
  const spec = { ...pod, nodeSelector, affinity, tolerations, topologySpreadConstraints, schedulerName };
  const further = { nodeSelector: { ...selector, ...nodeSelector }, affinity: pod.affinity };
  const wasPlaced = launcher?.metadata?.annotations?.[PLACED] !== undefined;
  return wasTarget || wasPlaced ? { spec, perhaps: further } : { spec, also: further };
}

/** A restart makes a new VMI from the template, which may differ from the one that runs, and starts on any CPU. */
function restartOf(vmi: Fields, vm: RawObject | undefined, launcher: RawObject | undefined): NextPod {
  const { template, instancetype } = specOf(vm);
  const own = vm ? specOf(template) : vmi;
  const ofTheOldTemplate = (key: string): boolean => !instancetype && key in fields(vmi.nodeSelector);
  const ofTheOldCpu = (key: string): boolean =>
    key.startsWith(TAKES_MODEL) ||
    key.startsWith(CPU_VENDOR) ||
    (key.startsWith(HAS_FEATURE) && !fields(fields(own.domain).cpu).features);
  const { spec, also, perhaps } = nextPod(own, launcher, (key) => !ofTheOldTemplate(key) && !ofTheOldCpu(key));
  return isDeepStrictEqual(own.affinity, vmi.affinity) ? { spec, also, perhaps } : { spec };
}

/** Nothing for a VMI that is on no host. `vms` is absent if they may not be read: an owner then counts as a VM that restarts. */
export function placedMachine(
  vmi: RawObject,
  vms: ReadonlyMap<string | undefined, RawObject> | undefined,
  launcherOf: (uid: string, host: string) => RawObject | undefined,
): PlacedMachine | undefined {
  const { namespace = '', name, uid = '', labels, ownerReferences = [] } = vmi.metadata ?? {};
  const { phase, nodeName, conditions } = fields(fields(vmi).status);
  const host = text(nodeName);
  if (!name || !host || phase === 'Succeeded' || phase === 'Failed') return undefined;
  const [vm, launcher, spec] = [vms?.get(name), launcherOf(uid, host), specOf(vmi)];
  const migratable = list(conditions)
    .map(fields)
    .some(({ type, status }) => type === 'LiveMigratable' && status === 'True');
  return {
    namespace,
    name,
    host,
    // Affinities select the launcher Pod, which has these labels too.
    labels: { ...labels, ...LAUNCHER_LABELS, 'vm.kubevirt.io/name': name, ...launcher?.metadata?.labels },
    launcher: launcher?.metadata?.name,
    eviction: evictionOf(vmi, vm, migratable),
    migratable,
    restarts: vms
      ? vm !== undefined && !vm.metadata?.deletionTimestamp && alwaysRuns(fields(vm))
      : ownerReferences.length > 0,
    migration: nextPod(spec, launcher, () => true),
    restart: restartOf(spec, vm, launcher),
    cpuOf: (hostLabels) => cpuOf(spec, labelsIn(specOf(launcher).nodeSelector), hostLabels),
  };
}
