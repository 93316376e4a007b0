import type { KubernetesObject, V1PodSpec } from '../objects.ts';

export type EvictionStrategy = 'None' | 'LiveMigrate' | 'LiveMigrateIfPossible' | 'External';

export interface Interface {
  /** The network's name in the spec. A device that only the guest agent knows has none. */
  name?: string;
  /** The device's name in the guest. */
  interfaceName?: string;
  infoSource?: string;
  ipAddress?: string;
  ipAddresses?: string[];
}

export interface Condition {
  type: string;
  status: string;
  reason?: string;
  lastTransitionTime?: string;
}

export interface Network {
  name: string;
  pod?: object;
  multus?: object;
}

/** The fields that choose a host. They are also those that a live update carries to a running VMI. */
export type Constraints = Pick<V1PodSpec, 'nodeSelector' | 'affinity' | 'tolerations'>;

export interface VMISpec
  extends Constraints, Pick<V1PodSpec, 'topologySpreadConstraints' | 'schedulerName' | 'priorityClassName'> {
  architecture?: string;
  hostname?: string;
  evictionStrategy?: EvictionStrategy;
  networks?: Network[];
  volumes?: { name: string; hostDisk?: object }[];
  domain?: {
    firmware?: { uuid?: string };
    cpu?: { model?: string; dedicatedCpuPlacement?: boolean; features?: { name: string; policy?: string }[] };
    machine?: { type?: string };
    memory?: { guest?: string };
    resources?: { requests?: Record<string, string> };
    devices?: { interfaces?: { name: string; bridge?: object; masquerade?: object; sriov?: object }[] };
    [field: string]: unknown;
  };
  [field: string]: unknown;
}

export interface VMIStatus {
  phase?: string;
  nodeName?: string;
  evacuationNodeName?: string;
  interfaces?: Interface[];
  conditions?: Condition[];
  migrationState?: {
    migrationUid?: string;
    sourceNode?: string;
    targetNode?: string;
    sourcePod?: string;
    targetPod?: string;
    startTimestamp?: string;
    endTimestamp?: string;
    completed?: boolean;
    failed?: boolean;
  };
}

export interface VMI extends KubernetesObject {
  spec?: VMISpec;
  status?: VMIStatus;
}

export interface VM extends KubernetesObject {
  spec: { runStrategy?: string; running?: boolean; template: Pick<VMI, 'metadata' | 'spec'> };
  status?: { printableStatus?: string; created?: boolean; ready?: boolean; conditions?: Condition[] };
}

export interface VMIMigration extends KubernetesObject {
  spec: { vmiName: string; addedNodeSelector?: Record<string, string>; priority?: string };
  status?: {
    phase?: string;
    phaseTransitionTimestamps?: { phase: string; phaseTransitionTimestamp: string }[];
    migrationState?: VMIStatus['migrationState'];
  };
}

/** How KubeVirt is set up in the infra cluster. */
export interface Settings {
  /** For VMIs that name none. */
  evictionStrategy: EvictionStrategy;
  /** false: as before v1.1, the default is obeyed but not written into the VMI. */
  writesEvictionStrategy: boolean;
  rolloutStrategy: 'LiveUpdate' | 'Stage';
  /** The first two numbers of the addresses that VMIs get. */
  podNetwork: string;
  /** false: VMIs made from now on get no launcher Pod, which halves the writes of a bulk set-up. */
  launcherPods: boolean;
}
