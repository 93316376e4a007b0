import type { V1DeploymentSpec } from '@kubernetes/client-node';
import type { Api } from './api.ts';
import type { Cluster } from './cluster.ts';
import { enrol } from './fleet.ts';
import { conditionOf, hasTaint, UNINITIALIZED } from './guests.ts';
import { ZONE } from './hosts.ts';
import type { Definition } from './kubevirt/definition.ts';
import type { V1Node, V1Pod, V1PodSpec } from './objects.ts';
import { zoneOfHost, type Platform } from './platform.ts';
import { isReady, pod } from './pods.ts';
import type { Pool } from './virt/pool.ts';
import { until } from './wait.ts';
import type { Watch } from './watch.ts';
import { startWorkloads } from './workloads.ts';

export interface ShopVm extends Definition {
  name: string;
  host: string;
  /** Its Node alone can run the replica of the database whose volume is in this host's zone. */
  tied?: boolean;
}

const WEB_REPLICAS = 3;
const DATABASE_NODE = { 'lab.invalid/database': 'true' };
const PATIENCE = { timeout: 180_000, interval: 100 };

/** Every way in which a VM can answer an eviction and leave. External needs a CAPK. */
export const STRATEGIES: Definition[] = [
  { evictionStrategy: 'None' },
  { evictionStrategy: 'LiveMigrate' },
  { evictionStrategy: 'External', migratable: false },
  { evictionStrategy: 'LiveMigrateIfPossible' },
  { evictionStrategy: 'LiveMigrateIfPossible', migratable: false },
];

async function addApps(tenant: Api, zones: string[]): Promise<void> {
  const [accessModes, size] = [['ReadWriteOnce'], { storage: '1Gi' }];
  for (const [i, zone] of zones.entries()) {
    const name = `data-db-${i}`;
    const nodeSelectorTerms = [{ matchExpressions: [{ key: ZONE, operator: 'In', values: [zone] }] }];
    await tenant.volumes.create({
      metadata: { name },
      spec: {
        accessModes,
        capacity: size,
        csi: { driver: 'disks.example.com', volumeHandle: name },
        claimRef: { namespace: 'default', name },
        nodeAffinity: { required: { nodeSelectorTerms } },
      },
    });
  }
  const app = (
    name: string,
    replicas: number,
    rules: Partial<V1PodSpec>,
  ): Pick<V1DeploymentSpec, 'replicas' | 'selector' | 'template'> => ({
    replicas,
    selector: { matchLabels: { app: name } },
    template: { metadata: { labels: { app: name } }, spec: pod(name, rules).spec },
  });
  const claim = { metadata: { name: 'data' }, spec: { accessModes, resources: { requests: size } } };
  const db = { ...app('db', zones.length, { nodeSelector: DATABASE_NODE }), volumeClaimTemplates: [claim] };
  await tenant
    .statefulSets('default')
    .create({ metadata: { name: 'db' }, spec: { ...db, serviceName: 'db', podManagementPolicy: 'Parallel' } });
  await tenant.deployments('default').create({ metadata: { name: 'web' }, spec: app('web', WEB_REPLICAS, {}) });
  for (const name of ['db', 'web']) {
    const spec = { maxUnavailable: 1, selector: { matchLabels: { app: name } } };
    await tenant.budgets('default').create({ metadata: { name }, spec });
  }
}

/**
 * A fleet's tenant with something to lose: a StatefulSet with a zonal volume for each tied VM, and a Deployment, each
 * with a budget of one Pod. What it says of harm is its own reading of both clusters, and owes nothing to the product.
 */
export class Shop {
  private constructor(
    readonly name: string,
    readonly vms: ShopVm[],
    readonly pool: Pool,
    readonly nodes: Watch<V1Node>,
    private readonly pods: Watch<V1Pod>,
    private readonly workloads: { stop(): Promise<void> },
  ) {}

  /** The fleet must run, since it initialises the Nodes. The namespace has the tenant's name. */
  static async open(platform: Platform, server: Cluster, name: string, vms: ShopVm[], profile?: string): Promise<Shop> {
    const { lab, kubevirt } = platform;
    const { api } = server;
    const pool = kubevirt.pool({ namespace: name, cluster: name, tenant: api });
    const [workloads] = await Promise.all([
      startWorkloads(lab, server),
      ...vms.map((vm) => pool.worker(vm.name, { ...vm, node: { labels: vm.tied ? DATABASE_NODE : {} } })),
    ]);
    await enrol(lab.infra.api, { namespace: name, name, kubeconfig: server.kubeconfig(), profile });
    const shop = new Shop(name, vms, pool, await api.nodes.watch(), await api.pods('default').watch(), workloads);
    const isInitialized = (): boolean => vms.every((vm) => !hasTaint(shop.nodes.items.get(vm.name), UNINITIALIZED));
    await until(isInitialized, { ...PATIENCE, what: `the Nodes of ${name} to be initialised` });
    await addApps(
      api,
      shop.tied.map(({ host }) => zoneOfHost(host)),
    );
    await shop.whole();
    return shop;
  }

  get tied(): ShopVm[] {
    return this.vms.filter(({ tied }) => tied);
  }

  /** The tied VMs that are outside their zones, each of which strands a volume. */
  get away(): ShopVm[] {
    return this.tied.filter(({ name, host }) => zoneOfHost(this.pool.hostOf(name) ?? host) !== zoneOfHost(host));
  }

  get down(): string[] {
    return this.vms.map(({ name }) => name).filter((name) => !this.isUp(name));
  }

  /** The apps that lack more Pods than their budgets allow. */
  get brokenBudgets(): string[] {
    return ['db', 'web'].filter((app) => this.lacks(app) > 1);
  }

  get isWhole(): boolean {
    return this.down.length + this.away.length === 0 && this.lacks('db') <= 0 && this.lacks('web') <= 0;
  }

  async whole(): Promise<void> {
    await until(() => this.isWhole, { ...PATIENCE, what: `all VMs and Pods of ${this.name} to run` });
  }

  async close(): Promise<void> {
    this.nodes.stop();
    this.pods.stop();
    await this.workloads.stop();
  }

  private isUp(vm: string): boolean {
    return this.pool.machine(vm).running && conditionOf(this.nodes.items.get(vm), 'Ready')?.status === 'True';
  }

  private lacks(app: string): number {
    const serves = (each: V1Pod): boolean =>
      each.metadata?.labels?.app === app &&
      !each.metadata.deletionTimestamp &&
      isReady(each) &&
      this.isUp(each.spec?.nodeName ?? '');
    return (app === 'db' ? this.tied.length : WEB_REPLICAS) - [...this.pods.items.values()].filter(serves).length;
  }
}
