import ipaddr from 'ipaddr.js';

export const hostOf = (url: URL): string => url.hostname.replace(/^\[|\]$/g, '');
export const portOf = (url: URL): number =>
  Number(url.port || (url.protocol === 'https:' ? 443 : url.protocol === 'http:' ? 80 : 1080));

function excludes(entry: string, host: string, port: number): boolean {
  if (entry === '*') return true;
  const address = ipaddr.isValid(host) ? ipaddr.process(host) : undefined;
  if (ipaddr.isValidCIDR(entry)) {
    const range = ipaddr.parseCIDR(entry);
    return address?.kind() === range[0].kind() && address.match(range);
  }
  const [, bracketed, plain, onlyPort] = /^(?:\[(.+)\]|([^:]+))(?::(\d+))?$/.exec(entry) ?? [];
  const name = (bracketed ?? plain ?? entry).replace(/^\*\./, '.');
  if (onlyPort !== undefined && Number(onlyPort) !== port) return false;
  if (address) return ipaddr.isValid(name) && ipaddr.process(name).toString() === address.toString();
  return name.startsWith('.') ? host.endsWith(name) : host === name || host.endsWith(`.${name}`);
}

/**
 * The proxy that the environment asks for, by Go's rules, which an existing install relies on: `NO_PROXY` takes CIDRs,
 * a domain covers its subdomains, and loopback is never proxied. The npm packages for this know none of the three.
 */
export function proxyFor(server: URL, env: NodeJS.ProcessEnv): string | undefined {
  const proxy = server.protocol === 'https:' ? env.HTTPS_PROXY || env.https_proxy : env.HTTP_PROXY || env.http_proxy;
  if (!proxy) return undefined;
  const entries = `localhost,127.0.0.0/8,::1,${env.NO_PROXY || env.no_proxy || ''}`.toLowerCase().match(/[^\s,]+/g);
  return entries?.some((entry) => excludes(entry, hostOf(server), portOf(server))) ? undefined : proxy;
}
