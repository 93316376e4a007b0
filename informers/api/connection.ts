import { isDeepStrictEqual } from 'node:util';
import type { Api, ApiRequest, WatchEnd, WatchRequest } from './api.ts';
import { every, onAbort, type Clock } from '../clock.ts';
import type { Credentials, Endpoint } from './credentials.ts';
import { ApiError, Away, messageOf } from './errors.ts';
import type { Log } from '../log.ts';
import { Outage } from './outage.ts';
import type { Channel } from './transport/channel.ts';
import { DeadlineError, exchange, NetworkError, type LineReader } from './transport/exchange.ts';
import type { OpenChannel } from './transport/open.ts';

export interface ConnectionOptions {
  name: string;
  credentials: Pick<Credentials, 'load' | 'rejected'>;
  open: OpenChannel;
  userAgent: string;
  clock: Clock;
  log: Log;
  /** Closes the connection for good. */
  signal: AbortSignal;
  /** Told of each request, with its status code or `<error>`. */
  onRequest?: (method: string, code: string, server: string) => void;
}

const REQUEST_DEADLINE = 10_000;
const CREDENTIALS_INTERVAL = 2000;

/** Whether an answer speaks of the whole server. A write's 500 is often a webhook's verdict on one object. */
function meansAway(code: number, { method, refusalIsLocal }: Omit<ApiRequest, 'path' | 'signal'>): boolean {
  if (code === 401) return true;
  return !refusalIsLocal && (code === 429 || code > 500 || (code === 500 && method === 'GET'));
}

/** One API server: a kept-alive channel, credentials that follow their files, and one probe while it is away. */
export class Connection implements Api {
  readonly name: string;
  lastContact = 0;
  private readonly options: ConnectionOptions;
  private readonly loaded: Promise<void>;
  private endpoint?: Endpoint;
  private firstNamespace?: string;
  private channel?: Channel;
  private opening?: Promise<Channel>;
  private outage?: Outage;
  private lastWarning?: string;
  /** Outages since the last real success: a server whose storage is down still answers the probe. */
  private outages = 0;

  constructor(options: ConnectionOptions) {
    const { clock, signal } = options;
    this.options = options;
    this.name = options.name;
    this.loaded = this.load().then(
      () => undefined,
      (error: unknown) => void this.away(messageOf(error)),
    );
    every(clock, CREDENTIALS_INTERVAL, signal, () => {
      if (this.outage) this.warn('API server is away', this.outage.cause);
      else this.load().catch((error: unknown) => this.warn('Keeping the last credentials', messageOf(error)));
    });
    onAbort(signal, () => this.channel?.close(new Error('stopping')));
  }

  get server(): string {
    return this.endpoint?.target.server ?? '';
  }

  /** The namespace of the credentials first loaded; known once `available` has resolved. */
  get namespace(): string {
    return this.firstNamespace ?? '';
  }

  get fault(): string | undefined {
    return this.outage?.cause;
  }

  async available(): Promise<void> {
    await this.loaded;
    while (this.outage && !this.options.signal.aborted) await this.outage.over;
  }

  async request<T>(request: ApiRequest): Promise<T> {
    const text = await this.send(await this.ready(), request);
    try {
      return JSON.parse(text) as T;
    } catch {
      throw new Error('the answer is not JSON');
    }
  }

  async watch(request: WatchRequest): Promise<WatchEnd> {
    const channel = await this.ready();
    const seconds = request.seconds ?? channel.watchSeconds();
    const startedAt = this.options.clock.now();
    const path = `${request.path}&timeoutSeconds=${seconds}`;
    const reader = { ...request, lifetime: seconds * 1000 + REQUEST_DEADLINE };
    await this.send(channel, { method: 'GET', path, signal: request.signal, accept: request.accept }, reader);
    // The two clocks need not run at quite the same speed.
    return this.options.clock.now() - startedAt >= seconds * 990 ? 'expired' : 'ended';
  }

  serverTime(): number {
    return this.options.clock.wall();
  }

  private async ready(): Promise<Channel> {
    if (!this.endpoint) await this.loaded;
    this.options.signal.throwIfAborted();
    if (this.outage) throw this.refusal(this.outage);
    if (this.channel?.usable) return this.channel;
    try {
      return await (this.opening ??= this.open(this.options.signal).finally(() => (this.opening = undefined)));
    } catch (error) {
      throw this.refusal(this.away(messageOf(error)));
    }
  }

