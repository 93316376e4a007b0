import type { V1ServiceSpec } from '@kubernetes/client-node';
import type { Labels } from './terms.ts';

/** The settings that a tenant Service and its load balancer have in common, with defaults filled in. */
export interface SharedSpec {
  externalTrafficPolicy: string;
  sourceRanges: readonly string[];
  sessionAffinity: string;
  affinitySeconds?: number;
  loadBalancerIP?: string;
  externalIPs: readonly string[];
  ipFamilies: readonly string[];
}

export function sharedSpec(spec: V1ServiceSpec): SharedSpec {
  return {
    externalTrafficPolicy: spec.externalTrafficPolicy ?? 'Cluster',
    sourceRanges: spec.loadBalancerSourceRanges ?? [],
    sessionAffinity: spec.sessionAffinity ?? 'None',
    affinitySeconds: spec.sessionAffinityConfig?.clientIP?.timeoutSeconds,
    loadBalancerIP: spec.loadBalancerIP || undefined,
    externalIPs: spec.externalIPs ?? [],
    ipFamilies: spec.ipFamilies ?? [],
  };
}

/** The older way to give source ranges. Kubernetes reads it only while the field is empty. */
export const RANGES_ANNOTATION = 'service.beta.kubernetes.io/load-balancer-source-ranges';
/** It describes the tenant's object, and would mislead a `kubectl apply` on the infra side. */
export const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

export function annotatedRanges(annotations: Labels): string[] {
  return (annotations[RANGES_ANNOTATION] ?? '').split(',').flatMap((range) => range.trim() || []);
}

/** The source ranges of a Service, from its field or else its annotation. */
export const askedRanges = (service: { sourceRanges: readonly string[]; annotations: Labels }): readonly string[] =>
  service.sourceRanges.length > 0 ? service.sourceRanges : annotatedRanges(service.annotations);

/** What a port is known by to its clients. */
export const portKey = ({ protocol = 'TCP', port }: { protocol?: string; port: number }): string =>
  `${protocol} ${port}`;
