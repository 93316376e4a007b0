import { randomUUID } from 'node:crypto';
import type { Http2ServerRequest, Http2ServerResponse } from 'node:http2';
import { json } from 'node:stream/consumers';

export interface Item {
  metadata: { name?: string; uid?: string; resourceVersion?: string; [field: string]: unknown };
  [field: string]: unknown;
}

/** The kind's plural, and the object's name if there is one. Namespaces are not told apart. */
const PATH = /^\/(?:api|apis\/[^/]+)\/[^/]+\/(?:namespaces\/[^/]+\/)?([^/]+)(?:\/([^/]+))?/;
const BOOKMARK_INTERVAL = 60_000;
const JSON_TYPE = { 'content-type': 'application/json' };

const isMap = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

/** RFC 7386. */
function merged(target: unknown, patch: unknown): unknown {
  if (!isMap(patch)) return patch;
  const before = isMap(target) ? target : {};
  const entries = Object.entries({ ...before, ...patch }).filter(([, value]) => value !== null);
  return Object.fromEntries(entries.map(([key, value]) => [key, key in patch ? merged(before[key], value) : value]));
}

/**
 * As much of one tenant's API server as a healthy controller uses: lists in one page, watches, reads, and writes that
 * check the version. It knows no selectors, validates nothing, and lets everybody in.
 */
export class StandIn {
  private readonly kinds = new Map<string, Map<string, Item>>();
  private readonly watches = new Map<Http2ServerResponse, string>();
  private version = 1;

  constructor(private readonly onWrite: () => void) {}

  objects(kind: string): Map<string, Item> {
    const objects = this.kinds.get(kind) ?? new Map<string, Item>();
    this.kinds.set(kind, objects);
    return objects;
  }

  store(kind: string, { metadata, ...rest }: Item): Item {
    const { name = randomUUID(), uid = randomUUID() } = metadata;
    const item = { ...rest, metadata: { ...metadata, name, uid, resourceVersion: String(++this.version) } };
    const type = this.objects(kind).has(name) ? 'MODIFIED' : 'ADDED';
    this.objects(kind).set(name, item);
    for (const [watch, watched] of this.watches) {
      if (watched === kind) watch.write(`${JSON.stringify({ type, object: item })}\n`);
    }
    return item;
  }

  async handle(request: Http2ServerRequest, response: Http2ServerResponse): Promise<void> {
    const { pathname, searchParams } = new URL(request.url, 'https://stand-in.invalid');
    const [, kind, name] = PATH.exec(pathname) ?? [];
    if (kind && searchParams.has('watch')) {
      this.watch(kind, searchParams, response);
      return;
    }
    const body = request.method === 'GET' ? undefined : ((await json(request)) as Item);
    const [code, answer] = kind ? this.answer(request.method, kind, name, body) : [200, {}];
    response.writeHead(code, JSON_TYPE).end(JSON.stringify(answer));
  }

  private answer(method: string, kind: string, name: string | undefined, body: Item | undefined): [number, object] {
    const refusal = (code: number, reason: string): [number, object] => [
      code,
      { kind: 'Status', code, reason, details: { kind, name } },
    ];
    const known = this.objects(kind).get(name ?? body?.metadata.name ?? '');
    if (name && !known) return refusal(404, 'NotFound');
    if (!body) {
      const metadata = { resourceVersion: String(this.version) };
      return [200, known ?? { metadata, items: [...this.objects(kind).values()] }];
    }
    const changed = (method === 'PATCH' ? merged(known, body) : body) as Item;
    if (changed.metadata.resourceVersion !== known?.metadata.resourceVersion) return refusal(409, 'Conflict');
    const stored = this.store(kind, changed);
    this.onWrite();
    return [known ? 200 : 201, stored];
  }

  private watch(kind: string, query: URLSearchParams, response: Http2ServerResponse): void {
    const send = (type: string, object: object): boolean => response.write(`${JSON.stringify({ type, object })}\n`);
    response.writeHead(200, JSON_TYPE);
    // With no history, the last state of each object that has changed stands for its changes.
    const versionOf = ({ metadata }: Item): number => Number(metadata.resourceVersion);
    const missed = [...this.objects(kind).values()].filter((i) => versionOf(i) > Number(query.get('resourceVersion')));
    for (const item of missed.sort((a, b) => versionOf(a) - versionOf(b))) send('MODIFIED', item);

    this.watches.set(response, kind);
    const bookmark = (): boolean => send('BOOKMARK', { metadata: { resourceVersion: String(this.version) } });
    const bookmarks = setInterval(bookmark, BOOKMARK_INTERVAL);
    const end = (): void => {
      clearInterval(bookmarks);
      clearTimeout(limit);
      if (this.watches.delete(response)) response.end();
    };
    const limit = setTimeout(end, Number(query.get('timeoutSeconds')) * 1000);
    response.on('close', end);
  }
}
