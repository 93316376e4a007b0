import type { V1ObjectMeta, V1Status } from '@kubernetes/client-node';
import { BehaviorSubject, defer, distinctUntilChanged, repeat, retry, type Observable } from 'rxjs';
import { mayI } from '../api/access.ts';
import type { Api } from '../api/api.ts';
import { Cache, isNewer, keyOf, type Indexes, type Stored } from './store.ts';
import { backoff, childOf, every, onAbort, sleep, type Clock } from '../clock.ts';
import { ApiError, Away, hasCode, messageOf } from '../api/errors.ts';
import type { Log } from '../log.ts';
import { fieldEquals, labelsEqual, pathOf, type Resource } from '../api/resource.ts';

export interface RawObject {
  metadata?: V1ObjectMeta;
}

export interface InformerOptions<T, I extends string> {
  api: Api;
  clock: Clock;
  log: Log;
  /** Its `namespace` is read only once the API is available, so it can come from credentials that arrive late. */
  resource: Resource;
  /** Keeps the fields in use. An object that it throws on is skipped, and holds up no other. */
  trim: (raw: never) => T;
  indexes?: Indexes<T, I>;
  /** Limits the informer to the one object of this name. */
  name?: string;
  fieldSelector?: string;
  /** Objects must have all of these labels. */
  labels?: Readonly<Record<string, string>>;
  /** Asks the server for metadata alone. */
  metadataOnly?: boolean;
  /** Its user has another way to read, so after a 403 it is `forbidden`, and tries again only now and then. */
  optional?: boolean;
}

/** `live`: the cache follows the server. `failing`: it holds what was last known, if anything. */
export type InformerState = 'starting' | 'live' | 'failing' | 'forbidden';

/** What health checks and metrics know of an informer, whatever it holds. */
export interface InformerHealth {
  readonly api: Api;
  readonly resource: Resource;
  readonly state: InformerState;
  readonly states: Observable<InformerState>;
  readonly synced: boolean;
  readonly fault: string | undefined;
  readonly lastContact: number;
  start(signal: AbortSignal): void;
  doubt(ms: number): void;
}

interface Page {
  metadata?: { resourceVersion?: string; continue?: string };
  items?: RawObject[] | null;
}

const PAGE_SIZE = 500;
const LIST_DEADLINE = 30_000;
/** Low, because a Node may be waiting for the end of a fault that only a retry can see. */
const RETRY_CAP = 3000;
const SHORTEST_GOOD_WATCH = 1000;
const FORBIDDEN_RECHECK = 600_000;
/** A server sends a bookmark about once a minute. */
const QUIET_LIMIT = 90_000;
/** A resumed watch first replays what was missed, and nothing marks the end of that. */
const CATCH_UP = 250;
const RENEWED = new Error('the watch is being renewed');

const asMetadata = (kind: string): string => `application/json;as=${kind};g=meta.k8s.io;v=v1,application/json`;

/** The common fields of a trimmed object. */
export function identify({ metadata }: RawObject): Stored {
  if (typeof metadata?.name !== 'string') throw new Error('it has no name');
  return { name: metadata.name, uid: metadata.uid ?? '', resourceVersion: metadata.resourceVersion ?? '' };
}

/** A cache that follows a collection: list, watch, resume where the watch broke off, and relist when it cannot. */
export class Informer<T extends Stored, I extends string = never> extends Cache<T, I> implements InformerHealth {
  readonly api: Api;
  readonly resource: Resource;
  readonly states: Observable<InformerState>;
  /** True from the first complete list on. */
  synced = false;
  fault: string | undefined;
  /** The server that the cache was filled from. It changes after a relist has been announced. */
  source = '';
  private readonly options: InformerOptions<T, I>;
  private readonly stateSubject = new BehaviorSubject<InformerState>('starting');
  /** Where the next watch starts. A version means nothing to another server. */
  private position?: { server: string; version: string };
  private watch?: { heardAt: number; renew: () => void };
  private failures = 0;
  private lostAt: number;

