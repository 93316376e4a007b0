// Drains a generated cluster's hosts, with its VMs' steps in a random order, and names the harm that came of it.
import { Hosts, ZONE } from '../../../hack/lab/hosts.ts';
import { isReady } from '../../../hack/lab/pods.ts';
import type { Infra, Vm } from './infra.ts';
import type { Tenant } from './tenant.ts';

/** Each call tries a VM's next step, and gives whether it got anywhere. */
type Steps = AsyncGenerator<boolean>;

function standing(tenant: Tenant) {
  const { zones, down, given } = tenant;
  const up = new Set([...zones].flatMap(([node, zone]) => (down.has(node) ? [] : [node, zone])));
  return given.workloads.map(({ name, volumes }) => {
    const pods = tenant.pods(name).filter(({ spec }) => spec.nodeName);
    const zoneByPod = new Map(pods.map(({ metadata, spec }) => [metadata.uid, zones.get(spec.nodeName)]));
    const counts = [...new Set(zones.values())].map(
      (zone) => [...zoneByPod.values()].filter((each) => each === zone).length,
    );
    const [most, least] = [Math.max(...counts), Math.min(...counts)];
    return {
      pods,
      zoneByPod,
      most,
      skew: most - least,
      reachable: volumes.filter(({ value }) => up.has(value)).length,
    };
  });
}

function lastingHarm(tenant: Tenant, was: ReturnType<typeof standing>): string[] {
  const now = standing(tenant);
  return tenant.given.workloads.flatMap(({ name, zone, volumes, apart, spreadBy }, i) => {
    const { pods, zoneByPod, most, skew, reachable } = now[i];
    const isOutside = (wanted: string, pod) => zoneByPod.get(pod.metadata.uid) !== wanted;
    const zonal = volumes.filter(({ key }) => key === ZONE);
    const misplaced = pods.some((each) =>
      zonal.some(({ pod, value }) => pod === each.metadata.name && isOutside(value, each)),
    );
    const carried = [...zoneByPod].some(([uid, at]) => (was[i].zoneByPod.get(uid) ?? at) !== at);
    const skewed = spreadBy.includes(ZONE) && !zone && carried && skew > Math.max(1, was[i].skew);
    return [
      (misplaced || reachable < was[i].reachable) && `${name}: volume stranded`,
      zone && pods.some((each) => isOutside(zone, each)) && `${name}: Pod stranded`,
      (skewed || (apart === ZONE && most > 1)) && `${name}: spread lost`,
    ].filter(Boolean);
  });
}

export async function drain(tenant: Tenant, infra: Infra) {
  const { dice, vms, workloads, drained, capkMigrates } = tenant.given;
  const shuffled = <T>(items: T[]) => Array.from(items, dice.deck(items));
  const leaving = vms.filter(({ vmi }) => drained.includes(vmi.status.nodeName));
  const onHost = new Set(leaving);
  const emptied = new Set<string>();
  const cordoned = new Set<string>();

  async function* restart(vm: Vm): Steps {
    tenant.down.add(vm.name);
    await infra.stop(vm);
    onHost.delete(vm);
    yield true;
    while (vm.vm.spec.runStrategy !== 'Always' || !(await infra.start(vm))) yield false;
    tenant.down.delete(vm.name);
  }

  async function* empty({ name }: Vm): Steps {
    cordoned.add(name);
    await tenant.editNode(name, { unschedulable: true });
    yield true;
    const left = () => tenant.pods().filter(({ spec }) => spec.nodeName === name);
    while (left().length > 0) {
      let evicted = false;
      // Some successors are placed between two evictions, and others only after many.
      for (const pod of shuffled(left())) if (!evicted || dice.oneIn(2)) evicted = (await tenant.evict(pod)) || evicted;
      yield evicted;
    }
    emptied.add(name);
  }

  async function* leave(vm: Vm): Steps {
    const strategy = vm.vmi.spec.evictionStrategy;
    const migratable = vm.vmi.status.conditions[0].status === 'True';
    if (strategy === 'External') {
      if (capkMigrates && migratable && (await infra.migrate(vm))) return void onHost.delete(vm);
      yield* empty(vm);
    } else if (strategy === 'LiveMigrate' || (strategy === 'LiveMigrateIfPossible' && migratable)) {
      yield true;
      while (!migratable || !(await infra.migrate(vm))) yield false;
      return void onHost.delete(vm);
    }
    yield* restart(vm);
  }

  const was = standing(tenant);
  const isUp = ({ name }) => tenant.pods(name).some(isReady);
  const running = workloads.filter(isUp);
  const harms = new Set<string>();
  for (const host of drained) await new Hosts(tenant.api).cordon(host);
  await tenant.editNode(vms[0].name, {});

  // Every launcher Pod is evicted at once.
  const active = new Set(leaving.map(leave));
  for (const steps of shuffled([...active])) await steps.next();
  for (let idle = new Set<Steps>(), confirmed = false; ;) {
    await tenant.settle();
    if (running.some((each) => !isUp(each) && !harms.has(`${each.name}: goes down`))) await tenant.settle(true);
    for (const each of running) if (!isUp(each)) harms.add(`${each.name}: goes down`);
    const steps = dice.pick([...active].filter((each) => !idle.has(each)));
    if (steps) {
      const { done, value } = await steps.next();
      if (done) active.delete(steps);
      if (done || value) [idle, confirmed] = [new Set(), false];
      else idle.add(steps);
    } else if (confirmed || active.size === 0) break;
    else {
      await tenant.settle(true);
      [idle, confirmed] = [new Set(), true];
    }
  }
  for (const { name } of onHost) harms.add(`${name}: blocks the drain`);
  return { harms: [...harms, ...lastingHarm(tenant, was)], emptied, cordoned };
}
