import { decodeText } from '../text.ts';
import type { Section } from './kubeconfig.ts';
import type { ServerAccess } from './transport/dial.ts';

export type Headers = Record<string, string | string[]>;

/** Everything needed to talk to one API server. A change of `target` needs a new connection; one of `headers` none. */
export interface Endpoint {
  target: ServerAccess;
  headers: Headers;
  namespace: string;
}

export type PemField = 'certificate-authority' | 'client-certificate' | 'client-key';

export function serverUrl(address: string): URL | undefined {
  const url = URL.parse(address.includes('://') ? address : `https://${address}`);
  return url && /^https?:$/.test(url.protocol) ? url : undefined;
}

export const baseOf = (server: URL): string => server.origin + server.pathname.replace(/(?<!\/)\/+$/, '');

/** Checks the text of a field, or of the file that it names. */
export function checkedPem(section: Section, field: string, pem: string): string {
  const [kind, begin] = field.startsWith('client-key')
    ? ['private key', /-----BEGIN (RSA |EC )?PRIVATE KEY-----(?!\s*Proc-Type)/]
    : ['certificate', /-----BEGIN (TRUSTED |X509 )?CERTIFICATE-----/];
  if (begin.test(pem)) return pem;
  const hint = pem.includes('ENCRYPTED') ? '; a key with a passphrase cannot be used' : '';
  throw section.fault(`has no PEM ${kind} in ${field}${hint}`);
}

/** The `-data` form of a field. */
export function inlinePem(section: Section, field: PemField): string | undefined {
  const key = `${field}-data`;
  const data = section.text(key);
  if (data?.includes('-----BEGIN')) throw section.fault(`has plain PEM in ${key}, which takes base64`);
  return data && checkedPem(section, key, decodeText(Buffer.from(data, 'base64')));
}

/** As for kubectl, a key without a certificate is not even read. */
export function keyPairOf(
  user: Section,
  pem: (field: PemField) => string | undefined,
): Pick<ServerAccess, 'cert' | 'key'> {
  const cert = pem('client-certificate');
  const key = cert && pem('client-key');
  if (cert && !key) throw user.fault('has a client certificate but no key');
  return { cert, key };
}

export function bearer(token: string | undefined): Headers {
  const trimmed = token?.trim();
  if (!trimmed) return {};
  if (/[^\x20-\x7e]/.test(trimmed)) throw new Error('the token is not one line of ASCII');
  return { Authorization: `Bearer ${trimmed}` };
}
