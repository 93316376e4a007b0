import { randomUUID } from 'node:crypto';
import type { Cluster } from './cluster.ts';
import { Hosts } from './hosts.ts';
import type { Lab } from './lab.ts';
import type { Process } from './process.ts';

/** The real kubectl, as a cluster's admin. */
export async function kubectl(lab: Lab, args: string[], cluster: Cluster = lab.infra): Promise<Process> {
  const kubeconfig = lab.sandbox.write(`kubectl-${randomUUID()}.kubeconfig`, cluster.kubeconfig());
  return lab.sandbox.spawn(await lab.programs.require('kubectl'), [`--kubeconfig=${kubeconfig}`, ...args]);
}

/** A `kubectl drain` of one host. It asks again every five seconds for each Pod that is refused. */
export class Drain {
  private constructor(
    private readonly lab: Lab,
    readonly host: string,
    readonly process: Process,
  ) {}

  static async start(lab: Lab, host: string, args: string[] = []): Promise<Drain> {
    const usual = ['--ignore-daemonsets', '--delete-emptydir-data'];
    return new Drain(lab, host, await kubectl(lab, ['drain', host, ...usual, ...args]));
  }

  /** All that it has printed so far: its progress, then its refusals and errors. */
  get output(): string {
    return this.process.stdout + this.process.stderr;
  }

  /** Waits for a line, and gives it. Fails at once if the drain ends without one. */
  printed(pattern: RegExp, timeout = 60_000): Promise<string> {
    const line = (): string | undefined => this.output.split('\n').find((each) => pattern.test(each));
    return this.process.until(line, { timeout, what: String(pattern) }).catch((error: unknown) => {
      throw new Error(`kubectl drain did not print ${String(pattern)}:\n${this.output}`, { cause: error });
    });
  }

  /** Waits until the host is drained, and gives the output. */
  async done(): Promise<string> {
    await this.process.output();
    return this.output;
  }

  /** Ends it, and uncordons the host. */
  async callOff(): Promise<void> {
    await this.process.kill();
    await new Hosts(this.lab.infra.api).uncordon(this.host);
  }
}
