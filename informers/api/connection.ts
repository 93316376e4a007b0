import { isDeepStrictEqual } from 'node:util';
import { childOf, type Clock } from '../clock.ts';
import { inBackground } from '../crashes.ts';
import type { Log } from '../log.ts';
import type { Api, ApiRequest, WatchEnd, WatchRequest } from './api.ts';
import { CurrentEndpoint, type EndpointSource } from './current-endpoint.ts';
import { ApiError, Away, hasCode, isDenial, isOverload, messageOf } from './errors.ts';
import { CircuitBreaker, laneOf } from './circuit-breaker.ts';
import { Outage } from './outage.ts';
import { ServerClock } from './server-clock.ts';
import { Repeatable, type Channel } from './transport/channel.ts';
import { DeadlineError, exchange, NetworkError, type LineReader } from './transport/exchange.ts';
import type { OpenChannel } from './transport/open.ts';
import { Pool, Unreachable, type Link } from './transport/pool.ts';

export interface ConnectionOptions {
  name: string;
  credentials: EndpointSource;
  open: OpenChannel;
  userAgent: string;
  clock: Clock;
  log: Log;
  /** Closes the connection for good. */
  signal: AbortSignal;
  /** Told of each request, with its status code or `<error>`. */
  onRequest?: (method: string, code: string, server: string) => void;
}

const READ_DEADLINE = 10_000;
/** Each admission webhook may take 30 s, and the server itself gives up on a request after 60 s. */
const WRITE_DEADLINE = 65_000;
/** Longer than a dial may take, so that the dial's own fault is the one reported. */
const ROOM_PATIENCE = 15_000;
/** A request unanswered for this long has its link checked, and the check gets as long again. */
const SLOW = 5000;
const CHECK_INTERVAL = 1000;
/** A server that throttles the probe is not away if it has served anything this recently. */
const THROTTLED_FOR = 10_000;
const MOST_ATTEMPTS = 4;
const PROBE = { method: 'GET', path: '/version' } as const;

/**
 * One API server. A fault is laid on the narrowest thing that explains it: the request, else its lane, else its link.
 * Only when the server cannot be reached or refuses everything is it away, and then one probe runs for everybody.
 */
export class Connection implements Api {
  readonly name: string;
  private readonly signal: AbortSignal;
  private readonly endpoint: CurrentEndpoint;
  private readonly loaded: Promise<void>;
  private readonly pool: Pool;
  private readonly breaker: CircuitBreaker;
  private readonly serverClock: ServerClock;
  private outage?: Outage;
  private lastWarning?: string;
  /** Outages since the last real success: a server whose storage is down still answers the probe. */
  private outages = 0;
  /** The 429s and 5xxs since anything else was answered, and the lane of the first. */
  private overloads?: { count: number; lane: string };
  private servedAt = -Infinity;

  constructor(private readonly options: ConnectionOptions) {
    const { name, clock, log } = options;
    const { signal } = childOf(options.signal);
    this.signal = signal;
    this.name = name;
    this.pool = new Pool(() => this.open(signal), clock, signal);
    this.breaker = new CircuitBreaker(clock, signal);
    this.serverClock = new ServerClock(clock);
    this.endpoint = new CurrentEndpoint({
      source: options.credentials,
      clock,
      signal,
      onChange: (before, after) => {
        if (before) log.info('Credentials changed', { api: name });
        if (!isDeepStrictEqual(before?.target, after.target)) this.pool.retireAll(new Error('the credentials changed'));
        if (this.outage) inBackground(signal, this.outage.attempt());
      },
      onFailure: (error) => {
        if (!this.outage) this.warn('Keeping the last credentials', messageOf(error));
      },
    });
    this.loaded = this.endpoint.load().catch((error: unknown) => {
      this.away(error);
    });
    inBackground(signal, this.loaded);
  }

  get server(): string {
    return this.endpoint.value?.target.server ?? '';
  }

  /** The namespace of the credentials first loaded; known once `available` has resolved. */
  get namespace(): string {
    return this.endpoint.firstNamespace ?? '';
  }

  get fault(): string | undefined {
    return this.outage?.cause;
  }

  async available(): Promise<void> {
    await this.loaded;
    while (this.outage && !this.signal.aborted) await this.outage.over;
  }

