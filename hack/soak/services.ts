import { setTimeout as sleep } from 'node:timers/promises';
import type { Collection } from '../lab/api.ts';
import { addressOf, infraName, loadBalancer } from '../lab/balancers.ts';
import { ignoring } from '../lab/client.ts';
import type { Cluster } from '../lab/cluster.ts';
import type { V1EndpointSlice, V1Service } from '../lab/objects.ts';
import { until } from '../lab/wait.ts';
import type { Dice } from './dice.ts';
import type { Machines, Worker } from './machines.ts';
import type { Action, Site, Workload } from './parts.ts';

/** One life of a tenant Service: another of the same name has another UID, and so another infra Service. */
export interface Balancer {
  name: string;
  /** The name of its infra Service. */
  twin: string;
  port: number;
  backends: Worker[];
  /** `lost`: a restore of the tenant took it away, so nobody has seen it end. */
  state: 'wanted' | 'deleted' | 'lost';
}

const MOST_WANTED = 8;
const CHURNED_AT_ONCE = 8;

/** What the tenant does to its LoadBalancer Services, and the record of it. */
export class Services implements Workload {
  /** By the name of the infra Service. */
  readonly balancers = new Map<string, Balancer>();
  /** The UIDs of infra Services that a restore of the infra cluster takes away. */
  readonly doomed = new Set<string | undefined>();
  private readonly services: Collection<V1Service>;
  private readonly slices: Collection<V1EndpointSlice>;
  private names = 0;

  constructor(
    private readonly site: Site,
    private readonly machines: Machines,
    private readonly dice: Dice,
  ) {
    this.services = site.tenant.api.services('default');
    this.slices = site.tenant.api.endpointSlices('default');
  }

  get wanted(): Balancer[] {
    return [...this.balancers.values()].filter(({ state }) => state === 'wanted');
  }

  async setUp(): Promise<void> {
    await this.add();
  }

  actions(): Action[] {
    const { wanted } = this;
    const balancer = this.dice.pick(wanted);
    return [
      wanted.length < MOST_WANTED && (async () => `the Service ${(await this.add()).name} is created`),
      balancer && (() => this.edit(balancer)),
      balancer && (() => (this.dice.oneIn(3) ? this.replace(balancer) : this.delete(balancer))),
      this.dice.oneIn(4) && (() => this.churn()),
    ].filter((action) => typeof action === 'function');
  }

  async changeBeforeRestore(restored: Cluster): Promise<void> {
    const balancer = await this.add();
    const { name, twin } = balancer;
    await until(async () => addressOf(await this.services.get(name)), { what: `the address of ${name}` });
    const { infra, tenant, namespace } = this.site;
    if (restored === tenant) balancer.state = 'lost';
    if (restored === infra) this.doomed.add((await infra.api.services(namespace).get(twin)).metadata?.uid);
  }

  /** Creates, replaces and deletes Services faster than they can be served. */
  async churn(): Promise<string> {
    const lifetimes = (): number[] => Array.from({ length: 1 + this.dice.below(2) }, () => this.dice.below(30));
    const plans = Array.from({ length: CHURNED_AT_ONCE }, () => ({
      name: `brief-${this.names++}`,
      lives: lifetimes(),
    }));
    const live = async ({ name, lives }: (typeof plans)[number]): Promise<void> => {
      for (const [index, milliseconds] of lives.entries()) {
        if (index > 0) await this.freeName(name);
        const balancer = await this.create(name);
        await sleep(milliseconds);
        balancer.state = 'deleted';
        await this.services.delete(name);
      }
    };
    await Promise.all(plans.map(live));
    return `${plans.flatMap(({ lives }) => lives).length} Services come and go`;
  }

  /** As an impatient user does, who will not wait for the finalizer of a deleted Service. */
  private async freeName(name: string): Promise<void> {
    await this.services.patch(name, { metadata: { finalizers: null } }).catch(ignoring(404));
  }

  private async create(name: string): Promise<Balancer> {
    const twin = infraName(await this.services.create(loadBalancer(name)));
    const balancer: Balancer = { name, twin, port: 80, backends: [], state: 'wanted' };
    this.balancers.set(twin, balancer);
    return balancer;
  }

  private async add(name = `web-${this.names++}`): Promise<Balancer> {
    const balancer = await this.create(name);
    const metadata = { name, labels: { 'kubernetes.io/service-name': name } };
    await this.slices.create({ metadata, addressType: 'IPv4', endpoints: [] });
    await this.edit(balancer);
    return balancer;
  }

  private async edit(balancer: Balancer): Promise<string> {
    const { name } = balancer;
    balancer.port = 8000 + this.dice.below(3);
    balancer.backends = this.machines.running.filter(() => this.dice.oneIn(3));
    const endpoints = balancer.backends.map(({ name: nodeName }, i) => ({
      nodeName,
      addresses: [`10.0.0.${(i % 250) + 1}`],
      conditions: { ready: true },
    }));
    // Under a new name, a port does not keep its node port.
    const allocateLoadBalancerNodePorts = !this.dice.oneIn(5);
    const ports = [{ name: allocateLoadBalancerNodePorts ? 'http' : 'bare', port: balancer.port }];
    await this.services.patch(name, { spec: { allocateLoadBalancerNodePorts, ports } });
    await this.slices.patch(name, { endpoints, ports: [{ name: 'http', port: 80 }] });
    return `the Service ${name} changes its port and backends`;
  }

  private async delete(balancer: Balancer): Promise<string> {
    balancer.state = 'deleted';
    await this.services.delete(balancer.name);
    await this.slices.delete(balancer.name);
    return `the Service ${balancer.name} is deleted`;
  }

  private async replace(balancer: Balancer): Promise<string> {
    await this.delete(balancer);
    await this.freeName(balancer.name);
    await this.add(balancer.name);
    return `the Service ${balancer.name} is replaced`;
  }
}
