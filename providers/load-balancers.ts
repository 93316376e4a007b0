// What controllers may know of load balancers and their endpoints.
import type { V1LoadBalancerIngress } from '@kubernetes/client-node';
import type { Observable } from 'rxjs';
import type { Current, Evidence } from '../informers/cache/freshness.ts';
import type { MemoryBudget } from '../informers/cache/memory-budget.ts';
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

/** This cluster's load balancers. Those of another cluster in the same place do not exist for it. */
export interface LoadBalancers {
  /** The cache behind the answers. */
  readonly cache: CacheStatus;
  /** Names of load balancers. */
  readonly changes: Observable<Changed>;
  /** Fires when a load balancer has gone. */
  readonly removals: Observable<unknown>;
  /** From now on, what the shared cache holds of them counts in the tenant's budget. */
  countIn(budget: MemoryBudget): void;
  nameOf(service: { uid: string }): string;
  /** Every load balancer, wanted or not. */
  names(): string[];
  get(name: string): LoadBalancer | undefined;
  /** Other load balancers that were made for a Service of this name, or that hold an address which it asks for. */
  rivals(request: LoadBalancerRequest): string[];
  /** Given essentials alone, this and `ensure` only ever close things. */
  inspect(request: LoadBalancerRequest | Essentials, tenantID: string | undefined): LoadBalancerState;
  /** Does nothing unless the provider's own cache is fresh. */
  ensure(
    request: Current<LoadBalancerRequest | Essentials>,
    tenantID: string | undefined,
    signal: AbortSignal,
  ): Promise<void>;
  /** Closes or deletes a load balancer that is proved to be nobody's, as is due at `now`. */
  settleOrphan(name: string, because: Evidence, now: number, signal: AbortSignal): Promise<OrphanStep | undefined>;
  /** Resolves with evidence once the server itself says that the load balancer is gone. */
  remove(ended: Current<{ uid: string }>, signal: AbortSignal): Promise<Evidence | undefined>;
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

export interface Endpoints {
  /** Names of load balancers. */
  readonly changes: Observable<Changed>;
  /** Every load balancer that has, or should have, endpoints of ours. */
  names(): string[];
  /** Whether the Node's instance is barred from being an endpoint, for lack of this cluster's label. */
  excludes(node: NodeIdentity): boolean;
  /** What `sync` would lead to. Like `sync` and `follow`, it gives nothing unless the provider's own caches are fresh. */
  inspect(name: string, backends: readonly Backend[]): EndpointsState | undefined;
  /** `backends` is absent when no tenant Service claims the load balancer. */
  sync(
    name: string,
    wanted: Current<{ backends?: readonly Backend[] }>,
    signal: AbortSignal,
  ): Promise<EndpointsState | undefined>;
  /** For when the backends are not known: the endpoints that exist stay, and follow their instances. */
  follow(name: string, signal: AbortSignal): Promise<EndpointsState | undefined>;
}