  async request<T>(request: ApiRequest): Promise<T> {
    const text = await this.perform(request, (link) => this.send(link, request));
    try {
      return JSON.parse(text) as T;
    } catch {
      throw new Error('the answer is not JSON');
    }
  }

  watch(watch: WatchRequest): Promise<WatchEnd> {
    const { clock } = this.options;
    const { path, signal, accept, urgent, longestAnswer, received } = watch;
    const request = { method: 'GET', path, signal, accept, urgent, longestAnswer, received } as const;
    return this.perform(request, async (link) => {
      const seconds = watch.seconds ?? link.channel.watchSeconds();
      const startedAt = clock.now();
      await this.send(link, { ...request, path: `${path}&timeoutSeconds=${seconds}` }, { ...watch, seconds });
      // The two clocks need not run at quite the same speed.
      return clock.now() - startedAt >= seconds * 990 ? 'expired' : 'ended';
    });
  }

  serverTime(): number {
    return this.serverClock.time();
  }

  /** Finds room for a request, runs it there, and draws the conclusions from its failure. */
  private async perform<T>(request: ApiRequest, run: (link: Link) => Promise<T>): Promise<T> {
    if (!this.endpoint.value) await this.loaded;
    for (let attempt = 1; ; attempt++) {
      const link = await this.admit(request);
      try {
        return await run(link);
      } catch (error) {
        if (error instanceof NetworkError && error.cause instanceof Repeatable && attempt < MOST_ATTEMPTS) continue;
        if (isOverload(error) && !request.refusalIsLocal) this.overloaded(link, request, error);
        else if (error instanceof NetworkError && !link.retired) {
          const lost = this.pool.usable.length === 0 && !(error instanceof DeadlineError);
          if (lost) this.away(error);
          else inBackground(this.signal, this.check(link));
        }
        throw error;
      } finally {
        this.pool.release(link);
      }
    }
  }

  private async admit(request: ApiRequest): Promise<Link> {
    const { urgent, signal, deadline = ROOM_PATIENCE } = request;
    const refuseIfAway = (outage: Outage | undefined): void => {
      const back = urgent ? outage?.unreachable : outage?.over;
      if (outage && back) throw new Away(`the ${this.name} API server is away: ${outage.cause}`, back);
    };
    this.signal.throwIfAborted();
    refuseIfAway(this.outage);
    if (!urgent) this.breaker.pass(request);
    try {
      return await this.pool.take({ urgent, signal, patience: deadline });
    } catch (error) {
      if (!(error instanceof Unreachable)) throw error;
      refuseIfAway(this.away(error.cause));
      throw error.cause;
    }
  }

  private async open(signal: AbortSignal): Promise<Channel> {
    const target = this.endpoint.value?.target;
    if (!target) throw new Error('there are no credentials yet');
    const channel = await this.options.open(target, signal);
    const current = isDeepStrictEqual(target, this.endpoint.value?.target);
    if (current && channel.usable && !signal.aborted) return channel;
    const reason = new Error('the connection ended as soon as it began');
    channel.close(reason);
    signal.throwIfAborted();
    if (current) throw reason;
    return this.open(signal);
  }

  private async send(link: Link, request: ApiRequest, reader?: LineReader): Promise<string> {
    const { method, path, signal } = request;
    const { clock, credentials, userAgent, onRequest } = this.options;
    const endpoint = this.endpoint.value;
    const isProbe = path === PROBE.path;
    const body = request.body === undefined ? undefined : JSON.stringify(request.body);
    const headers = {
      ...endpoint?.headers,
      accept: request.accept ?? 'application/json',
      'user-agent': userAgent,
      ...(body !== undefined && { 'content-type': request.contentType ?? 'application/json' }),
    };
    const sentAt = clock.now();
    const cancelCheck = clock.after(SLOW, () => inBackground(this.signal, this.check(link)));
    const answer: { code?: number } = {};
    try {
      return await exchange(
        link.channel,
        { method, path, headers, body, watchSeconds: reader?.seconds },
        {
          signal,
          clock,
          reader,
          deadline: request.deadline ?? (method === 'GET' ? READ_DEADLINE : WRITE_DEADLINE),
          longestAnswer: request.longestAnswer,
          serverTime: () => this.serverTime(),
          onData: (characters) => request.received?.(characters),
          onHead: ({ status, date }) => {
            cancelCheck();
            answer.code = status;
            link.answers++;
            this.serverClock.observe(date, sentAt);
            onRequest?.(method, String(status), this.server);
            if (status >= 500 || status === 429 || status === 401) return;
            this.overloads = undefined;
            if (!isProbe) this.served(request, status);
          },
        },
      );
    } catch (error) {
      if (answer.code === undefined && !signal.aborted) onRequest?.(method, '<error>', this.server);
      // A 401 to credentials that have been replaced since says nothing of the new ones.
      if (hasCode(error, 401) && !isDenial(error) && endpoint === this.endpoint.value) {
        credentials.rejected();
        this.away(error);
      }
      throw error;
    } finally {
      cancelCheck();
    }
  }

