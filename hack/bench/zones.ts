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
const IDLE = 15_000;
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

async function fill(stage: Stage, size: Size): Promise<void> {
  const tenant = stage.lab.tenant.api;
  await inParallel(workerNames(size.nodes), (name) => stage.sim.guests.join(name));
  await inParallel(Array(size.volumes).keys(), (i) =>
    addZonalVolume(tenant, `data-${i}`, stage.placement(`worker-${i % size.nodes}`).zone),
  );
  await inParallel(Array(size.pods).keys(), (i) => tenant.pods('default').create(podAt(i, size)));
}

/** Resolves once zone-controller has nothing to do. */
async function looked(controller: Controller): Promise<void> {
  const quiet = async (): Promise<boolean> => {
    const [metrics, labels] = [await controller.metrics(), { name: 'zones' }];
    const busy = ['workqueue_depth', 'workqueue_unfinished_work_seconds'].some((name) => metrics.value(name, labels));
    return !busy && Number(metrics.value('workqueue_adds_total', labels)) > 0;
  };
  await controller.leading();
  await controller.waitForLog('Caches synced');
  // The queue is also quiet for a moment before a look begins.
  let inARow = 0;
  await until(async () => (inARow = (await quiet()) ? inARow + 1 : 0) >= 3, { timeout: 120_000, interval: 500 });
}

async function measure(stage: Stage, { deployment }: Contender, size: Size, report: Report): Promise<void> {
  const { lab, sim } = stage;
  const load = `${size.nodes} Nodes, ${size.pods.toLocaleString('en')} Pods`;
  const start = (...args: string[]): Controller => new Controller(lab.sandbox, [...deployment.args, ...args]);
  const OFF = '--controllers=*,-zone-controller';
  const initialiser = start(OFF);
  await whenAll(stage.nodes, size.nodes, isInitialized);
  await initialiser.stop();

  const without = start(OFF);
  await without.leading();
  await sleep(IDLE);
  const baseline = without.process.memory().resident;
  await without.stop();

  const controller = start();
  await looked(controller);
  const requests = (): number =>
    Object.values(deployment.users)
      .flatMap((user) => user.requests())
      .filter(({ resource }) => resource !== 'leases').length;
  await sleep(500);
  const before = requests();
  await sleep(IDLE);
  report(`requests while idle, ${load}`, 'requests', requests() - before);
  report(
    'memory that zone-controller adds while nothing has moved',
    'MiB',
    controller.process.memory().resident - baseline,
  );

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
    await sleep(500);
    await looked(controller);
    const told = (reason: string): Promise<number> => {
      const concerns = (event: CoreV1Event): boolean =>
        event.reason === reason && !!event.message?.includes(`Node ${name} `);
      return events.until(() => [...events.items.values()].some(concerns), { timeout: 60_000 }).catch(() => NEVER);
    };
    const [mismatch, spread, moved] = [told('ZoneMismatch'), told('SpreadLost'), performance.now()];
    await sim.migration.switchHost(name, host);
    report(`ZoneMismatch after a move, ${load}`, 'ms', (await mismatch) - moved);
    report(`SpreadLost after a move, ${load}`, 'ms', (await spread) - moved);
    await sleep(3000);
    await looked(controller);
  }
  events.stop();
  report(`peak memory after ${MOVES} moves, ${load}`, 'MiB', controller.process.memory().peak);
  await controller.stop();
}

/** What it costs to look for stranded work in a large tenant, and how soon that is told. */
export const zones = (size: Size): Scenario => ({
  vms: size.nodes,
  hosts: HOSTS,
  rounds: 1,
  onlyOurs: true,
  async run(stage, contender, report) {
    await fill(stage, size);
    await measure(stage, contender, size, report);
    const tenant = stage.lab.tenant.api;
    await Promise.all([tenant.pods().wipe(), tenant.volumes.wipe()]);
  },
});
