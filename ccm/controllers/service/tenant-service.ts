import type { V1LoadBalancerIngress, V1Service } from '@kubernetes/client-node';
import { identify, type Stored } from '../../../informers/cache/store.ts';
import type { Essentials, LoadBalancer, LoadBalancerRequest } from '../../../providers/load-balancers.ts';
import { pickKeys } from '../../../providers/names.ts';
import { essentialsOf } from '../../../providers/service-essentials.ts';
import { LAST_APPLIED, sharedSpec } from '../../../providers/service-spec.ts';
import type { Notice } from '../../../providers/terms.ts';
import { limitPassedBy } from './limits.ts';

export const FINALIZER = 'service.kubernetes.io/load-balancer-cleanup';
/** The patch that takes a Service's address away. */
export const NO_ADDRESS = { status: { loadBalancer: { ingress: null } } };

export interface TenantService extends Stored {
  namespace: string;
  deleting: boolean;
  /** It is of type LoadBalancer, ours to serve, and not being deleted. It then has `request` or `tooLarge`. */
  wanted: boolean;
  /** A `loadBalancerClass` that we do not serve. Its controller may use the same finalizer. */
  otherClass?: string;
  hasSelector: boolean;
  /** This and `ingress` are kept only while the Service is wanted or has our finalizer. */
  finalizers: readonly string[];
  ingress: readonly V1LoadBalancerIngress[];
  request?: LoadBalancerRequest;
  /** The limit that it is past. */
  tooLarge?: string;
  /** In place of `request`, for one that is too large or of another class, and may yet have a load balancer of ours. */
  essentials?: Essentials;
}

const NONE: readonly never[] = [];

function requestOf({ metadata = {}, spec = {} }: V1Service, service: TenantService): LoadBalancerRequest {
  const { namespace, name, uid } = service;
  const ports = (spec.ports ?? []).map(({ name, protocol = 'TCP', port, nodePort, appProtocol }) => ({
    name,
    protocol,
    port,
    nodePort,
    appProtocol,
  }));
  const annotations = pickKeys(metadata.annotations, (key) => key !== LAST_APPLIED);
  return { ...sharedSpec(spec), namespace, name, uid, class: spec.loadBalancerClass || undefined, annotations, ports };
}

/** `classes` are those that we serve, besides Services with none. */
export function trimService(raw: V1Service, classes: readonly string[] = []): TenantService {
  const { metadata = {}, spec = {} } = raw;
  const deleting = Boolean(metadata.deletionTimestamp);
  const otherClass = classes.includes(spec.loadBalancerClass ?? '') ? undefined : spec.loadBalancerClass || undefined;
  const wanted = spec.type === 'LoadBalancer' && !otherClass && !deleting;
  const claims = wanted || metadata.finalizers?.includes(FINALIZER) === true;
  const service: TenantService = {
    ...identify(raw),
    namespace: metadata.namespace ?? '',
    deleting,
    wanted,
    otherClass,
    hasSelector: Object.keys(spec.selector ?? {}).length > 0,
    finalizers: (claims ? metadata.finalizers : undefined) ?? NONE,
    ingress: (claims ? raw.status?.loadBalancer?.ingress : undefined) ?? NONE,
  };
  if (spec.type !== 'LoadBalancer' || deleting) return service;
  const request = requestOf(raw, service);
  if (otherClass) return { ...service, essentials: essentialsOf(request) };
  const tooLarge = limitPassedBy(request);
  return tooLarge ? { ...service, tooLarge, essentials: essentialsOf(request) } : { ...service, request };
}

export const hasFinalizer = (service: TenantService): boolean => service.finalizers.includes(FINALIZER);

/** Whether a load balancer is wanted, or may be ours to clean up. */
export const claimsLoadBalancer = (service: TenantService): boolean => service.wanted || hasFinalizer(service);

/**
 * Whether the Service has a load balancer of ours that we no longer serve, since its class has left our config. It has
 * not ended, so the load balancer stays. With any other class it has been of another type in between.
 */
export const isDisowned = ({ otherClass, deleting }: TenantService, existing: LoadBalancer | undefined): boolean =>
  otherClass !== undefined && otherClass === existing?.tenantClass && !deleting;

export const disownedNotice = (infraService: string): Notice => ({
  reason: 'LoadBalancerLeftBehind',
  message: `This class is not in loadBalancer.classes. The infra Service ${infraService} takes only edits that close something, until this Service goes.`,
});
