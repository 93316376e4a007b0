import { X509Certificate } from 'node:crypto';
import { isIP } from 'node:net';
import tls, { type PeerCertificate, type SecureContext } from 'node:tls';
import { messageOf } from '../errors.ts';

export interface Keys {
  /** The authorities to trust, in PEM. */
  ca?: string;
  cert?: string;
  key?: string;
}

export function certificatesIn(pem: string): string[] {
  return pem.match(/-----BEGIN [A-Z\d ]{0,8}CERTIFICATE-----[^-]*-----END [A-Z\d ]{0,8}CERTIFICATE-----/g) ?? [];
}

/** A context of its own for each socket, so that no session or trust is shared between servers. */
export function secureContextOf({ ca, cert, key }: Keys): SecureContext {
  try {
    // One by one, since Node.js stops reading a bundle at a damaged entry. Like Go, trust an intermediate by itself.
    const authorities = ca === undefined ? undefined : certificatesIn(ca);
    return tls.createSecureContext({ ca: authorities, cert, key, allowPartialTrustChain: true });
  } catch (error) {
    throw new Error(`the client certificate and key cannot be used (${messageOf(error)})`, { cause: error });
  }
}

/** Some releases of Node.js take an IPv6 address for a DNS name, and then find it in no certificate. */
export function checkServerIdentity(name: string, certificate: PeerCertificate): Error | undefined {
  if (isIP(name) && new X509Certificate(certificate.raw).checkIP(name)) return undefined;
  return tls.checkServerIdentity(name, certificate);
}
