import type { Collection } from '../api.ts';
import { ApiError } from '../client.ts';
import { defineVM, type Definition } from '../kubevirt/definition.ts';
import { holds } from '../kubevirt/status.ts';
import type { VM, VMI, VMIMigration } from '../kubevirt/types.ts';
import type { V1Node, V1Pod } from '../objects.ts';
import { until } from '../wait.ts';
import { hasFinished, type Machine, type Wishes } from './machine.ts';
import type { PoolSpec } from './settings.ts';
import type { State } from './state.ts';

const PATIENCE = 90_000;

const isUp = ({ running, vmi }: Machine): boolean => running && holds(vmi, 'Ready');

/** One tenant's VMs. Each method makes the request that a user would, and KubeVirt does the rest. */
export class Pool {
  readonly vms: Collection<VM>;
  readonly vmis: Collection<VMI>;
  readonly pods: Collection<V1Pod>;
  readonly migrations: Collection<VMIMigration>;

  constructor(
    private readonly state: State,
    readonly spec: PoolSpec,
    /** A VM's VMI, launcher and migrations as last seen, whether its guest is `running`, its `wishes`, and `crash()`. */
    readonly machine: (name: string) => Machine,
    private readonly ready: Promise<unknown>,
  ) {
    this.vms = state.infra.vms(spec.namespace);
    this.vmis = state.infra.vmis(spec.namespace);
    this.pods = state.infra.pods(spec.namespace);
    this.migrations = state.infra.migrations(spec.namespace);
  }

  hostOf(name: string): string | undefined {
    return this.machine(name).vmi?.status?.nodeName;
  }

  /** Creates a VM, and waits for its guest to run unless told not to. */
  async boot(name: string, options: Definition & Wishes & { wait?: boolean } = {}): Promise<void> {
    const { host, ephemeralProvisioning, node, failedMigrations, wait = true } = options;
    const machine = this.machine(name);
    await this.ready;
    machine.wishes = { host, ephemeralProvisioning, node, failedMigrations };
    await this.vms.create(defineVM(name, { cluster: this.spec.cluster, ...options }));
    if (wait) await until(() => isUp(machine), { timeout: PATIENCE, what: `${name} to run` });
  }

  /** Boots a VM, and gives its Node once that has registered. */
  async worker(name: string, options: Definition & Wishes = {}): Promise<V1Node> {
    await this.boot(name, options);
    return this.reported(name);
  }

  /** Waits until the Node has heard from the guest that runs now. */
  async reported(name: string): Promise<V1Node> {
    const machine = this.machine(name);
    const heard = (): Machine['guest'] | false =>
      machine.running && machine.guest?.vmi === machine.vmi?.metadata?.uid && machine.guest;
    const { node, pool } = await until(heard, { timeout: PATIENCE, what: `the Node of ${name} to report` });
    if (!pool.tenant) throw new Error(`${pool.cluster} has no tenant`);
    return pool.tenant.nodes.get(node);
  }

  /** Deletes the VMI, and waits until its successor runs. */
  async restart(name: string, { host }: Pick<Wishes, 'host'> = {}): Promise<void> {
    const machine = this.machine(name);
    const { metadata } = await this.vmis.get(name);
    machine.wishes.host = host;
    await this.vmis.delete(name);
    const back = (): boolean => isUp(machine) && machine.vmi?.metadata?.uid !== metadata?.uid;
    await until(back, { timeout: PATIENCE, what: `${name} to run again` });
  }

  /** Only asks. See `outcome`. */
  migrate(name: string, spec: Omit<VMIMigration['spec'], 'vmiName'> = {}): Promise<VMIMigration> {
    return this.migrations.create({ metadata: { generateName: `${name}-` }, spec: { vmiName: name, ...spec } });
  }

  /** Waits for Succeeded or Failed. */
  async outcome({ metadata: { name = '', uid } = {}, spec }: VMIMigration): Promise<string | undefined> {
    const ended = (): VMIMigration | undefined =>
      this.machine(spec.vmiName).migrations.find((each) => each.metadata?.uid === uid && hasFinished(each));
    return (await until(ended, { timeout: PATIENCE, what: `the migration ${name} to end` })).status?.phase;
  }

  /** Asks once to evict the VMI's launcher Pod. Gives the words of a 429, or undefined if it was admitted. */
  async evict(name: string, { dryRun = false } = {}): Promise<string | undefined> {
    const pod = this.machine(name).launcher?.metadata?.name ?? '';
    const deleteOptions = dryRun ? { dryRun: ['All'] } : {};
    const eviction = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name: pod }, deleteOptions };
    try {
      await this.state.infra.request('POST', `${this.pods.path}/${pod}/eviction`, eviction);
      return undefined;
    } catch (error) {
      if (!(error instanceof ApiError && error.status === 429)) throw error;
      return (JSON.parse(error.message.slice(error.message.indexOf('{'))) as { message: string }).message;
    }
  }
}
