import { isDeepStrictEqual } from 'node:util';
import { mergeMap, Subject, type Observable } from 'rxjs';
import { ApiError, Away, hasCode, messageOf } from '../../../informers/api/errors.ts';
import type { View } from '../../../informers/cache/view.ts';
import { backoff, onAbort, type Clock } from '../../../informers/clock.ts';
import { inBackground } from '../../../informers/crashes.ts';
import type { Log } from '../../../informers/log.ts';
import { subscribeUntil } from '../../../informers/until.ts';
import type { Host, HostLookup } from '../../instances.ts';
import type { VmiIndex } from './match.ts';
import type { Vmi } from './vmi.ts';

const POLL_INTERVAL = 60_000;
const RETRY_CAP = 3000;
/** About as many as fit in the default `topology.waitFor`; after that a refusal is taken to be meant. */
const QUICK_RETRIES = 18;
const READS_AT_ONCE = 16;

interface Entry {
  host?: Host;
  /** A VMI has just landed, and what is known of the host may be a minute old. */
  awaited: boolean;
  answered?: boolean;
  /** The last read failed. */
  stale?: boolean;
  reading: boolean;
  failures: number;
  cancelTimer?: () => void;
}

export interface HostPollerOptions {
  vmis: View<Vmi, VmiIndex>;
  isOurs: (vmi: Vmi) => boolean;
  /** Resolves with `undefined` for a host that does not exist. */
  read: (name: string) => Promise<Host | undefined>;
  clock: Clock;
  log: Log;
  signal: AbortSignal;
}

/** For credentials with only `get` on hosts: reads a host when a VMI lands on it, and each minute while in use. */
export class HostPoller {
  enabled = false;
  readonly changes: Observable<string>;
  private readonly entries = new Map<string, Entry>();
  private readonly changed = new Subject<string>();
  private readonly wanted = new Subject<[string, Entry]>();

  constructor(private readonly options: HostPollerOptions) {
    this.changes = this.changed.asObservable();
    const reads = this.wanted.pipe(mergeMap(([name, entry]) => this.read(name, entry), READS_AT_ONCE));
    subscribeUntil(options.signal, reads, () => undefined);
    subscribeUntil(options.signal, options.vmis.changes, ({ before, after }) => {
      if (after && (after.host !== before?.host || after.cluster !== before?.cluster)) this.landed(after);
    });
    onAbort(options.signal, () => this.enable(false));
  }

  get busy(): boolean {
    return [...this.entries.values()].some((entry) => entry.awaited);
  }

  enable(on: boolean): void {
    if (on === this.enabled) return;
    this.enabled = on;
    for (const entry of this.entries.values()) entry.cancelTimer?.();
    this.entries.clear();
    for (const vmi of on ? this.options.vmis.values() : []) this.landed(vmi);
  }

  all(): [string, Host][] {
    return [...this.entries].flatMap(([name, { host }]) => (host ? [[name, host] as [string, Host]] : []));
  }

  /** Nothing if no read of the host has been answered. */
  lookup(name: string): HostLookup | undefined {
    const entry = this.entries.get(name);
    if (!entry || entry.awaited) return { state: 'pending' };
    if (!entry.answered) return undefined;
    return entry.host
      ? { state: 'known', host: entry.host, stale: entry.stale }
      : { state: 'unreadable', gone: !entry.stale };
  }

  private landed(vmi: Vmi): void {
    if (!this.enabled || !vmi.host || !this.options.isOurs(vmi)) return;
    const entry = this.entries.get(vmi.host) ?? { awaited: true, reading: false, failures: 0 };
    entry.awaited = true;
    this.entries.set(vmi.host, entry);
    this.request(vmi.host, entry);
  }

  private request(name: string, entry: Entry): void {
    if (entry.reading || this.entries.get(name) !== entry) return;
    entry.cancelTimer?.();
    if (!this.options.vmis.by('host', name).some(this.options.isOurs)) {
      this.entries.delete(name);
      return;
    }
    entry.reading = true;
    this.wanted.next([name, entry]);
  }

  private async read(name: string, entry: Entry): Promise<void> {
    const { clock, log, signal } = this.options;
    if (this.entries.get(name) !== entry) return;
    const before = this.lookup(name);
    let fault: unknown;
    try {
      entry.host = await this.options.read(name);
      entry.answered = true;
    } catch (error) {
      fault = error;
    }
    entry.reading = false;
    entry.stale = fault !== undefined;
    if (this.entries.get(name) !== entry) return;

    const again = (): void => this.request(name, entry);
    if (fault instanceof Away) inBackground(signal, fault.back.then(again));
    else if (entry.host && !fault) {
      entry.failures = 0;
      entry.cancelTimer = clock.after(POLL_INTERVAL, again);
    } else {
      if (++entry.failures === 1) {
        log.warn('Cannot read a host', { host: name, cause: fault ? messageOf(fault) : 'it does not exist' });
      }
      const meant = (!fault || hasCode(fault, 403)) && entry.failures > QUICK_RETRIES;
      const asked = fault instanceof ApiError ? (fault.retryAfter ?? 0) : 0;
      entry.cancelTimer = clock.after(
        meant ? POLL_INTERVAL : Math.max(asked, backoff(entry.failures, 100, RETRY_CAP)),
        again,
      );
    }
    const news = entry.awaited || !isDeepStrictEqual(before, this.lookup(name));
    entry.awaited = false;
    if (news) this.changed.next(name);
  }
}
