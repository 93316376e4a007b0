import { isIPv6 } from 'node:net';
import { dirname, resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type { Clock } from '../clock.ts';
import { readCredentialFile, readKubeconfigs } from './credential-files.ts';
import type { EndpointSource } from './current-endpoint.ts';
import {
  baseOf,
  bearer,
  checkedPem,
  inlinePem,
  keyPairOf,
  serverUrl,
  type Endpoint,
  type Headers,
  type PemField,
} from './endpoint.ts';
import { ExecPlugin, pluginCall } from './exec-plugin.ts';
import { impersonationOf } from './impersonation.ts';
import { identityFrom, type Identity, type KubeconfigText, type Section } from './kubeconfig.ts';
import { systemRoots } from './system-roots.ts';
import type { ServerAccess } from './transport/dial.ts';
import { proxyFor } from './transport/proxy.ts';

export type CredentialSource =
  | { kind: 'kubeconfig'; paths: string[]; context?: string; server?: string }
  | { kind: 'in-cluster'; folder: string; server?: string };

export const SERVICE_ACCOUNT_FOLDER = '/var/run/secrets/kubernetes.io/serviceaccount';

/** The system's authorities are hundreds of files, too many to read at every load. */
const ROOTS_INTERVAL = 60_000;

/** Reads the file that a field names. A relative path starts at the kubeconfig that holds it. */
function fileOf(section: Section, field: string): string | undefined {
  const path = section.text(field);
  return path && readCredentialFile(field, resolve(dirname(section.origin), path));
}

function pemOf(section: Section, field: PemField): string | undefined {
  const inline = inlinePem(section, field);
  if (inline) return inline;
  const text = fileOf(section, field);
  return text === undefined ? undefined : checkedPem(section, field, text);
}

/** As for kubectl, `tokenFile` comes before `token`, which stands in while the file cannot be read. */
function tokenOf(user: Section): string | undefined {
  const token = user.text('token');
  try {
    return fileOf(user, 'tokenFile')?.trim() || token;
  } catch (error) {
    if (token) return token;
    throw error;
  }
}

/** `oidc` is the one provider that kubectl still has. Renewing its token would mean writing to the kubeconfig. */
function idTokenOf(user: Section): string | undefined {
  if (!user.has('auth-provider')) return undefined;
  const provider = user.section('auth-provider');
  const token = provider.text('name') === 'oidc' ? provider.section('config').text('id-token') : undefined;
  if (!token) throw user.fault('has an auth-provider other than oidc with an id-token; use an exec plugin instead');
  return token;
}

function loginOf(user: Section): Headers {
  const idToken = idTokenOf(user);
  const token = bearer(tokenOf(user) || idToken);
  const username = user.text('username');
  if (token.Authorization || !username) return token;
  return { Authorization: `Basic ${Buffer.from(`${username}:${user.text('password') ?? ''}`).toString('base64')}` };
}

/** Reads credentials afresh at each `load`, so a rotation on disk needs no restart. */
export class Credentials implements EndpointSource {
  private readonly plugin: ExecPlugin;
  private parsed?: { files: KubeconfigText[]; identity: Identity };
  private roots?: { pem: string; at: number };

  constructor(
    private readonly source: CredentialSource,
    private readonly env: NodeJS.ProcessEnv,
    private readonly clock: Clock,
  ) {
    this.plugin = new ExecPlugin(env, clock);
  }

  async load(signal: AbortSignal): Promise<Endpoint> {
    const { source } = this;
    if (source.kind === 'in-cluster') return this.ofServiceAccount(source.folder);
    const files = readKubeconfigs(source.paths);
    if (!this.parsed || !isDeepStrictEqual(files, this.parsed.files)) {
      this.parsed = { files, identity: identityFrom(files, { context: source.context }) };
    }
    return this.ofIdentity(this.parsed.identity, signal);
  }

  /** The server refused what was loaded, so an exec plugin's answer must not be used again. */
  rejected(): void {
    this.plugin.forget();
  }

  private ofServiceAccount(folder: string): Endpoint {
    const { KUBERNETES_SERVICE_HOST: host = '', KUBERNETES_SERVICE_PORT: port = '443' } = this.env;
    const read = (name: string): string => readCredentialFile("the service account's file", `${folder}/${name}`);
    const server = this.source.server ?? `https://${isIPv6(host) ? `[${host}]` : host}:${port}`;
    return {
      namespace: read('namespace').trim(),
      headers: bearer(read('token')),
      target: this.target({ server, ca: read('ca.crt') }),
    };
  }

  private async ofIdentity(identity: Identity, signal: AbortSignal): Promise<Endpoint> {
    const { cluster, user, namespace } = identity;
    const server = this.source.server ?? cluster.text('server');
    if (!server) throw cluster.fault('has no server');
    const ca = pemOf(cluster, 'certificate-authority');
    const insecure = cluster.flag('insecure-skip-tls-verify');
    if (insecure && ca) throw cluster.fault('has both an authority and insecure-skip-tls-verify');
    const target = this.target({
      server,
      proxy: cluster.text('proxy-url'),
      serverName: cluster.text('tls-server-name'),
      insecure,
      ca,
      ...keyPairOf(user, (field) => pemOf(user, field)),
    });
    const headers = { ...loginOf(user), ...impersonationOf(user) };
    // As for kubectl, a user with other credentials has no use for a plugin.
    if (!user.has('exec') || headers.Authorization || target.cert) return { namespace, headers, target };
    const { token, cert, key } = await this.plugin.answer(pluginCall(identity, server, ca), signal);
    return { namespace, headers: { ...bearer(token), ...headers }, target: { ...target, cert, key } };
  }

  /** Adds what the environment has to say: the proxy, and the authorities where none are named. */
  private target(named: ServerAccess): ServerAccess {
    const server = serverUrl(named.server);
    if (!server) throw new Error('the server is not an http or https URL');
    const proxy = named.proxy ?? proxyFor(server, this.env);
    const verified = server.protocol === 'https:' && !named.insecure;
    return {
      ...named,
      server: baseOf(server),
      proxy,
      ca: named.ca ?? (verified ? this.systemRoots() : undefined),
      // kubectl checks an HTTPS proxy against the cluster's authority.
      proxyCa: /^https:/i.test(proxy ?? '') ? `${named.ca ?? ''}\n${this.systemRoots()}` : undefined,
    };
  }

  private systemRoots(): string {
    const now = this.clock.now();
    if (!this.roots || now - this.roots.at > ROOTS_INTERVAL) this.roots = { pem: systemRoots(this.env), at: now };
    return this.roots.pem;
  }
}
