import type { IncomingMessage, ServerResponse } from 'node:http';
import https from 'node:https';
import type { Socket } from 'node:net';
import { text as readText } from 'node:stream/consumers';
import { messageOf } from '../../informers/api/errors.ts';
import type { Clock } from '../../informers/clock.ts';
import { inBackground } from '../../informers/crashes.ts';
import { listen, type Answer } from '../telemetry/http.ts';
import { histogram } from '../telemetry/meter.ts';
import type { AdmissionPort } from '../telemetry/servers.ts';
import type { Credentials } from './credentials.ts';
import { answerReview, MalformedReview, type Webhooks } from './review.ts';
import { followCredentials, type RotationOptions } from './rotation.ts';

export const ADMISSION_DURATION = histogram(
  'kubevirt_ccm_admission_duration_seconds',
  'Seconds from a whole review to its answer.',
  [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.05, 0.25, 1, 5],
  'webhook',
);

/** An API server takes no larger request. */
const LONGEST_BODY = 3 << 20;
/** Of connections that have not shown the token, and of all. */
const MOST_STRANGERS = 256;
const MOST_CONNECTIONS = 1024;
const STRANGER_LASTS = 10_000;
/** Go's client drops an idle connection after 90 s. Closing first could cut its next request. */
const IDLE_LIMIT = 120_000;
const REQUEST_LIMIT = 10_000;

export interface AdmissionOptions extends RotationOptions {
  webhooks: Webhooks;
  /** From then on no connection is kept: an API server would use it to the last, and never repeats a call that is cut. */
  stopping?: AbortSignal;
}

const peerOf = ({ remoteAddress = '', remotePort = 0 }: Socket): string => `${remoteAddress} ${remotePort}`;

/** Guests may be able to reach the port, so connections without the token are few and short, and crowd out only each other. */
function boundStrangers(server: https.Server, clock: Clock): (socket: Socket) => void {
  const strangers = new Map<string, { socket: Socket; cancel: () => void }>();
  const trust = (peer: string): void => {
    strangers.get(peer)?.cancel();
    strangers.delete(peer);
  };
  server.on('connection', (socket: Socket) => {
    const peer = peerOf(socket);
    strangers.set(peer, { socket, cancel: clock.after(STRANGER_LASTS, () => socket.destroy()) });
    socket.on('close', () => trust(peer));
    const [oldest] = strangers;
    if (!oldest || strangers.size <= MOST_STRANGERS) return;
    oldest[1].socket.destroy();
    trust(oldest[0]);
  });
  return (socket) => trust(peerOf(socket));
}

/** Serves `/TOKEN/pods` and `/TOKEN/evictions`, and resolves with the port. */
export async function serveAdmission(port: AdmissionPort, options: AdmissionOptions): Promise<number> {
  const { webhooks, stopping, meter, clock, log, signal } = options;
  const server = https.createServer({
    requestTimeout: REQUEST_LIMIT,
    headersTimeout: REQUEST_LIMIT,
    connectionsCheckingInterval: 1000,
    keepAliveTimeout: IDLE_LIMIT,
    SNICallback: (_, use) =>
      inBackground(
        signal,
        credentials.context().then((context) => use(null, context)),
      ),
  });
  server.maxConnections = MOST_CONNECTIONS;
  const trust = boundStrangers(server, clock);
  // A client that names no server is shown the newest certificate.
  const credentials: Credentials = followCredentials(
    port,
    ({ cert, key }) => server.setSecureContext({ cert, key }),
    options,
  );

  async function answer(request: IncomingMessage): Promise<Answer> {
    const [, given = '', webhook] = /^\/([^/]+)\/(pods|evictions)(?:\?|$)/.exec(request.url ?? '') ?? [];
    if (!credentials.accepts(given) || (webhook !== 'pods' && webhook !== 'evictions')) {
      return { code: 404, text: 'not found' };
    }
    trust(request.socket);
    if (request.method !== 'POST') return { code: 405, text: 'only POST is served' };
    const length = request.headers['content-length'];
    if (length === undefined) return { code: 411, text: 'the request has no Content-Length' };
    if (Number(length) > LONGEST_BODY) return { code: 413, text: `the body is over ${LONGEST_BODY >> 20} MiB` };
    const body = await readText(request);
    const start = clock.now();
    const text = await answerReview(webhook, body, webhooks);
    meter.observe(ADMISSION_DURATION, (clock.now() - start) / 1000, { webhook });
    return { code: 200, text, type: 'application/json' };
  }

  const failed = (error: unknown): Answer => {
    if (error instanceof MalformedReview) return { code: 400, text: error.message };
    log.warn('Cannot answer an admission review', { cause: messageOf(error) });
    return { code: 500, text: 'internal error' };
  };
  server.on('request', (request: IncomingMessage, response: ServerResponse) => {
    const send = ({ code, text, type = 'text/plain; charset=utf-8' }: Answer): void => {
      const isLast = code !== 200 || stopping?.aborted === true;
      response.writeHead(code, { 'content-type': type, ...(isLast && { connection: 'close' }) }).end(text);
    };
    inBackground(signal, answer(request).catch(failed).then(send));
  });
  return listen(server, port, signal);
}
