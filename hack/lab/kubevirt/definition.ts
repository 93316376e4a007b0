// VMs and VMIs as they are stored, with KubeVirt's defaults, and what follows from their specs.
import { randomUUID } from 'node:crypto';
import type { Condition, Constraints, EvictionStrategy, Network, Settings, VM, VMI, VMISpec } from './types.ts';

export const CLUSTER_NAME = 'cluster.x-k8s.io/cluster-name';
export const VM_FINALIZER = 'kubevirt.io/virtualMachineControllerFinalize';
export const VMI_FINALIZER = 'kubevirt.io/foregroundDeleteVirtualMachine';
const BRIDGE_MAY_MIGRATE = 'kubevirt.io/allow-pod-bridge-network-live-migration';

export type Binding = 'bridge' | 'masquerade' | 'sriov';

export interface Definition extends Constraints {
  /** The cluster-name label; null for none. */
  cluster?: string | null;
  hostname?: string;
  instanceType?: string;
  evictionStrategy?: EvictionStrategy;
  runStrategy?: string;
  firmwareUUID?: string;
  /** Left out: a bridge on the pod network, with the annotation that lets it migrate. `bridge` has no annotation. */
  binding?: Binding;
  /** false gives it a disk on its host. */
  migratable?: boolean;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  /** Replaces fields of the VMI's spec, such as `networks` and `domain`. */
  spec?: VMISpec;
}

function specOf(definition: Definition): VMISpec {
  const { hostname, evictionStrategy, nodeSelector, affinity, tolerations, binding = 'bridge', spec } = definition;
  const source = binding === 'sriov' ? { multus: { networkName: 'sriov' } } : { pod: {} };
  const networks = spec?.networks ?? [{ name: 'default', ...source }];
  const domain = {
    firmware: { uuid: definition.firmwareUUID ?? randomUUID() },
    devices: { interfaces: networks.map(({ name }) => ({ name, [binding]: {} })) },
    ...spec?.domain,
  };
  const localDisk = { name: 'local', hostDisk: { path: '/var/disk.img', type: 'Disk' } };
  const volumes = definition.migratable === false ? [localDisk] : undefined;
  return { hostname, evictionStrategy, nodeSelector, affinity, tolerations, volumes, ...spec, networks, domain };
}

export function defineVM(name: string, definition: Definition): VM {
  const { cluster, instanceType, binding, runStrategy = 'Always' } = definition;
  const labels = {
    ...(cluster && { [CLUSTER_NAME]: cluster }),
    'cluster.x-k8s.io/role': 'worker',
    ...definition.labels,
  };
  const annotations = {
    ...(instanceType && { 'kubevirt.io/instancetype-name': instanceType }),
    ...(!binding && { [BRIDGE_MAY_MIGRATE]: '' }),
    ...definition.annotations,
  };
  const template = { metadata: { labels, annotations }, spec: specOf(definition) };
  return { metadata: { name, labels, finalizers: [VM_FINALIZER] }, spec: { runStrategy, template } };
}

/** A VM that was never stored gives a VMI with no owner. */
export function defineVMI(
  { metadata: { name = '', uid } = {}, spec: { template } }: VM,
  settings: Pick<Settings, 'evictionStrategy' | 'writesEvictionStrategy'>,
): VMI {
  const owner = { apiVersion: 'kubevirt.io/v1', kind: 'VirtualMachine', name, controller: true };
  const ownership = uid
    ? { ownerReferences: [{ ...owner, uid }], finalizers: [VM_FINALIZER, VMI_FINALIZER] }
    : { finalizers: [VMI_FINALIZER] };
  const fallback = settings.writesEvictionStrategy ? settings.evictionStrategy : undefined;
  return {
    metadata: { ...template.metadata, name, ...ownership },
    spec: { ...template.spec, evictionStrategy: template.spec?.evictionStrategy ?? fallback },
  };
}

export const hostnameOf = ({ metadata, spec }: VMI): string =>
  spec?.hostname ?? (metadata?.name ?? '').replace(/\..*/, '').slice(0, 63);

/** The pod network, or else the first. */
export const mainNetworkOf = ({ spec }: VMI): Network | undefined =>
  spec?.networks?.find(({ pod }) => pod) ?? spec?.networks?.[0];

/** That of the main network. */
export function bindingOf(vmi: VMI): Binding {
  const device = vmi.spec?.domain?.devices?.interfaces?.find(({ name }) => name === mainNetworkOf(vmi)?.name);
  if (device?.masquerade) return 'masquerade';
  return device?.sriov ? 'sriov' : 'bridge';
}

export function migratability(vmi: VMI): Condition {
  const type = 'LiveMigratable';
  const bridged = mainNetworkOf(vmi)?.pod && bindingOf(vmi) === 'bridge';
  if (vmi.spec?.volumes?.some(({ hostDisk }) => hostDisk)) {
    return { type, status: 'False', reason: 'DisksNotLiveMigratable' };
  }
  if (bridged && vmi.metadata?.annotations?.[BRIDGE_MAY_MIGRATE] === undefined) {
    return { type, status: 'False', reason: 'InterfaceNotLiveMigratable' };
  }
  return { type, status: 'True' };
}
