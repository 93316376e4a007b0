import { once } from 'node:events';
import { connect, createServer, type Socket } from 'node:net';
import { listen, LOOPBACK } from './ports.ts';

interface Link {
  client: Socket;
  server: Socket;
  silent: boolean;
}

/** A TCP relay in front of a loopback port, which can break the way that networks do. */
export class Relay {
  port = 0;
  /** The `performance.now()` of each connection accepted. */
  readonly connections: number[] = [];
  private readonly links = new Set<Link>();
  private readonly listener = createServer({ noDelay: true }, (client) => this.accept(client));
  private mode: 'forward' | 'reset' | 'silence' = 'forward';
  private latency = 0;

  constructor(protected target: number) {}

  async start(): Promise<this> {
    this.port = await listen(this.listener);
    return this;
  }

  get url(): string {
    return `https://${LOOPBACK}:${this.port}`;
  }

  get openConnections(): number {
    return this.links.size;
  }

  /** Drops the open connections. New ones work. */
  cut(): void {
    for (const link of this.links) this.drop(link);
  }

  /** Drops the open connections and closes the port. */
  refuse(): void {
    this.listener.close();
    this.cut();
  }

  /** Like `refuse`, but each attempt is accepted before it is reset, and so shows in `connections`. */
  reset(): void {
    this.mode = 'reset';
    this.cut();
  }

  /** Delays all data by this much in each direction. */
  delay(milliseconds: number): void {
    this.latency = milliseconds;
  }

  /** Keeps connections open and forwards nothing. A silenced connection never recovers, even after `heal`. */
  silence(which: 'existing' | 'new' | 'all' = 'all'): void {
    if (which !== 'existing') this.mode = 'silence';
    if (which !== 'new') for (const link of this.links) link.silent = true;
  }

  /** Ends every fault. */
  async heal(): Promise<void> {
    this.mode = 'forward';
    this.latency = 0;
    if (!this.listener.listening) await once(this.listener.listen(this.port, LOOPBACK), 'listening');
  }

  stop(): void {
    this.refuse();
  }

  private drop(link: Link): void {
    link.client.destroy();
    link.server.destroy();
    this.links.delete(link);
  }

  private accept(client: Socket): void {
    this.connections.push(performance.now());
    client.on('error', () => undefined);
    if (this.mode === 'reset') return void client.resetAndDestroy();
    const server = connect({ port: this.target, host: LOOPBACK, noDelay: true }).on('error', () => undefined);
    const link = { client, server, silent: this.mode === 'silence' };
    this.links.add(link);
    this.forward(link, client, server);
    this.forward(link, server, client);
    client.on('close', () => this.drop(link));
  }

  private forward(link: Link, from: Socket, to: Socket): void {
    // A chain of promises keeps the order when the delay changes.
    let queue = Promise.resolve();
    const later = (action: () => unknown): void => {
      const due = this.latency > 0 && new Promise((resolve) => setTimeout(resolve, this.latency));
      queue = queue.then(async () => {
        await due;
        if (!link.silent) action();
      });
    };
    from.on('data', (data) => later(() => to.write(data))).on('close', () => later(() => to.destroySoon()));
  }
}
