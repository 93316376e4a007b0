import type { V1LoadBalancerIngress, V1Service } from '@kubernetes/client-node';
import { identify, type Stored } from '../../../informers/cache/store.ts';
import type { LoadBalancerRequest } from '../../../providers/load-balancers.ts';
import { sharedSpec } from '../../../providers/service-spec.ts';

export const FINALIZER = 'service.kubernetes.io/load-balancer-cleanup';

export interface TenantService extends Stored {
  namespace: string;
  deleting: boolean;
  /** Has a `loadBalancerClass`, and so another controller, which may use the same finalizer. */
  classed: boolean;
  finalizers: readonly string[];
  ingress: readonly V1LoadBalancerIngress[];
  /** Set only while the Service is of type LoadBalancer, ours, and not being deleted. */
  request?: LoadBalancerRequest;
}

export function trimService(raw: V1Service): TenantService {
  const { metadata = {}, spec = {} } = raw;
  const service = {
    ...identify(raw),
    namespace: metadata.namespace ?? '',
    deleting: Boolean(metadata.deletionTimestamp),
    classed: Boolean(spec.loadBalancerClass),
    finalizers: metadata.finalizers ?? [],
    ingress: raw.status?.loadBalancer?.ingress ?? [],
  };
  if (spec.type !== 'LoadBalancer' || service.classed || service.deleting) return service;
  const { namespace, name, uid } = service;
  const ports = (spec.ports ?? []).map(({ name, protocol = 'TCP', port, nodePort }) => ({
    name,
    protocol,
    port,
    nodePort,
  }));
  return {
    ...service,
    request: { ...sharedSpec(spec), namespace, name, uid, annotations: metadata.annotations ?? {}, ports },
  };
}

/** Whether a load balancer is wanted, or may be ours to clean up. */
export const claimsLoadBalancer = (service: TenantService): boolean =>
  service.request !== undefined || service.finalizers.includes(FINALIZER);
