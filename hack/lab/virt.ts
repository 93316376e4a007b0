/*
 * A KubeVirt that drives itself. Where simulator.ts takes the steps that it is told to, this one answers what it finds
 * in the infra cluster, whoever wrote it. Its launcher Pods pass the real admission chain and a real kube-scheduler.
 *
 *   const virt = await world.kubevirt({ durations: { migration: 1000 } });
 *   await world.hosts.add('a1', { zone: 'a', room: 2 });               // room for two VMs
 *   await world.hosts.add('b1', { zone: 'b' });
 *   await virt.worker('w1', { evictionStrategy: 'LiveMigrate' });      // resolves once its Node is Ready
 *   await virt.worker('w2', { host: 'a1', node: { tainted: false } }); // its first boot skips the scheduler
 *   await virt.boot('w3', { nodeSelector: { gpu: 'yes' }, wait: false });
 *   await world.workloads();                                           // Deployments, StatefulSets and budgets work
 *
 *   const migration = await virt.migrate('w1', { addedNodeSelector: { [ZONE]: 'b' } });
 *   expect(await virt.outcome(migration)).to.equal('Succeeded');
 *
 *   const drain = await world.drain('a1');                             // the real kubectl
 *   await drain.printed(/evicting pod/);
 *   await drain.done();                                                // or drain.callOff(), which uncordons too
 *
 *   const blue = virt.kubevirt.pool({ namespace, cluster: 'blue', tenant: (await world.addTenant('blue')).api });
 *   await blue.worker('blue-1');
 *
 * Outside mocha, start with `const kubevirt = await KubeVirt.start(lab)`, and take each tenant's `kubevirt.pool(...)`.
 * Boot hundreds with `inParallel`, since each call waits at most 90 s.
 * It acts on every VM in the namespaces of its pools, so keep a Simulator's VMs in others. `kubevirt.settings` may be
 * changed at any time: a duration of Infinity holds that step until it is shortened. LAB_LOGS=1 prints refused writes.
 */
import { ignoring } from './client.ts';
import { Hosts } from './hosts.ts';
import type { Lab } from './lab.ts';
import { runPods } from './pods.ts';
import { startAdmission } from './virt/admission.ts';
import { playCapk } from './virt/capk.ts';
import { evacuate } from './virt/evacuation.ts';
import { runGuest } from './virt/guest.ts';
import { runLaunchers } from './virt/kubelet.ts';
import { Machine } from './virt/machine.ts';
import { runMigrations } from './virt/migrations.ts';
import { Pool } from './virt/pool.ts';
import { settingsOf, type Options, type PoolSpec, type Settings } from './virt/settings.ts';
import { State } from './virt/state.ts';
import { runVM } from './virt/vm.ts';
import { runVMI } from './virt/vmi.ts';
import { Worker } from './virt/worker.ts';

const ROLES = [runLaunchers, runVMI, runMigrations, runVM, evacuate, runGuest, playCapk];

export class KubeVirt {
  readonly hosts: Hosts;
  readonly settings: Settings;
  private readonly state: State;
  private readonly worker: Worker;
  /** By `namespace/name`. */
  private readonly known = new Map<string, Machine>();
  private readonly parts: { stop(): unknown }[] = [];

  private constructor(lab: Lab, options: Options) {
    this.hosts = new Hosts(lab.infra.api);
    this.settings = settingsOf(options);
    this.worker = new Worker(lab.infra.api, ROLES);
    this.state = new State(lab.infra.api, this.settings, (namespace, name) =>
      this.wake([this.machine(namespace, name)]),
    );
  }

  /** Needs kube-scheduler. It ends with `stop`, or with the lab. */
  static async start(lab: Lab, options: Options = {}): Promise<KubeVirt> {
    const kubevirt = new KubeVirt(lab, options);
    const { state, worker, parts } = kubevirt;
    await lab.programs.require('kube-scheduler');
    const scheduler = await lab.startScheduler('default-scheduler', lab.infra);
    const [others, webhooks] = await Promise.all([
      runPods(lab.infra.api, { labelSelector: 'kubevirt.io!=virt-launcher' }),
      startAdmission(lab.infra, state),
      state.start(() => kubevirt.wake(kubevirt.machines)),
    ]);
    parts.push(worker, state, others, ...webhooks, { stop: () => scheduler?.kill() });
    return kubevirt;
  }

  /** The VMs of one tenant. Its namespace is made if need be. */
  pool(spec: PoolSpec): Pool {
    const { infra } = this.state;
    const namespace = infra.namespaces.create({ metadata: { name: spec.namespace } }).catch(ignoring(409));
    this.state.pools.push(spec);
    this.wake(this.machines);
    return new Pool(this.state, spec, (name) => this.machine(spec.namespace, name), namespace);
  }

  /** Every machine that it knows, with its VMI and Pods as last seen. */
  get machines(): Machine[] {
    return [...this.known.values()];
  }

  /**
   * The host turns NotReady and its guests stop, while their Pods and VMIs read Running until it is back, removed or
   * out of service. For a host that is only cut off, and to bring one back, use `hosts.setReady`.
   */
  async killHost(host: string): Promise<void> {
    await this.hosts.setReady(host, false);
    await this.state.seen(host, (node) => !this.state.isUp(node));
    for (const machine of this.machines) machine.crash(host);
  }

  async stop(): Promise<void> {
    await Promise.all(this.parts.splice(0).map((part) => Promise.resolve(part.stop())));
  }

  private machine(namespace: string, name: string): Machine {
    const machine = this.known.get(`${namespace}/${name}`) ?? new Machine(this.state, namespace, name);
    this.known.set(`${namespace}/${name}`, machine);
    return machine;
  }

  private wake(machines: Machine[]): void {
    const served = new Set(this.state.pools.map(({ namespace }) => namespace));
    for (const machine of machines) if (served.has(machine.namespace)) this.worker.wake(machine);
  }
}