  constructor(options: InformerOptions<T, I>) {
    super(options.indexes);
    this.options = options;
    this.api = options.api;
    this.resource = options.resource;
    this.states = this.stateSubject.pipe(distinctUntilChanged());
    this.lostAt = options.clock.wall();
  }

  get state(): InformerState {
    return this.stateSubject.value;
  }

  get lastContact(): number {
    return this.state === 'live' ? this.api.lastContact : this.lostAt;
  }

  start(signal: AbortSignal): void {
    const running = defer(() => this.listAndWatch(signal))
      .pipe(retry({ delay: (error) => this.recover(error, signal) }), repeat())
      .subscribe();
    onAbort(signal, () => running.unsubscribe());
  }

  /** Takes in the answer to a write or a live read, so the next plan need not wait for the watch to bring it. */
  absorb(raw: RawObject): T {
    const held = this.held(raw);
    if (held) return held;
    const item = this.options.trim(raw as never);
    const key = keyOf(item);
    const version = item.resourceVersion;
    const selected = Object.entries(this.options.labels ?? {}).every(([k, v]) => raw.metadata?.labels?.[k] === v);
    // If the watch is already past this version, it may have seen the object deleted since.
    if (selected && isNewer(version, this.position?.version) && !isNewer(this.get(key)?.resourceVersion, version)) {
      this.set(key, item);
    }
    return item;
  }

  /**
   * Renews the watch if it has been quiet for `ms`. A proxy that speaks HTTP/2 answers pings itself, so only a new
   * request shows whether the server behind it is still there.
   */
  doubt(ms: number): void {
    if (this.watch && this.options.clock.now() - this.watch.heardAt >= ms) this.watch.renew();
  }

  private async listAndWatch(signal: AbortSignal): Promise<void> {
    const { api, clock } = this.options;
    await api.available();
    const position = this.position?.server === api.server ? this.position : await this.list(signal);

    const startedAt = clock.now();
    const startVersion = position.version;
    const wasGood = (): boolean => position.version !== startVersion || clock.now() - startedAt >= SHORTEST_GOOD_WATCH;
    const watching = childOf(signal);
    const watch = { heardAt: startedAt, renew: () => watching.abort(RENEWED) };
    every(clock, QUIET_LIMIT / 6, watching.signal, () => this.doubt(QUIET_LIMIT));
    try {
      await api.watch({
        path: this.path({ watch: 'true', allowWatchBookmarks: 'true', resourceVersion: position.version }),
        accept: this.options.metadataOnly ? asMetadata('PartialObjectMetadata') : undefined,
        signal: watching.signal,
        opened: () => {
          this.watch = watch;
          if (this.state !== 'live')
            onAbort(
              watching.signal,
              clock.after(CATCH_UP, () => this.enter('live')),
            );
        },
        line: (line) => {
          watch.heardAt = clock.now();
          position.version = this.apply(line) ?? position.version;
        },
      });
    } catch (error) {
      if (error !== RENEWED) throw error;
    } finally {
      watching.abort();
      if (wasGood()) this.failures = 0;
    }
    if (!wasGood()) throw new Error('the watch ended as soon as it began');
  }

  private async list(signal: AbortSignal): Promise<{ server: string; version: string }> {
    const { server } = this.api;
    const items = new Map<string, T>();
    let page: Page['metadata'];
    do {
      const list: Page = await this.api.request({
        method: 'GET',
        path: this.path({ limit: String(PAGE_SIZE), continue: page?.continue }),
        accept: this.options.metadataOnly ? asMetadata('PartialObjectMetadataList') : undefined,
        deadline: LIST_DEADLINE,
        signal,
      });
      // Taking a stray answer for an empty list would make every object look deleted.
      if (list.items === undefined || !list.metadata?.resourceVersion) throw new Error('the answer is not a list');
      for (const raw of list.items ?? []) {
        const item = this.trim(raw);
        if (item) items.set(keyOf(item), item);
      }
      page = list.metadata;
    } while (page.continue);

    const position = { server, version: page.resourceVersion ?? '' };
    this.position = position;
    this.synced = true;
    this.replace(items);
    this.source = server;
    if (this.state === 'starting') this.enter('live');
    return position;
  }

