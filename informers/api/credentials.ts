import { readFileSync } from 'node:fs';
import { isIPv6 } from 'node:net';
import { isDeepStrictEqual } from 'node:util';
import type { User } from '@kubernetes/client-node';
import { ExecAuth } from '@kubernetes/client-node/dist/exec_auth.js';
import type { Clock } from '../clock.ts';
import { identityFrom, readKubeconfigs, type Identity, type KubeconfigFile } from './kubeconfig.ts';
import type { Target } from './transport/dial.ts';
import { proxyFor } from './transport/proxy.ts';

export type CredentialSource =
  | { kind: 'kubeconfig'; paths: string[]; context?: string; server?: string }
  | { kind: 'in-cluster'; folder: string; server?: string };

export const SERVICE_ACCOUNT_FOLDER = '/var/run/secrets/kubernetes.io/serviceaccount';

/** Everything needed to talk to one API server. A change of `target` needs a new connection; one of `headers` none. */
export interface Endpoint {
  target: Target;
  headers: Record<string, string>;
  namespace: string;
}

interface PluginOutput {
  cert?: string;
  key?: string;
  headers?: Record<string, string>;
}

const PLUGIN_INTERVAL = 60_000;
const PLUGIN_DEADLINE = 60_000;

const read = (file: string): string => readFileSync(file, 'utf8');
const pem = (file: string | undefined, base64: string | undefined): string | undefined =>
  base64 ? Buffer.from(base64, 'base64').toString() : file ? read(file) : undefined;

/** Reads credentials afresh at each `load`, so a rotation on disk needs no restart. */
export class Credentials {
  private readonly source: CredentialSource;
  private readonly env: NodeJS.ProcessEnv;
  private readonly clock: Clock;
  private parsed?: { files: KubeconfigFile[]; identity: Identity };
  private plugin?: { user: User; auth: ExecAuth; at: number; output: Promise<PluginOutput> };

  constructor(source: CredentialSource, env: NodeJS.ProcessEnv, clock: Clock) {
    this.source = source;
    this.env = env;
    this.clock = clock;
  }

  async load(): Promise<Endpoint> {
    const { cluster, user, tokenFile, namespace } = this.identity();
    if (user.authProvider) throw new Error('the kubeconfig uses auth-provider; use an exec plugin instead');
    const address = this.source.server ?? cluster.server;
    const server = URL.parse(address.includes('://') ? address : `https://${address}`);
    if (!server || !/^https?:$/.test(server.protocol)) throw new Error('the server is not an http or https URL');

    const plugin = user.exec ? await this.runPlugin(user) : {};
    const token = (tokenFile ? read(tokenFile) : user.token)?.trim();
    const headers = { ...plugin.headers };
    if (token) headers.Authorization = `Bearer ${token}`;
    else if (user.username) headers.Authorization = `Basic ${btoa(`${user.username}:${user.password ?? ''}`)}`;
    if (user.impersonateUser) headers['Impersonate-User'] = user.impersonateUser;
    if (/[^\x20-\x7e]/.test(headers.Authorization ?? '')) throw new Error('the token is not one line of ASCII');

    return {
      namespace,
      headers,
      target: {
        server: server.origin + server.pathname.replace(/\/+$/, ''),
        proxy: cluster.proxyUrl || proxyFor(server, this.env),
        serverName: cluster.tlsServerName || undefined,
        insecure: cluster.skipTLSVerify,
        ca: pem(cluster.caFile, cluster.caData),
        cert: plugin.cert ?? pem(user.certFile, user.certData),
        key: plugin.key ?? pem(user.keyFile, user.keyData),
      },
    };
  }

  /** The server refused what was loaded, so an exec plugin's answer must not be used again. */
  rejected(): void {
    this.plugin = undefined;
  }

  private identity(): Identity {
    if (this.source.kind === 'in-cluster') {
      const { folder } = this.source;
      const { KUBERNETES_SERVICE_HOST: host = '', KUBERNETES_SERVICE_PORT: port = '443' } = this.env;
      const server = `https://${isIPv6(host) ? `[${host}]` : host}:${port}`;
      return {
        cluster: { name: '', server, caFile: `${folder}/ca.crt`, skipTLSVerify: false },
        user: { name: '' },
        tokenFile: `${folder}/token`,
        namespace: read(`${folder}/namespace`).trim(),
      };
    }
    const files = readKubeconfigs(this.source.paths);
    if (!this.parsed || !isDeepStrictEqual(files, this.parsed.files)) {
      this.parsed = { files, identity: identityFrom(files, this.source.context) };
    }
    return this.parsed.identity;
  }

  /** The library keeps an answer only if it has an expiry time, and would otherwise run the plugin at every load. */
  private runPlugin(user: User): Promise<PluginOutput> {
    const known = this.plugin?.user === user ? this.plugin : undefined;
    if (known && this.clock.now() - known.at < PLUGIN_INTERVAL) return known.output;

    const exec = user.exec as { command?: string; apiVersion?: string; env?: unknown[] | null };
    const info = { apiVersion: exec.apiVersion, kind: 'ExecCredential', spec: { interactive: false } };
    const env = [...(exec.env ?? []), { name: 'KUBERNETES_EXEC_INFO', value: JSON.stringify(info) }];
    const auth = known?.auth ?? new ExecAuth();
    const output = new Promise<PluginOutput>((resolve, reject) => {
      const fail = (how: string): void => {
        this.plugin = undefined;
        reject(new Error(`the exec plugin "${String(exec.command)}" ${how}; run it by hand to see why`));
      };
      const cancel = this.clock.after(PLUGIN_DEADLINE, () => fail('gave no answer'));
      const result: PluginOutput = {};
      auth
        .applyAuthentication({ ...user, exec: { ...exec, env } }, result)
        // What it printed is left out: it may hold a credential.
        .then(
          () => resolve(result),
          () => fail('failed'),
        )
        .finally(cancel);
    });
    this.plugin = { user, auth, at: this.clock.now(), output };
    return output;
  }
}
