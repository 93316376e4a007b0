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
  /** Leaves the servers' priority and fairness as it comes, which suits only a lab that lives under three minutes. */
  defaultSeats?: boolean;
}

async function startCluster(sandbox: Sandbox, programs: Programs, name: string, options: LabOptions): Promise<Cluster> {
  const { tenantVersion, dualStack = [], durable = false } = options;
  const side = name === 'infra' ? 'infra' : 'tenant';
  const version = side === 'tenant' && tenantVersion;
  const program = await programs.require(version ? `kube-apiserver-${version}` : 'kube-apiserver');
  const etcd = await Etcd.start(sandbox, await programs.require('etcd'), durable);
  return Cluster.create(sandbox, {
    name,
    program,
    etcd,
    dualStack: dualStack.includes(side),
    defaultSeats: options.defaultSeats,
  });
}

/** Two real API servers on loopback, each with a real etcd, and more tenants on demand. */
export class Lab {
  private readonly added = new Map<string, Promise<Cluster>>();

  private constructor(
    readonly sandbox: Sandbox,
    readonly programs: Programs,
    private readonly options: LabOptions,
    readonly infra: Cluster,
    readonly tenant: Cluster,
  ) {}

  static async start(options: LabOptions = {}): Promise<Lab> {
    const { programs = new Programs(), kubevirt = true } = options;
    const sandbox = new Sandbox();
    try {
      const start = (name: Side): Promise<Cluster> => startCluster(sandbox, programs, name, options);
      const [infra, tenant] = await Promise.all([start('infra'), start('tenant')]);
      if (kubevirt) await installKubeVirt(infra.api);
      return new Lab(sandbox, programs, options, infra, tenant);
    } catch (error) {
      await sandbox.close();
      throw error;
    }
  }

  /** One more tenant, which lasts as long as the lab. A name that is used again gives the same one. */
  addTenant(name: string): Promise<Cluster> {
    const cluster = this.added.get(name) ?? startCluster(this.sandbox, this.programs, `tenant-${name}`, this.options);
    this.added.set(name, cluster);
    return cluster;
  }

  /** A real kube-scheduler for the tenant or another cluster, or undefined where there is none to be had. */
  async startScheduler(schedulerName = 'default-scheduler', cluster = this.tenant): Promise<Process | undefined> {
    const program = await this.programs.optional('kube-scheduler');
    if (!program) return undefined;
    const folder = `scheduler-${randomUUID()}`;
    const config = {
      apiVersion: 'kubescheduler.config.k8s.io/v1',
      kind: 'KubeSchedulerConfiguration',
      clientConnection: {
        kubeconfig: this.sandbox.write(`${folder}/kubeconfig`, cluster.kubeconfig()),
        qps: 500,
        burst: 1000,
      },
      podMaxBackoffSeconds: 1,
      leaderElection: { leaderElect: false },
      profiles: [{ schedulerName }],
    };
    const file = this.sandbox.write(`${folder}/config.json`, JSON.stringify(config));
    return this.sandbox.spawn(program, [`--config=${file}`, '--secure-port=0']);
  }

  /** A real kube-controller-manager that runs only these controllers, or undefined where there is none to be had. */
  async startControllerManager(
    controllers: string[],
    { cluster = this.tenant, args = [] }: { cluster?: Cluster; args?: string[] } = {},
  ): Promise<Process | undefined> {
    const program = await this.programs.optional('kube-controller-manager');
    if (!program) return undefined;
    const kubeconfig = this.sandbox.write(`controller-manager-${randomUUID()}.kubeconfig`, cluster.kubeconfig());
    const flags = [`--kubeconfig=${kubeconfig}`, `--controllers=${controllers.join()}`, '--leader-elect=false'];
    return this.sandbox.spawn(program, [...flags, '--secure-port=0', ...args]);
  }

  async stop(): Promise<void> {
    this.infra.api.close();
    this.tenant.api.close();
    await this.sandbox.close();
    await Promise.allSettled([...this.added.values()].map(async (cluster) => (await cluster).api.close()));
  }
}