  private refusal(outage: Outage): Away {
    return new Away(`the ${this.name} API server is away: ${outage.cause}`, outage.over);
  }

  private async load(): Promise<Endpoint> {
    const endpoint = await this.options.credentials.load();
    const before = this.endpoint;
    this.endpoint = endpoint;
    this.firstNamespace ??= endpoint.namespace;
    if (before && !isDeepStrictEqual(before, endpoint)) {
      this.options.log.info('Credentials changed', { api: this.name });
      if (!isDeepStrictEqual(before.target, endpoint.target)) this.retire(new Error('the credentials changed'));
    }
    return endpoint;
  }

  private retire(reason: Error): void {
    const { channel } = this;
    this.channel = undefined;
    channel?.close(reason);
  }

  private async open(signal: AbortSignal): Promise<Channel> {
    const { target } = this.endpoint ?? (await this.load());
    const channel = await this.options.open(target, signal, () => this.heard());
    if (signal.aborted || !isDeepStrictEqual(target, this.endpoint?.target)) {
      const reason = new Error('the connection is no longer wanted');
      channel.close(reason);
      throw reason;
    }
    // Attempts overlap while the server is slow: the first to arrive is kept.
    if (this.channel?.usable) channel.close(new Error('not needed'));
    else this.channel = channel;
    return this.channel;
  }

  private async send(channel: Channel, request: ApiRequest, reader?: LineReader): Promise<string> {
    const { method, path, signal } = request;
    const { clock, credentials, userAgent, onRequest } = this.options;
    const body = request.body === undefined ? undefined : JSON.stringify(request.body);
    const headers: Record<string, string> = {
      ...this.endpoint?.headers,
      accept: request.accept ?? 'application/json',
      'user-agent': userAgent,
    };
    if (body !== undefined) headers['content-type'] = request.contentType ?? 'application/json';
    const answer: { code?: number; retryAfter?: string } = {};
    try {
      return await exchange(
        channel,
        { method, path, headers, body },
        {
          signal,
          clock,
          reader,
          deadline: request.deadline ?? REQUEST_DEADLINE,
          longestAnswer: request.longestAnswer,
          onData: () => this.heard(),
          onHead: (code, retryAfter) => {
            Object.assign(answer, { code, retryAfter });
            onRequest?.(method, String(code), this.server);
            this.heard();
            if (code < 300 && !this.outage) this.succeeded();
          },
        },
      );
    } catch (error) {
      if (answer.code === undefined && !signal.aborted) onRequest?.(method, '<error>', this.server);
      if (error instanceof ApiError && meansAway(error.code, request)) {
        if (error.code === 401) credentials.rejected();
        this.away(error.message).postpone(answer.retryAfter);
      } else if (error instanceof NetworkError && channel === this.channel) {
        // One write can hang on a webhook. A read that hangs means a stuck server, and a new connection may miss it.
        if (error instanceof DeadlineError && method !== 'GET') throw error;
        if (error instanceof DeadlineError) this.retire(error);
        this.away(error.message);
      }
      throw error;
    }
  }

  private heard(): void {
    this.lastContact = this.options.clock.wall();
  }

  private succeeded(): void {
    if (this.outages === 0) return;
    this.outages = 0;
    this.lastWarning = undefined;
    this.options.log.info('API server is back', { api: this.name });
  }

  private away(cause: string): Outage {
    if (this.outage) return this.outage;
    const { clock, signal } = this.options;
    const outage = new Outage(cause, this.outages++, clock, signal, (until) => this.probe(until));
    this.outage = outage;
    this.warn('API server is away', cause);
    void outage.over.then(() => {
      if (!signal.aborted) this.outage = undefined;
    });
    return outage;
  }

  private async probe(signal: AbortSignal): Promise<void> {
    try {
      await this.load();
    } catch (error) {
      if (!this.endpoint) throw error;
    }
    const channel = this.channel?.usable ? this.channel : await this.open(signal);
    try {
      await this.send(channel, { method: 'GET', path: '/version', signal });
    } catch (error) {
      // Even a refusal shows that the server is there.
      if (!(error instanceof ApiError) || meansAway(error.code, { method: 'GET' })) throw error;
    }
  }

  private warn(message: string, cause: string): void {
    if (cause === this.lastWarning || this.options.signal.aborted) return;
    this.lastWarning = cause;
    this.options.log.warn(message, { api: this.name, server: this.server || undefined, cause });
  }
}
