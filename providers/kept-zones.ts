// What controllers and commands may know of the zone that a machine is asked to stay in.
import type { Observable } from 'rxjs';
import type { Changed } from '../informers/cache/view.ts';
import type { Instance } from './instances.ts';

/** Hosts that have this zone under this label. */
export interface ZonePreference {
  key: string;
  zone: string;
}

export interface KeptMachine {
  name: string;
  uid: string;
  /** Whether it is labelled with our `--cluster-name`. No other is ever written. */
  ours: boolean;
  /** The zone that our record on it names. */
  recorded?: string;
  /** What we have added to it. */
  preference?: ZonePreference;
  /** Its owner sets its preferred terms by server-side apply, so we add none. */
  applied: boolean;
  /** The server takes us for the owner of those terms, which would make an apply of them fail. */
  holdsTerms: boolean;
  /** No change reaches its running instance until it restarts. */
  awaitsRestart: boolean;
  /** Its instance, if that is on a host and has not ended. */
  placed?: {
    instance: Instance;
    host: string;
    /** The names by which a Node could match it. */
    aliases: string[];
    /** The zone that our preference names there, which is the one that a migration heeds. */
    prefers?: string;
  };
}

/** What we have left on a machine. Without a `zone`, that is just our ownership of its terms. */
export interface Leftover {
  name: string;
  zone?: string;
  ours: boolean;
}

export interface KeptZones {
  /** Whether machines are cached, which takes the need `machines`. If not, only the live calls below answer. */
  readonly cached: boolean;
  /** Names of machines. */
  readonly changes: Observable<Changed>;
  names(): string[];
  /** `unknown` unless the caches are fresh. Nothing for a machine that is gone, going or another cluster's. */
  get(name: string): KeptMachine | 'unknown' | undefined;
  /** Live: each machine that has something of ours, and is not another cluster's. */
  list(signal: AbortSignal): Promise<Leftover[]>;
  /** Live: whether our credentials may change machines. */
  mayWrite(signal: AbortSignal): Promise<boolean>;
  /** Live: sets our preference and record, or takes both away. Resolves with whether there was anything to change. */
  write(name: string, preference: ZonePreference | undefined, signal: AbortSignal): Promise<boolean>;
}
