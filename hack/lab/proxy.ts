import { createServer, type IncomingMessage } from 'node:http';
import { connect, type Socket } from 'node:net';
import { listen, LOOPBACK } from './ports.ts';

/** A CONNECT proxy. Whatever host is asked for, it goes to loopback, and only to the ports that it was given. */
export class ConnectProxy {
  url = '';
  readonly tunnels: { target: string; authorization: string | undefined }[] = [];
  private readonly sockets = new Set<Socket>();
  private readonly server = createServer((_, response) => response.writeHead(405).end());

  constructor(allows: (port: number) => boolean) {
    this.server.on('connection', (socket) => this.sockets.add(socket));
    this.server.on('connect', ({ url: target = '', headers }: IncomingMessage, client: Socket, head: Buffer) => {
      this.tunnels.push({ target, authorization: headers['proxy-authorization'] });
      client.on('error', () => undefined);
      const port = Number(target.split(':').at(-1));
      if (!allows(port)) return void client.end('HTTP/1.1 403 Forbidden\r\n\r\n');
      const server = connect({ port, host: LOOPBACK, noDelay: true }, () => {
        client.write('HTTP/1.1 200 Connection established\r\n\r\n');
        server.write(head);
        client.pipe(server).pipe(client);
      });
      server.on('error', () => undefined).on('close', () => client.destroy());
      client.on('close', () => server.destroy());
    });
  }

  async start(): Promise<this> {
    this.url = `http://${LOOPBACK}:${await listen(this.server)}`;
    return this;
  }

  stop(): void {
    this.server.close();
    for (const socket of this.sockets) socket.destroy();
  }
}
