// What controllers may know of a cloud. Questions are answered from caches; streams say which answers changed.
import type { V1LoadBalancerIngress, V1Taint } from '@kubernetes/client-node';
import type { Observable } from 'rxjs';
import type { Permission } from '../informers/api/access.ts';
import type { InformerHealth } from '../informers/cache/informer.ts';
import type { Readiness } from './readiness.ts';
import type { SharedSpec } from './service-spec.ts';

export type Labels = Readonly<Record<string, string>>;

/** Names whose answers may have changed, or `all` when a cache has just become, or stopped being, trustworthy. */
export type Changed = readonly string[] | 'all';

/** A reason and a message for an Event on a tenant's object. */
export interface Notice {
  reason: string;
  message: string;
}

/** What a Node says about itself. A tenant can write anything here. */
export interface NodeIdentity {
  name: string;
  providerID?: string;
  labels: Labels;
}

export interface Host {
  labels: Labels;
  taints: readonly V1Taint[];
  cordoned: boolean;
}

/** `pending`: the first read has not finished. `unreadable`: it failed, or there is no such host. */
export type HostLookup = { state: 'known'; host: Host; stale?: boolean } | { state: 'pending' | 'unreadable' };

export interface Instance {
  name: string;
  providerID: string;
  type?: string;
  power: 'starting' | 'running' | 'stopped' | 'unknown';
  /** Absent until the instance is placed. */
  hostName?: string;
  /** Those that its Node should have, in order. */
  addresses: readonly string[];
  /** Those of every interface. */
  reportedAddresses: readonly string[];
  /** Those that exist only behind the instance's NAT, and are the same in every guest. */
  hiddenAddresses: readonly string[];
  /** Set while the instance is being evicted from its host, to what will become of it. */
  eviction?: 'migrates' | 'stops';
}

export type MissReason = 'VMINotFound' | 'VMIAmbiguous' | 'ForeignVMI' | 'CacheNotSynced';

/** `stale`: it comes from a cache that has lost its server. */
export type InstanceLookup =
  { state: 'found'; instance: Instance; host: HostLookup; stale?: boolean } | { state: 'missing'; reason: MissReason };

/** Stale knowledge is better than none for a new Node, but must not overwrite what another replica knew better. */
export function withoutStale(lookup: InstanceLookup): InstanceLookup {
  if (lookup.state === 'missing') return lookup;
  if (lookup.stale) return { state: 'missing', reason: 'CacheNotSynced' };
  return lookup.host.state === 'known' && lookup.host.stale ? { ...lookup, host: { state: 'pending' } } : lookup;
}

/** Whether the machine behind a providerID is there. `seen`: this process once saw it. */
export type Existence = { state: 'up' | 'down' | 'foreign' | 'unknown' } | { state: 'gone'; seen: boolean };

export interface Instances {
  /** Where instances are looked for, for messages. */
  readonly scope: string;
  /** The cache without which no Node can be matched. */
  readonly informer: InformerHealth;
  /** Aliases, as `aliasesOf` gives them. */
  readonly changes: Observable<Changed>;
  isOurScheme(providerID: string): boolean;
  /** The names by which a Node could match an instance. */
  aliasesOf(node: NodeIdentity): string[];
  lookup(node: NodeIdentity): InstanceLookup;
  existence(providerID: string): Existence;
  /** Asks the server, not the cache, whether the machine is gone for good. */
  confirmGone(providerID: string, signal: AbortSignal): Promise<boolean>;
  /** Stops an evicted instance so that it starts on another host, or says why that is not safe. */
  restartElsewhere(instance: Instance, signal: AbortSignal): Promise<{ done: boolean; refusal?: string }>;
}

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
  /** Whether the cache behind the answers follows its server. */
  readonly live: boolean;
  /** Names of load balancers. */
  readonly changes: Observable<Changed>;
  nameOf(service: { uid: string }): string;
  /** Every load balancer of this cluster, wanted or not. */
  names(): string[];
  has(name: string): boolean;
  inspect(request: LoadBalancerRequest): LoadBalancerState;
  ensure(request: LoadBalancerRequest, signal: AbortSignal): Promise<void>;
  /** Resolves with true once the server itself says that the load balancer is gone. */
  remove(service: { uid: string }, signal: AbortSignal): Promise<boolean>;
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
  /** `backends` is absent when no tenant Service claims the load balancer. */
  sync(name: string, backends: readonly Backend[] | undefined, signal: AbortSignal): Promise<void>;
}

/** A part is there only if a feature that is on needs it. */
export interface Cloud {
  readonly informers: readonly InformerHealth[];
  readonly instances?: Instances;
  readonly loadBalancers?: LoadBalancers;
  readonly endpoints?: Endpoints;
  /** Resolves once hosts that are read one by one have each been tried. */
  hostsRead(): Promise<void>;
  /** Every host that has been read, by name. */
  hosts(): Map<string, Host>;
  /** What the features that are on need on the infra cluster. */
  permissions(): Permission[];
  /** Whether the infra cluster serves the provider's API at all. */
  isInstalled(signal: AbortSignal): Promise<boolean>;
}