  private served(request: ApiRequest, status: number): void {
    this.servedAt = this.options.clock.now();
    this.breaker.served(request);
    if (this.outage && !this.outage.unreachable) this.outage.end();
    else if (this.outage || status >= 300) return;
    if (this.outages === 0) return;
    this.outages = 0;
    this.lastWarning = undefined;
    this.options.log.info('API server is back', { api: this.name });
  }

  private overloaded(link: Link, request: ApiRequest, error: ApiError): void {
    this.breaker.failed(request, error);
    const lane = laneOf(request);
    const overloads = (this.overloads ??= { count: 0, lane });
    if (++overloads.count >= 3 || overloads.lane !== lane) inBackground(this.signal, this.check(link));
  }

  /** Asks, on the same link and holding nothing up, whether some request's trouble is everybody's. */
  private async check(link: Link): Promise<void> {
    const { clock } = this.options;
    const { channel, answers } = link;
    if (this.outage || clock.now() < link.checkAfter) return;
    if (!channel.usable || link.active >= channel.capacity) return;
    link.checkAfter = Infinity;
    try {
      await this.send(this.pool.hold(link), { ...PROBE, signal: this.signal, deadline: SLOW });
    } catch (error) {
      if (isOverload(error)) {
        const throttledOnly = error.code === 429 && clock.now() - this.servedAt < THROTTLED_FOR;
        if (this.overloads && !throttledOnly) this.away(error);
      } else if (error instanceof NetworkError && !(error.cause instanceof Repeatable)) {
        if (link.retired || link.answers > answers) return;
        this.pool.retire(link, error);
        if (this.pool.usable.length === 0) this.away(error);
      }
    } finally {
      link.checkAfter = clock.now() + CHECK_INTERVAL;
      this.pool.release(link);
    }
  }

  private away(error: unknown): Outage {
    if (this.outage) return this.outage;
    const outage = new Outage(error, {
      relapses: this.outages++,
      clock: this.options.clock,
      signal: this.signal,
      probe: (signal) => this.probe(signal),
      onFailure: (cause) => this.warn('API server is away', cause),
    });
    this.outage = outage;
    const forget = (): void => {
      if (!this.signal.aborted) this.outage = undefined;
    };
    inBackground(this.signal, outage.over.then(forget));
    return outage;
  }

  private async probe(signal: AbortSignal): Promise<void> {
    let loadFault: Error | undefined;
    // Probes must not pile up behind an exec plugin that hangs.
    if (this.endpoint.loading) loadFault = new Error(this.fault);
    else await this.endpoint.load().catch((error: unknown) => (loadFault = error as Error));
    if (loadFault && !this.endpoint.value) throw loadFault;
    const link = this.pool.hold(this.pool.usable[0] ?? this.adopt(await this.open(signal)));
    try {
      await this.send(link, { ...PROBE, signal });
    } catch (error) {
      if (error instanceof DeadlineError) this.pool.retire(link, error);
      // If the credentials could not be renewed, that is what the operator needs to hear.
      if (hasCode(error, 401)) throw loadFault ?? error;
      // Even a 403 shows that the server is there.
      if (!(error instanceof ApiError) || isOverload(error)) throw error;
    } finally {
      this.pool.release(link);
    }
  }

  /** Probes overlap while the server is slow: the first channel to arrive is kept. */
  private adopt(channel: Channel): Link {
    const [first] = this.pool.usable;
    if (first) channel.close(new Error('not needed'));
    return first ?? this.pool.add(channel);
  }

  private warn(message: string, cause: string): void {
    if (cause === this.lastWarning || this.signal.aborted) return;
    this.lastWarning = cause;
    this.options.log.warn(message, { api: this.name, server: this.server || undefined, cause });
  }
}
