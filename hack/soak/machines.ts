import type { Api } from '../lab/api.ts';
import type { Cluster } from '../lab/cluster.ts';
import type { V1Taint } from '../lab/objects.ts';
import { pod, setBudget } from '../lab/pods.ts';
import type { Simulator } from '../lab/simulator.ts';
import type { Dice } from './dice.ts';
import type { Action, Site, Workload } from './parts.ts';

export const RACK = 'example.org/rack';
export const DEDICATED = 'example.org/dedicated';
/** The key of a label and a taint that the tenant owns, and always sets to the same rising number. */
export const FOREIGN = 'tenant.example.org/own';
const PROTECTED = { app: 'protected' };

export interface Host {
  name: string;
  zone?: string;
  rack?: string;
  dedicated: boolean;
  cordoned: boolean;
}

export interface Worker {
  name: string;
  host: Host;
  ip: string;
  /** An evicted worker's VMI is the controller's to delete, unless a protected Pod is on its Node. */
  state: 'running' | 'evicted' | 'off' | 'deleted';
  cordonedByTenant: boolean;
  protectedPod: boolean;
}

const HOSTS = 8;
const MIN_RUNNING = 4;
const MAX_RUNNING = 30;
const foreignTaint = (value: string): V1Taint => ({ key: FOREIGN, value, effect: 'PreferNoSchedule' });

/** What operators, KubeVirt and the tenant do to hosts, VMs and Nodes, and the record of it. */
export class Machines implements Workload {
  readonly hosts: Host[] = [];
  readonly workers: Worker[] = [];
  private readonly tenant: Api;
  private readonly sim: Simulator;
  private serial = 0;

  constructor(
    private readonly site: Site,
    private readonly dice: Dice,
  ) {
    this.tenant = site.tenant.api;
    this.sim = site.sim;
  }

  get running(): Worker[] {
    return this.workers.filter(({ state }) => state === 'running');
  }

  async setUp(): Promise<void> {
    await setBudget(this.tenant, 'protected', { labels: PROTECTED, allowed: 0 });
    for (let i = 0; i < HOSTS; i++) {
      const host = { name: `${this.site.prefixes.hosts}-${i}`, dedicated: false, cordoned: false };
      this.hosts.push(host);
      await this.sim.hosts.add(host.name);
      await this.editHost(host);
    }
    for (let i = 0; i < MIN_RUNNING * 2; i++) await this.join();
  }

  actions(): Action[] {
    const { running } = this;
    const worker = this.dice.choose(running);
    const spare = running.length > MIN_RUNNING;
    const down = this.dice.pick(this.workers.filter(({ state }) => state === 'off' || state === 'evicted'));
    return [
      running.length < MAX_RUNNING && (() => this.join()),
      () => this.migrate(worker),
      () => this.migrate(worker),
      () => this.boot(worker),
      () => this.editAsTenant(worker),
      spare && (() => this.powerOff(worker)),
      spare && (() => this.evict(worker)),
      spare && (() => this.delete(worker)),
      down && (() => this.boot(down)),
      () => this.editHost(this.anyHost()),
    ].filter((action) => typeof action === 'function');
  }

  async changeBeforeRestore(restored: Cluster): Promise<void> {
    // What the infra cluster is about to forget is recorded on a copy.
    const record = <T extends object>(item: T): T => (restored === this.site.infra ? { ...item } : item);
    await this.migrate(record(this.dice.choose(this.running)));
    await this.editHost(record(this.anyHost()));
  }

  /** Replaces a worker's VMI, if it has one, with a new one on any host. */
  private async boot(worker: Worker): Promise<string> {
    Object.assign(worker, { state: 'running', host: this.anyHost(), ip: this.sim.nextIP() });
    await this.sim.restart(worker.name, { host: worker.host.name, ips: [worker.ip] });
    return `${worker.name} boots on ${worker.host.name}`;
  }

  private anyHost(): Host {
    return this.dice.choose(this.hosts);
  }

  private async editHost(host: Host): Promise<string> {
    host.zone = this.dice.pick(['a', 'b', 'c', 'a', 'b', 'c', undefined]);
    host.rack = this.dice.pick(['r1', 'r2', undefined]);
    host.dedicated = this.dice.oneIn(4);
    host.cordoned = this.dice.oneIn(4);
    await this.sim.hosts.edit(host.name, {
      zone: host.zone ?? null,
      labels: { [RACK]: host.rack ?? null },
      taints: host.dedicated ? [{ key: DEDICATED, effect: 'NoSchedule' }] : [],
      cordoned: host.cordoned,
    });
    return `${host.name} becomes ${JSON.stringify({ ...host, name: undefined })}`;
  }

  private async join(): Promise<string> {
    const [name, host, ip] = [`${this.site.prefixes.vms}-${this.workers.length}`, this.anyHost(), this.sim.nextIP()];
    const [cordonedByTenant, protectedPod] = [this.dice.oneIn(6), this.dice.oneIn(4)];
    this.workers.push({ name, host, ip, state: 'running', cordonedByTenant, protectedPod });
    const node = { labels: { [FOREIGN]: '0' }, taints: [foreignTaint('0')], unschedulable: cordonedByTenant };
    const steps = [
      () => this.sim.boot(name, { host: host.name, ips: [ip], evictionStrategy: 'External' }),
      () => this.sim.guests.join(name, node),
    ];
    for (const step of this.dice.oneIn(4) ? steps.reverse() : steps) await step();
    const pods = this.tenant.pods('default');
    await pods.create(pod(name, { nodeName: name }, { labels: protectedPod ? PROTECTED : {} }));
    // The Eviction API applies no budget to a Pending Pod.
    await pods.patchStatus(name, { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] });
    return `${name} joins on ${host.name}`;
  }

  private async migrate(worker: Worker): Promise<string> {
    const [to, fail, ip] = [this.anyHost(), this.dice.oneIn(5), this.dice.oneIn(2) ? this.sim.nextIP() : worker.ip];
    if (!fail) Object.assign(worker, { host: to, ip });
    await this.sim.migrate(worker.name, to.name, { fail, ips: [ip] });
    return `${worker.name} ${fail ? 'fails to migrate' : 'migrates'} to ${to.name}`;
  }

  private async editAsTenant({ name }: Worker): Promise<string> {
    const value = String(++this.serial);
    await this.tenant.nodes.update(name, ({ metadata = {}, spec = {} }) => {
      metadata.labels = { ...metadata.labels, [FOREIGN]: value };
      spec.taints = spec.taints?.map((taint) => (taint.key === FOREIGN ? foreignTaint(value) : taint));
    });
    return `the tenant edits ${name}`;
  }

  private async powerOff(worker: Worker): Promise<string> {
    worker.state = 'off';
    await (this.dice.oneIn(2) ? this.sim.stop(worker.name) : this.sim.powerOff(worker.name, 'Failed'));
    return `${worker.name} stops`;
  }

  private async evict(worker: Worker): Promise<string> {
    worker.state = 'evicted';
    await this.sim.evict(worker.name);
    return `${worker.name} is evicted`;
  }

  private async delete(worker: Worker): Promise<string> {
    worker.state = 'deleted';
    await this.sim.delete(worker.name);
    return `${worker.name} is deleted`;
  }
}
