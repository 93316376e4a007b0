import { hash } from 'node:crypto';
import type { V1Service, V1ServicePort } from '@kubernetes/client-node';
import { identify, type Stored } from '../../../informers/cache/store.ts';
import type { LoadBalancer } from '../../load-balancers.ts';
import { CLUSTER_LABEL, OWN_PREFIX, pickKeys } from '../../names.ts';
import { RANGES_ANNOTATION, sharedSpec, type SharedSpec } from '../../service-spec.ts';
import type { Labels } from '../../terms.ts';
import type { ServiceSettings } from '../settings.ts';
import { hasRoute } from './ports.ts';

export const TENANT_NAME_LABEL = 'cluster.x-k8s.io/tenant-service-name';
export const TENANT_NAMESPACE_LABEL = 'cluster.x-k8s.io/tenant-service-namespace';

/** In a selector that is about to be removed, makes it match no Pod. */
export const LEAVING_KEY = `${OWN_PREFIX}selector-leaving`;

/** Tells a Service whose class we no longer serve from one that gained its class by a change of type. */
export const TENANT_CLASS_ANNOTATION = `${OWN_PREFIX}tenant-class`;

export const TENANT_ID_ANNOTATION = `${OWN_PREFIX}tenant-id`;
export const CLUSTER_UID_ANNOTATION = `${OWN_PREFIX}cluster-uid`;
export const ORPHANED_AT_ANNOTATION = `${OWN_PREFIX}orphaned-at`;

/** A long value as its digest, which is enough to compare it. The cache is shared, and outlives the value's tenant. */
export const abridged = (value: string): string =>
  value.length > 96 ? `sha256:${hash('sha256', value, 'base64')}` : value;

export interface InfraService extends Stored, Omit<SharedSpec, 'sourceRanges' | 'externalIPs'>, LoadBalancer {
  labels: Labels;
  /** Abridged, except for our records, and the source ranges where only the annotation has them. */
  annotations: Labels;
  /** With commas. */
  sourceRanges: string;
  /** As JSON, abridged. */
  externalIPs?: string;
  /** The UID of the Cluster for which a fleet serves it. */
  clusterUID?: string;
  deleting: boolean;
  /** Whole, since a patch replaces the list and must carry fields that we do not know. */
  ports: readonly V1ServicePort[];
  selector?: Labels;
  /** The selector also has `LEAVING_KEY`, which `selector` leaves out. */
  selectorLeaving: boolean;
  ipFamilyPolicy?: string;
}

export function trimInfraService(raw: V1Service): InfraService {
  const { metadata = {}, spec = {} } = raw;
  const { sourceRanges, externalIPs, ...shared } = sharedSpec(spec);
  const isKeptWhole = (key: string): boolean =>
    key.startsWith(OWN_PREFIX) || (key === RANGES_ANNOTATION && sourceRanges.length === 0);
  const annotations: Labels = Object.fromEntries(
    Object.entries(metadata.annotations ?? {}).map(([key, value]) => [key, isKeptWhole(key) ? value : abridged(value)]),
  );
  return {
    ...identify(raw),
    ...shared,
    loadBalancerIP: shared.loadBalancerIP && abridged(shared.loadBalancerIP),
    sourceRanges: sourceRanges.join(),
    externalIPs: externalIPs.length > 0 ? abridged(JSON.stringify(externalIPs)) : undefined,
    labels: metadata.labels ?? {},
    annotations,
    createdAt: Date.parse(String(metadata.creationTimestamp)) || 0,
    deleting: Boolean(metadata.deletionTimestamp),
    class: spec.loadBalancerClass || undefined,
    tenantClass: annotations[TENANT_CLASS_ANNOTATION],
    tenantID: annotations[TENANT_ID_ANNOTATION],
    clusterUID: annotations[CLUSTER_UID_ANNOTATION],
    orphanedAt: Date.parse(annotations[ORPHANED_AT_ANNOTATION] ?? '') || undefined,
    ports: spec.ports ?? [],
    selector: spec.selector && pickKeys(spec.selector, (key) => key !== LEAVING_KEY),
    selectorLeaving: spec.selector?.[LEAVING_KEY] !== undefined,
    ipFamilyPolicy: spec.ipFamilyPolicy,
    ingress: raw.status?.loadBalancer?.ingress ?? [],
  };
}

export const isClosed = ({ ports }: InfraService): boolean => !ports.some(hasRoute);

/** The name that the Go controller gives, which is how its Services are found again. */
export const loadBalancerName = ({ uid }: { uid: string }): string => `a${uid.replaceAll('-', '')}`.slice(0, 32);

/** The cluster label on our infra objects. `infraLabels` can override it, as it does for the Go controller. */
export const clusterLabelOf = (settings: ServiceSettings): string =>
  settings.infraLabels[CLUSTER_LABEL] ?? settings.clusterName;

/** Not every Service with the cluster's label is a load balancer of ours: the one for the tenant's API server has it too. */
export function isOwnService({ name, labels }: InfraService, settings: ServiceSettings): boolean {
  const madeForTenant = labels[TENANT_NAME_LABEL] !== undefined || /^a[\da-f]{31}$/.test(name);
  return madeForTenant && labels[CLUSTER_LABEL] === clusterLabelOf(settings);
}

/** What two load balancers could compete for: the tenant Service's `namespace/name`, and addresses. */
export function holdingsOf({ labels, loadBalancerIP, ingress }: InfraService): string[] {
  const tenant = `${labels[TENANT_NAMESPACE_LABEL] ?? ''}/${labels[TENANT_NAME_LABEL] ?? ''}`;
  return [tenant, ...[loadBalancerIP, ...ingress.map(({ ip }) => ip)].flatMap((address) => address ?? [])];
}
