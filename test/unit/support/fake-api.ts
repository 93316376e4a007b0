import type { Api, ApiRequest, WatchEnd, WatchRequest } from '../../../informers/api/api.ts';
import { ApiError, Away, TooLarge } from '../../../informers/api/errors.ts';
import { every, onAbort, type Clock } from '../../../informers/clock.ts';
import { mergePatch } from './merge-patch.ts';

const parse = (path: string) => {
  const url = new URL(path, 'https://fake');
  const [, namespace, plural = '', name, subresource] =
    /\/v1(?:(?:alpha|beta)\d)?(?:\/namespaces\/([^/]+))?\/([^/]+)(?:\/([^/]+))?(?:\/([^/]+))?/.exec(url.pathname) ?? [];
  return { namespace, plural, name, subresource, query: url.searchParams };
};
type Scope = Pick<ReturnType<typeof parse>, 'namespace' | 'plural' | 'query'>;

const keyOf = (plural: string, { namespace, name }) => [plural, namespace, name].filter(Boolean).join('/');

/** A real server holds a patch's UID to be an immutable field, and any other request's to be a precondition. */
function checkPreconditions(method: string, sent, { metadata }) {
  const given = (sent?.deleteOptions ?? sent)?.preconditions ?? (method === 'POST' ? {} : sent?.metadata) ?? {};
  const { uid = metadata.uid, resourceVersion = metadata.resourceVersion } = given;
  if (resourceVersion !== metadata.resourceVersion) throw new ApiError(409, { message: 'conflict' });
  if (uid === metadata.uid) return;
  if (method === 'PATCH') throw new ApiError(422, { message: 'metadata.uid: field is immutable' });
  throw new ApiError(409, { message: 'Precondition failed: UID in precondition' });
}

function isSelected(object, { namespace, query }: Scope) {
  if (namespace && (object.metadata.namespace ?? namespace) !== namespace) return false;
  const terms = (parameter: string) => query.get(parameter)?.split(',') ?? [];
  const holds = (term: string, read: (key: string) => unknown) => {
    const [, key, not, wanted] = /^([\w./-]+)(?:(!?)=([^=]*))?$/.exec(term) ?? [];
    if (!key) throw new Error(`the fake server cannot select by ${term}`);
    return wanted === undefined ? read(key) !== undefined : (read(key) === wanted) !== Boolean(not);
  };
  const field = (path: string) => path.split('.').reduce((value, key) => value?.[key], object);
  return (
    terms('labelSelector').every((term) => holds(term, (key) => object.metadata.labels?.[key])) &&
    terms('fieldSelector').every((term) => holds(term, field))
  );
}

/** All that we ask of a strategic patch: conditions merge by type. */
function withConditionsMerged(old, patch) {
  const given = patch.status.conditions;
  const kept = old.status.conditions.filter(({ type }) => !given.some((condition) => condition.type === type));
  return { ...patch, status: { conditions: [...kept, ...given.filter(({ $patch }) => $patch !== 'delete')] } };
}

/**
 * Just enough of an API server for tests on a virtual clock, which a real one cannot share: versions, pages, selectors,
 * watches, bookmarks, merge patches, preconditions, outages and restores. An object with no namespace is in all of them.
 */
export class FakeApi implements Api {
  server = 'https://fake';
  fault?: string;
  /** How far its clock is ahead of ours. */
  skew = 0;
  /** With this, a watch that asks for no time limit has one, as over HTTP/1.1. */
  watchSeconds?: number;
  readonly requests: { method: string; path: string }[] = [];
  /** May throw, or hang, in place of the server. */
  intercept: (request: { method: string; path: string }) => unknown = () => undefined;
  watches: (Scope & { line(text: string): void; end(error?: unknown): void })[] = [];
  private version = 0;
  private objects = new Map();
  private history = [];
  private compacted = 0;
  private back?: Promise<void>;

  constructor(
    private readonly clock: Clock,
    readonly name = 'fake',
  ) {}

  /** Requests other than watches. */
  get calls() {
    return this.requests.filter(({ path }) => !path.includes('watch='));
  }

  /** By `name`, or by `namespace/name` where several namespaces have it. */
  get(plural: string, name: string) {
    const exact = this.objects.get(`${plural}/${name}`);
    if (exact) return exact;
    const found = [...this.objects].filter(([key]) => key.startsWith(`${plural}/`) && key.endsWith(`/${name}`));
    if (found.length > 1) throw new Error(`several namespaces have ${plural} ${name}`);
    return found[0]?.[1];
  }

  put(plural: string, object) {
    const key = keyOf(plural, object.metadata);
    const old = this.objects.get(key);
    const metadata = { uid: old?.metadata.uid ?? `uid-${this.version}`, ...object.metadata };
    const stored = { ...object, metadata: { ...metadata, resourceVersion: String(++this.version) } };
    this.objects.set(key, stored);
    this.emit(plural, old, stored);
    return stored;
  }

  edit(plural: string, name: string, patch: object) {
    return this.put(plural, mergePatch(this.get(plural, name), patch));
  }

  delete(plural: string, name: string) {
    const old = this.get(plural, name);
    if (!old) return;
    this.objects.delete(keyOf(plural, old.metadata));
    this.emit(plural, mergePatch(old, { metadata: { resourceVersion: String(++this.version) } }), undefined);
  }

  compact() {
    this.compacted = this.version;
    this.history = [];
  }

