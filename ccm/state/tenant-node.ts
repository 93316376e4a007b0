import type { V1Node, V1NodeAddress, V1Taint } from '@kubernetes/client-node';
import { identify, type Stored } from '../../informers/cache/store.ts';
import type { NodeIdentity } from '../../providers/instances.ts';
import { OWN_PREFIX, pickKeys } from '../../providers/names.ts';
import type { Labels } from '../../providers/terms.ts';
import { LABELS_RECORD, MAINTENANCE_RECORD, readList } from './node-records.ts';

export const UNINITIALIZED_TAINT = 'node.cloudprovider.kubernetes.io/uninitialized';
export const PROVIDED_IP_ANNOTATION = 'alpha.kubernetes.io/provided-node-ip';
export const MAINTENANCE_CONDITION = 'HostMaintenance';
export const OUT_OF_SERVICE_TAINT = 'node.kubernetes.io/out-of-service';
export const EXCLUDE_FROM_LOAD_BALANCERS = 'node.kubernetes.io/exclude-from-external-load-balancers';
export const OPT_OUT_LABELS = [`${OWN_PREFIX}managed`, 'tenancy.x-k8s.io/virtualnode'];

/** What we keep of a Node. A heartbeat changes nothing, except on a Node whose guest is waited for. */
export interface TenantNode extends Stored, NodeIdentity {
  /** It has more than we keep. Only what identifies it is here then, so nothing may be written from it. */
  tooLarge?: true;
  /** It has so many labels that only those which we act on are kept. */
  labelsCut?: true;
  createdAt: number;
  deleting: boolean;
  /** Only ours, and the kubelet's `--node-ip`. */
  annotations: Labels;
  /** Whole, since a patch replaces the list and must carry fields that we do not know. */
  taints: readonly V1Taint[];
  unschedulable: boolean;
  addresses: readonly V1NodeAddress[];
  ready: boolean;
  /** Its kubelet itself says that it is not Ready. Kubernetes says `Unknown` of one that is silent. */
  complains?: true;
  bootID?: string;
  /** The kubelet's last report, by the guest's clock. Kept only during maintenance, and while out of service. */
  heartbeatAt?: number;
  maintenance?: { reason: string; message: string };
}

/** Throws here, where one Node can be skipped, rather than in code that looks at them all. */
function checked(node: TenantNode): TenantNode {
  const texts: unknown[] = [
    node.providerID ?? '',
    ...Object.values(node.labels),
    ...Object.values(node.annotations),
    ...node.taints.map(({ key }) => key),
    ...node.addresses.map(({ address }) => address),
  ];
  if (texts.some((text) => typeof text !== 'string')) throw new Error('a field that should be text is not');
  return node;
}

/** In characters. */
const LARGEST_NODE = 64 << 10;
const LONGEST_LABELS = 16 << 10;

function bounded(node: TenantNode, keys: LabelsInUse): TenantNode {
  if (JSON.stringify(node).length <= LARGEST_NODE) return node;
  return {
    ...node,
    tooLarge: true,
    providerID: node.providerID?.slice(0, 512),
    labels: pickKeys(node.labels, (key) => keys.always.has(key)),
    annotations: {},
    taints: isUninitialized(node) ? [{ key: UNINITIALIZED_TAINT, effect: 'NoSchedule' }] : [],
    addresses: [],
    maintenance: undefined,
  };
}

/** The labels that we act on, besides those that a Node's own record lists. */
export interface LabelsInUse {
  always: ReadonlySet<string>;
  copied: (key: string) => boolean;
}

export function trimNode(raw: V1Node, keys: LabelsInUse): TenantNode {
  const { metadata = {}, spec = {}, status = {} } = raw;
  const holds = (type: string): { reason?: string; message?: string } | undefined =>
    status.conditions?.find((condition) => condition.type === type && condition.status === 'True');
  const maintenance = holds(MAINTENANCE_CONDITION);
  const annotations = pickKeys(
    metadata.annotations,
    (key) => key.startsWith(OWN_PREFIX) || key === PROVIDED_IP_ANNOTATION,
  );
  const recorded = readList({ annotations }, LABELS_RECORD);
  const awaited =
    maintenance !== undefined ||
    MAINTENANCE_RECORD in annotations ||
    spec.taints?.some(({ key }) => key === OUT_OF_SERVICE_TAINT);
  const info: { systemUUID?: string; bootID?: string } = status.nodeInfo ?? {};
  const readiness = status.conditions?.find(({ type }) => type === 'Ready');
  const heartbeat = awaited ? readiness?.lastHeartbeatTime : undefined;
  const labels = metadata.labels ?? {};
  const labelsCut = JSON.stringify(labels).length > LONGEST_LABELS;
  const inUse = (key: string): boolean => keys.always.has(key) || recorded.has(key) || keys.copied(key);
  const node = checked({
    ...identify(raw),
    createdAt: Date.parse(String(metadata.creationTimestamp)),
    deleting: Boolean(metadata.deletionTimestamp),
    labels: labelsCut ? pickKeys(labels, inUse) : labels,
    ...(labelsCut && { labelsCut }),
    annotations,
    providerID: spec.providerID || undefined,
    taints: spec.taints ?? [],
    unschedulable: spec.unschedulable === true,
    addresses: status.addresses ?? [],
    ready: holds('Ready') !== undefined,
    ...(readiness?.status === 'False' && { complains: true }),
    systemUUID: info.systemUUID?.slice(0, 64).toLowerCase() || undefined,
    bootID: info.bootID?.slice(0, 64) || undefined,
    heartbeatAt: heartbeat ? Date.parse(String(heartbeat)) : undefined,
    maintenance: maintenance && { reason: maintenance.reason ?? '', message: maintenance.message ?? '' },
  });
  return bounded(node, keys);
}

export const hasTaint = (node: TenantNode, key: string): boolean => node.taints.some((taint) => taint.key === key);
export const isUninitialized = (node: TenantNode): boolean => hasTaint(node, UNINITIALIZED_TAINT);
export const hasOptedOut = ({ labels }: TenantNode): boolean => OPT_OUT_LABELS.some((key) => labels[key] === 'false');
