import { setMaxListeners } from 'node:events';
import http from 'node:http';
import type { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import type { Clock } from '../../clock.ts';
import type { Channel, Outgoing, Receiver } from './channel.ts';

/** HTTP/1.1 has no ping, so watches are short, and one that overstays shows that the path is dead. */
const WATCH_SECONDS = 8;
const SILENCE_LIMIT = 12_000;

type Dial = (signal: AbortSignal) => Promise<Socket>;

class Pool extends http.Agent {
  readonly closed = new AbortController();
  private readonly dial: Dial;
  private first?: Socket;

  constructor(first: Socket, dial: Dial) {
    super({ keepAlive: true, maxFreeSockets: 32 });
    setMaxListeners(0, this.closed.signal);
    this.first = first;
    this.dial = dial;
  }

  override createConnection(_: unknown, done?: (error: Error | null, socket: Duplex) => void): Duplex | undefined {
    const { first } = this;
    this.first = undefined;
    if (first && !first.destroyed) return first;
    this.dial(this.closed.signal).then(
      (socket) => done?.(null, socket),
      (error: unknown) => done?.(error as Error, undefined as never),
    );
    return undefined;
  }

  close(reason: Error): void {
    this.closed.abort(reason);
    this.first?.destroy();
    this.destroy();
  }
}

/** For servers and proxies that do not offer HTTP/2: one kept-alive socket for each request in flight. */
export class Http1Channel implements Channel {
  private readonly pool: Pool;
  private readonly server: URL;
  private readonly clock: Clock;

  constructor(server: URL, socket: Socket, clock: Clock, dial: Dial) {
    this.pool = new Pool(socket, dial);
    this.server = server;
    this.clock = clock;
  }

  get usable(): boolean {
    return !this.pool.closed.signal.aborted;
  }

  watchSeconds(): number {
    return WATCH_SECONDS;
  }

  send({ method, path, headers, body }: Outgoing, receiver: Receiver): () => void {
    const length = body === undefined ? {} : { 'content-length': Buffer.byteLength(body) };
    const request = http.request({
      agent: this.pool,
      method,
      path: this.server.pathname.replace(/\/$/, '') + path,
      headers: { ...headers, ...length, host: this.server.host },
    });
    let ended = false;
    let cancelTimer = (): void => undefined;
    const heard = (): void => {
      cancelTimer();
      if (ended) return;
      cancelTimer = this.clock.after(SILENCE_LIMIT, () => {
        this.close(new Error(`nothing heard for ${SILENCE_LIMIT / 1000} s`));
      });
    };
    const end = (error?: Error): void => {
      if (ended) return;
      ended = true;
      cancelTimer();
      receiver.end(error && ((this.pool.closed.signal.reason as Error | undefined) ?? error));
    };
    request.on('error', end);
    request.on('response', (response) => {
      heard();
      receiver.head(response.statusCode ?? 0, response.headers['retry-after']);
      response.setEncoding('utf8');
      response.on('data', (text: string) => {
        heard();
        receiver.data(text);
      });
      response.on('error', end).on('end', end);
    });
    heard();
    request.end(body);
    return () => {
      end(new Error('cancelled'));
      request.destroy();
    };
  }

  close(reason: Error): void {
    this.pool.close(reason);
  }
}
