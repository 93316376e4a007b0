import { setTimeout as sleep } from 'node:timers/promises';
import { loadBalancer } from '../lab/balancers.ts';
import { conditionOf } from '../lab/guests.ts';
import { ZONE } from '../lab/hosts.ts';
import type { V1Service } from '../lab/objects.ts';
import { inParallel } from '../lab/wait.ts';
import type { Contender } from './contender.ts';
import { JOIN_PAUSE, PAUSE, sample, SAMPLES, timeJoin, timeJoins } from './sampling.ts';
import type { Report, Scenario } from './scenario.ts';
import { isInitialized, isServed, timed, whenAll, workerNames, type Stage } from './stage.ts';
import { zones } from './zones.ts';

const SERVICES = 200;
const IDLE_SECONDS = 15;
/** Long enough for the last step's Events and audit entries to be written. */
const SETTLE = 500;

/** Joins Nodes, and times the contender from its start until all are initialised. A `cold` floor is a process too. */
async function clearBacklog(stage: Stage, contender: Contender, count: number, cold = false): Promise<number> {
  await inParallel(workerNames(count), (name) => stage.sim.guests.join(name));
  await stage.nodes.until(() => stage.nodes.items.size === count);
  const startFloor = cold ? contender.coldFloor() : undefined;
  await sleep(SETTLE);
  const floor = cold ? undefined : contender.floor;
  const done = whenAll(stage.nodes, count, isInitialized);
  const start = performance.now();
  contender.start();
  startFloor?.();
  if (floor) await inParallel(stage.nodes.items, ([name, node]) => floor.initialize(node, stage.placement(name)));
  const elapsed = (await done) - start;
  await sleep(SETTLE);
  return elapsed;
}

function reportMemory(contender: Contender, load: string, report: Report): void {
  const memory = contender.floor ? undefined : contender.memory();
  if (!memory) return;
  report(`resident memory, ${load}`, 'MiB', memory.resident);
  report(`peak memory, ${load}`, 'MiB', memory.peak);
}

/** `serve` runs beside the creation and as wide, as a controller's workers do. */
async function createServices({ lab }: Stage, serve?: (service: V1Service) => Promise<void>): Promise<void> {
  const lanes = Array.from({ length: 32 }, () => Promise.resolve());
  await inParallel(Array(SERVICES).keys(), async (i) => {
    const service = await lab.tenant.api.services('default').create(loadBalancer(`web-${i}`));
    lanes[i % lanes.length] = Promise.resolve(lanes[i % lanes.length]).then(() => serve?.(service));
  });
  await Promise.all(lanes);
}

const backlog = (vms: number, hosts: number, rounds?: number): Scenario => ({
  vms,
  hosts,
  rounds,
  async run(stage, contender, report) {
    const load = `${vms.toLocaleString('en')} Nodes`;
    const warm = await clearBacklog(stage, contender, vms);
    if (contender.floor) await stage.reset();
    const cold = contender.floor ? await clearBacklog(stage, contender, vms, true) : warm;
    report(`${load} on ${hosts.toLocaleString('en')} hosts, from process start`, 'ms', cold);
    report(`${load}, beside a floor that is already running`, 'ms', warm);
    if (!contender.floor)
      report(`infra requests, ${load}`, 'requests', contender.deployment.users.infra.requests().length);
    reportMemory(contender, load, report);
  },
});

const join: Scenario = {
  vms: SAMPLES + 10,
  hosts: 10,
  async run(stage, contender, report) {
    await clearBacklog(stage, contender, 10);
    report('one Node joins', 'ms', ...(await timeJoins(stage, contender, workerNames(SAMPLES, 10))));
  },
};

const migration: Scenario = {
  vms: SAMPLES,
  hosts: 10,
  async run(stage, contender, report) {
    const { nodes, sim } = stage;
    await clearBacklog(stage, contender, SAMPLES);
    const samples = await sample(workerNames(SAMPLES), async (name) => {
      const { host, zone } = await stage.beginMigration(name);
      await sleep(20);
      const move = async (): Promise<void> => {
        await sim.migration.switchHost(name, host);
        await contender.floor?.relabel(nodes.items.get(name) ?? {}, zone);
      };
      return timed(nodes, () => nodes.items.get(name)?.metadata?.labels?.[ZONE] === zone, move);
    });
    report('a migration shows on the Node', 'ms', ...samples);
  },
};

