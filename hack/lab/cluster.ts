import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { Api } from './api.ts';
import { AUDIT_POLICY, AuditLog } from './audit.ts';
import { Authority, type KeyPair } from './authority.ts';
import type { Etcd } from './etcd.ts';
import type { KubernetesObject } from './objects.ts';
import { freePort, LOOPBACK, retryOnPortRace } from './ports.ts';
import type { Process } from './process.ts';
import type { Sandbox } from './sandbox.ts';

export type Side = 'infra' | 'tenant';

export interface ClusterOptions {
  name: string;
  program: string;
  etcd: Etcd;
  dualStack: boolean;
  defaultSeats?: boolean;
}

/** Fields to add to, or replace in, the three parts of a kubeconfig. */
export interface KubeconfigParts {
  cluster?: Record<string, unknown>;
  user?: Record<string, unknown>;
  context?: Record<string, unknown>;
}

/** One real kube-apiserver, with RBAC on, and an etcd and a certificate authority of its own. */
export class Cluster {
  /** The admin's client. */
  api!: Api;
  port = 0;
  readonly audit: AuditLog;
  readonly name: string;
  readonly etcd: Etcd;
  /** The `performance.now()` of each restore, at a moment when the server was down. */
  readonly restores: number[] = [];
  private readonly token = randomUUID();
  private readonly args: string[];
  private process: Process | undefined;

  private constructor(
    private readonly sandbox: Sandbox,
    private readonly options: ClusterOptions,
    readonly authority: Authority,
    readonly serving: KeyPair,
  ) {
    const { name, etcd, dualStack } = options;
    this.name = name;
    this.etcd = etcd;
    const file = (base: string, content: string): string => sandbox.write(join(name, base), content);
    const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
    const signingKey = file('accounts.key', privateKey.export({ type: 'sec1', format: 'pem' }).toString());
    this.audit = new AuditLog(file('audit.log', ''));
    this.args = [
      `--bind-address=${LOOPBACK}`,
      `--advertise-address=${LOOPBACK}`,
      '--endpoint-reconciler-type=none',
      `--etcd-servers=${etcd.url}`,
      `--etcd-prefix=/${name}`,
      '--etcd-compaction-interval=0',
      `--tls-cert-file=${file('tls.crt', serving.cert)}`,
      `--tls-private-key-file=${file('tls.key', serving.key)}`,
      `--client-ca-file=${file('ca.crt', this.ca)}`,
      `--token-auth-file=${file('tokens.csv', `${this.token},admin,admin,system:masters\n`)}`,
      '--authorization-mode=RBAC',
      // Twenty times the default. On conda-forge's old etcd the server cannot size its collections, and after three
      // minutes prices each list as the largest. Such a list waits for every running request, and the rest wait for it.
      ...(options.defaultSeats ? [] : ['--max-requests-inflight=8000', '--max-mutating-requests-inflight=4000']),
      '--service-account-issuer=https://lab.invalid',
      `--service-account-key-file=${signingKey}`,
      `--service-account-signing-key-file=${signingKey}`,
      `--service-cluster-ip-range=10.96.0.0/16${dualStack ? ',fd00:96::/112' : ''}`,
      // Each leaves work to kube-controller-manager, which does not run here.
      '--disable-admission-plugins=ServiceAccount,TaintNodesByCondition',
      `--audit-policy-file=${file('audit.json', JSON.stringify(AUDIT_POLICY))}`,
      `--audit-log-path=${this.audit.path}`,
      '--audit-log-maxsize=100000',
    ];
  }

  static async create(sandbox: Sandbox, options: ClusterOptions): Promise<Cluster> {
    const authority = await Authority.create(options.name);
    const cluster = new Cluster(sandbox, options, authority, await authority.server());
    await retryOnPortRace(async () => {
      cluster.port = await freePort();
      cluster.api = cluster.connect();
      await cluster.start();
    });
    return cluster;
  }

  get url(): string {
    return `https://${LOOPBACK}:${this.port}`;
  }

  get ca(): string {
    return this.authority.root.cert;
  }

  /** A client on a connection of its own, as the admin by default. The caller closes it. */
  connect(token: string = this.token): Api {
    return new Api(this.url, this.ca, token);
  }

  /** The text of a kubeconfig, the admin's by default. */
  kubeconfig({ cluster, user = { token: this.token }, context }: KubeconfigParts = {}): string {
    const { name } = this;
    return stringify({
      apiVersion: 'v1',
      kind: 'Config',
      'current-context': name,
      clusters: [{ name, cluster: { server: this.url, 'certificate-authority-data': btoa(this.ca), ...cluster } }],
      users: [{ name, user }],
      contexts: [{ name, context: { cluster: name, user: name, ...context } }],
    });
  }

  /** Starts the server, on the same port and data as before, unless it runs. */
  async start(): Promise<void> {
    if (this.process?.running) return;
    this.process = this.sandbox.spawn(this.options.program, [...this.args, `--secure-port=${this.port}`]);
    const ready = (): Promise<unknown> =>
      Promise.all([this.api.request('GET', '/readyz'), this.api.namespaces.get('default')]).catch(() => false);
    await this.process.until(ready, { what: `the ${this.name} API server`, timeout: 120_000, interval: 100 });
  }

  /** kill -9. */
  async stop(): Promise<void> {
    await this.process?.kill();
    this.api.disconnect();
  }

  async restart(): Promise<void> {
    await this.stop();
    await this.start();
  }

  /**
   * Makes the server answer 410 to a watch from any version so far. Compaction alone does not: the server's watch cache
   * has a history of its own, which only a restart clears.
   */
  async expireHistory(): Promise<void> {
    await this.stop();
    await this.etcd.compact();
    await this.start();
  }

  /**
   * Fills a namespace with objects of a built-in kind by writing to etcd, which takes seconds where requests would take
   * minutes. Nothing validates them. It gives the function that removes them.
   */
  async seed(plural: string, namespace: string, objects: KubernetesObject[]): Promise<() => Promise<void>> {
    const folder = `/${this.name}/${plural}/${namespace}`;
    await this.etcd.putAll(
      objects.map(({ metadata, ...rest }) => [
        `${folder}/${String(metadata?.name)}`,
        JSON.stringify({ ...rest, metadata: { ...metadata, namespace, uid: randomUUID() } }),
      ]),
    );
    return () => this.etcd.deleteFolder(folder);
  }

  /** Goes back to a backup from `etcd.backUp`, as an operator does. Versions go back too, and are then used again. */
  async restore(backup: string): Promise<void> {
    await this.stop();
    await this.etcd.restore(backup);
    this.restores.push(performance.now());
    await this.start();
  }
}
