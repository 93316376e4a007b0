// What controllers may know of whether a machine's guest has really stopped.
import type { Evidence } from '../informers/cache/freshness.ts';

/** Why a machine that looks down is not known to be. */
export type Doubt =
  /** It is not labelled with our `--cluster-name`. */
  | 'unlabelled'
  /** Nobody saw where it last ran. */
  | 'host-unknown'
  /** A host that it may run on is neither in contact nor out of service, and so may only be cut off. */
  | 'host-silent'
  /** A launcher Pod of its has not ended. */
  | 'launcher-runs'
  /** We may not read such a host. */
  | 'host-unreadable';

export type Downtime =
  /** `unknown`: the caches are not fresh. `none`: it may be running, or there is no such machine of ours. */
  | { state: 'unknown' | 'none' }
  | { state: 'doubtful'; doubt: Doubt }
  /** `since` is by the infra cluster's clock. */
  | { state: 'down'; since: number; sealedRecord: string };

/** `host` is for the log, and not for the tenant. */
export interface HostDoubt {
  state: 'doubtful';
  doubt: Extract<Doubt, 'host-silent' | 'launcher-runs' | 'host-unreadable'>;
  host: string;
}

/** `changed`: live reads do not show what the caches do. */
export type Verdict = { state: 'stopped'; evidence: Evidence } | { state: 'changed' } | HostDoubt;

export interface Downtimes {
  /**
   * By the caches. A `sealedRecord` is what an earlier answer gave, perhaps to another process: it carries what was known
   * then. It may be kept where the tenant can write, since one that is forged or out of date counts for nothing.
   */
  of(providerID: string, sealedRecord: string | undefined): Downtime;
  /**
   * The sealed record of hosts on which an earlier guest may still run, whether or not the machine is down now. Give it
   * the one that was kept. Nothing if there is no such host.
   */
  leftBehindRecord(providerID: string, kept: string | undefined): string | undefined;
  /** Asks the server. A host that has been Ready for less than `settled` milliseconds may still be ending the guest. */
  confirm(providerID: string, settled: number, signal: AbortSignal): Promise<Verdict>;
}
