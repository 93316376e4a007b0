import type { V1Node, V1NodeAddress, V1Taint } from '@kubernetes/client-node';
import type { Stored } from '../../../informers/cache/store.ts';
import { identify } from '../../../informers/cache/informer.ts';
import type { Labels, NodeIdentity } from '../../../providers/cloud.ts';
import { OWN_PREFIX, pickKeys } from '../../../providers/names.ts';

export const UNINITIALIZED_TAINT = 'node.cloudprovider.kubernetes.io/uninitialized';
export const PROVIDED_IP_ANNOTATION = 'alpha.kubernetes.io/provided-node-ip';
export const MAINTENANCE_CONDITION = 'HostMaintenance';
export const OPT_OUT_LABELS = [`${OWN_PREFIX}managed`, 'tenancy.x-k8s.io/virtualnode'];

/** What we keep of a Node. It has no heartbeat times, so a heartbeat changes nothing. */
export interface TenantNode extends Stored, NodeIdentity {
  createdAt: number;
  deleting: boolean;
  /** Only ours, and the kubelet's `--node-ip`. */
  annotations: Labels;
  /** Whole, since a patch replaces the list and must carry fields that we do not know. */
  taints: readonly V1Taint[];
  unschedulable: boolean;
  addresses: readonly V1NodeAddress[];
  ready: boolean;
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

export function trimNode(raw: V1Node): TenantNode {
  const { metadata = {}, spec = {}, status = {} } = raw;
  const holds = (type: string): { reason?: string; message?: string } | undefined =>
    status.conditions?.find((condition) => condition.type === type && condition.status === 'True');
  const maintenance = holds(MAINTENANCE_CONDITION);
  return checked({
    ...identify(raw),
    createdAt: Date.parse(String(metadata.creationTimestamp)),
    deleting: Boolean(metadata.deletionTimestamp),
    labels: metadata.labels ?? {},
    annotations: pickKeys(metadata.annotations, (key) => key.startsWith(OWN_PREFIX) || key === PROVIDED_IP_ANNOTATION),
    providerID: spec.providerID || undefined,
    taints: spec.taints ?? [],
    unschedulable: spec.unschedulable === true,
    addresses: status.addresses ?? [],
    ready: holds('Ready') !== undefined,
    maintenance: maintenance && { reason: maintenance.reason ?? '', message: maintenance.message ?? '' },
  });
}

export const hasTaint = (node: TenantNode, key: string): boolean => node.taints.some((taint) => taint.key === key);
export const isUninitialized = (node: TenantNode): boolean => hasTaint(node, UNINITIALIZED_TAINT);
