import { isIP } from 'node:net';
import { Lexer } from 'yaml';
import { decodeText } from '../text.ts';
import { baseOf, bearer, inlinePem, keyPairOf, serverUrl, type Endpoint } from './endpoint.ts';
import { identityFrom, type Section } from './kubeconfig.ts';
import { publicRoots } from './system-roots.ts';
import { secureContextOf } from './transport/certificates.ts';
import { hostOf } from './transport/proxy.ts';

export interface SecretPlace {
  /** Where a server whose name has no dot is a Service. */
  namespace: string;
  name: string;
}

/** Cluster API's are under 6 KiB and 200 tokens. Parsing holds up every other tenant, and its cost is by the token. */
const LARGEST_KUBECONFIG = 64 << 10;
const MOST_TOKENS = 2000;

/** What each field would do. To pass over one of these in silence would connect in another way than was meant. */
const REFUSED: Record<string, string> = {
  'certificate-authority': 'read a file',
  'client-certificate': 'read a file',
  'client-key': 'read a file',
  tokenFile: 'read a file',
  'token-file': 'read a file',
  exec: 'run a program',
  'auth-provider': 'run a program',
  'proxy-url': 'name a proxy',
  username: 'log in with a password',
  password: 'log in with a password',
  as: 'impersonate',
  'as-uid': 'impersonate',
  'as-groups': 'impersonate',
  'as-user-extra': 'impersonate',
};

function hasTooManyTokens(text: string): boolean {
  const tokens = new Lexer().lex(text);
  for (let count = 0; count <= MOST_TOKENS; count++) if (tokens.next().done) return false;
  return true;
}

function refuseAllButData(section: Section): void {
  const refusal = (field: string, effect: string): Error =>
    section.fault(`has ${field}, but a kubeconfig in a Secret may not ${effect}`);
  for (const [field, effect] of Object.entries(REFUSED)) if (section.has(field)) throw refusal(field, effect);
  if (section.flag('insecure-skip-tls-verify')) throw refusal('insecure-skip-tls-verify', 'skip that check');
}

function serverOf(cluster: Section): URL {
  const server = serverUrl(cluster.text('server') ?? '');
  if (server?.protocol !== 'https:') throw cluster.fault('has no server that is an https URL');
  if (server.username || server.password) throw cluster.fault('has a login in the URL of its server');
  return server;
}

/**
 * Reads a kubeconfig that a tenant may have written, as data: it opens no file, runs nothing and takes nothing from
 * this process's environment. Throws with a message that is fit for an Event.
 */
export function endpointFromSecret(kubeconfig: Buffer, { namespace, name }: SecretPlace): Endpoint {
  const origin = `in Secret ${namespace}/${name}`;
  if (kubeconfig.length > LARGEST_KUBECONFIG) {
    throw new Error(`kubeconfig ${origin} is larger than ${LARGEST_KUBECONFIG >> 10} KiB`);
  }
  const text = decodeText(kubeconfig);
  if (!text.trim()) throw new Error(`kubeconfig ${origin} is empty`);
  if (hasTooManyTokens(text)) throw new Error(`kubeconfig ${origin} has more than ${MOST_TOKENS} YAML tokens`);
  const { cluster, user, namespace: own } = identityFrom([{ origin, text }], { untrusted: true });
  refuseAllButData(cluster);
  refuseAllButData(user);
  const server = serverOf(cluster);
  const host = hostOf(server);
  const keys = keyPairOf(user, (field) => inlinePem(user, field));
  // A key that does not fit its certificate is refused here, where it cannot replace a pair that works.
  if (keys.cert) secureContextOf({ ca: '', ...keys });
  return {
    namespace: own,
    headers: bearer(user.text('token')),
    target: {
      server: baseOf(server),
      // Left to the resolver, such a name would be a Service in our own namespace.
      host: host.includes('.') || isIP(host) ? undefined : `${host}.${namespace}.svc`,
      serverName: cluster.text('tls-server-name'),
      ca: inlinePem(cluster, 'certificate-authority') ?? publicRoots(),
      ...keys,
    },
  };
}
