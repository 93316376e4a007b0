import { BehaviorSubject, type Observable } from 'rxjs';
import { mayI } from '../api/access.ts';
import type { Api, WatchEnd } from '../api/api.ts';
import { ApiError, Away, hasCode, messageOf, NotInstalled } from '../api/errors.ts';
import { backoff, childOf, onAbort, sleep, type Clock } from '../clock.ts';
import { inBackground } from '../crashes.ts';
import type { Log } from '../log.ts';
import type { Freshness } from './freshness.ts';
import { Lister } from './lister.ts';
import { Pulse } from './pulse.ts';
import { requestFor, type Query } from './query.ts';
import { isNewer, type RawObject, type Via } from './store.ts';
import { parseEvent, Unreadable } from './watch-event.ts';

export interface ReflectorOptions extends Query {
  api: Api;
  clock: Clock;
  log: Log;
  /** Its user can do without it, so after a 403 it tries again only now and then. */
  optional?: boolean;
}

/** Takes what a reflector learns. */
export interface Sink<R> {
  /** Nothing of a list counts until `finish` is called. */
  beginList(): { add(raw: R): void; finish(via: Via): void };
  event(type: string, raw: R): void;
}

/**
 * `check`: the watch broke, so the server is asked if its versions still continue ours. `catch-up`: a short watch replays
 * what was missed; nothing marks the end of a replay, but reaching the version `until` does, and so does a clean end.
 */
type Step = { do: 'list' | 'check' | 'watch' } | { do: 'catch-up'; until: string };

/** All that is known since the last list. A version means nothing to another server, or to one that has gone backwards. */
interface Position {
  server: string;
  /** Where the next watch starts. */
  version: string;
  /** When a list or a watch last showed that it worked. A watch that breaks may have been dead since then. */
  heardAt: number;
  /** Since when watches have been resumed with nothing to show that the server knows that version. */
  unprovenSince?: number;
  rewound?: boolean;
  /** While a lasting watch is open. */
  open?: { probedAt: number; probe: () => void };
}

/** Low, because a Node may be waiting for the end of a fault that only a retry can see. */
const RETRY_CAP = 3000;
const DENIED_RECHECK = 600_000;
const SHORTEST_GOOD_WATCH = 1000;
const CATCH_UP_SECONDS = 1;
/** A cache stays fresh for this long between the planned end of one watch and the start of the next. */
const HANDOVER = 3000;
/** A watch that is alive brings a bookmark, or reaches its time limit, sooner than this. */
const QUIET_LIMIT = 90_000;
/** A server accepts a watch from a version that it has yet to reach, and says nothing. Longer than an HTTP/1.1 watch. */
const UNPROVEN_LIMIT = 10_000;
const LAST_BOOKMARK = 5000;
/** In a longer silence the server may have been restored, and its versions have overtaken ours again. */
const RESUME_LIMIT = 2000;
const FROZEN = 'the watch ended while the process stood still';
const TOO_LATE = new Error('it is too late to resume');

class EndedEarly extends Error {}
/** The watch may have missed something, so it cannot be resumed. */
class Dead extends Error {}

/** Keeps up with one collection, and knows at every moment whether it does. */
export class Reflector<R extends RawObject> {
  readonly freshnesses: Observable<Freshness>;
  private readonly lister: Lister<R>;
  private readonly subject: BehaviorSubject<Freshness>;
  private position?: Position;
  private failures = 0;
  /** The cause last warned of, while the failures last. */
  private warned?: string;

  constructor(
    private readonly options: ReflectorOptions,
    private readonly sink: Sink<R>,
  ) {
    this.lister = new Lister(options.api, options);
    this.subject = new BehaviorSubject<Freshness>({ state: 'unknown', since: options.clock.wall() });
    this.freshnesses = this.subject.asObservable();
  }

  get freshness(): Freshness {
    return this.subject.value;
  }

  /** Whether an answer of this version is news. If the watch is past it, it may have seen the object deleted since. */
  isBehind(version: string): boolean {
    return isNewer(version, this.position?.version);
  }

  /** A proxy that speaks HTTP/2 answers pings itself, so only a new request shows that the server is still behind it. */
  renewIfQuiet(ms: number): void {
    const { open, heardAt = 0 } = this.position ?? {};
    const now = this.options.clock.now();
    if (!open || now - Math.max(heardAt, open.probedAt) < ms) return;
    open.probedAt = now;
    open.probe();
  }

