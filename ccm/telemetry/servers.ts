import http from 'node:http';
import type { SecureVersion } from 'node:tls';
import type { Api } from '../../informers/api/api.ts';
import type { Clock } from '../../informers/clock.ts';
import type { CredentialSource } from '../../informers/api/credentials.ts';
import { messageOf } from '../../informers/api/errors.ts';
import type { Log } from '../../informers/log.ts';
import { UsageError } from '../config/usage-error.ts';
import { sourceFrom, type Settings } from '../config/settings.ts';
import { delegatedAuth } from './delegated-auth.ts';
import type { Health } from './health.ts';
import { listen, telemetryHandler } from './http.ts';
import type { Metrics } from './metrics.ts';
import { secureServer } from './secure-port.ts';

export interface ServerOptions {
  health: Health;
  metrics: Metrics;
  connect: (name: string, source: CredentialSource) => Api;
  env: NodeJS.ProcessEnv;
  clock: Clock;
  log: Log;
  signal: AbortSignal;
}

const TLS_VERSIONS = {
  VersionTLS10: 'TLSv1',
  VersionTLS11: 'TLSv1.1',
  VersionTLS12: 'TLSv1.2',
  VersionTLS13: 'TLSv1.3',
} satisfies Record<string, SecureVersion>;

function serveSecurely({ flags }: Settings, options: ServerOptions): Promise<number> {
  const reviewer = (name: 'authentication' | 'authorization'): (() => Api | undefined) => {
    const source = sourceFrom(flags[`${name}-kubeconfig`], options.env);
    let api: Api | undefined;
    return () => (api ??= source && options.connect(name, source));
  };
  const guard = delegatedAuth({
    ...options,
    authenticator: reviewer('authentication'),
    authorizer: reviewer('authorization'),
    alwaysAllow: flags['authorization-always-allow-paths'] ?? [],
  });
  const { 'tls-cert-file': cert, 'tls-private-key-file': key, 'bind-address': host } = flags;
  const tls = {
    files: cert && key ? { cert, key } : undefined,
    minVersion: TLS_VERSIONS[flags['tls-min-version']],
    ciphers: flags['tls-cipher-suites']?.filter(Boolean) ?? [],
  };
  const server = secureServer(tls, telemetryHandler(options.health, options.metrics, guard), options);
  // As in Go, 0.0.0.0 stands for both address families.
  return listen(server, { host: host === '0.0.0.0' ? undefined : host, port: flags['secure-port'] }, options.signal);
}

/** Opens the ports that the flags ask for. */
export async function serveTelemetry(settings: Settings, options: ServerOptions): Promise<void> {
  const { health, metrics, clock, log, signal } = options;
  const { 'metrics-bind-address': plain, 'grpc-health-bind-address': grpc, 'secure-port': secure } = settings.flags;
  const serve = async (server: string, flag: string, start: () => Promise<number>): Promise<void> => {
    try {
      log.info('Listening', { server, port: await start() });
    } catch (error) {
      const unasked = !settings.given.has(flag) && (error as NodeJS.ErrnoException).code === 'EADDRINUSE';
      if (!unasked) throw new UsageError(`cannot serve --${flag}: ${messageOf(error)}`);
      log.warn('The default secure port is taken; going on without it', { port: secure });
    }
  };

  if (plain !== 'off') {
    await serve('metrics', 'metrics-bind-address', () =>
      listen(http.createServer(telemetryHandler(health, metrics)), plain, signal),
    );
  }
  if (secure !== 0) await serve('secure', 'secure-port', () => serveSecurely(settings, options));
  if (grpc !== 'off') {
    const { serveGrpcHealth } = await import('./grpc-health.ts');
    await serve('grpc', 'grpc-health-bind-address', () => serveGrpcHealth(grpc, health, clock, signal));
  }
}
