// The launcher Pod that KubeVirt makes for a VMI, and the status that a host's kubelet gives it.
import { isIP } from 'node:net';
import type { V1Pod } from '../objects.ts';
import { hostnameOf } from './definition.ts';
import type { VMI } from './types.ts';

export const CREATED_BY = 'kubevirt.io/created-by';
export const DOMAIN = 'kubevirt.io/domain';
export const EPHEMERAL = 'kubevirt.io/ephemeral-provisioning';
export const MIGRATION_UID = 'kubevirt.io/migrationJobUID';
const MIGRATION_NAME = 'kubevirt.io/migrationJobName';
/** On every Pod that has held a guest, and on a migration's target, where it names the source until the guest is there. */
export const NODE_NAME = 'kubevirt.io/nodeName';

export function defineLauncher(vmi: VMI): V1Pod {
  const { name = '', uid = '', labels, annotations } = vmi.metadata ?? {};
  const { nodeSelector, affinity, tolerations } = vmi.spec ?? {};
  const names = { 'vm.kubevirt.io/name': hostnameOf(vmi), ...(name.length < 64 && { 'vmi.kubevirt.io/id': name }) };
  const owner = { apiVersion: 'kubevirt.io/v1', kind: 'VirtualMachineInstance', name, uid };
  return {
    metadata: {
      generateName: `virt-launcher-${name}-`,
      labels: { ...labels, 'kubevirt.io': 'virt-launcher', [CREATED_BY]: uid, ...names },
      annotations: { ...annotations, [DOMAIN]: name },
      ownerReferences: [{ ...owner, controller: true, blockOwnerDeletion: true }],
    },
    spec: {
      containers: [{ name: 'compute', image: 'kubevirt.invalid/virt-launcher' }],
      restartPolicy: 'Never',
      nodeSelector,
      affinity,
      tolerations,
    },
  };
}

/** A migration's target names the host that the guest is leaving. */
export function asTarget({ metadata, spec }: V1Pod, migration: { name: string; uid: string }, source: string): V1Pod {
  const labels = { ...metadata?.labels, [MIGRATION_UID]: migration.uid, [NODE_NAME]: source };
  const annotations = { ...metadata?.annotations, [MIGRATION_NAME]: migration.name };
  return { metadata: { ...metadata, labels, annotations }, spec };
}

/** A Pod has at most one address of each family. */
export function addressed(ips: string[]): object {
  const own = ips.filter((ip, i) => isIP(ip) !== 0 && ips.findIndex((other) => isIP(other) === isIP(ip)) === i);
  return { podIP: own[0] ?? null, podIPs: own.map((ip) => ({ ip })) };
}

export const inPhase = (phase: string, ready = phase === 'Running'): object => ({
  phase,
  conditions: [{ type: 'Ready', status: ready ? 'True' : 'False' }],
});
