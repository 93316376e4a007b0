/*
 * describe('a migration', () => {
 *   const world = useWorld();
 *
 *   it('moves the zone', async () => {
 *     await world.hosts.add('host-a', { zone: 'a' });
 *     await world.hosts.add('host-b', { zone: 'b' });
 *     await world.sim.worker('w1', { host: 'host-a' });        // VM, VMI and a tainted Node
 *     const relay = await world.httpRelay('infra');            // optional; see also world.relay
 *     const ccm = await world.start({ config: { topology: { waitFor: '2s' } }, via: { infra: relay } });
 *     await world.initialized('w1');
 *     await world.sim.migrate('w1', 'host-b');
 *     await eventually(async () => expect((await world.labels('w1'))[ZONE]).to.equal('b'));
 *     await world.event('w1', 'TopologyChanged');
 *     expect(await ccm.metric('kubevirt_ccm_topology_drift_nodes')).to.equal(0);
 *   });
 * });
 *
 * Each test gets an empty tenant, no hosts and a new infra namespace. All that it starts through `world` is stopped
 * after it. LAB_LOGS=1 prints the controllers' logs for passing tests too.
 */
import { randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import type { CoreV1Event, KubernetesObject, V1Node } from '../../hack/lab/objects.ts';
import type { Api, CapiVersion, Collection } from '../../hack/lab/api.ts';
import { assignAddresses } from '../../hack/lab/balancers.ts';
import { Chart } from '../../hack/lab/chart.ts';
import { installClusterApi, installMachines, removeClusterApi, removeMachines } from '../../hack/lab/cluster-api.ts';
import type { Cluster, Side } from '../../hack/lab/cluster.ts';
import { BIN, Controller } from '../../hack/lab/controller.ts';
import { deploy, type Deployment, type DeploymentSpec, type Rights } from '../../hack/lab/deployment.ts';
import { Drain } from '../../hack/lab/drain.ts';
import { hasTaint, UNINITIALIZED } from '../../hack/lab/guests.ts';
import { HttpRelay, type Protocol } from '../../hack/lab/http-relay.ts';
import { installKubeVirt, removeKubeVirt } from '../../hack/lab/kubevirt.ts';
import { Lab, type LabOptions } from '../../hack/lab/lab.ts';
import { runPods } from '../../hack/lab/pods.ts';
import type { Process } from '../../hack/lab/process.ts';
import { ConnectProxy } from '../../hack/lab/proxy.ts';
import { Relay } from '../../hack/lab/relay.ts';
import { Simulator } from '../../hack/lab/simulator.ts';
import { EVERYTHING } from '../../hack/lab/user.ts';
import { KubeVirt } from '../../hack/lab/virt.ts';
import type { Options as KubeVirtOptions } from '../../hack/lab/virt/settings.ts';
import { eventually, until } from '../../hack/lab/wait.ts';
import type { Change } from '../../hack/lab/watch.ts';
import { Webhook, type WebhookSpec } from '../../hack/lab/webhook.ts';
import { startWorkloads, type WorkloadOptions } from '../../hack/lab/workloads.ts';
import { need, programs } from './programs.ts';
import { sharedLab } from './shared-lab.ts';

export interface DeployOptions extends Partial<Pick<DeploymentSpec, 'config' | 'via' | 'kubeconfigs' | 'clusterName'>> {
  /** More flags. The chart's roles follow `--controllers=` and `--leader-elect-resource-{name,namespace}=`. */
  args?: string[];
  /** More chart values, such as `{ rbac: { hosts: 'get' } }`. */
  values?: Record<string, unknown>;
  /** Instead of the chart's roles, for either side. */
  rights?: Partial<Rights>;
  /** The config file's exact content. `config` then only chooses the roles. */
  configText?: (deployment: Deployment) => string | Uint8Array;
}

export interface StartOptions extends DeployOptions {
  /** Runs with the files and identities of an earlier `deploy` or `start`, as a second replica or a restart does. */
  deployment?: Deployment;
  env?: NodeJS.ProcessEnv;
  /** What to wait for; `synced` by default. */
  wait?: 'listening' | 'synced' | 'leading' | false;
}

async function wipeTenant(tenant: Api): Promise<void> {
  const owners = [tenant.deployments(), tenant.replicaSets(), tenant.statefulSets(), tenant.revisions()];
  const storage = [tenant.claims(), tenant.volumes, tenant.storageClasses];
  const others = [tenant.nodes, tenant.pods(), tenant.budgets(), tenant.events(), tenant.endpointSlices()];
  await Promise.all([
    ...[...owners, ...storage, ...others, tenant.secrets(), tenant.quotas()].map((c) => c.wipe()),
    tenant.services().wipe({ labelSelector: 'component!=apiserver' }),
    tenant.leases().wipe({ labelSelector: '!apiserver.kubernetes.io/identity' }),
  ]);
}

const charts = new WeakMap<Lab, Chart>();

export class World {
  readonly namespace = `test-${randomBytes(4).toString('hex')}`;
  readonly clusterName = 'lab';
  /** The admins' clients. */
  readonly infra;
  readonly tenant;
  readonly sim;
  readonly hosts;
  readonly guests;
  private readonly controllers: Process[] = [];
  private readonly deployments: Deployment[] = [];
  private readonly cleanups: (() => unknown)[] = [];
  private readonly relays: Relay[] = [];
  private readonly tenants = new Set<Cluster>();

  constructor(readonly lab: Lab) {
    this.infra = lab.infra.api;
    this.tenant = lab.tenant.api;
    this.tenants.add(lab.tenant);
    this.sim = new Simulator(this.infra, this.tenant, this.namespace, this.clusterName);
    this.hosts = this.sim.hosts;
    this.guests = this.sim.guests;
  }

  /** New identities, kubeconfigs and cloud config, with no process yet. */
  async deploy(options: DeployOptions = {}): Promise<Deployment> {
    const { args = [], clusterName = this.clusterName, configText } = options;
    const rights = { infra: EVERYTHING, tenant: EVERYTHING, ...(await this.chartRights(options)), ...options.rights };
    const deployment = await deploy(this.lab, { ...options, namespace: this.namespace, clusterName, rights });
    if (configText) writeFileSync(deployment.files.config, configText(deployment));
    deployment.args.push(...args);
    this.deployments.push(deployment);
    return deployment;
  }

  /** Runs the built controller, under exactly the roles that the chart renders for its config. */
  async start(options: StartOptions = {}) {
    const { wait = 'synced', env } = options;
    const [deployment, args] = await this.argsFor(options);
    const controller = Object.assign(new Controller(this.lab.sandbox, args, env), { deployment });
    this.controllers.push(controller.process);
    if (wait === 'listening') await controller.port();
    else if (wait) await controller.synced();
    if (wait === 'leading') await controller.leading();
    return controller;
  }

  /** Runs a command such as `['status', '-o', 'json']` with a deployment's flags, and gives its code and output. */
  async run(command: string[], options: StartOptions = {}) {
    const [, args] = await this.argsFor(options);
    return this.spawn(BIN, [...command, ...args], options.env).outcome();
  }

  /** Any process, with only the arguments given. */
  spawn(command: string, args: string[], env?: NodeJS.ProcessEnv): Process {
    const child = this.lab.sandbox.spawn(command, args, { env });
    this.defer(() => child.kill());
    return child;
  }

  /** Takes on a controller that was started by hand: it is killed after the test, and its log shown on a failure. */
  follow(controller: Process): void {
    this.controllers.push(controller);
  }

  /** Writes a file that lasts as long as the lab, and gives its path. */
  file(name: string, content: string | Uint8Array): string {
    return this.lab.sandbox.write(`${this.namespace}/${name}`, content);
  }

  /** One more tenant, emptied after the test. Its first use costs seconds, so let tests share a few names. */
  async addTenant(name: string): Promise<Cluster> {
    const cluster = await this.lab.addTenant(name);
    this.tenants.add(cluster);
    return cluster;
  }

  /** Serves Cluster API's Clusters on the infra cluster for this test. */
  async clusterApi(versions?: CapiVersion[]): Promise<void> {
    this.defer(() => removeClusterApi(this.infra));
    await installClusterApi(this.infra, versions);
  }

  /** Serves Machines, MachineDeployments and KubevirtMachines for this test. See `addMachine`. */
  async machines(): Promise<void> {
    this.defer(() => removeMachines(this.infra));
    await installMachines(this.infra);
  }

  /**
   * Switches on the KubeVirt that drives itself, in place of `sim`, and gives this tenant's pool of VMs. See
   * hack/lab/virt.ts. Call `need(this, 'kube-scheduler')` first.
   */
  async kubevirt(options?: KubeVirtOptions) {
    const kubevirt = this.owned(await KubeVirt.start(this.lab, options));
    const pool = kubevirt.pool({ namespace: this.namespace, cluster: this.clusterName, tenant: this.tenant });
    return Object.assign(pool, { kubevirt });
  }

  /** Starts the real `kubectl drain` on a host. Call `need(this, 'kubectl')` first. */
  async drain(host: string, args?: string[]): Promise<Drain> {
    const drain = await Drain.start(this.lab, host, args);
    this.defer(() => drain.process.kill());
    return drain;
  }

  /** A tenant's real scheduler and workload controllers, with Pods that run and stop with their Nodes. `need` both. */
  async workloads(on: Side | Cluster = 'tenant', options?: WorkloadOptions) {
    return this.owned(await startWorkloads(this.lab, this.cluster(on), options));
  }

  relay(to: Side | Cluster): Promise<Relay> {
    return this.adopt(new Relay(this.cluster(to).port));
  }

  httpRelay(to: Side | Cluster, protocol: Protocol = 'h2'): Promise<HttpRelay> {
    return this.adopt(new HttpRelay(this.cluster(to), protocol));
  }

  /** A CONNECT proxy to the lab's API servers and this test's relays. */
  async proxy(): Promise<ConnectProxy> {
    const known = (port: number) => [this.lab.infra, ...this.tenants, ...this.relays].some((to) => to.port === port);
    return this.owned(await new ConnectProxy(known).start());
  }

  /** A real admission webhook, in force once this resolves. */
  webhook(on: Side | Cluster, spec: WebhookSpec): Promise<Webhook> {
    return this.owned(new Webhook(this.cluster(on), spec)).start();
  }

  /** From now on bound Pods run and deleted Pods go. */
  async runPods() {
    return this.owned(await runPods(this.tenant));
  }

  /** From now on the infra namespace's LoadBalancer Services get addresses. */
  async assignAddresses() {
    return this.owned(await assignAddresses(this.infra, this.namespace));
  }

  /** Call `need(this, 'kube-scheduler')` first. */
  async scheduler(name?: string) {
    const scheduler = await this.lab.startScheduler(name);
    this.defer(() => scheduler?.kill());
  }

  /** Call `need(this, 'kube-controller-manager')` first. Names are as in its `--controllers`. */
  async controllerManager(controllers: string[], on: Side | Cluster = 'tenant', args: string[] = []) {
    const manager = await this.lab.startControllerManager(controllers, { cluster: this.cluster(on), args });
    this.defer(() => manager?.kill());
    return manager;
  }

  /** Removes KubeVirt's CRDs, and gives the function that installs them again. */
  async withoutKubeVirt() {
    const install = () => installKubeVirt(this.infra);
    this.defer(install);
    await removeKubeVirt(this.infra);
    return install;
  }

  /** A watch whose `changes` hold every state of a collection from now on. */
  async record<T extends KubernetesObject>(collection: Collection<T>) {
    const changes: Change<T>[] = [];
    return Object.assign(this.owned(await collection.watch((change) => changes.push(change))), { changes });
  }

  node(name: string): Promise<V1Node> {
    return this.tenant.nodes.get(name);
  }

  async labels(name: string): Promise<Record<string, string>> {
    return (await this.node(name)).metadata?.labels ?? {};
  }

  /** The keys of a Node's taints. */
  async taints(name: string): Promise<string[]> {
    return (await this.node(name)).spec?.taints?.map(({ key }) => key) ?? [];
  }

  /** Waits for a Node to lose the uninitialized taint. */
  initialized(name: string): Promise<V1Node> {
    const cleared = (node: V1Node) => !hasTaint(node, UNINITIALIZED) && node;
    return eventually(() => this.node(name).then(cleared), { what: `${name} to be initialised` }) as Promise<V1Node>;
  }

  /** The tenant's Events about the object of this name. */
  async events(name: string, reason?: string): Promise<CoreV1Event[]> {
    const fieldSelector = `involvedObject.name=${name}${reason ? `,reason=${reason}` : ''}`;
    return this.tenant.events().list({ fieldSelector });
  }

  /** Waits for an Event. */
  event(name: string, reason: string): Promise<CoreV1Event> {
    return until(async () => (await this.events(name, reason)).at(-1), { what: `${reason} on ${name}`, interval: 50 });
  }

  /** Runs after the test, last in first out, once the controllers have ended and the API servers are up. */
  defer(cleanup: () => unknown): void {
    this.cleanups.unshift(cleanup);
  }

  async close(printLogs: boolean): Promise<void> {
    const { infra } = this;
    const clusters = [this.lab.infra, ...this.tenants];
    await Promise.all(this.controllers.map((controller) => controller.kill()));
    for (const [index, { stderr }] of printLogs ? this.controllers.entries() : []) {
      console.error(`--- controller ${index + 1}\n${stderr.split('\n').slice(-80).join('\n')}`);
    }
    await Promise.all(clusters.map((cluster) => cluster.start()));
    for (const cleanup of this.cleanups) await cleanup();
    await Promise.all(clusters.flatMap(({ api }) => [api.validatingWebhooks.wipe(), api.mutatingWebhooks.wipe()]));
    // Before the wipe, so that a killed controller's last write cannot leave a Lease or an Event for the next test.
    await Promise.all(this.deployments.flatMap(({ users }) => [users.infra.revoke(), users.tenant.revoke()]));
    await Promise.all([
      ...[...this.tenants].map(({ api }) => wipeTenant(api)),
      infra.services().wipe({ labelSelector: 'component!=apiserver' }),
      ...[infra.nodes, infra.endpointSlices(), infra.vmis(), infra.vms(), infra.migrations()].map((c) => c.wipe()),
      ...[infra.pods(), infra.events(), infra.leases('default'), infra.secrets(), infra.quotas()].map((c) => c.wipe()),
    ]);
  }

  private cluster(which: Side | Cluster): Cluster {
    return typeof which === 'string' ? this.lab[which] : which;
  }

  private owned<T extends { stop(): unknown }>(thing: T): T {
    this.defer(() => thing.stop());
    return thing;
  }

  private adopt<T extends Relay>(relay: T): Promise<T> {
    this.relays.push(relay);
    return this.owned(relay).start();
  }

  private async argsFor(options: StartOptions): Promise<[Deployment, string[]]> {
    const deployment = options.deployment ?? (await this.deploy(options));
    return [deployment, [...deployment.args, ...((options.deployment && options.args) ?? [])]];
  }

  private async chartRights({ config = {}, args = [], values, rights }: DeployOptions): Promise<Rights | undefined> {
    if (rights?.infra && rights.tenant) return undefined;
    const flag = (name: string) => args.findLast((arg) => arg.startsWith(`--${name}=`))?.slice(name.length + 3);
    const chart = charts.get(this.lab) ?? new Chart(this.lab);
    charts.set(this.lab, chart);
    const all = {
      clusterName: this.clusterName,
      config: { ...config, kubeconfig: undefined, namespace: undefined },
      controllers: flag('controllers')?.split(','),
      lease: { name: flag('leader-elect-resource-name'), namespace: flag('leader-elect-resource-namespace') },
      ...values,
    };
    return chart.rights(all, typeof config.namespace === 'string' ? config.namespace : this.namespace);
  }
}

/**
 * Gives each test of the suite a fresh world. The shared lab has a dual-stack tenant and an IPv4 infra cluster; with
 * options the suite gets a lab of its own, which costs several seconds.
 */
export function useWorld(options?: Omit<LabOptions, 'programs' | 'kubevirt'>): World {
  let lab: Lab | undefined;
  let world: World | undefined;

  before('start the lab', async function () {
    if (options?.tenantVersion) await need(this, `kube-apiserver-${options.tenantVersion}`);
    this.timeout(0);
    await programs.optional('helm');
    lab = await (options ? Lab.start({ ...options, programs }) : sharedLab());
  });
  beforeEach('make a world', async () => {
    world = new World(lab!);
    await world.infra.namespaces.create({ metadata: { name: world.namespace } });
  });
  afterEach('clear the world', async function () {
    await world?.close(this.currentTest?.state === 'failed' || Boolean(process.env.LAB_LOGS));
    world = undefined;
  });
  if (options) after('stop the lab', () => lab?.stop());

  return new Proxy({} as World, {
    get(_, key) {
      if (!world) throw new Error('The world exists only inside a test or a beforeEach');
      const value = Reflect.get(world, key);
      return typeof value === 'function' ? value.bind(world) : value;
    },
  });
}
