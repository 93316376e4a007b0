import { once } from 'node:events';
import http from 'node:http';
import net, { type LookupFunction, type Socket } from 'node:net';
import tls from 'node:tls';
import { onAbort } from '../../clock.ts';
import { checkServerIdentity, secureContextOf, type Keys } from './certificates.ts';
import { hostOf, portOf } from './proxy.ts';

/** Where an API server is, and how to prove each side to the other. */
export interface ServerAccess extends Keys {
  /** A URL with no trailing slash; it may have a path. */
  server: string;
  /** The name to look up, if not the URL's. The certificate is still checked against the URL's. */
  host?: string;
  proxy?: string;
  /** The authorities to trust for an HTTPS proxy. */
  proxyCa?: string;
  serverName?: string;
  insecure?: boolean;
}

export interface DialOptions {
  /** Ends the attempt. It has no hold on a socket that was returned. */
  signal: AbortSignal;
  protocols: string[];
  lookup?: LookupFunction;
}

async function established<S extends Socket>(socket: S, event: string, signal: AbortSignal): Promise<S> {
  // Whoever reads the socket sees it close; without a listener, an error between two readers would end the process.
  socket.on('error', () => undefined);
  const release = onAbort(signal, () => socket.destroy(signal.reason as Error));
  try {
    await once(socket, event);
    return socket;
  } finally {
    release();
  }
}

function connect(url: URL, { signal, lookup }: DialOptions, host = hostOf(url)): Promise<Socket> {
  return established(net.connect({ host, port: portOf(url), lookup, noDelay: true }), 'connect', signal);
}

async function secure(
  socket: Socket,
  name: string,
  peer: Keys & Pick<ServerAccess, 'insecure'>,
  { signal, protocols }: DialOptions,
): Promise<Socket> {
  try {
    const secured = tls.connect({
      socket,
      host: name,
      servername: net.isIP(name) ? undefined : name,
      secureContext: secureContextOf(peer),
      rejectUnauthorized: !peer.insecure,
      checkServerIdentity,
      ALPNProtocols: protocols,
    });
    return await established(secured, 'secureConnect', signal);
  } catch (error) {
    socket.destroy();
    throw error;
  }
}

/** A part of a URL, whose escapes need not spell UTF-8. */
function bytesOf(part: string): Buffer {
  const text = part.replace(/%([\da-f]{2})/gi, (_, hex: string) => String.fromCharCode(parseInt(hex, 16)));
  return Buffer.from(text, 'latin1');
}

async function tunnel(proxyUrl: string, ca: string | undefined, server: URL, options: DialOptions): Promise<Socket> {
  const { signal } = options;
  const proxy = URL.parse(proxyUrl.includes('://') ? proxyUrl : `http://${proxyUrl}`);
  // The URL may hold a password, so no message repeats it.
  if (!proxy || !/^(https?|socks5h?):$/.test(proxy.protocol)) {
    throw new Error('the proxy is not an http, https or socks5 URL');
  }
  let socket = await connect(proxy, options);
  const release = onAbort(signal, () => socket.destroy(signal.reason as Error));
  try {
    if (proxy.protocol.startsWith('socks')) {
      const { SocksClient } = await import('socks');
      const [userId, password] = [proxy.username, proxy.password].map((part) => bytesOf(part).toString());
      const made = await SocksClient.createConnection({
        command: 'connect',
        existing_socket: socket,
        proxy: { type: 5, host: hostOf(proxy), port: portOf(proxy), userId, password },
        destination: { host: hostOf(server), port: portOf(server) },
      });
      return made.socket;
    }
    if (proxy.protocol === 'https:')
      socket = await secure(socket, hostOf(proxy), { ca }, { signal, protocols: ['http/1.1'] });
    const authority = `${server.hostname}:${portOf(server)}`;
    const login = proxy.username
      ? { 'proxy-authorization': `Basic ${bytesOf(`${proxy.username}:${proxy.password}`).toString('base64')}` }
      : {};
    const headers = { host: authority, ...login };
    const request = http.request({ method: 'CONNECT', path: authority, headers, createConnection: () => socket });
    const [response] = (await once(request.end(), 'connect')) as [http.IncomingMessage];
    if (response.statusCode !== 200) throw new Error(`the proxy answered HTTP ${String(response.statusCode)}`);
    return socket;
  } catch (error) {
    socket.destroy();
    throw error;
  } finally {
    release();
  }
}

/** Opens a socket to the server, through its proxy if it has one, with TLS unless the URL says `http`. */
export async function dial(target: ServerAccess, options: DialOptions): Promise<Socket> {
  const server = new URL(target.server);
  const socket = await (target.proxy
    ? tunnel(target.proxy, target.proxyCa, server, options)
    : connect(server, options, target.host));
  if (server.protocol === 'http:') return socket;
  return secure(socket, target.serverName ?? hostOf(server), target, options);
}