  /** `once` is for a command that looks and exits: to it a list is a live read, and no watch is needed. */
  async run(signal: AbortSignal, once: boolean): Promise<void> {
    const { api } = this.options;
    const running = (): boolean => !signal.aborted;
    let step: Step = { do: 'list' };
    while (running()) {
      try {
        if (api.fault !== undefined) {
          this.distrust(api.fault);
          // An outage between two watches can hide as much as one that breaks a watch.
          if (step.do !== 'list') step = { do: 'check' };
        }
        await api.available();
        signal.throwIfAborted();
        const { position } = this;
        if (position?.server !== api.server || position.rewound) step = { do: 'list' };
        if (step.do === 'list' || !position) step = await this.list(signal);
        else if (step.do === 'check') step = { do: 'catch-up', until: await this.check(position, signal) };
        else step = await this.watch(position, step.do === 'catch-up' ? step.until : undefined, signal);
        if (once) {
          this.trust();
          return;
        }
      } catch (error) {
        if (running()) step = await this.recover(error, step, signal);
      }
    }
  }

  private async list(signal: AbortSignal): Promise<Step> {
    const { server } = this.options.api;
    const before = this.position;
    const list = this.sink.beginList();
    const version = await this.lister.list(signal, (raw) => list.add(raw));
    const continues = !before || (before.server === server && !before.rewound && !isNewer(before.version, version));
    this.position = { server, version, heardAt: this.options.clock.now() };
    list.finish(continues ? 'list' : 'new-history');
    return { do: 'watch' };
  }

  /** Resolves with the server's version, and rejects if that is below ours. */
  private async check(position: Position, signal: AbortSignal): Promise<string> {
    const ours = position.version;
    const theirs = await this.lister.version(signal);
    if (isNewer(ours, theirs)) {
      position.rewound = true;
      throw new Error(`the server's versions have gone back from ${ours} to ${theirs}, as after a restore`);
    }
    position.unprovenSince = undefined;
    return theirs;
  }

  /** Rejects if a second watch has news that the open one has not brought, or the server has gone backwards. */
  private async probe(position: Position, signal: AbortSignal): Promise<void> {
    let first: string | undefined;
    const watched = this.options.api.watch({
      ...requestFor(this.options, { watch: 'true', resourceVersion: position.version }),
      seconds: CATCH_UP_SECONDS,
      signal,
      opened: () => undefined,
      line: (line) => (first ??= parseEvent(line).object.metadata?.resourceVersion),
    });
    await Promise.all([watched, this.check(position, signal)]);
    if (isNewer(first, position.version)) throw new Dead('the watch has missed a change');
  }

  private async watch(position: Position, until: string | undefined, signal: AbortSignal): Promise<Step> {
    const { api, clock } = this.options;
    const watching = childOf(signal);
    const after = (ms: number, call: () => void): (() => void) => {
      const cancel = clock.after(ms, call);
      onAbort(watching.signal, cancel);
      return cancel;
    };
    const [startedAt, startVersion] = [clock.now(), position.version];
    const fail = (error: unknown): void => watching.abort(error);
    const cancelHandover = after(HANDOVER, () => this.distrust('the watch has not been answered'));
    const prove = (): void => {
      if (position.unprovenSince !== undefined) this.check(position, watching.signal).catch(fail);
    };
    const endIfSilent = (): void => {
      if (position.open && clock.now() - position.heardAt >= QUIET_LIMIT) fail(new Dead('the watch has gone silent'));
    };
    const pulse = new Pulse(clock, watching.signal, endIfSilent);

    let end: WatchEnd;
    let lastLineAt = -Infinity;
    try {
      end = await api.watch({
        ...requestFor(this.options, { watch: 'true', allowWatchBookmarks: 'true', resourceVersion: startVersion }),
        seconds: until === undefined ? undefined : CATCH_UP_SECONDS,
        signal: watching.signal,
        opened: () => {
          cancelHandover();
          // Only now, so that a server which refuses watches is not asked for one list after another.
          if (until !== undefined && clock.now() - position.heardAt > RESUME_LIMIT) fail(TOO_LATE);
          if (until !== undefined) return;
          const probe = (): void => inBackground(signal, this.probe(position, watching.signal).catch(fail));
          position.open = { probedAt: startedAt, probe };
          this.trust();
          if (position.unprovenSince !== undefined) after(position.unprovenSince + UNPROVEN_LIMIT - clock.now(), prove);
        },
        line: (line) => {
          position.version = this.apply(line) ?? position.version;
          position.heardAt = lastLineAt = clock.now();
          position.unprovenSince = undefined;
          if (until !== undefined && !isNewer(until, position.version)) this.trust();
        },
      });
    } catch (error) {
      if (error === TOO_LATE) return { do: 'list' };
      throw pulse.justThawed ? new Dead(FROZEN) : error;
    } finally {
      watching.abort();
      position.open = undefined;
      if (position.version !== startVersion || clock.now() - startedAt >= SHORTEST_GOOD_WATCH) this.failures = 0;
    }
    if (pulse.justThawed) throw new Dead(FROZEN);
    position.heardAt = clock.now();
    if (end === 'ended') throw new EndedEarly('the server ended the watch early');
    // A server sends a bookmark just before a watch's time is up, so an idle cache needs no other proof.
    if (until === undefined && clock.now() - lastLineAt > LAST_BOOKMARK) position.unprovenSince ??= startedAt;
    return { do: 'watch' };
  }

