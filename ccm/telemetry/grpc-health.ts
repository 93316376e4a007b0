import { isIPv6 } from 'node:net';
import * as grpc from '@grpc/grpc-js';
import { fromJSON } from '@grpc/proto-loader';
import { childOf, every, onAbort, type Clock } from '../../informers/clock.ts';
import type { Health } from './health.ts';
import type { Address } from './http.ts';

type Request = { service: string };
type Response = { status: keyof typeof STATUSES };

const STATUSES = { UNKNOWN: 0, SERVING: 1, NOT_SERVING: 2, SERVICE_UNKNOWN: 3 };
const WATCH_INTERVAL = 250;

/** Described here because a bundle has no .proto file to load. */
function healthService(): grpc.ServiceDefinition {
  const method = { requestType: 'Request', responseType: 'Response', comment: '' };
  const v1 = {
    Health: { methods: { Check: method, Watch: { ...method, responseStream: true } } },
    Request: { fields: { service: { type: 'string', id: 1 } } },
    Response: { fields: { status: { type: 'Status', id: 1 } } },
    Status: { values: STATUSES },
  };
  const root = { nested: { grpc: { nested: { health: { nested: { v1: { nested: v1 } } } } } } };
  return fromJSON(root, { defaults: true })['grpc.health.v1.Health'] as grpc.ServiceDefinition;
}

/** Serves `grpc.health.v1`, and resolves with the port. The unnamed service is liveness: the safe one to misuse. */
export function serveGrpcHealth(address: Address, health: Health, clock: Clock, signal: AbortSignal): Promise<number> {
  const statusOf = (service: string): Response['status'] => {
    if (!['', 'liveness', 'readiness'].includes(service)) return 'SERVICE_UNKNOWN';
    return (service === 'readiness' ? health.readiness() : health.liveness()) ? 'NOT_SERVING' : 'SERVING';
  };
  const check: grpc.handleUnaryCall<Request, Response> = ({ request }, answer) => {
    const status = statusOf(request.service);
    if (status !== 'SERVICE_UNKNOWN') answer(null, { status });
    else answer({ code: grpc.status.NOT_FOUND, details: 'served: "", liveness, readiness' });
  };
  const watch: grpc.handleServerStreamingCall<Request, Response> = (call) => {
    const watching = childOf(signal);
    let sent: Response['status'] | undefined;
    const tell = (): void => {
      const status = statusOf(call.request.service);
      if (status !== sent) call.write({ status });
      sent = status;
    };
    call.on('cancelled', () => watching.abort());
    every(clock, WATCH_INTERVAL, watching.signal, tell);
    tell();
  };

  const server = new grpc.Server();
  server.addService(healthService(), { Check: check, Watch: watch });
  onAbort(signal, () => server.forceShutdown());
  const bind = (host: string): Promise<number> =>
    new Promise((resolve, reject) => {
      const target = `${isIPv6(host) ? `[${host}]` : host}:${address.port}`;
      server.bindAsync(target, grpc.ServerCredentials.createInsecure(), (error, port) =>
        error ? reject(error) : resolve(port),
      );
    });
  return address.host ? bind(address.host) : bind('::').catch(() => bind('0.0.0.0'));
}
