// What controllers may know of machines and their hosts.
import type { V1Taint } from '@kubernetes/client-node';
import type { Observable } from 'rxjs';
import type { Evidence } from '../informers/cache/freshness.ts';
import type { CacheStatus, Changed } from '../informers/cache/view.ts';
import type { AddressReport } from './address-choice.ts';
import type { Labels } from './terms.ts';

/** What a Node says about itself. A tenant can write anything here. */
export interface NodeIdentity {
  name: string;
  providerID?: string;
  labels: Labels;
  /** In lower case. */
  systemUUID?: string;
}

export interface Host {
  labels: Labels;
  taints: readonly V1Taint[];
  cordoned: boolean;
  /** Since when it is not Ready, as its condition says it; that may be empty. */
  notReadySince?: string;
}

/** `pending`: the first read has not finished, or `never` will. `unreadable`: it failed, or the host is `gone`. */
export type HostLookup =
  { state: 'known'; host: Host; stale?: boolean } | { state: 'pending' | 'unreadable'; gone?: boolean; never?: true };

export interface Instance {
  name: string;
  /** A machine that restarts gets a new instance of the same name. */
  uid: string;
  createdAt: number;
  deleting: boolean;
  providerID: string;
  type?: string;
  power: 'starting' | 'running' | 'stopped' | 'unknown';
  /** Absent until the instance is placed. */
  host?: string;
  /** Where a migration that is under way is taking it. */
  targetHost?: string;
  /** How its last migration stands, unless that succeeded, or failed before `evictedAt`. */
  migration?: 'running' | 'failed';
  addresses: AddressReport;
  /** Set while the instance is being evicted from its host, to what will become of it. */
  eviction?: 'migrates' | 'stops' | 'unknown';
  /** When that eviction began, by the infra cluster's clock. KubeVirt says so from 1.7. */
  evictedAt?: number;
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
  readonly cache: CacheStatus;
  /** Aliases, as `aliasesOf` gives them. */
  readonly changes: Observable<Changed>;
  /** The labels by which a Node can name its instance. */
  readonly identityLabels: readonly string[];
  /** Whether a Node with this providerID is ours to look after: it has our scheme, or one that we were told to serve. */
  serves(providerID: string): boolean;
  /** The names by which a Node could match an instance. */
  aliasesOf(node: NodeIdentity): string[];
  lookup(node: NodeIdentity): InstanceLookup;
  /** With only `get` on hosts, this knows just those that instances are on. */
  host(name: string): HostLookup;
  /** For a Node that has no instance: whether an address that it had has gone to a host or another instance. */
  isTaken(node: NodeIdentity, address: string): boolean;
  existence(providerID: string): Existence;
  /** Asks the server, not the cache, and resolves with evidence only if the machine is gone for good. */
  confirmGone(providerID: string, signal: AbortSignal): Promise<Evidence | undefined>;
  /** Stops an evicted instance so that it starts on another host, or says why that is not safe. */
  restartElsewhere(
    instance: Instance,
    drained: Evidence,
    signal: AbortSignal,
  ): Promise<{ done: boolean; refusal?: string }>;
}
