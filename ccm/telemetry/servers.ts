import http from 'node:http';
import type { Api } from '../../informers/api/api.ts';
import type { CredentialSource } from '../../informers/api/credentials.ts';
import { messageOf } from '../../informers/api/errors.ts';
import type { Clock } from '../../informers/clock.ts';
import type { Log } from '../../informers/log.ts';
import { delegatedAuth } from './delegated-auth.ts';
import type { Health } from './health.ts';
import { listen, telemetryHandler, type Address } from './http.ts';
import type { Metrics } from './metrics.ts';
import { secureServer, type TlsSettings } from './secure-port.ts';

export interface ServerOptions {
  health: Health;
  metrics: Metrics;
  connect: (name: string, source: CredentialSource) => Api;
  clock: Clock;
  log: Log;
  signal: AbortSignal;
}

/** A port to serve, and what to call it in an error. */
export interface Port extends Address {
  setting: string;
}

export interface SecurePort extends Port {
  /** Nobody asked for it, so it is no fault if it is taken. */
  byDefault: boolean;
  tls: TlsSettings;
  /** Where TokenReviews and SubjectAccessReviews go. */
  authentication?: CredentialSource;
  authorization?: CredentialSource;
  alwaysAllow: readonly string[];
}

/** The Secret that the folder is mounted from, and the name of the MutatingWebhookConfiguration. */
export interface WebhookObjects {
  secret: { namespace: string; name: string };
  configuration: string;
}

export interface AdmissionPort extends Port {
  /** It holds `tls.crt`, `tls.key` and `token`. */
  folder: string;
  objects?: WebhookObjects;
}

export interface ServingSettings {
  admission?: AdmissionPort;
  plain?: Port;
  secure?: SecurePort;
  grpc?: Port;
}

export class CannotServe extends Error {}

function serveSecurely(port: SecurePort, options: ServerOptions): Promise<number> {
  const reviewer = (name: 'authentication' | 'authorization'): (() => Api | undefined) => {
    const source = port[name];
    let api: Api | undefined;
    return () => (api ??= source && options.connect(name, source));
  };
  const guard = delegatedAuth({
    ...options,
    authenticator: reviewer('authentication'),
    authorizer: reviewer('authorization'),
    alwaysAllow: port.alwaysAllow,
  });
  const server = secureServer(port.tls, telemetryHandler(options.health, options.metrics, guard), options);
  return listen(server, port, options.signal);
}

/** Opens the ports, or rejects with `CannotServe`. */
export async function serveTelemetry({ plain, secure, grpc }: ServingSettings, options: ServerOptions): Promise<void> {
  const { health, metrics, clock, log, signal } = options;
  const serve = async (
    server: string,
    port: Port & { byDefault?: boolean },
    start: () => Promise<number>,
  ): Promise<void> => {
    try {
      log.info('Listening', { server, port: await start() });
    } catch (error) {
      const harmless = port.byDefault && (error as NodeJS.ErrnoException).code === 'EADDRINUSE';
      if (!harmless) throw new CannotServe(`cannot serve ${port.setting}: ${messageOf(error)}`);
      log.warn('The default secure port is taken; going on without it', { port: port.port });
    }
  };

  if (plain)
    await serve('metrics', plain, () => listen(http.createServer(telemetryHandler(health, metrics)), plain, signal));
  if (secure) await serve('secure', secure, () => serveSecurely(secure, options));
  if (grpc) {
    const { serveGrpcHealth } = await import('./grpc-health.ts');
    await serve('grpc', grpc, () => serveGrpcHealth(grpc, health, clock, signal));
  }
}
