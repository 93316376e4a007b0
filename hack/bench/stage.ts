import { setTimeout as sleep } from 'node:timers/promises';
import { addressOf, assignAddresses } from '../lab/balancers.ts';
import { hasTaint, UNINITIALIZED } from '../lab/guests.ts';
import type { Lab } from '../lab/lab.ts';
import type { KubernetesObject, V1EndpointSlice, V1Node, V1Service } from '../lab/objects.ts';
import { Simulator } from '../lab/simulator.ts';
import { inParallel } from '../lab/wait.ts';
import type { Watch } from '../lab/watch.ts';
import { LAB_REGION, type Placement } from './floor.ts';

/** How long nothing may happen before the result is "never". */
const PATIENCE = 20_000;
export const NEVER = Infinity;

export const workerNames = (count: number, from = 0): string[] =>
  Array.from({ length: count }, (_, i) => `worker-${from + i}`);
export const isInitialized = (node: V1Node | undefined): boolean =>
  node !== undefined && !hasTaint(node, UNINITIALIZED);
export const isServed = (service: V1Service): boolean => addressOf(service) !== undefined;

/** The time at which `count` objects have passed `test`, or NEVER once they stop coming. */
export async function whenAll<T extends KubernetesObject>(
  watch: Watch<T>,
  count: number,
  test: (object: T) => boolean,
): Promise<number> {
  const passed = new Set([...watch.items.values()].filter(test).map(({ metadata }) => metadata?.name));
  const remove = watch.onChange(({ object }) => test(object) && passed.add(object.metadata?.name));
  for (;;) {
    const before = passed.size;
    const at = await watch.until(() => passed.size >= count, { timeout: PATIENCE }).catch(() => NEVER);
    if (at === NEVER && passed.size > before) continue;
    remove();
    return at;
  }
}

/** From just before `act` until the observer sees `check` hold. */
export async function timed<T extends KubernetesObject>(
  watch: Watch<T>,
  check: () => unknown,
  act: () => Promise<unknown>,
): Promise<number> {
  const seen = watch.until(check, { timeout: PATIENCE }).catch(() => NEVER);
  const start = performance.now();
  await act();
  return (await seen) - start;
}

/** One scenario's hosts and VMs, and the watches that time every contender alike. */
export class Stage {
  private readonly places = new Map<string, { host: number; ip: string }>();

  private constructor(
    readonly lab: Lab,
    readonly sim: Simulator,
    private readonly hosts: number,
    readonly nodes: Watch<V1Node>,
    readonly services: Watch<V1Service>,
    readonly infraServices: Watch<V1Service>,
    readonly infraSlices: Watch<V1EndpointSlice>,
  ) {}

  static async create(lab: Lab, namespace: string, { vms, hosts }: { vms: number; hosts: number }): Promise<Stage> {
    const [infra, tenant] = [lab.infra.api, lab.tenant.api];
    await infra.namespaces.create({ metadata: { name: namespace } });
    const sim = new Simulator(infra, tenant, namespace, 'bench');
    const watches = await Promise.all([
      tenant.nodes.watch(),
      tenant.services('default').watch(),
      assignAddresses(infra, namespace),
      infra.endpointSlices(namespace).watch(),
    ]);
    const stage = new Stage(lab, sim, hosts, ...watches);
    await inParallel(Array(hosts).keys(), (i) =>
      sim.hosts.add(`host-${i}`, { zone: `zone-${i % 5}`, region: LAB_REGION }),
    );
    await inParallel(workerNames(vms).entries(), ([i, name]) => {
      const ip = sim.nextIP();
      stage.places.set(name, { host: i % hosts, ip });
      return sim.boot(name, { host: stage.placement(name).host, ips: [ip], instant: true });
    });
    return stage;
  }

  placement(name: string): Placement {
    const { host = 0, ip = '' } = this.places.get(name) ?? {};
    return { host: `host-${host}`, zone: `zone-${host % 5}`, ip };
  }

  /** Begins a migration to a host in the next zone, and gives that destination. */
  async beginMigration(name: string): Promise<Placement> {
    const place = this.places.get(name);
    if (place) place.host = (place.host + 1) % this.hosts;
    await this.sim.beginMigration(name, this.placement(name).host);
    return this.placement(name);
  }

  /** Empties both clusters of all but hosts and VMs. */
  async reset(): Promise<void> {
    const [infra, tenant, { namespace }] = [this.lab.infra.api, this.lab.tenant.api, this.sim];
    const all = [
      tenant.nodes,
      tenant.events(),
      tenant.endpointSlices(),
      infra.services(namespace),
      infra.endpointSlices(),
    ];
    for (const collection of all) await collection.wipe();
    await tenant.services().wipe({ labelSelector: 'component!=apiserver' });
    await tenant.leases().wipe({ labelSelector: '!apiserver.kubernetes.io/identity' });
    await this.nodes.until(() => this.nodes.items.size === 0);
    await sleep(200);
  }

  async close(): Promise<void> {
    for (const watch of [this.nodes, this.services, this.infraServices, this.infraSlices]) watch.stop();
    for (const collection of [this.sim.vmis, this.sim.vms, this.sim.launchers.pods, this.lab.infra.api.nodes])
      await collection.wipe();
  }
}
