import { keyMatcher, OWN_PREFIX } from '../../providers/names.ts';
import { holds, type Condition } from '../config/condition.ts';
import type { Config } from '../config/schema.ts';
import { HOST_NAME_LABEL, TOPOLOGY_LABELS } from '../scheduling/topology.ts';
import { EXCLUDE_FROM_LOAD_BALANCERS, OPT_OUT_LABELS, type LabelsInUse } from './tenant-node.ts';

export const INSTANCE_TYPE = ['node.kubernetes.io/instance-type', 'beta.kubernetes.io/instance-type'] as const;
export const AUTOSCALER_DELETION_TAINT = 'ToBeDeletedByClusterAutoscaler';

/** Keys that describe the guest, or that steer a controller of the tenant's: a host's value would be a lie there. */
export const neverCrosses = keyMatcher([
  ...['hostname', 'os', 'arch'].map((name) => `kubernetes.io/${name}`),
  ...['control-plane', 'controlplane', 'master', 'etcd'].map((role) => `node-role.kubernetes.io/${role}`),
  'beta.kubernetes.io/*',
  'node.kubernetes.io/*',
  'node.cloudprovider.kubernetes.io/*',
  'node.cluster.x-k8s.io/uninitialized',
  'node.cluster.x-k8s.io/outdated-revision',
  AUTOSCALER_DELETION_TAINT,
  'DeletionCandidateOfClusterAutoscaler',
  `${OWN_PREFIX}*`,
  ...OPT_OUT_LABELS,
  // These have settings of their own.
  ...TOPOLOGY_LABELS,
]);

export interface NodePolicy {
  zones: boolean;
  /** Whether a zone or region that is set follows its host. */
  follow: boolean;
  backfill: boolean;
  defaultRegion: string;
  exposeName: boolean;
  /** Whether anything on a Node comes from its host's object. */
  needsHost: boolean;
  copiesLabel: (key: string) => boolean;
  copiesTaint: (key: string) => boolean;
}

const ALWAYS_KEPT = [
  ...TOPOLOGY_LABELS,
  ...INSTANCE_TYPE,
  HOST_NAME_LABEL,
  ...OPT_OUT_LABELS,
  EXCLUDE_FROM_LOAD_BALANCERS,
];

export const labelsInUse = (policy: NodePolicy, identityLabels: readonly string[]): LabelsInUse => ({
  always: new Set([...ALWAYS_KEPT, ...identityLabels]),
  copied: policy.copiesLabel,
});

export const COPIES_FROM_HOSTS: readonly Condition[] = [
  { instancesV2: { zoneAndRegionEnabled: true } },
  { host: { labels: true } },
  { host: { taints: true } },
];

export function nodePolicy(config: Config): NodePolicy {
  const { instancesV2, topology, host, maintenance } = config;
  const [labels, taints] = [keyMatcher(host.labels), keyMatcher(host.taints)];
  return {
    zones: instancesV2.zoneAndRegionEnabled,
    follow: topology.onMigration === 'follow',
    backfill: topology.backfill,
    defaultRegion: topology.defaultRegion,
    exposeName: host.exposeName,
    needsHost: COPIES_FROM_HOSTS.some((condition) => holds(condition, { config })),
    copiesLabel: (key) => labels(key) && !neverCrosses(key),
    copiesTaint: (key) => taints(key) && !neverCrosses(key) && key !== maintenance.taintKey,
  };
}
