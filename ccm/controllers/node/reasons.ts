/** Why a Node waits, and what to do about it. The word is the same in the Event, the log, the metric and `status`. */
export const WAIT_REASONS = {
  VMINotFound:
    'No VMI matches this Node by providerID, instance-id label, name or hostname. Check `namespace` in the cloud config, or label the Node ccm.kubevirt.io/managed=false if it is no VM.',
  VMIAmbiguous:
    'Several VMIs have the hostname of this Node. Label the Node node.kubernetes.io/instance-id with the name of the right one.',
  ForeignVMI:
    "The VM that this Node names is labelled as another cluster's. Check --cluster-name, and the Node's name and providerID.",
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

/** Stands in for a reason while nothing blocks a Node and no replica has written it yet. */
export const QUEUED = 'Queued';
