import type { V1Service, V1ServicePort } from '@kubernetes/client-node';
import { identify, type Stored } from '../../../informers/cache/store.ts';
import type { LoadBalancer } from '../../load-balancers.ts';
import { CLUSTER_LABEL, OWN_PREFIX, pickKeys } from '../../names.ts';
import { sharedSpec, type SharedSpec } from '../../service-spec.ts';
import type { Labels } from '../../terms.ts';
import type { ServiceSettings } from '../settings.ts';

export const TENANT_NAME_LABEL = 'cluster.x-k8s.io/tenant-service-name';
export const TENANT_NAMESPACE_LABEL = 'cluster.x-k8s.io/tenant-service-namespace';

/** In a selector that is about to be removed, makes it match no Pod. */
export const LEAVING_KEY = `${OWN_PREFIX}selector-leaving`;

/** Tells a Service whose class we no longer serve from one that gained its class by a change of type. */
export const TENANT_CLASS_ANNOTATION = `${OWN_PREFIX}tenant-class`;

export interface InfraService extends Stored, SharedSpec, LoadBalancer {
  labels: Labels;
  annotations: Labels;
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
  return {
    ...identify(raw),
    ...sharedSpec(spec),
    labels: metadata.labels ?? {},
    annotations: metadata.annotations ?? {},
    createdAt: Date.parse(String(metadata.creationTimestamp)) || 0,
    deleting: Boolean(metadata.deletionTimestamp),
    class: spec.loadBalancerClass || undefined,
    tenantClass: metadata.annotations?.[TENANT_CLASS_ANNOTATION],
    ports: spec.ports ?? [],
    selector: spec.selector && pickKeys(spec.selector, (key) => key !== LEAVING_KEY),
    selectorLeaving: spec.selector?.[LEAVING_KEY] !== undefined,
    ipFamilyPolicy: spec.ipFamilyPolicy,
    ingress: raw.status?.loadBalancer?.ingress ?? [],
  };
}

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
