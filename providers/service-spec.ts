import type { V1ServiceSpec } from '@kubernetes/client-node';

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
