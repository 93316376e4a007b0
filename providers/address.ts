import { isIP, isIPv4 } from 'node:net';
import ipaddr from 'ipaddr.js';

/** In canonical form: unspecified, loopback, link-local, multicast and broadcast, of each family. */
const UNROUTABLE = /^(0\.|127\.|169\.254\.|22[4-9]\.|23\d\.|255\.|::1?$|fe[89ab][\da-f]:|ff[\da-f]{2}:)/;

/** An address in canonical form, or `undefined` for text that is none. A prefix length is dropped. */
export function canonical(text: string): string | undefined {
  const bare = text.trim().replace(/\/\d+$/, '');
  // Node.js takes IPv4 only in canonical form.
  if (isIPv4(bare)) return bare;
  return bare.includes('%') || !isIP(bare) ? undefined : ipaddr.process(bare).toString();
}

/** The addresses that another machine could reach, canonical and each once. */
export function usableAddresses(texts: readonly string[]): string[] {
  const addresses = new Set(texts.flatMap((text) => canonical(text) ?? []));
  return [...addresses].filter((address) => !UNROUTABLE.test(address));
}

export function isCIDR(text: string): boolean {
  return isIP(text.replace(/\/\d+$/, '')) !== 0 && ipaddr.isValidCIDR(text);
}

export function isInCIDR(address: string, cidr: string): boolean {
  const [parsed, range] = [ipaddr.parse(address), ipaddr.parseCIDR(cidr)];
  return parsed.kind() === range[0].kind() && parsed.match(range);
}

/** The address at a small offset from the start of a range. */
export function addressIn(cidr: string, offset: number): string {
  const family = cidr.includes(':') ? ipaddr.IPv6 : ipaddr.IPv4;
  const bytes = family.networkAddressFromCIDR(cidr).toByteArray();
  return ipaddr.fromByteArray(bytes.with(-1, (bytes.at(-1) ?? 0) | offset)).toString();
}

export const familyOf = (address: string): string => (address.includes(':') ? 'IPv6' : 'IPv4');
