import { setTimeout as sleep } from 'node:timers/promises';
import { BIN, Controller } from '../lab/controller.ts';
import { ZONE } from '../lab/hosts.ts';
import type { CoreV1Event, V1Pod } from '../lab/objects.ts';
import { pod } from '../lab/pods.ts';
import { addZonalVolume } from '../lab/volumes.ts';
import { inParallel, until } from '../lab/wait.ts';
import type { Contender } from './contender.ts';
import type { Report, Scenario } from './scenario.ts';
import { isInitialized, NEVER, whenAll, workerNames, type Stage } from './stage.ts';

interface Size {
  nodes: number;
  pods: number;
  volumes: number;
}

const HOSTS = 100;
const ZONES = 5;
const MOVES = 3;
const SETTLE = 2000;
const CHURN = 15_000;
const CHANGES_A_SECOND = 50;
/** As much as a Pod with a sidecar, probes and a status weighs. */
const ENV = Array.from({ length: 40 }, (_, i) => ({ name: `SETTING_${i}`, value: `value-${i}-${'x'.repeat(30)}` }));

/** The first Pods each have a volume of their Node's zone. The others are Deployments with a replica in each zone. */
function podAt(index: number, { nodes, volumes }: Size): V1Pod {
  const stateful = index < volumes;
  const app = `${stateful ? 'db' : 'web'}-${Math.floor(index / ZONES)}`;
  const owner = { apiVersion: 'apps/v1', kind: stateful ? 'StatefulSet' : 'ReplicaSet', uid: app, controller: true };
  const labelSelector = { matchLabels: { app } };
  return pod(
    `${app}-${index % ZONES}`,
    {
      nodeName: `worker-${index % nodes}`,
      containers: [{ name: 'app', image: 'app.invalid/app', env: ENV }],
      ...(stateful
        ? { volumes: [{ name: 'data', persistentVolumeClaim: { claimName: `data-${index}` } }] }
        : {
            topologySpreadConstraints: [
              { topologyKey: ZONE, maxSkew: 1, whenUnsatisfiable: 'DoNotSchedule', labelSelector },
            ],
          }),
    },
    {
      labels: { app, 'pod-template-hash': 'h' },
      ownerReferences: [{ ...owner, name: stateful ? app : `${app}-h` }],
    },
  );
}

async function fill(stage: Stage, size: Size, wanted: (index: number) => boolean): Promise<void> {
  const tenant = stage.lab.tenant.api;
  const indexes = (count: number): number[] => [...Array(count).keys()].filter(wanted);
  await inParallel(indexes(size.volumes), (i) =>
    addZonalVolume(tenant, `data-${i}`, stage.placement(`worker-${i % size.nodes}`).zone),
  );
  await inParallel(indexes(size.pods), (i) => tenant.pods('default').create(podAt(i, size)));
}

/** Starts a controller, and leaves it running once it has judged every Pod. */
async function measureStart(
  stage: Stage,
  { deployment }: Contender,
  load: string,
  report: Report,
): Promise<Controller> {
  const started = performance.now();
  const controller = new Controller(stage.lab.sandbox, deployment.args);
  await controller.waitForLog('Caches synced', { timeout: 120_000 });
  await until(async () => (await controller.metric('kubevirt_ccm_stranded_pods')) !== undefined, { interval: 100 });
  report(`from process start until all is judged, ${load}`, 'ms', performance.now() - started);
  await controller.leading();
  await sleep(SETTLE);
  report(`resident memory, ${load}`, 'MiB', controller.process.memory().resident);
  return controller;
}

/** Pods turn Ready and back, as they do in a roll-out. */
async function churn(stage: Stage, size: Size): Promise<void> {
  const pods = stage.lab.tenant.api.pods('default');
  const changes = Array.from({ length: (CHANGES_A_SECOND * CHURN) / 1000 }, async (_, i) => {
    await sleep((i * 1000) / CHANGES_A_SECOND);
    const name = podAt((Math.floor(i / 2) * 37) % size.pods, size).metadata?.name ?? '';
    await pods.patchStatus(name, {
      phase: 'Running',
      conditions: [{ type: 'Ready', status: i % 2 ? 'True' : 'False' }],
    });
  });
  await Promise.all(changes);
}

async function measure(stage: Stage, contender: Contender, size: Size, report: Report): Promise<void> {
  const [{ lab, sim }, { deployment }] = [stage, contender];
  const loadOf = (pods: number): string => `${size.nodes} Nodes, ${pods.toLocaleString('en')} Pods`;
  const load = loadOf(size.pods);
  await inParallel(workerNames(size.nodes), (name) => sim.guests.join(name));
  const first = await measureStart(stage, contender, loadOf(0), report);
  await whenAll(stage.nodes, size.nodes, isInitialized);
  await first.stop();
  await fill(stage, size, (index) => index % 10 === 0);
  await (await measureStart(stage, contender, loadOf(size.pods / 10), report)).stop();
  await fill(stage, size, (index) => index % 10 !== 0);
  const controller = await measureStart(stage, contender, load, report);

  const requests = (): number =>
    Object.values(deployment.users)
      .flatMap((user) => user.requests())
      .filter(({ resource, verb }) => resource !== 'leases' && verb !== 'watch').length;
  const cpu = async (): Promise<number> => Number(await controller.metric('process_cpu_seconds_total'));
  const [before, used, since] = [requests(), await cpu(), performance.now()];
  await churn(stage, size);
  const busy = `${CHANGES_A_SECOND} Pod changes a second, ${load}`;
  report(`CPU with ${busy}`, 'cores', (((await cpu()) - used) * 1000) / (performance.now() - since));
  report(`requests with ${busy}`, 'requests', requests() - before);

  const asked = performance.now();
  const impact = await lab.sandbox
    .spawn(BIN, ['impact', '--host=host-9', '--timeout=2m', ...deployment.args])
    .outcome();
  if (!impact.stdout.includes('volume stranded')) throw new Error(impact.stdout + impact.stderr);
  report(`impact --host, ${load}`, 'ms', performance.now() - asked);

  const events = await lab.tenant.api.events('default').watch();
  // Neighbours share their Deployments, whose spread only the first move would break.
  for (const name of workerNames(MOVES * ZONES).filter((_, index) => index % ZONES === 0)) {
    const { host } = await stage.beginMigration(name);
    await sleep(SETTLE);
    const told = (reason: string): Promise<number> => {
      const concerns = (event: CoreV1Event): boolean =>
        event.reason === reason && !!event.message?.includes(`Node ${name} `);
      return events.until(() => [...events.items.values()].some(concerns), { timeout: 60_000 }).catch(() => NEVER);
    };
    const [mismatch, spread, moved] = [told('ZoneMismatch'), told('SpreadLost'), performance.now()];
    await sim.migration.switchHost(name, host);
    report(`ZoneMismatch after a move, ${load}`, 'ms', (await mismatch) - moved);
    report(`SpreadLost after a move, ${load}`, 'ms', (await spread) - moved);
    await sleep(SETTLE);
  }
  events.stop();
  report(`peak memory after ${MOVES} moves, ${load}`, 'MiB', controller.process.memory().peak);
  await controller.stop();
}

/** What it costs to follow a large tenant's Pods and volumes, and how soon stranded work is told. */
export const zones = (size: Size): Scenario => ({
  vms: size.nodes,
  hosts: HOSTS,
  rounds: 1,
  onlyOurs: true,
  async run(stage, contender, report) {
    await measure(stage, contender, size, report);
    const tenant = stage.lab.tenant.api;
    await Promise.all([tenant.pods().wipe(), tenant.volumes.wipe()]);
  },
});
