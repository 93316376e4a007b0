// What controllers may know of machines and their hosts.
import type { V1Taint } from '@kubernetes/client-node';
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

/** KubeVirt keeps this on the hosts that can run VMs, and starts them nowhere else. */
export const SCHEDULABLE = 'kubevirt.io/schedulable';

/** Those on which KubeVirt runs, and a VM's `own`. */
export function vmHosts<H extends Host & { name: string }>(hosts: H[], own?: string): H[] {
  const marked = ({ labels }: H): boolean => SCHEDULABLE in labels;
  return hosts.some(marked) ? hosts.filter((host) => marked(host) || host.name === own) : hosts;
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
