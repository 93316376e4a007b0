import http2 from 'node:http2';
import type { Socket } from 'node:net';
import type { Clock } from '../../clock.ts';
import type { Channel, Outgoing, Receiver } from './channel.ts';

const PING_INTERVAL = 3000;
const SILENCE_LIMIT = 9000;
/** After GOAWAY no ping can be sent, so what is in flight gets only this long. */
const GOAWAY_GRACE = 2000;
const WINDOW = 1 << 20;

/** Every request and watch on one connection, checked with pings. */
export class Http2Channel implements Channel {
  private readonly session: http2.ClientHttp2Session;
  private readonly socket: Socket;
  private readonly prefix: string;
  private readonly clock: Clock;
  private heardAt: number;
  private reason?: Error;
  private cancelTimer: () => void;

  constructor(server: URL, socket: Socket, clock: Clock, onPong: () => void) {
    this.socket = socket;
    this.clock = clock;
    this.prefix = server.pathname.replace(/\/$/, '');
    this.heardAt = clock.now();
    this.session = http2.connect(server.origin, {
      createConnection: () => socket,
      settings: { initialWindowSize: WINDOW, enablePush: false },
    });
    this.session.on('connect', () => {
      if (this.usable) this.session.setLocalWindowSize(4 * WINDOW);
    });
    this.session.on('error', (error: Error) => this.close(error));
    this.session.on('close', () => this.close(new Error('the server closed the connection')));
    this.session.on('goaway', () => {
      this.cancelTimer();
      this.cancelTimer = clock.after(GOAWAY_GRACE, () => this.close(new Error('the server ended the connection')));
    });

    let pingedAt = -Infinity;
    const check = (): void => {
      if (this.heardAt >= pingedAt) {
        pingedAt = clock.now();
        if (this.usable) {
          this.session.ping((error) => {
            if (error) return;
            this.heardAt = clock.now();
            onPong();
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

  watchSeconds(): number {
    return 300 + Math.floor(Math.random() * 300);
  }

  send({ method, path, headers, body }: Outgoing, receiver: Receiver): () => void {
    const head = { ...headers, ':method': method, ':path': this.prefix + path };
    const stream = this.session.request(head, { endStream: body === undefined });
    let answered = false;
    let failure: Error | undefined;
    stream.setEncoding('utf8');
    stream.on('response', (response) => {
      answered = true;
      this.heardAt = this.clock.now();
      receiver.head(Number(response[':status']), response['retry-after']);
    });
    stream.on('data', (text: string) => {
      this.heardAt = this.clock.now();
      receiver.data(text);
    });
    stream.on('error', (error: Error) => (failure = error));
    stream.on('close', () => {
      const whole = answered && !failure && stream.rstCode === http2.constants.NGHTTP2_NO_ERROR;
      receiver.end(whole ? undefined : (this.reason ?? failure ?? new Error('the connection was cut')));
    });
    if (body !== undefined) stream.end(body);
    return () => stream.close(http2.constants.NGHTTP2_CANCEL);
  }

  close(reason: Error): void {
    this.reason ??= reason;
    this.cancelTimer();
    this.session.destroy(reason);
    // The session would wait for a silent peer to take its last frame.
    this.socket.destroy();
  }
}