  /** Applies one watch event, and returns the version to resume from. */
  private apply(line: string): string | undefined {
    let event: { type: string; object: RawObject };
    try {
      event = JSON.parse(line) as typeof event;
    } catch {
      // A resumed watch could bring the same line again.
      this.position = undefined;
      throw new Error('a watch event is not JSON');
    }
    if (event.type === 'ERROR') {
      const status = event.object as V1Status;
      throw new ApiError(status.code ?? 500, status);
    }
    const version = event.object.metadata?.resourceVersion;
    if (event.type === 'BOOKMARK' || (event.type === 'MODIFIED' && this.held(event.object))) return version;
    const item = this.trim(event.object);
    if (item && !isNewer(this.get(keyOf(item))?.resourceVersion, version)) {
      this.set(keyOf(item), event.type === 'DELETED' ? undefined : item);
    }
    return version;
  }

  /** An object that cannot be read is unknown, not absent: what was last known of it stands in. */
  private trim(raw: RawObject | null): T | undefined {
    try {
      return this.options.trim(raw as never);
    } catch (error) {
      const name = raw?.metadata?.name;
      this.options.log.warn('Skipping a malformed object', { ...this.fields(), name, cause: messageOf(error) });
      return raw ? this.cached(raw) : undefined;
    }
  }

  private cached({ metadata: { namespace, name = '' } = {} }: RawObject): T | undefined {
    return this.get(keyOf({ namespace, name })) ?? this.get(name);
  }

  /** Each of our writes arrives twice, as an answer and by watch; the second finds its version here. */
  private held(raw: RawObject): T | undefined {
    const item = this.cached(raw);
    return item?.resourceVersion === raw.metadata?.resourceVersion ? item : undefined;
  }

  private async recover(error: unknown, signal: AbortSignal): Promise<void> {
    const { clock, log } = this.options;
    const cause = messageOf(error);
    const tooNew = hasCode(error, 504) && /too large resource version/i.test(cause);
    if (hasCode(error, 410) || tooNew) this.position = undefined;

    if (hasCode(error, 403) && this.options.optional) return this.forbidden(cause, signal);
    // The connection reports an outage once for everyone, and a 410 is routine.
    const routine = error instanceof Away || hasCode(error, 410) || cause === this.fault;
    log[routine ? 'debug' : 'warn']('Cannot follow a resource; retrying', { ...this.fields(), cause });
    this.enter('failing', cause);
    if (!(error instanceof Away)) await sleep(clock, backoff(++this.failures, 100, RETRY_CAP), signal);
  }

  /** Single reads take over at once. Only the server can say if a role lacks the verb, or all is refused for a while. */
  private async forbidden(cause: string, signal: AbortSignal): Promise<void> {
    const { clock, log, name } = this.options;
    if (this.state !== 'forbidden') log.info('No permission to watch; polling instead', this.fields());
    this.enter('forbidden', cause);
    const verb = this.position ? 'watch' : 'list';
    const denied = !(await mayI(this.api, { ...this.resource, verb, name }, signal).catch(() => true));
    if (denied) this.position = undefined;
    await sleep(clock, denied ? FORBIDDEN_RECHECK : backoff(++this.failures, 1000, FORBIDDEN_RECHECK), signal);
  }

  private enter(state: InformerState, fault?: string): void {
    if (this.state === 'live' && state !== 'live') this.lostAt = this.api.lastContact;
    this.fault = fault;
    this.stateSubject.next(state);
  }

  private fields(): { api: string; resource: string } {
    return { api: this.api.name, resource: this.resource.plural };
  }

  private path(query: Record<string, string | undefined>): string {
    const { name, labels = {} } = this.options;
    const labelSelector = labelsEqual(labels);
    const fieldSelector = name === undefined ? this.options.fieldSelector : fieldEquals('metadata.name', name);
    const pairs = Object.entries({ ...query, labelSelector, fieldSelector });
    const search = new URLSearchParams(pairs.filter((pair): pair is [string, string] => Boolean(pair[1])));
    return `${pathOf(this.resource)}?${search.toString()}`;
  }
}
