import type { ClusterVm } from '../../../providers/kubevirt/cluster-vms.ts';
import { LEAVE_ANNOTATION, type Hold } from '../../../providers/kubevirt/vm-records.ts';
import type { ServedCluster } from '../../state/served-cluster.ts';
import { deadlineOf, FUTILE } from './hold.ts';

const timeOf = (at: number): string => new Date(at).toISOString().replace(/\.\d+/, '');

export const overrideFor = (namespace: string, vm: string, host: string): string =>
  `kubectl annotate vmi -n ${namespace} ${vm} --overwrite ${LEAVE_ANNOTATION}=${host}`;

/** What is awaited, and until when. */
export function waitInWords(hold: Hold): string {
  const waits = `waiting for ${hold.detail}.`;
  if (!hold.cordoned) return `${waits} Its host is not cordoned, so there is no deadline.`;
  if (!FUTILE.includes(hold.reason)) return `${waits} The deadline is ${timeOf(hold.until)}.`;
  return `${waits} That may never come, so the deadline is ${timeOf(deadlineOf(hold))}.`;
}

/** The one line that `kubectl drain` prints. */
export function refusalFor({ name }: ClusterVm, host: string, why: string, { settings, vms }: ServedCluster): string {
  const who = `VM ${name} of tenant ${vms.namespace}/${settings.clusterName ?? ''}`;
  return `${who} is held: ${why} To let it go now: ${overrideFor(vms.namespace, name, host)}`;
}

export const overdueInWords = (after: string, at: number): string =>
  `it is overdue, and waiting for VM ${after}, whose turn it is. It goes by ${timeOf(at)}.`;

/** For the tenant, which is told nothing of hosts. */
export const TO_THE_TENANT = {
  held: {
    reason: 'EvictionHeld',
    message: 'The host under this Node is being drained. The VM is kept until it can leave safely.',
  },
  forced: {
    reason: 'EvictionForced',
    message: 'The VM has to leave its host now, whatever volumes or disruption budgets depend on it.',
  },
};
