import { STATUS_CODES, type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from 'node:http';
import { createSecureServer, type ClientHttp2Stream, type OutgoingHttpHeaders } from 'node:http2';
import { createServer } from 'node:https';
import type { Server } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { Client } from './client.ts';
import type { Cluster } from './cluster.ts';
import { listen } from './ports.ts';
import { Relay } from './relay.ts';

export type Protocol = 'h2' | 'http/1.1';

export interface RelayedRequest {
  /** `performance.now()`. */
  at: number;
  method: string;
  path: string;
  query: URLSearchParams;
  watch: boolean;
  headers: IncomingHttpHeaders;
  httpVersion: string;
  body: string;
  /** Undefined until answered. */
  status?: number;
  /** Until the answer ends or the client gives up. */
  open: boolean;
  closedAt?: number;
  /** Since when a watch that looks open to the client has brought it nothing, by `silence` or by `stallWatches`. */
  silencedAt?: number;
  stalledAt?: number;
}

/** All the fields given must match. A string matches any part of the path. */
export type Match =
  { method?: string; path?: string | RegExp; watch?: boolean } | ((request: RelayedRequest) => boolean);

export interface Failure {
  status: number;
  /** In seconds. */
  retryAfter?: number;
  message?: string;
  times?: number;
}

export interface Rule {
  /** The requests that it has applied to. */
  readonly hits: RelayedRequest[];
  /** Ends the rule, and lets what it holds go on. */
  lift: () => void;
}

interface ActiveRule extends Rule {
  match: Match;
  times: number;
  action: Failure | 'hold' | 'halve';
  lifted: Promise<void>;
}

/** An API server allows 100 on a connection, and the relay must not be what runs out of them. */
const STREAMS_PER_UPSTREAM = 90;

function matches(match: Match, request: RelayedRequest): boolean {
  if (typeof match === 'function') return match(request);
  const { method = request.method, watch = request.watch, path = '' } = match;
  const onPath = typeof path === 'string' ? request.path.includes(path) : path.test(request.path);
  return method === request.method && watch === request.watch && onPath;
}

function refuse(response: ServerResponse, { status, retryAfter, message = 'refused by the relay' }: Failure): void {
  if (response.headersSent || response.writableEnded) return;
  const reason = STATUS_CODES[status]?.replaceAll(' ', '');
  response.writeHead(status, {
    'content-type': 'application/json',
    ...(retryAfter !== undefined && { 'retry-after': String(retryAfter) }),
  });
  response.end(JSON.stringify({ apiVersion: 'v1', kind: 'Status', status: 'Failure', code: status, reason, message }));
}

/** A relay that also ends TLS, so that it can record and spoil single requests. It carries tokens, not certificates. */
export class HttpRelay extends Relay {
  readonly requests: RelayedRequest[] = [];
  /** Those that are open. */
  private readonly watches = new Set<RelayedRequest>();
  private readonly expired = new Set<string | undefined>();
  private readonly rules = new Set<ActiveRule>();
  /** With the number of streams open on each. */
  private readonly upstreams = new Map<Client, number>();
  private readonly server: Server;

  constructor(
    readonly cluster: Cluster,
    protocol: Protocol = 'h2',
  ) {
    super(0);
    this.server =
      protocol === 'h2'
        ? createSecureServer({ ...cluster.serving, allowHTTP1: true, maxSessionMemory: 1000 })
        : createServer({ ...cluster.serving, keepAliveTimeout: 90_000 });
    this.server.on('request', (request: IncomingMessage, response: ServerResponse) => {
      this.handle(request, response).catch(() => response.destroy());
    });
  }

  override async start(): Promise<this> {
    this.target = await listen(this.server);
    return super.start();
  }

  seen(match: Match): RelayedRequest[] {
    return this.requests.filter((request) => matches(match, request));
  }

  /** Answers matching requests with an error. Open watches go on until `cut`. */
  fail(match: Match, failure: Failure): Rule {
    return this.add(match, failure, failure.times);
  }

  /** Keeps matching requests from the server until lifted. One that the client has given up is never sent. */
  hold(match: Match, times?: number): Rule {
    return this.add(match, 'hold', times);
  }

  /** Ends the next matching watch that has something to say, open already or not, halfway through that line. */
  cutWatchLine(match: Match = {}): Rule {
    return this.add(match, 'halve', 1);
  }

  /** Keeps the matching watches that are open now open for good, and passes nothing more on, as a bad proxy does. */
  stallWatches(match: Match = {}): void {
    for (const watch of this.watches) if (matches(match, watch)) watch.stalledAt ??= performance.now();
  }

  /** Answers 401 to a token from now on, even after `heal`. Its open watches go on, as they do on a real server. */
  expire(token: string): void {
    this.expired.add(`Bearer ${token}`);
  }

  override silence(which: 'existing' | 'new' | 'all' = 'all'): void {
    super.silence(which);
    if (which !== 'new') for (const watch of this.watches) watch.silencedAt ??= performance.now();
  }

  override async heal(): Promise<void> {
    for (const rule of this.rules) rule.lift();
    await super.heal();
  }

  override stop(): void {
    super.stop();
    this.server.close();
    for (const upstream of this.upstreams.keys()) upstream.close();
  }

  private openUpstream(headers: OutgoingHttpHeaders): ClientHttp2Stream {
    const [upstream = new Client(this.cluster.url, this.cluster.ca)] =
      [...this.upstreams].find(([, streams]) => streams < STREAMS_PER_UPSTREAM) ?? [];
    const count = (change: number): unknown =>
      this.upstreams.set(upstream, (this.upstreams.get(upstream) ?? 0) + change);
    const stream = upstream.open(headers);
    count(1);
    return stream.on('close', () => count(-1));
  }

  private add(match: Match, action: ActiveRule['action'], times = Infinity): Rule {
    let release: () => void;
    const lifted = new Promise<void>((resolve) => (release = resolve));
    const lift = (): void => {
      this.rules.delete(rule);
      release();
    };
    const rule: ActiveRule = { match, action, times, hits: [], lifted, lift };
    this.rules.add(rule);
    return rule;
  }

  private take(request: RelayedRequest, halving: boolean): ActiveRule | undefined {
    const rule = [...this.rules].find(
      ({ match, action, hits, times }) =>
        (action === 'halve') === halving && hits.length < times && matches(match, request),
    );
    rule?.hits.push(request);
    return rule;
  }

  private async handle(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const { method = 'GET', url = '/', headers, httpVersion } = incoming;
    const { pathname: path, searchParams: query } = new URL(url, this.url);
    const watch = ['true', '1'].includes(query.get('watch') ?? '');
    const at = performance.now();
    const request: RelayedRequest = { at, method, path, query, watch, headers, httpVersion, body: '', open: true };
    if (watch) this.watches.add(request);
    response.on('close', () => {
      request.open = false;
      request.closedAt = performance.now();
      this.watches.delete(request);
    });
    const body = await buffer(incoming);
    request.body = body.toString();
    this.requests.push(request);

    if (this.expired.has(headers.authorization)) {
      refuse(response, { status: (request.status = 401), message: 'the token has expired' });
      return;
    }
    const rule = this.take(request, false);
    if (typeof rule?.action === 'object') {
      request.status = rule.action.status;
      refuse(response, rule.action);
      return;
    }
    await rule?.lifted;
    if (!request.open) return;

    const pick = (from: IncomingHttpHeaders, names: RegExp): IncomingHttpHeaders =>
      Object.fromEntries(Object.entries(from).filter(([name]) => names.test(name)));
    const passed = pick(headers, /^(authorization|accept|content-type|user-agent|impersonate-.*)$/);
    const stream = this.openUpstream({ ...passed, ':method': method, ':path': url }).end(body);
    response.on('close', () => stream.close());
    stream.on('error', () => undefined);
    stream.on('response', (answer) => {
      request.status = answer[':status'];
      if (!request.open || response.headersSent || response.writableEnded) return;
      response
        .writeHead(request.status ?? 502, pick(answer, /^(content-type|date|retry-after|warning)$/))
        .flushHeaders();
    });
    const passing = (): boolean => request.open && !request.silencedAt && !request.stalledAt && !response.writableEnded;
    stream.on('data', (data: Buffer) => {
      if (!passing()) return;
      if (watch && this.take(request, true)) response.end(data.subarray(0, Math.max(1, data.indexOf('\n') >> 1)));
      else response.write(data);
    });
    stream.on('close', () => {
      if (!passing()) return;
      if (response.headersSent) response.end();
      else refuse(response, { status: (request.status = 502), message: 'the API server is away' });
    });
  }
}
