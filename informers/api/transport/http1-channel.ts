import { setMaxListeners } from 'node:events';
import http from 'node:http';
import type { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import type { Clock } from '../../clock.ts';
import { Repeatable, type Channel, type Outgoing, type Receiver } from './channel.ts';

/** HTTP/1.1 has no ping, so watches are short, and one that overstays shows that the path is dead. */
const WATCH_SECONDS = 8;
const OVERSTAY_SECONDS = 4;
const MOST_SOCKETS = 100;
const IDLE_SOCKET = 30_000;

type Dial = (signal: AbortSignal) => Promise<Socket>;

class Sockets extends http.Agent {
  readonly closed = new AbortController();
  private readonly dial: Dial;
  private first?: Socket;

  constructor(first: Socket, dial: Dial) {
    super({ keepAlive: true, maxFreeSockets: 32, timeout: IDLE_SOCKET });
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
  readonly capacity = MOST_SOCKETS;
  private readonly sockets: Sockets;
  private readonly server: URL;
  private readonly clock: Clock;

  constructor(server: URL, socket: Socket, clock: Clock, dial: Dial) {
    this.sockets = new Sockets(socket, dial);
    this.server = server;
    this.clock = clock;
  }

  get usable(): boolean {
    return !this.sockets.closed.signal.aborted;
  }

  watchSeconds(): number {
    return WATCH_SECONDS;
  }

  send({ method, path, headers, body, watchSeconds }: Outgoing, receiver: Receiver): () => void {
    const length = body === undefined ? {} : { 'content-length': Buffer.byteLength(body) };
    const request = http.request({
      agent: this.sockets,
      method,
      path: this.server.pathname.replace(/\/$/, '') + path,
      headers: { ...headers, ...length, host: this.server.host },
    });
    let answered = false;
    let ended = false;
    let cancelTimer = (): void => undefined;
    const heard = (): void => {
      cancelTimer();
      if (ended || watchSeconds === undefined) return;
      const limit = watchSeconds + OVERSTAY_SECONDS;
      cancelTimer = this.clock.after(limit * 1000, () => this.close(new Error(`nothing heard for ${limit} s`)));
    };
    const end = (error?: Error): void => {
      if (ended) return;
      ended = true;
      cancelTimer();
      receiver.end(error && ((this.sockets.closed.signal.reason as Error | undefined) ?? error));
    };
    request.on('error', (error) => {
      // The server may close an idle socket just as we use it. A write could have been carried out all the same.
      const repeatable = request.reusedSocket && !answered && method === 'GET';
      end(repeatable ? new Repeatable(error.message) : error);
    });
    request.on('response', (response) => {
      answered = true;
      heard();
      const { date, 'retry-after': retryAfter } = response.headers;
      receiver.head({ status: response.statusCode ?? 0, retryAfter, date });
      response.setEncoding('utf8');
      response.on('data', (text: string) => {
        heard();
        receiver.data(text);
      });
      response.on('error', end).on('end', end);
    });
    // With a string, Node.js would encode the headers' bytes as UTF-8 once more.
    request.end(body === undefined ? undefined : Buffer.from(body));
    return () => {
      end(new Error('cancelled'));
      request.destroy();
    };
  }

  close(reason: Error): void {
    this.sockets.close(reason);
  }
}
