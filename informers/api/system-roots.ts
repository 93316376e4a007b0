import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import tls from 'node:tls';
import { decodeText } from '../text.ts';
import { certificatesIn } from './transport/certificates.ts';

/** Where Debian, Fedora, openSUSE and Alpine keep theirs. */
const BUNDLES = [
  '/etc/ssl/certs/ca-certificates.crt',
  '/etc/pki/tls/certs/ca-bundle.crt',
  '/etc/ssl/ca-bundle.pem',
  '/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem',
  '/etc/ssl/cert.pem',
];
const FOLDERS = ['/etc/ssl/certs', '/etc/pki/tls/certs'];

/** As in Go, whatever is missing or unreadable here is passed over. */
function orNone(read: () => string[]): string[] {
  try {
    return read();
  } catch {
    return [];
  }
}

let builtIn: string | undefined;

/** The public authorities that come with Node.js, whatever the machine and the environment say. */
export const publicRoots = (): string => (builtIn ??= tls.rootCertificates.join('\n'));

/**
 * The authorities for a server whose kubeconfig names none. As for kubectl, `SSL_CERT_FILE` replaces the system's
 * bundle and `SSL_CERT_DIR` its folders. Unless both are replaced, Node.js's own count too, for images that have none.
 */
export function systemRoots(env: NodeJS.ProcessEnv): string {
  const { SSL_CERT_FILE: file, SSL_CERT_DIR: folders, NODE_EXTRA_CA_CERTS: extra } = env;
  const inFolders = (folders ? folders.split(':') : FOLDERS).flatMap((folder) =>
    orNone(() => readdirSync(folder).map((name) => join(folder, name))),
  );
  const texts = [file || BUNDLES.find((bundle) => existsSync(bundle)), extra, ...inFolders].flatMap((path) =>
    orNone(() => (path && statSync(path).isFile() ? [decodeText(readFileSync(path))] : [])),
  );
  if (!file || !folders) texts.push(publicRoots());
  return [...new Set(texts.flatMap(certificatesIn))].join('\n');
}
