import type { Api, ApiRequest, WatchRequest } from '../../../informers/api/api.ts';
import { onAbort } from '../../../informers/clock.ts';
import { ApiError } from '../../../informers/api/errors.ts';
import { mergePatch } from './merge-patch.ts';

const parse = (path: string) => {
  const url = new URL(path, 'https://fake');
  const [, plural = '', name] = /\/v1(?:\/namespaces\/[^/]+)?\/([^/]+)(?:\/([^/]+))?/.exec(url.pathname) ?? [];
  return { plural, name, query: url.searchParams };
};

/**
 * Just enough of an API server for tests on a virtual clock, which a real one cannot share: versions, pages, watches,
 * merge patches and conflicts. Selectors and namespaces are ignored.
 */
export class FakeApi implements Api {
  server = 'https://fake';
  lastContact = 0;
  readonly requests: { method: string; path: string }[] = [];
  /** May throw, or hang, in place of the server. */
  intercept: (request: { method: string; path: string }) => unknown = () => undefined;
  watches: { plural: string; line(text: string): void; end(error?: unknown): void }[] = [];
  private version = 0;
  private readonly objects = new Map();
  private history = [];
  private compacted = 0;

  constructor(readonly name = 'fake') {}

  /** Requests other than watches. */
  get calls() {
    return this.requests.filter(({ path }) => !path.includes('watch='));
  }

  get(plural: string, name: string) {
    return this.objects.get(`${plural}/${name}`);
  }

  put(plural: string, object) {
    const { name } = object.metadata;
    const old = this.get(plural, name);
    const metadata = { uid: old?.metadata.uid ?? `uid-${this.version}`, ...object.metadata };
    const stored = { ...object, metadata: { ...metadata, resourceVersion: String(++this.version) } };
    this.objects.set(`${plural}/${name}`, stored);
    this.emit(plural, old ? 'MODIFIED' : 'ADDED', stored);
    return stored;
  }

  edit(plural: string, name: string, patch: object) {
    return this.put(plural, mergePatch(this.get(plural, name), patch));
  }

  delete(plural: string, name: string) {
    const old = this.get(plural, name);
    this.objects.delete(`${plural}/${name}`);
    if (old) this.emit(plural, 'DELETED', mergePatch(old, { metadata: { resourceVersion: String(++this.version) } }));
  }

  compact() {
    this.compacted = this.version;
    this.history = [];
  }

  cutWatches(error: unknown = new Error('cut')) {
    for (const watch of this.watches) watch.end(error);
  }

  async available() {}

  async request<T>({ method, path, body, signal }: ApiRequest): Promise<T> {
    signal.throwIfAborted();
    this.requests.push({ method, path });
    const answer = await this.intercept({ method, path });
    if (answer) return answer as T;
    const sent = body && JSON.parse(JSON.stringify(body));
    const { plural, name, query } = parse(path);
    if (method === 'POST') {
      if (this.get(plural, sent.metadata.name)) throw new ApiError(409, { message: 'already exists' });
      return this.put(plural, sent);
    }
    if (!name) {
      const all = [...this.objects].flatMap(([key, object]) => (key.startsWith(`${plural}/`) ? object : []));
      const [from, limit] = [Number(query.get('continue')), Number(query.get('limit'))];
      const metadata = {
        resourceVersion: String(this.version),
        continue: from + limit < all.length ? String(from + limit) : '',
      };
      return { metadata, items: all.slice(from, from + limit) } as T;
    }
    const old = this.get(plural, name);
    if (!old) throw new ApiError(404, { details: { name } });
    if (method === 'GET') return old;
    const { resourceVersion } = sent.metadata ?? sent.preconditions;
    if (resourceVersion !== old.metadata.resourceVersion) throw new ApiError(409, { message: 'conflict' });
    if (method === 'DELETE') this.delete(plural, name);
    return method === 'DELETE' ? old : this.put(plural, method === 'PUT' ? sent : mergePatch(old, sent));
  }

  async watch({ path, signal, opened, line }: WatchRequest) {
    this.requests.push({ method: 'GET', path });
    if (await this.intercept({ method: 'GET', path })) return;
    const { plural, query } = parse(path);
    const from = Number(query.get('resourceVersion'));
    opened();
    if (from < this.compacted) line(JSON.stringify({ type: 'ERROR', object: { code: 410 } }));
    await new Promise<void>((resolve, reject) => {
      const watch = {
        plural,
        end: (error?: unknown) => {
          this.watches = this.watches.filter((other) => other !== watch);
          if (error) reject(error);
          else resolve();
        },
        line(text: string) {
          try {
            line(text);
          } catch (error) {
            watch.end(error);
          }
        },
      };
      this.watches.push(watch);
      onAbort(signal, () => watch.end(signal.reason));
      for (const event of this.history) if (event.plural === plural && event.version > from) watch.line(event.text);
    });
  }

  private emit(plural: string, type: string, object: object) {
    const text = JSON.stringify({ type, object });
    this.history.push({ plural, version: this.version, text });
    for (const watch of this.watches) if (watch.plural === plural) watch.line(text);
  }
}
