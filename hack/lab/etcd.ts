import { randomUUID } from 'node:crypto';
import { cp, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { freePort, LOOPBACK, retryOnPortRace } from './ports.ts';
import type { Process } from './process.ts';
import type { Sandbox } from './sandbox.ts';
import { inParallel } from './wait.ts';

/** The most that etcd takes. */
const WRITES_PER_TRANSACTION = 128;

/** One real etcd, for one API server. */
export class Etcd {
  private readonly name = `etcd-${randomUUID()}`;
  private readonly data: string;
  private process: Process | undefined;

  private constructor(
    private readonly sandbox: Sandbox,
    private readonly program: string,
    private readonly durable: boolean,
    readonly url: string,
    private readonly peer: string,
  ) {
    this.data = join(sandbox.dir, this.name);
  }

  static start(sandbox: Sandbox, program: string, durable: boolean): Promise<Etcd> {
    const freeUrl = async (): Promise<string> => `http://${LOOPBACK}:${await freePort()}`;
    return retryOnPortRace(async () => {
      const etcd = new Etcd(sandbox, program, durable, await freeUrl(), await freeUrl());
      await etcd.run();
      return etcd;
    });
  }

  /** Uses up this many revisions, as other work in a cluster does, and gives the last. */
  async advance(revisions = 1): Promise<number> {
    const put = (): Promise<string> => this.call('kv/put', { key: btoa('/lab') });
    await inParallel(Array(revisions - 1).keys(), put, 8);
    const { header } = JSON.parse(await put()) as { header: { revision: string } };
    return Number(header.revision);
  }

  async putAll(entries: [key: string, value: string][]): Promise<void> {
    for (let from = 0; from < entries.length; from += WRITES_PER_TRANSACTION) {
      const batch = entries.slice(from, from + WRITES_PER_TRANSACTION);
      const success = batch.map(([key, value]) => ({ requestPut: { key: btoa(key), value: btoa(value) } }));
      await this.call('kv/txn', { success });
    }
  }

  async deleteFolder(folder: string): Promise<void> {
    // '0' is the character after '/'.
    await this.call('kv/deleterange', { key: btoa(`${folder}/`), range_end: btoa(`${folder}0`) });
  }

  /** Forgets every revision so far. */
  async compact(): Promise<void> {
    await this.call('kv/compaction', { revision: await this.advance(), physical: true });
  }

  /** Copies the data folder while etcd is frozen, as a disk snapshot does, and gives the copy's path. */
  async backUp(): Promise<string> {
    const backup = `${this.data}-backup-${randomUUID()}`;
    this.process?.signal('SIGSTOP');
    try {
      // The database before the log: etcd can replay a log that is ahead, but not make up for one that is behind.
      for (const part of ['member/snap', 'member/wal']) {
        const filter = (path: string): boolean => !path.endsWith('.tmp');
        await cp(join(this.data, part), join(backup, part), { recursive: true, filter });
      }
    } finally {
      this.process?.signal('SIGCONT');
    }
    return backup;
  }

  /** Starts again from a backup, which is used up. Its API server must be stopped; `Cluster.restore` does both. */
  async restore(backup: string): Promise<void> {
    await this.process?.kill();
    await rm(this.data, { recursive: true });
    await rename(backup, this.data);
    await this.run();
  }

  private async run(): Promise<void> {
    const { name, url, peer } = this;
    this.process = this.sandbox.spawn(this.program, [
      `--name=${name}`,
      `--data-dir=${this.data}`,
      `--listen-client-urls=${url}`,
      `--advertise-client-urls=${url}`,
      `--listen-peer-urls=${peer}`,
      `--initial-advertise-peer-urls=${peer}`,
      `--initial-cluster=${name}=${peer}`,
      `--unsafe-no-fsync=${String(!this.durable)}`,
    ]);
    // By name, since another lab's etcd may have won the port.
    await this.process.until(async () => (await this.call('cluster/member/list', {}).catch(() => '')).includes(name), {
      what: 'etcd to start',
      timeout: 60_000,
    });
  }

  private async call(method: string, body: object): Promise<string> {
    const request = { method: 'POST', body: JSON.stringify(body), signal: AbortSignal.timeout(10_000) };
    const response = await fetch(`${this.url}/v3/${method}`, request);
    if (!response.ok) throw new Error(`etcd ${method}: ${await response.text()}`);
    return response.text();
  }
}
