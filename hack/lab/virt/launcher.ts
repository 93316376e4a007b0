// What KubeVirt adds to a launcher Pod for the scheduler.
import { VM_SIZE } from '../hosts.ts';
import { asTarget, CREATED_BY, defineLauncher, EPHEMERAL } from '../kubevirt/launcher.ts';
import type { VMI, VMIMigration } from '../kubevirt/types.ts';
import type { V1Node, V1Pod, V1PodSpec } from '../objects.ts';

type Affinity = NonNullable<V1PodSpec['affinity']>;

const OBSOLETE_CPU = { key: 'node-labeller.kubevirt.io/obsolete-host-model', operator: 'DoesNotExist' };
const VENDOR = 'cpu-vendor.node.kubevirt.io/';
const FEATURE = 'cpu-feature.node.kubevirt.io/';
const HOST_MODEL = 'host-model-cpu.node.kubevirt.io/';
const HOST_FEATURE = 'host-model-required-features.node.kubevirt.io/';
const TAKES_MODEL = 'cpu-model-migration.node.kubevirt.io/';

const required = (keys: string[]): Record<string, string> => Object.fromEntries(keys.map((key) => [key, 'true']));
const modelOf = ({ spec }: VMI): string => spec?.domain?.cpu?.model ?? 'host-model';
const under = (prefix: string, labels: object = {}, renamed = prefix): string[] =>
  Object.keys(labels).flatMap((key) => (key.startsWith(prefix) ? renamed + key.slice(prefix.length) : []));

function selectorOf(vmi: VMI): Record<string, string> {
  const { domain: { cpu = {}, machine } = {}, architecture = 'amd64', nodeSelector } = vmi.spec ?? {};
  const features = cpu.features?.filter(({ policy = 'require' }) => policy === 'require') ?? [];
  const keys = [
    'kubevirt.io/schedulable',
    `machine-type.node.kubevirt.io/${machine?.type ?? 'q35'}`,
    ...(cpu.dedicatedCpuPlacement ? ['cpumanager'] : []),
    ...(modelOf(vmi).startsWith('host-') ? [] : [`cpu-model.node.kubevirt.io/${modelOf(vmi)}`]),
    ...features.map(({ name }) => FEATURE + name),
  ];
  return { 'kubernetes.io/arch': architecture, ...nodeSelector, ...required(keys) };
}

function affinityOf(vmi: VMI): Affinity {
  const { affinity = {} } = vmi.spec ?? {};
  if (modelOf(vmi) !== 'host-model') return affinity;
  const terms = affinity.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms ?? [{}];
  const nodeSelectorTerms = terms.map((term) => ({
    ...term,
    matchExpressions: [...(term.matchExpressions ?? []), OBSOLETE_CPU],
  }));
  const requiredDuringSchedulingIgnoredDuringExecution = { nodeSelectorTerms };
  return { ...affinity, nodeAffinity: { ...affinity.nodeAffinity, requiredDuringSchedulingIgnoredDuringExecution } };
}

export function bootPod(vmi: VMI, nodeName?: string): V1Pod & { spec: V1PodSpec } {
  const { metadata, spec } = defineLauncher(vmi);
  const { domain, topologySpreadConstraints, schedulerName, priorityClassName } = vmi.spec ?? {};
  const requests = { ...VM_SIZE, ...(domain?.memory?.guest && { memory: domain.memory.guest }) };
  const resources = { requests: { ...requests, ...domain?.resources?.requests } };
  return {
    metadata,
    spec: {
      ...spec,
      containers: spec?.containers.map((container) => ({ ...container, resources })) ?? [],
      nodeSelector: selectorOf(vmi),
      affinity: affinityOf(vmi),
      ...{ topologySpreadConstraints, schedulerName, priorityClassName, nodeName },
    },
  };
}

export function provisioningPod(vmi: VMI, nodeName?: string): V1Pod {
  const { metadata, spec } = bootPod(vmi, nodeName);
  return { metadata: { ...metadata, annotations: { ...metadata?.annotations, [EPHEMERAL]: 'true' } }, spec };
}

/** A guest that took its first host's CPU model needs that model wherever it goes. */
function cpuOf(vmi: VMI, source: V1Pod, { metadata: { labels } = {} }: V1Node): string[] {
  if (modelOf(vmi) !== 'host-model') return under(VENDOR, labels);
  const earlier = [TAKES_MODEL, FEATURE].flatMap((prefix) => under(prefix, source.spec?.nodeSelector));
  const first = [...under(HOST_MODEL, labels, TAKES_MODEL), ...under(HOST_FEATURE, labels, FEATURE)];
  return [...under(VENDOR, labels), ...(earlier.length > 0 ? earlier : first)];
}

export function targetPod(vmi: VMI, migration: VMIMigration, source: V1Pod, host: V1Node): V1Pod {
  const { metadata, spec } = bootPod(vmi);
  const { name = '', uid = '' } = migration.metadata ?? {};
  const nodeSelector = {
    ...migration.spec.addedNodeSelector,
    ...spec.nodeSelector,
    ...required(cpuOf(vmi, source, host)),
  };
  const { podAntiAffinity: own } = spec.affinity ?? {};
  const requiredDuringSchedulingIgnoredDuringExecution = [
    ...(own?.requiredDuringSchedulingIgnoredDuringExecution ?? []),
    {
      labelSelector: { matchLabels: { [CREATED_BY]: vmi.metadata?.uid ?? '' } },
      topologyKey: 'kubernetes.io/hostname',
    },
  ];
  const affinity = { ...spec.affinity, podAntiAffinity: { ...own, requiredDuringSchedulingIgnoredDuringExecution } };
  return asTarget({ metadata, spec: { ...spec, nodeSelector, affinity } }, { name, uid }, vmi.status?.nodeName ?? '');
}
