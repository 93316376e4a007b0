import type { SecureVersion } from 'node:tls';
import type { Port, SecurePort, ServingSettings } from '../telemetry/servers.ts';
import type { Invocation } from './arguments.ts';
import { sourceFrom } from './credential-sources.ts';
import { UsageError } from './usage-error.ts';

const TLS_VERSIONS = {
  VersionTLS10: 'TLSv1',
  VersionTLS11: 'TLSv1.1',
  VersionTLS12: 'TLSv1.2',
  VersionTLS13: 'TLSv1.3',
} satisfies Record<string, SecureVersion>;

/** The ports that the flags ask for. */
export function servingFrom({ flags, given }: Invocation, env: NodeJS.ProcessEnv): ServingSettings {
  const portOf = (
    name: 'metrics-bind-address' | 'grpc-health-bind-address' | 'admission-bind-address',
  ): Port | undefined => {
    const address = flags[name];
    return address === 'off' ? undefined : { ...address, setting: `--${name}` };
  };
  const { 'tls-cert-file': cert, 'tls-private-key-file': key, 'bind-address': host, 'secure-port': port } = flags;
  const secure: SecurePort = {
    setting: '--secure-port',
    // As in Go, 0.0.0.0 stands for both address families.
    host: host === '0.0.0.0' ? undefined : host,
    port,
    byDefault: !given.has('secure-port'),
    tls: {
      files: cert && key ? { cert, key } : undefined,
      minVersion: TLS_VERSIONS[flags['tls-min-version']],
      ciphers: flags['tls-cipher-suites']?.filter(Boolean) ?? [],
    },
    authentication: sourceFrom(flags['authentication-kubeconfig'], env),
    authorization: sourceFrom(flags['authorization-kubeconfig'], env),
    alwaysAllow: flags['authorization-always-allow-paths'] ?? [],
  };
  const [admission, folder] = [portOf('admission-bind-address'), flags['admission-cert-dir']];
  if (admission && !folder) throw new UsageError('--admission-bind-address needs --admission-cert-dir');
  if (admission && flags['dry-run'])
    throw new UsageError('a dry run serves no webhooks; drop --admission-bind-address');
  const [secret, configuration] = [flags['admission-secret'], flags['admission-configuration']];
  if (!secret !== !configuration) throw new UsageError('--admission-secret and --admission-configuration go together');
  const objects = secret && configuration ? { secret, configuration } : undefined;
  return {
    admission: admission && folder ? { ...admission, folder, objects } : undefined,
    plain: portOf('metrics-bind-address'),
    secure: port === 0 ? undefined : secure,
    grpc: portOf('grpc-health-bind-address'),
  };
}
