import type { HostLookup, InstanceLookup, NodeIdentity } from '../../../providers/instances.ts';
import type { TenantSettings } from '../../config/settings.ts';

/** Why a Node waits, and what to do about it. The word is the same in the Event, the log, the metric and `status`. */
export const WAIT_REASONS = {
  VMINotFound: 'No VMI matches this Node by name, hostname or firmware UUID.',
  VMIAmbiguous:
    'Several VMIs have the hostname or the firmware UUID of this Node. Label the Node node.kubernetes.io/instance-id with the name of the right one.',
  ForeignVMI:
    "The VM that this Node names is not labelled as this cluster's. Compare its cluster.x-k8s.io/cluster-name with --cluster-name, or in a fleet with the Cluster's name, and check the Node's name and providerID.",
  VMINotPlaced: 'The VMI has no host yet. See why its Pod is not scheduled on the infra cluster.',
  HostUnreadable: "The VMI's host cannot be read. Check that the controller may get nodes on the infra cluster.",
  CacheNotSynced:
    "The controller cannot follow VMIs or hosts. Check the infra API server, the controller's rights there, and that KubeVirt is installed.",
  WriteFailed:
    "The write to this Node failed. Check the controller's log, its rights on Nodes, and admission webhooks.",
  NodeTooLarge:
    'The taints, addresses, labels and annotations that the controller reads on this Node come to more than 64 KiB, so it is left as it is. Remove some.',
} as const;

export type WaitReason = keyof typeof WAIT_REASONS;

export const HOST_GONE =
  "The VMI's host no longer exists on the infra cluster. Restart the VM, or wait for KubeVirt to fail its VMI.";
export const isGone = (host: HostLookup | undefined): boolean => host?.state === 'unreadable' && host.gone === true;

type Origin = Pick<TenantSettings, 'ofCluster'>;

/** What to check where a VM may be in another namespace. */
export const namespaceCheck = ({ ofCluster }: Origin): string =>
  ofCluster ? "that the VM is in the Cluster's namespace" : '`namespace` in the cloud config';

/** What to do about a reason, where that depends on the Node, its host or how the tenant is served. */
export function adviceFor(reason: WaitReason, node: NodeIdentity, lookup: InstanceLookup, settings: Origin): string {
  const { providerID, labels } = node;
  if (reason === 'HostUnreadable' && lookup.state === 'found' && isGone(lookup.host)) return HOST_GONE;
  if (reason !== 'VMINotFound') return WAIT_REASONS[reason];
  const checks = `Check that its VM runs, and ${namespaceCheck(settings)}.`;
  if (providerID?.startsWith('kubevirt://')) {
    return `The Node's providerID names no VMI, and nothing else is tried. ${checks} A wrong providerID cannot be changed: delete the Node, and let it register again.`;
  }
  return labels['node.kubernetes.io/instance-id']
    ? `The Node's label node.kubernetes.io/instance-id names no VMI, and nothing else is tried. ${checks} If the label is wrong, correct or remove it.`
    : `${WAIT_REASONS[reason]} Check ${namespaceCheck(settings)}, or label the Node ccm.kubevirt.io/managed=false if it is no VM.`;
}

/** Stands in for a reason while nothing blocks a Node and no replica has written it yet. */
export const QUEUED = 'Queued';
