import http2 from 'node:http2';
import type { Socket } from 'node:net';
import type { Clock } from '../../clock.ts';
import { Repeatable, type Channel, type Outgoing, type Receiver } from './channel.ts';

const PING_INTERVAL = 3000;
const SILENCE_LIMIT = 9000;
/** After GOAWAY no ping can be sent, so watches get only this long. Requests keep their deadlines. */
const GOAWAY_GRACE = 2000;
const WINDOW = 1 << 20;
/** For a server that names no limit, or a very high one. */
const MOST_STREAMS = 1000;

/** Many requests and watches on one connection, checked with pings. */
export class Http2Channel implements Channel {
  /** Resolves when the server has said how many streams it allows. */
  readonly ready: Promise<void>;
  capacity = 0;
  private readonly session: http2.ClientHttp2Session;
  private readonly prefix: string;
  private readonly authority: string;
  private readonly watches = new Set<() => void>();
  private failed?: (reason: Error) => void;
  private goingAway = false;
  private heardAt: number;
  private reason?: Error;
  private cancelTimer: () => void;

  constructor(
    server: URL,
    private readonly socket: Socket,
    private readonly clock: Clock,
  ) {
    this.prefix = server.pathname.replace(/\/$/, '');
    this.authority = server.host;
    this.heardAt = clock.now();
    this.session = http2.connect(server.origin, {
      createConnection: () => socket,
      settings: { initialWindowSize: WINDOW, enablePush: false },
    });
    this.ready = new Promise((resolve, reject) => {
      this.failed = reject;
      this.session.on('remoteSettings', ({ maxConcurrentStreams = MOST_STREAMS }: http2.Settings) => {
        this.capacity = Math.min(maxConcurrentStreams, MOST_STREAMS);
        resolve();
      });
    });
    this.session.on('connect', () => {
      if (this.usable) this.session.setLocalWindowSize(4 * WINDOW);
    });
    this.session.on('error', (error: Error) => this.close(error));
    this.session.on('close', () => this.close(new Error('the server closed the connection')));
    this.session.on('goaway', (code: number) => {
      if (this.goingAway || this.reason || code !== http2.constants.NGHTTP2_NO_ERROR) return;
      this.goingAway = true;
      this.cancelTimer();
      this.cancelTimer = clock.after(GOAWAY_GRACE, () => {
        for (const cancel of this.watches) cancel();
      });
    });

    let pingedAt = -Infinity;
    const check = (): void => {
      if (this.heardAt >= pingedAt) {
        pingedAt = clock.now();
        if (this.usable) {
          this.session.ping((error) => {
            if (!error) this.heardAt = clock.now();
          });
        }
      } else if (clock.now() - pingedAt > SILENCE_LIMIT - PING_INTERVAL / 2) {
        this.close(new Error(`no answer to a ping in ${SILENCE_LIMIT / 1000} s`));
        return;
      }
      this.cancelTimer = clock.after(PING_INTERVAL, check);
    };
    this.cancelTimer = clock.after(PING_INTERVAL, check);
  }

  get usable(): boolean {
    return !this.session.closed && !this.session.destroyed;
  }

  /** Short, since a watch that ends on time shows that it was alive, however quiet. */
  watchSeconds(): number {
    return 60 + Math.floor(Math.random() * 25);
  }

  send({ method, path, headers, body, watchSeconds }: Outgoing, receiver: Receiver): () => void {
    const head = { ...headers, ':authority': this.authority, ':method': method, ':path': this.prefix + path };
    const stream = this.session.request(head, { endStream: body === undefined });
    const cancel = (): void => stream.close(http2.constants.NGHTTP2_CANCEL);
    const isWatch = watchSeconds !== undefined;
    if (isWatch) this.watches.add(cancel);
    let answered = false;
    let failure: Error | undefined;
    stream.setEncoding('utf8');
    stream.on('response', (response) => {
      answered = true;
      this.heardAt = this.clock.now();
      receiver.head({ status: Number(response[':status']), retryAfter: response['retry-after'], date: response.date });
    });
    stream.on('data', (text: string) => {
      this.heardAt = this.clock.now();
      receiver.data(text);
    });
    stream.on('error', (error: Error) => (failure = error));
    stream.on('close', () => {
      const whole = answered && !failure && stream.rstCode === http2.constants.NGHTTP2_NO_ERROR;
      const moved = this.goingAway && isWatch;
      const refused = stream.rstCode === http2.constants.NGHTTP2_REFUSED_STREAM;
      this.watches.delete(cancel);
      if (whole || (answered && moved)) receiver.end();
      else if (!answered && (refused || moved)) receiver.end(new Repeatable('the server refused the stream'));
      else receiver.end(this.reason ?? failure ?? new Error('the connection was cut'));
    });
    if (body !== undefined) stream.end(body);
    return cancel;
  }

  close(reason: Error): void {
    this.reason ??= reason;
    this.failed?.(reason);
    this.cancelTimer();
    this.session.destroy(reason);
    // The session would wait for a silent peer to take its last frame.
    this.socket.destroy();
  }
}
