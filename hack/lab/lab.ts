import { randomUUID } from 'node:crypto';
import { Cluster, type Side } from './cluster.ts';
import { Etcd } from './etcd.ts';
import { installKubeVirt } from './kubevirt.ts';
import type { Process } from './process.ts';
import { Programs } from './programs.ts';
import { Sandbox } from './sandbox.ts';

export interface LabOptions {
  programs?: Programs;
  /** Runs the tenant on the oldest supported version. */
  tenantVersion?: '1.23';
  /** The clusters whose Services can also have IPv6. */
  dualStack?: Side[];
  /** false leaves KubeVirt's CRDs to a later `installKubeVirt`. */
  kubevirt?: boolean;
  /** Has etcd sync each write to disk, as in production. */
  durable?: boolean;
}

/** A real etcd and two real API servers on loopback. */
export class Lab {
  private constructor(
    readonly sandbox: Sandbox,
    readonly programs: Programs,
    readonly etcd: Etcd,
    readonly infra: Cluster,
    readonly tenant: Cluster,
  ) {}

  static async start(options: LabOptions = {}): Promise<Lab> {
    const { programs = new Programs(), tenantVersion, dualStack = [], kubevirt = true, durable = false } = options;
    const etcdProgram = await programs.require('etcd');
    const servers = {
      infra: await programs.require('kube-apiserver'),
      tenant: await programs.require(tenantVersion ? `kube-apiserver-${tenantVersion}` : 'kube-apiserver'),
    };
    const sandbox = new Sandbox();
    try {
      const etcd = await Etcd.start(sandbox, etcdProgram, durable);
      const create = (name: Side): Promise<Cluster> =>
        Cluster.create(sandbox, { name, program: servers[name], etcd: etcd.url, dualStack: dualStack.includes(name) });
      const [infra, tenant] = await Promise.all([create('infra'), create('tenant')]);
      if (kubevirt) await installKubeVirt(infra.api);
      return new Lab(sandbox, programs, etcd, infra, tenant);
    } catch (error) {
      await sandbox.close();
      throw error;
    }
  }

  /** A real kube-scheduler for the tenant, or undefined where there is none to be had. */
  async startScheduler(schedulerName = 'default-scheduler'): Promise<Process | undefined> {
    const program = await this.programs.optional('kube-scheduler');
    if (!program) return undefined;
    const folder = `scheduler-${randomUUID()}`;
    const config = {
      apiVersion: 'kubescheduler.config.k8s.io/v1',
      kind: 'KubeSchedulerConfiguration',
      clientConnection: { kubeconfig: this.sandbox.write(`${folder}/kubeconfig`, this.tenant.kubeconfig()) },
      leaderElection: { leaderElect: false },
      profiles: [{ schedulerName }],
    };
    const file = this.sandbox.write(`${folder}/config.json`, JSON.stringify(config));
    return this.sandbox.spawn(program, [`--config=${file}`, '--secure-port=0']);
  }

  /**
   * Makes a server answer 410 to a watch from any version so far. Compaction alone does not: the server's watch cache
   * has a history of its own, which only a restart clears.
   */
  async expireHistory(side: Side): Promise<void> {
    await this[side].stop();
    await this.etcd.compact();
    await this[side].start();
  }

  async stop(): Promise<void> {
    this.infra.api.close();
    this.tenant.api.close();
    await this.sandbox.close();
  }
}
