import type { LookupFunction } from 'node:net';
import manifest from '../../package.json' with { type: 'json' };
import { Connection } from '../../informers/api/connection.ts';
import { Credentials, type CredentialSource } from '../../informers/api/credentials.ts';
import type { EndpointSource } from '../../informers/api/current-endpoint.ts';
import { channelOpener } from '../../informers/api/transport/open.ts';
import type { Clock } from '../../informers/clock.ts';
import type { Log } from '../../informers/log.ts';
import { API_METRICS } from '../telemetry/api-metrics.ts';
import type { Meter } from '../telemetry/meter.ts';

/** What is taken from the process around us. */
export interface Environment {
  clock: Clock;
  log: Log;
  env: NodeJS.ProcessEnv;
  /** Replaces the system's resolver. */
  lookup?: LookupFunction;
}

export interface ConnectOptions extends Environment {
  meter: Pick<Meter, 'count'>;
  signal: AbortSignal;
}

/** A connection whose requests are counted. `name` is for logs and metrics. */
export function connect(name: string, source: CredentialSource, options: ConnectOptions): Connection {
  return connectWith(name, new Credentials(source, options.env, options.clock), options);
}

/** The same, for credentials that are not in files. */
export function connectWith(name: string, credentials: EndpointSource, options: ConnectOptions): Connection {
  const { clock, log, lookup, meter, signal } = options;
  return new Connection({
    name,
    credentials,
    open: channelOpener(clock, lookup),
    userAgent: `${manifest.name}/${manifest.version}`,
    onRequest: (method, code, server) =>
      meter.count(API_METRICS.requests, { code, method, host: server.split('/')[2] ?? '' }),
    clock,
    log,
    signal,
  });
}
