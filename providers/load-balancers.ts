// What controllers may know of load balancers and their endpoints.
import type { V1LoadBalancerIngress } from '@kubernetes/client-node';
import type { NodeIdentity } from './instances.ts';
import type { Readiness } from './readiness.ts';
import type { SharedSpec } from './service-spec.ts';
import type { Labels, Notice } from './terms.ts';

/** What a tenant Service asks of its load balancer. */
export interface LoadBalancerRequest extends SharedSpec {
  namespace: string;
  name: string;
  uid: string;
  /** Its `loadBalancerClass`, which is one that we serve. */
  class?: string;
  annotations: Labels;
  ports: readonly { name?: string; protocol: string; port: number; nodePort?: number; appProtocol?: string }[];
}

/** What keeps a load balancer from exposing more than its Service asks, for one that does not follow that Service. */
export interface Essentials {
  uid: string;
  /** By `portKey`. */
  nodePorts: Readonly<Record<string, number>>;
  /** The source ranges, with commas. */
  ranges: string;
  /** Only those that make it private, or turn its ranges round. */
  annotations: Labels;
}

/** What is due for an orphan. `again`: the milliseconds after which to ask again. */
export interface OrphanStep {
  step: 'close' | 'wait' | 'delete';
  again?: number;
}

export interface LoadBalancer {
  ingress: readonly V1LoadBalancerIngress[];
  createdAt: number;
  /** Its own class, which cannot change. */
  class?: string;
  /** The class of the tenant Service that it was made for. */
  tenantClass?: string;
  /** The identity of the tenant in which its Service was last seen. */
  tenantID?: string;
  /** That of the Cluster for which a fleet last served it. */
  clusterUID?: string;
  /** When it was closed as an orphan, by the infra cluster's clock. */
  orphanedAt?: number;
}

export interface LoadBalancerState {
  /** Absent while there is no load balancer. */
  existing?: LoadBalancer;
  /** Whether `ensure` has nothing to write. */
  settled: boolean;
  /** Fields whose value on the infra side is not the tenant's, and is left so. */
  differences: readonly string[];
  /** Fields whose value would not cross today, and stays because it is there. */
  legacy: readonly string[];
  /** The traffic that `ensure` would end, in words. */
  closing: readonly string[];
  /** What the tenant should be warned of. */
  notices: readonly Notice[];
}

/** A Node that can take a tenant Service's traffic, and the state of the endpoints that it stands for. */
export interface Backend extends Readiness {
  node: NodeIdentity;
  /** It stands in for endpoints that name no Node, which only a worker may. */
  standIn: boolean;
  /** It is to get traffic only if no other Node can. */
  lastResort: boolean;
}

export interface EndpointsState {
  /** The load balancer depends on our endpoints, and none of them is ready. */
  leadsNowhere: boolean;
  /** Milliseconds until a remembered address expires. */
  expiresIn?: number;
}