  /** Applies one watch event, and returns the version to resume from. */
  private apply(line: string): string | undefined {
    const { type, object } = parseEvent(line);
    if (type !== 'BOOKMARK') this.sink.event(type, object as R);
    return object.metadata?.resourceVersion;
  }

  private async recover(error: unknown, step: Step, signal: AbortSignal): Promise<Step> {
    const { clock, log, optional } = this.options;
    const cause = messageOf(error);
    const before = this.freshness;
    const denied = hasCode(error, 403) || (optional === true && error instanceof NotInstalled);
    this.distrust(cause, denied);
    const tooNew = hasCode(error, 504) && /too large resource version/i.test(cause);
    const spoilt = error instanceof Unreadable || error instanceof Dead;
    const cannotResume = step.do === 'list' || tooNew || hasCode(error, 410) || spoilt;

    if (denied && optional) {
      const why = error instanceof NotInstalled ? 'Not installed' : 'No permission to watch';
      if (before.state === 'fresh' || !before.denied) log.info(`${why}; doing without`, this.fields());
      await this.awaitPermission(step, signal);
      return { do: 'list' };
    }
    // The connection reports an outage once for everyone, and a 410 is routine.
    const repeated = this.failures > 0 && this.warned === cause;
    const routine = error instanceof Away || hasCode(error, 410) || (error instanceof EndedEarly && !this.failures);
    if (!routine) this.warned = cause;
    log[routine || repeated ? 'debug' : 'warn']('Cannot follow a resource; retrying', { ...this.fields(), cause });
    if (error instanceof Away) await error.back;
    else {
      const asked = error instanceof ApiError ? (error.retryAfter ?? 0) : 0;
      await sleep(clock, Math.max(asked, backoff(++this.failures, 100, RETRY_CAP)), signal);
    }
    return { do: cannotResume ? 'list' : 'check' };
  }

  /** Only the server can say if a role lacks the verb, or all is refused for a while. */
  private async awaitPermission(step: Step, signal: AbortSignal): Promise<void> {
    const { api, clock, resource, name } = this.options;
    const verb = step.do === 'list' || step.do === 'check' ? 'list' : 'watch';
    const allowed = await mayI(api, { ...resource, verb, name }, signal).catch(() => true);
    await sleep(clock, allowed ? backoff(++this.failures, 1000, DENIED_RECHECK) : DENIED_RECHECK, signal);
  }

  private trust(): void {
    if (this.freshness.state !== 'fresh') this.subject.next({ state: 'fresh' });
  }

  private distrust(cause: string, denied = false): void {
    const { clock } = this.options;
    const before = this.freshness;
    if (before.state !== 'fresh' && before.cause === cause && (before.state === 'stale' || !this.position)) return;
    const since = before.state === 'fresh' ? clock.wall() : before.since;
    this.subject.next({ state: this.position ? 'stale' : 'unknown', since, cause, denied });
  }

  private fields(): { api: string; resource: string } {
    return { api: this.options.api.name, resource: this.options.resource.plural };
  }
}
