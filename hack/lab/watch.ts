import type { ClientHttp2Stream } from 'node:http2';
import { setTimeout as sleep } from 'node:timers/promises';
import type { KubernetesObject } from './objects.ts';
import type { Client } from './client.ts';
import type { Patience } from './wait.ts';

export interface Change<T> {
  type: 'ADDED' | 'MODIFIED' | 'DELETED';
  object: T;
  previous: T | undefined;
  /** Found by a list, and so some time after it happened. */
  listed: boolean;
}

const keyOf = ({ metadata }: KubernetesObject): string =>
  [metadata?.namespace, metadata?.name].filter(Boolean).join('/');

/** A live copy of a collection, which outlasts restarts of its API server and restores of its etcd. */
export class Watch<T extends KubernetesObject> {
  /** By `name`, or `namespace/name`. */
  readonly items = new Map<string, T>();
  private readonly listeners = new Set<(change: Change<T>) => void>();
  private version: string | undefined;
  private stream: ClientHttp2Stream | undefined;
  private stopped = false;

  constructor(
    private readonly client: Client,
    /** Ends in a query string, which may be empty. */
    private readonly path: string,
  ) {}

  async start(): Promise<this> {
    await this.list();
    void this.follow();
    return this;
  }

  /** Returns a function that removes the listener. */
  onChange(listener: (change: Change<T>) => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  /** Resolves with the `performance.now()` at which `check` first held. It is tried now and after each change. */
  until(check: () => unknown, { timeout = 30_000, what = check.toString() }: Patience = {}): Promise<number> {
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => {
        remove();
        reject(new Error(`Timed out waiting for ${what}`));
      }, timeout);
      const test = (): void => {
        if (!check()) return;
        resolve(performance.now());
        clearTimeout(timer);
        remove();
      };
      const remove = this.onChange(test);
      test();
    });
  }

  stop(): void {
    this.stopped = true;
    this.listeners.clear();
    this.stream?.close();
  }

  private apply(object: T, deleted: boolean, listed = false): void {
    const previous = this.items.get(keyOf(object));
    if (deleted) this.items.delete(keyOf(object));
    else if (previous?.metadata?.resourceVersion === object.metadata?.resourceVersion) return;
    else this.items.set(keyOf(object), object);
    const type = deleted ? 'DELETED' : previous ? 'MODIFIED' : 'ADDED';
    for (const listener of this.listeners) listener({ type, object, previous, listed });
  }

  private async list(): Promise<void> {
    const list = await this.client.request<KubernetesObject & { items: T[] }>('GET', this.path);
    const uids = new Set(list.items.map((item) => item.metadata?.uid));
    for (const item of this.items.values()) if (!uids.has(item.metadata?.uid)) this.apply(item, true, true);
    for (const item of list.items) this.apply(item, false, true);
    this.version = list.metadata?.resourceVersion;
  }

  private async follow(): Promise<void> {
    while (!this.stopped && !this.client.closed) {
      if (this.version === undefined) await this.list().catch(() => sleep(100));
      else await this.read(this.version).then(() => sleep(20));
    }
  }

  private read(version: string): Promise<void> {
    return new Promise((resolve) => {
      let rest = '';
      this.stream = this.client.open({ ':path': `${this.path}&watch=true&resourceVersion=${version}` }).end();
      const { session } = this.stream;
      this.stream.setEncoding('utf8').on('error', () => undefined);
      this.stream.on('close', () => {
        // The server may come back with older data, and would wait in silence for our version.
        if (!session || session.destroyed) this.version = undefined;
        resolve();
      });
      this.stream.on('response', (headers) => {
        if (headers[':status'] === 200) return;
        this.version = undefined;
        this.stream?.removeAllListeners('data').resume();
      });
      this.stream.on('data', (chunk: string) => {
        const lines = (rest + chunk).split('\n');
        rest = lines.pop() ?? '';
        for (const line of lines) {
          const { type, object } = JSON.parse(line) as { type: string; object: T };
          this.version = type === 'ERROR' ? undefined : object.metadata?.resourceVersion;
          if (type !== 'ERROR') this.apply(object, type === 'DELETED');
        }
      });
    });
  }
}
