// What controllers may know of load balancers and their endpoints.
import type { V1LoadBalancerIngress } from '@kubernetes/client-node';
import type { Observable } from 'rxjs';
import type { Current, Evidence } from '../informers/cache/freshness.ts';
import type { CacheStatus, Changed } from '../informers/cache/view.ts';
import type { NodeIdentity } from './instances.ts';
import type { Readiness } from './readiness.ts';
import type { SharedSpec } from './service-spec.ts';
import type { Labels, Notice } from './terms.ts';

/** What a tenant Service asks of its load balancer. */
export interface LoadBalancerRequest extends SharedSpec {
  namespace: string;
  name: string;
  uid: string;
  annotations: Labels;
  ports: readonly { name?: string; protocol: string; port: number; nodePort?: number }[];
}

export interface LoadBalancerState {
  /** Absent while there is no load balancer. */
  existing?: { ingress: readonly V1LoadBalancerIngress[]; createdAt: number };
  /** Whether `ensure` has nothing to write. */
  settled: boolean;
  /** Fields whose value on the infra side is not the tenant's, and is left so. */
  differences: readonly string[];
  /** What the tenant should be warned of. */
  notices: readonly Notice[];
}

export interface LoadBalancers {
  /** The cache behind the answers. */
  readonly cache: CacheStatus;
  /** Names of load balancers. */
  readonly changes: Observable<Changed>;
  nameOf(service: { uid: string }): string;
  /** Every load balancer of this cluster, wanted or not. */
  names(): string[];
  has(name: string): boolean;
  inspect(request: LoadBalancerRequest): LoadBalancerState;
  ensure(request: LoadBalancerRequest, signal: AbortSignal): Promise<void>;
  /** Resolves with evidence once the server itself says that the load balancer is gone. */
  remove(service: Current<{ uid: string }>, signal: AbortSignal): Promise<Evidence | undefined>;
}

/** The endpoints that one Node, or no Node, has for a tenant Service. */
export interface Backend extends Readiness {
  node?: NodeIdentity;
}

export interface Endpoints {
  /** Names of load balancers. */
  readonly changes: Observable<Changed>;
  /** Every load balancer that has, or should have, endpoints of ours. */
  names(): string[];
  /** Whether the Node's instance is barred from being an endpoint, for lack of this cluster's label. */
  excludes(node: NodeIdentity): boolean;
  /**
   * `backends` is absent when no tenant Service claims the load balancer. Resolves with false, having done nothing, unless
   * the provider's own caches are fresh.
   */
  sync(name: string, wanted: Current<{ backends?: readonly Backend[] }>, signal: AbortSignal): Promise<boolean>;
}
