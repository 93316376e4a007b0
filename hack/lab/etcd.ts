import { randomUUID } from 'node:crypto';
import { freePort, LOOPBACK, retryOnPortRace } from './ports.ts';
import type { Sandbox } from './sandbox.ts';

export class Etcd {
  private constructor(readonly url: string) {}

  static start(sandbox: Sandbox, program: string, durable: boolean): Promise<Etcd> {
    return retryOnPortRace(async () => {
      const name = `etcd-${randomUUID()}`;
      const etcd = new Etcd(`http://${LOOPBACK}:${await freePort()}`);
      const peer = `http://${LOOPBACK}:${await freePort()}`;
      const process = sandbox.spawn(program, [
        `--name=${name}`,
        `--data-dir=${name}`,
        `--listen-client-urls=${etcd.url}`,
        `--advertise-client-urls=${etcd.url}`,
        `--listen-peer-urls=${peer}`,
        `--initial-advertise-peer-urls=${peer}`,
        `--initial-cluster=${name}=${peer}`,
        `--unsafe-no-fsync=${String(!durable)}`,
      ]);
      // By name, since another lab's etcd may have won the port.
      await process.until(async () => (await etcd.call('cluster/member/list', {}).catch(() => '')).includes(name), {
        what: 'etcd to start',
        timeout: 60_000,
      });
      return etcd;
    });
  }

  /** Forgets every revision so far. */
  async compact(): Promise<void> {
    const { header } = JSON.parse(await this.call('kv/put', { key: btoa('/lab') })) as { header: { revision: string } };
    await this.call('kv/compaction', { revision: header.revision, physical: true });
  }

  private async call(method: string, body: object): Promise<string> {
    const request = { method: 'POST', body: JSON.stringify(body), signal: AbortSignal.timeout(10_000) };
    const response = await fetch(`${this.url}/v3/${method}`, request);
    if (!response.ok) throw new Error(`etcd ${method}: ${await response.text()}`);
    return response.text();
  }
}
