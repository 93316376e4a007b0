import { randomUUID } from 'node:crypto';
import { Authority } from '../../lab/authority.ts';
import type { Lab } from '../../lab/lab.ts';
import { LOOPBACK } from '../../lab/ports.ts';
import type { Process } from '../../lab/process.ts';
import { bundled } from '../programs.ts';
import type { Plan } from './stand-ins-main.ts';

/** A process of stand-in tenants, in each of which these Nodes wait to be initialised. */
export class StandIns {
  private constructor(
    private readonly process: Process,
    /** One for each tenant, with a client certificate as Cluster API writes them. */
    readonly kubeconfigs: string[],
  ) {}

  static async start({ sandbox, tenant }: Lab, tenants: number, nodes: string[]): Promise<StandIns> {
    const authority = await Authority.create('stand-ins');
    const [ca, client] = [authority.root.cert, await authority.client('admin')];
    const plan: Plan = { ca, ...(await authority.server()), tenants, nodes };
    const child = sandbox.spawn(process.execPath, [
      bundled(sandbox, new URL('stand-ins-main.ts', import.meta.url), 'esm'),
      sandbox.write(`stand-ins-${randomUUID()}.json`, JSON.stringify(plan)),
    ]);
    const ports = await child.until(() => /^\[.*\]$/m.exec(child.stdout), { what: 'the stand-ins to listen' });
    const kubeconfigs = (JSON.parse(ports[0]) as number[]).map((port) =>
      tenant.kubeconfig({
        cluster: { server: `https://${LOOPBACK}:${port}`, 'certificate-authority-data': btoa(ca) },
        user: { 'client-certificate-data': btoa(client.cert), 'client-key-data': btoa(client.key) },
      }),
    );
    return new StandIns(child, kubeconfigs);
  }

  /** How many have had their Lease taken and every Node initialised. */
  get served(): number {
    return this.process.stdout.match(/^served$/gm)?.length ?? 0;
  }

  /** How many requests they have had, other than watches, the checks on those, and Leases. */
  get asked(): number {
    return this.process.stdout.match(/^asked$/gm)?.length ?? 0;
  }

  /** Connections stay open and new ones are accepted, but nothing is answered. */
  silence(): void {
    this.process.signal('SIGSTOP');
  }

  /** The Nodes of the first tenant change without end. */
  flood(): void {
    this.process.signal('SIGUSR2');
  }

  /** Fails if the process has ended by itself. */
  async stop(): Promise<void> {
    if (!this.process.running) await this.process.output();
    await this.process.kill();
  }
}