  /** Returns the function that restores the backup, here or onto another server. Watches stay open, and silent, unless they are cut. */
  backUp(onto: FakeApi = this) {
    const [objects, version] = [new Map(this.objects), this.version];
    return () => Object.assign(onto, { objects, version, history: [], compacted: 0 });
  }

  /** An outage, as a connection shows it. Returns the function that ends it. */
  goAway() {
    let end: () => void;
    this.back = new Promise<void>((resolve) => (end = resolve));
    this.fault = 'away';
    this.cutWatches(new Away(this.fault, this.back));
    return () => {
      this.back = this.fault = undefined;
      end();
    };
  }

  cutWatches(error: unknown = new Error('cut'), plural?: string) {
    for (const watch of this.watches) if (!plural || watch.plural === plural) watch.end(error);
  }

  async available() {
    await this.back;
  }

  serverTime() {
    return this.clock.wall() + this.skew;
  }

  async request<T>({ method, path, body, contentType, longestAnswer = Infinity, signal }: ApiRequest): Promise<T> {
    const answer = await this.receive(method, path, signal);
    if (answer) return answer as T;
    const sent = body && JSON.parse(JSON.stringify(body));
    const { name, subresource, ...scope } = parse(path);
    const { namespace, plural } = scope;
    const find = (name: string) =>
      this.objects.get(keyOf(plural, { namespace, name })) ?? this.objects.get(`${plural}/${name}`);
    if (method === 'POST' && !subresource) {
      if (find(sent.metadata.name)) throw new ApiError(409, { message: 'already exists' });
      return this.put(plural, mergePatch(sent, { metadata: { uid: null } }));
    }
    if (!name) return this.list(scope, longestAnswer) as T;
    const old = find(name);
    if (!old) throw new ApiError(404, { details: { name } });
    if (method === 'GET') return old;
    checkPreconditions(method, sent, old);
    if (method === 'DELETE' || subresource === 'eviction') {
      this.delete(plural, keyOf('', old.metadata));
      return old;
    }
    const patch = contentType?.includes('strategic') ? withConditionsMerged(old, sent) : sent;
    return this.put(
      plural,
      method === 'PUT' ? mergePatch(sent, { metadata: { namespace: old.metadata.namespace } }) : mergePatch(old, patch),
    );
  }

  async watch({ path, signal, opened, line, seconds = this.watchSeconds }: WatchRequest): Promise<WatchEnd> {
    if (await this.receive('GET', path, signal)) return 'ended';
    const { namespace, plural, query } = parse(path);
    const from = Number(query.get('resourceVersion'));
    opened();
    signal.throwIfAborted();
    if (from < this.compacted) line(JSON.stringify({ type: 'ERROR', object: { code: 410 } }));
    return new Promise((resolve, reject) => {
      const open = new AbortController();
      const close = () => {
        this.watches = this.watches.filter((other) => other !== watch);
        open.abort();
      };
      const watch = {
        namespace,
        plural,
        query,
        end(error?: unknown) {
          close();
          if (error) reject(error);
          else resolve('ended');
        },
        line(text: string) {
          try {
            line(text);
          } catch (error) {
            watch.end(error);
          }
        },
      };
      const bookmark = () => {
        const object = { metadata: { resourceVersion: String(this.version) } };
        if (this.watches.includes(watch) && this.version >= from)
          watch.line(JSON.stringify({ type: 'BOOKMARK', object }));
      };
      const expire = () => {
        if (seconds > 2) bookmark();
        close();
        resolve('expired');
      };
      if (seconds !== undefined) onAbort(open.signal, this.clock.after(seconds * 1000, expire));
      every(this.clock, 60_000, open.signal, bookmark);
      this.watches.push(watch);
      onAbort(
        open.signal,
        onAbort(signal, () => watch.end(signal.reason)),
      );
      for (const event of this.history) if (!open.signal.aborted) this.deliver(watch, event);
    });
  }

  private async receive(method: string, path: string, signal: AbortSignal) {
    signal.throwIfAborted();
    if (this.back) throw new Away(this.fault, this.back);
    this.requests.push({ method, path });
    return this.intercept({ method, path });
  }

  private list(scope: Scope, longest: number) {
    const { plural, query } = scope;
    const all = [...this.objects].flatMap(([key, object]) =>
      key.startsWith(`${plural}/`) && isSelected(object, scope) ? object : [],
    );
    const [from, limit] = [Number(query.get('continue')), Number(query.get('limit') ?? Infinity)];
    const items = all.slice(from, from + limit);
    if (JSON.stringify(items).length > longest) throw new TooLarge('the answer is too large');
    const next = from + limit < all.length ? String(from + limit) : '';
    return { metadata: { resourceVersion: String(this.version), continue: next }, items };
  }

  private emit(plural: string, before, after) {
    const event = { plural, version: this.version, before, after };
    this.history.push(event);
    for (const watch of this.watches) this.deliver(watch, event);
  }

  private deliver(watch, { plural, version, before, after }) {
    if (watch.plural !== plural || version <= Number(watch.query.get('resourceVersion'))) return;
    const [was, is] = [before, after].map((object) => object && isSelected(object, watch));
    const type = !is ? 'DELETED' : was ? 'MODIFIED' : 'ADDED';
    if (was || is) watch.line(JSON.stringify({ type, object: after ?? before }));
  }
}