const maintenance: Scenario = {
  vms: SAMPLES,
  hosts: 10,
  config: { maintenance: { action: 'report' } },
  async run(stage, contender, report) {
    const { nodes, sim } = stage;
    await inParallel(workerNames(SAMPLES), (name) => sim.cancelEviction(name));
    await clearBacklog(stage, contender, SAMPLES);
    const samples = await sample(workerNames(SAMPLES), (name) => {
      const evict = async (): Promise<void> => {
        await sim.setStatus(name, { evacuationNodeName: stage.placement(name).host });
        await contender.floor?.reportMaintenance(nodes.items.get(name) ?? {});
      };
      return timed(nodes, () => conditionOf(nodes.items.get(name), 'HostMaintenance')?.status === 'True', evict);
    });
    report('an eviction shows on the Node', 'ms', ...samples);
  },
};

const idle: Scenario = {
  vms: 50,
  hosts: 10,
  rounds: 1,
  async run(stage, contender, report) {
    if (contender.floor) return;
    const count = (): number =>
      Object.values(contender.deployment.users)
        .flatMap((user) => user.requests())
        .filter(({ verb, resource }) => verb !== 'watch' && resource !== 'leases').length;
    await clearBacklog(stage, contender, 50);
    const before = count();
    for (let second = 0; second < IDLE_SECONDS; second++) {
      await Promise.all([
        sleep(1000),
        ...workerNames(10, (second % 5) * 10).map((name) => stage.sim.guests.heartbeat(name)),
      ]);
    }
    report(`requests in ${IDLE_SECONDS} idle seconds, watches and Lease aside`, 'requests', count() - before);
  },
};

const services: Scenario = {
  vms: 1,
  hosts: 1,
  async run(stage, contender, report) {
    const { floor } = contender;
    await createServices(stage);
    await sleep(SETTLE);
    const waiting = [...stage.services.items.values()].filter(({ spec }) => spec?.type === 'LoadBalancer');
    const done = whenAll(stage.services, SERVICES, isServed);
    const start = performance.now();
    contender.start();
    if (floor) await inParallel(waiting, (service) => floor.serve(service, stage.infraServices));
    report(`${SERVICES} Services, from process start`, 'ms', (await done) - start);
  },
};

const backend: Scenario = {
  vms: 1,
  hosts: 10,
  config: { loadBalancer: { enableEPSController: true } },
  async run(stage, contender, report) {
    const [{ infraSlices, sim, lab }, { floor }, name] = [stage, contender, 'worker-0'];
    await clearBacklog(stage, contender, 1);
    await lab.tenant.api.services('default').create(loadBalancer('web', { externalTrafficPolicy: 'Local' }));
    await lab.tenant.api.endpointSlices('default').create({
      metadata: { name: 'web', labels: { 'kubernetes.io/service-name': 'web' } },
      addressType: 'IPv4',
      ports: [{ name: 'http', port: 80 }],
      endpoints: [{ addresses: ['10.0.0.1'], nodeName: name, conditions: { ready: true } }],
    });
    const inPlace = (): boolean =>
      [...infraSlices.items.values()].some(({ endpoints }) => endpoints?.[0]?.nodeName === stage.placement(name).host);
    await timed(infraSlices, inPlace, async () => floor?.createSlice(stage.placement(name)));
    const samples = await sample(Array<string>(SAMPLES).fill(name), async () => {
      const destination = await stage.beginMigration(name);
      await sleep(20);
      return timed(infraSlices, inPlace, async () => {
        await sim.migration.switchHost(name, destination.host);
        await floor?.moveEndpoint(destination);
      });
    });
    report("a backend's move reaches the infra slice", 'ms', ...samples);
  },
};

const flood: Scenario = {
  vms: 500 + SAMPLES,
  hosts: 100,
  async run(stage, contender, report) {
    const { floor } = contender;
    await clearBacklog(stage, contender, 500);
    const state = { flooding: true };
    const served = Promise.all([
      whenAll(stage.services, SERVICES, isServed),
      createServices(stage, floor && ((service) => floor.serve(service, stage.infraServices))),
    ]).finally(() => (state.flooding = false));
    for (const name of workerNames(SAMPLES, 500)) {
      // A flood is over too soon for the usual pause between joins, except a peer's, whose rate limit draws it out.
      await sleep(contender.name === 'peer' ? JOIN_PAUSE : PAUSE);
      if (state.flooding)
        report(`one Node joins amid ${SERVICES} new Services`, 'ms', await timeJoin(stage, contender, name));
    }
    await served;
    await sleep(SETTLE);
    reportMemory(contender, `500 Nodes and ${SERVICES} Services`, report);
  },
};

export const SCENARIOS: Record<string, Scenario> = {
  backlog: backlog(500, 100),
  join,
  migration,
  maintenance,
  idle,
  services,
  backend,
  flood,
  zones: zones({ nodes: 500, pods: 15_000, volumes: 2000 }),
  scale: backlog(5000, 1000, 1),
};
