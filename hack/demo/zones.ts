import { pod } from '../lab/pods.ts';
import { addZonalVolume } from '../lab/volumes.ts';
import { until } from '../lab/wait.ts';
import { once, when, zoneOf, type Cast } from './cast.ts';

const WORKER = 'worker-2';

/** The Pod that a StatefulSet would make. The demo runs no controller-manager. */
async function addDatabase({ lab }: Cast): Promise<void> {
  const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: 'orders-data' } }];
  const ownerReferences = [
    { apiVersion: 'apps/v1', kind: 'StatefulSet', name: 'orders', uid: 'orders', controller: true },
  ];
  await addZonalVolume(lab.tenant.api, 'orders-data', 'zone-b');
  await lab.tenant.api.pods('default').create(pod('orders-0', { nodeName: WORKER, volumes }, { ownerReferences }));
}

async function showEvent({ lab, narrator }: Cast, reason: string): Promise<void> {
  const events = (): Promise<{ message?: string }[]> =>
    lab.tenant.api.events().list({ fieldSelector: `reason=${reason}` });
  const event = await until(async () => (await events())[0], { what: `the Event ${reason}` });
  narrator.say(`Event ${reason}: ${event.message ?? ''}`);
}

async function foresee(cast: Cast): Promise<void> {
  const { sim, narrator } = cast;
  narrator.chapter('A host is drained under a database whose volume is in zone-b');
  await addDatabase(cast);
  await until(async () => (await sim.vmis.get(WORKER)).spec?.affinity, { what: 'the affinity to reach the VMI' });
  narrator.quote(
    'kubevirt-cloud-controller-manager impact --host host-b1',
    await cast.command('impact', '--host=host-b1', '--timeout=60s'),
  );
  await narrator.measure(
    `With keepZone: prefer, ${WORKER} migrates to host-b2, in its own zone`,
    () => sim.drain('host-b1'),
    once(async () => (await sim.vmis.get(WORKER)).status?.nodeName === 'host-b2'),
  );
  await sim.hosts.uncordon('host-b1');
}

async function strand(cast: Cast): Promise<void> {
  const { sim, narrator } = cast;
  narrator.chapter('Its VM is migrated to zone-c all the same');
  await sim.migration.begin(WORKER, 'host-c2');
  await narrator.measure(
    `${WORKER} follows it to zone-c`,
    () => sim.migration.switchHost(WORKER, 'host-c2'),
    when(cast, WORKER, (node) => zoneOf(node) === 'zone-c'),
  );
  await sim.migration.complete(WORKER);
  await showEvent(cast, 'TopologyChanged');
  await showEvent(cast, 'ZoneMismatch');
  await narrator.showNodes();
  console.log();
  await narrator.measure(
    'The VM still prefers zone-b, so the next drain brings it home',
    () => sim.drain('host-c2'),
    when(cast, WORKER, (node) => zoneOf(node) === 'zone-b'),
  );
  await sim.hosts.uncordon('host-c2');
}

export async function zones(cast: Cast): Promise<void> {
  await foresee(cast);
  await strand(cast);
}
