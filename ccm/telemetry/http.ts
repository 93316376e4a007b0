import { once } from 'node:events';
import type { IncomingMessage, RequestListener } from 'node:http';
import type { AddressInfo, Server } from 'node:net';
import { onAbort } from '../../informers/clock.ts';
import type { Health } from './health.ts';
import type { Metrics } from './metrics.ts';
import { sharedRendering } from './shared-rendering.ts';

export interface Address {
  /** Absent for every interface. */
  host?: string;
  port: number;
}

export interface Answer {
  code: number;
  text: string | Buffer;
  type?: string;
}

/** Resolves with a refusal, or with nothing to let the request through. */
export type Guard = (request: IncomingMessage, path: string) => Promise<Answer | undefined>;

/** Serves health, which is always open, and metrics. */
export function telemetryHandler(health: Health, metrics: Metrics, guard?: Guard): RequestListener {
  const verdict = (fault: string | undefined): Answer => ({ code: fault ? 503 : 200, text: fault ?? 'ok' });
  const render = sharedRendering(() => metrics.render());
  const answer = async (request: IncomingMessage): Promise<Answer> => {
    const [path = ''] = (request.url ?? '').split('?');
    if (request.method !== 'GET' && request.method !== 'HEAD') return { code: 405, text: 'only GET is served' };
    if (path === '/healthz' || path === '/livez') return verdict(health.liveness());
    if (path === '/readyz') return verdict(health.readiness());
    if (path !== '/metrics') return { code: 404, text: 'served: /metrics, /healthz, /livez, /readyz' };
    const refusal = await guard?.(request, path);
    return refusal ?? { code: 200, text: await render(), type: metrics.registry.contentType };
  };
  return (request, response) => {
    const send = ({ code, text, type = 'text/plain; charset=utf-8' }: Answer): unknown =>
      response.writeHead(code, { 'content-type': type }).end(text);
    answer(request).then(send, () => send({ code: 500, text: 'internal error' }));
  };
}

/** Resolves with the port. */
export async function listen(server: Server, { host, port }: Address, signal: AbortSignal): Promise<number> {
  await once(server.listen(port, host), 'listening');
  // Running out of file descriptors fails one accept, and is no reason to stop clearing taints.
  server.on('error', () => undefined);
  onAbort(signal, () => server.close());
  return (server.address() as AddressInfo).port;
}
