import { loadBalancer } from '../lab/balancers.ts';
import type { Lab } from '../lab/lab.ts';
import type { V1Taint } from '../lab/objects.ts';
import { pod, setBudget } from '../lab/pods.ts';
import type { Simulator } from '../lab/simulator.ts';
import type { Dice } from './dice.ts';

export const RACK = 'example.org/rack';
export const DEDICATED = 'example.org/dedicated';
/** The key of a label and a taint that the tenant owns, and always sets to the same rising number. */
export const FOREIGN = 'tenant.example.org/own';
export const PROTECTED = { app: 'protected' };

export const CONFIG = {
  topology: { waitFor: '1h' },
  lifecycle: { deletionGracePeriod: '1s' },
  host: { labels: [RACK], taints: [DEDICATED] },
  maintenance: { action: 'drain', deleteVMIAfterDrain: true },
  loadBalancer: { selectorless: true, enableEPSController: true },
};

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

export interface Balancer {
  name: string;
  port: number;
  backends: Worker[];
  deleted: boolean;
}

const HOSTS = 8;
const MIN_RUNNING = 4;
const foreignTaint = (value: string): V1Taint => ({ key: FOREIGN, value, effect: 'PreferNoSchedule' });

/** What operators, KubeVirt and the tenant do, and the record of it. Its choices depend on the seed alone. */
export class Workload {
  readonly hosts: Host[] = [];
  readonly workers: Worker[] = [];
  readonly balancers: Balancer[] = [];
  private serial = 0;

  constructor(
    private readonly lab: Lab,
    readonly sim: Simulator,
    private readonly dice: Dice,
  ) {}

  async setUp(): Promise<void> {
    await setBudget(this.lab.tenant.api, 'protected', { labels: PROTECTED, allowed: 0 });
    for (let i = 0; i < HOSTS; i++) {
      const host = { name: `host-${i}`, dedicated: false, cordoned: false };
      this.hosts.push(host);
      await this.sim.hosts.add(host.name);
      await this.editHost(host);
    }
    for (let i = 0; i < MIN_RUNNING * 2; i++) await this.join();
    await this.addBalancer();
  }

  /** Does one thing, and says what. */
  async step(): Promise<string> {
    const running = this.workers.filter(({ state }) => state === 'running');
    const worker = this.dice.pick(running);
    const spare = running.length > MIN_RUNNING ? worker : undefined;
    const down = this.dice.pick(this.workers.filter(({ state }) => state === 'off' || state === 'evicted'));
    const balancer = this.dice.pick(this.balancers.filter(({ deleted }) => !deleted));
    const migrate = worker && ((): Promise<string> => this.migrate(worker));
    const choices = [
      running.length < 30 && (() => this.join()),
      migrate,
      migrate,
      worker && (() => this.boot(worker)),
      worker && (() => this.editAsTenant(worker)),
      spare && (() => this.powerOff(spare)),
      spare && (() => this.evict(spare)),
      spare && (() => this.delete(spare)),
      down && (() => this.boot(down)),
      () => this.editHost(this.anyHost()),
      () => this.addBalancer(),
      balancer && (() => this.editBalancer(balancer)),
      balancer && (() => this.deleteBalancer(balancer)),
    ];
    return (await this.dice.pick(choices.filter((choice) => typeof choice === 'function'))?.()) ?? '';
  }

  /** Replaces a worker's VMI, if it has one, with a new one on any host. */
  async boot(worker: Worker): Promise<string> {
    Object.assign(worker, { state: 'running', host: this.anyHost(), ip: this.sim.nextIP() });
    await this.sim.restart(worker.name, { host: worker.host.name, ips: [worker.ip] });
    return `${worker.name} boots on ${worker.host.name}`;
  }

  private anyHost(): Host {
    const host = this.dice.pick(this.hosts);
    if (!host) throw new Error('There are no hosts yet');
    return host;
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
    const [name, host, ip] = [`worker-${this.workers.length}`, this.anyHost(), this.sim.nextIP()];
    const [cordonedByTenant, protectedPod] = [this.dice.oneIn(6), this.dice.oneIn(4)];
    this.workers.push({ name, host, ip, state: 'running', cordonedByTenant, protectedPod });
    const node = { labels: { [FOREIGN]: '0' }, taints: [foreignTaint('0')], unschedulable: cordonedByTenant };
    const steps = [
      () => this.sim.boot(name, { host: host.name, ips: [ip], evictionStrategy: 'External' }),
      () => this.sim.guests.join(name, node),
    ];
    for (const step of this.dice.oneIn(4) ? steps.reverse() : steps) await step();
    const pods = this.lab.tenant.api.pods('default');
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
    await this.lab.tenant.api.nodes.update(name, ({ metadata = {}, spec = {} }) => {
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

  private async addBalancer(): Promise<string> {
    const balancer = { name: `web-${this.balancers.length}`, port: 80, backends: [], deleted: false };
    const { name } = balancer;
    this.balancers.push(balancer);
    await this.lab.tenant.api.services('default').create(loadBalancer(name));
    const metadata = { name, labels: { 'kubernetes.io/service-name': name } };
    await this.lab.tenant.api.endpointSlices('default').create({ metadata, addressType: 'IPv4', endpoints: [] });
    await this.editBalancer(balancer);
    return `the Service ${name} is created`;
  }

  private async editBalancer(balancer: Balancer): Promise<string> {
    const { name } = balancer;
    balancer.port = 8000 + this.dice.below(3);
    balancer.backends = this.workers.filter(({ state }) => state === 'running' && this.dice.oneIn(3));
    const endpoints = balancer.backends.map(({ name: nodeName }, i) => ({
      nodeName,
      addresses: [`10.0.0.${(i % 250) + 1}`],
      conditions: { ready: true },
    }));
    await this.lab.tenant.api
      .services('default')
      .patch(name, { spec: { ports: [{ name: 'http', port: balancer.port }] } });
    await this.lab.tenant.api.endpointSlices('default').patch(name, { endpoints, ports: [{ name: 'http', port: 80 }] });
    return `the Service ${name} changes its port and backends`;
  }

  private async deleteBalancer(balancer: Balancer): Promise<string> {
    balancer.deleted = true;
    await this.lab.tenant.api.services('default').delete(balancer.name);
    await this.lab.tenant.api.endpointSlices('default').delete(balancer.name);
    return `the Service ${balancer.name} is deleted`;
  }
}
