import { setTimeout as sleep } from 'node:timers/promises';
import { addressOf, assignAddresses, infraName, loadBalancer } from '../lab/balancers.ts';
import { conditionOf, hasTaint, SHUTDOWN, UNINITIALIZED } from '../lab/guests.ts';
import { ZONE } from '../lab/hosts.ts';
import type { V1Pod } from '../lab/objects.ts';
import { pod, runPods, setBudget } from '../lab/pods.ts';
import type { Watch } from '../lab/watch.ts';
import { once, usable, when, zoneOf, type Cast } from './cast.ts';
import { fleet } from './fleet.ts';
import { zones } from './zones.ts';

const GRACE_SECONDS = 2;
const ZONES = ['a', 'b', 'c'];

export const CONFIG = {
  topology: { keepZone: 'prefer' },
  lifecycle: { deletionGracePeriod: `${GRACE_SECONDS}s` },
  maintenance: { action: 'drain', deleteVMIAfterDrain: true },
};

export async function setScene({ sim }: Cast): Promise<void> {
  for (const zone of ZONES) {
    for (const n of [1, 2]) await sim.hosts.add(`host-${zone}${n}`, { zone: `zone-${zone}`, region: 'lab' });
  }
  for (const [i, zone] of ZONES.entries()) {
    await sim.worker(`worker-${i + 1}`, {
      host: `host-${zone}1`,
      evictionStrategy: i === 2 ? 'External' : 'LiveMigrate',
    });
  }
}

async function backlog({ narrator, nodes, startController }: Cast): Promise<void> {
  narrator.chapter('Three workers joined before the controller was up');
  narrator.say('They have no zone, and their taint keeps every workload off.');
  await narrator.showNodes();
  console.log();
  const cleared = (): boolean => ZONES.every((zone, i) => usable(nodes.items.get(`worker-${i + 1}`), `zone-${zone}`));
  await narrator.measure('The controller starts, gives each its zone and clears the taints', startController, (what) =>
    nodes.until(cleared, { what }),
  );
  await narrator.showNodes();
}

async function join(cast: Cast): Promise<void> {
  const { sim, narrator } = cast;
  narrator.chapter('A new worker joins');
  await sim.boot('worker-4', { host: 'host-a2' });
  await narrator.measure(
    'worker-4 is in zone-a and open for Pods',
    () => sim.guests.join('worker-4'),
    when(cast, 'worker-4', (node) => zoneOf(node) === 'zone-a' && !hasTaint(node, UNINITIALIZED)),
  );
}

async function spread({ lab, narrator, nodes }: Cast, pods: Watch<V1Pod>, scheduling: boolean): Promise<void> {
  narrator.chapter('Pods spread over the zones');
  if (!scheduling) {
    narrator.say('Skipped: this step needs kube-scheduler.');
    return;
  }
  const labels = { app: 'web' };
  const rule = {
    maxSkew: 1,
    topologyKey: ZONE,
    whenUnsatisfiable: 'DoNotSchedule',
    labelSelector: { matchLabels: labels },
  };
  const create = (n: number): Promise<V1Pod> =>
    lab.tenant.api.pods('default').create(pod(`web-${n}`, { topologySpreadConstraints: [rule] }, { labels }));
  const podsIn = (zone: string): V1Pod[] =>
    [...pods.items.values()].filter(({ spec }) => zoneOf(nodes.items.get(spec?.nodeName ?? '')) === `zone-${zone}`);
  await narrator.measure(
    'A real kube-scheduler puts two of six replicas in each zone',
    () => Promise.all([1, 2, 3, 4, 5, 6].map(create)),
    (what) => pods.until(() => ZONES.every((zone) => podsIn(zone).length === 2), { what }),
  );
  await narrator.showNodes();
}

async function restart(cast: Cast): Promise<void> {
  const { sim, narrator, nodes } = cast;
  narrator.chapter('A VM restarts');
  const uid = nodes.items.get('worker-1')?.metadata?.uid;
  await narrator.measure(
    'worker-1 is marked as shut down',
    () => sim.powerOff('worker-1'),
    when(cast, 'worker-1', (node) => hasTaint(node, SHUTDOWN)),
  );
  narrator.say(`It stays down for longer than the deletion grace period, ${GRACE_SECONDS} s here.`);
  await sleep((GRACE_SECONDS + 1) * 1000);
  await narrator.measure(
    'The VM boots in zone-b, and the same Node is back in service there',
    () => sim.start('worker-1', { host: 'host-b2' }),
    when(cast, 'worker-1', (node) => node?.metadata?.uid === uid && usable(node, 'zone-b')),
  );
  await narrator.showNodes();
}

async function drain(cast: Cast, pods: Watch<V1Pod>): Promise<void> {
  const { lab, sim, narrator, nodes } = cast;
  narrator.chapter('A host is drained under a VM that will not live-migrate');
  const labels = { app: 'db' };
  await lab.tenant.api.pods('default').create(pod('db', { nodeName: 'worker-3' }, { labels }));
  await pods.until(() => pods.items.get('default/db')?.status?.phase === 'Running');
  await setBudget(lab.tenant.api, 'db', { labels, allowed: 0 });
  const maintenance = (): ReturnType<typeof conditionOf> => conditionOf(nodes.items.get('worker-3'), 'HostMaintenance');
  await narrator.measure(
    'worker-3 is cordoned and drained, until a disruption budget makes the host wait',
    () => sim.hosts.cordon('host-c1').then(() => sim.evict('worker-3')),
    when(cast, 'worker-3', (node) => node?.spec?.unschedulable && maintenance()?.reason === 'DrainBlocked'),
  );
  narrator.say(`Condition HostMaintenance: ${maintenance()?.message ?? ''}`);
  await narrator.showNodes();
  console.log();
  await narrator.measure(
    'The budget allows it: the last Pod is evicted, and the VMI leaves the host',
    () => setBudget(lab.tenant.api, 'db', { labels, allowed: 1 }),
    once(async () => !(await sim.vmis.find('worker-3'))),
  );
  await pods.until(() => !pods.items.has('default/db'), { what: 'the Pod db to go' });
  await narrator.measure(
    'The VM boots on another host, and worker-3 is uncordoned',
    () => sim.start('worker-3', { host: 'host-c2' }),
    when(cast, 'worker-3', (node) => usable(node, 'zone-c') && !maintenance()),
  );
}

async function expose({ lab, sim, narrator }: Cast): Promise<void> {
  narrator.chapter('The tenant asks for a load balancer');
  await assignAddresses(lab.infra.api, sim.namespace);
  const services = await lab.tenant.api.services('default').watch();
  await narrator.measure(
    'The Service web has an address',
    () => lab.tenant.api.services('default').create(loadBalancer('web', { selector: { app: 'web' } })),
    (what) => services.until(() => addressOf(services.items.get('default/web')), { what }),
  );
  const web = services.items.get('default/web') ?? {};
  const { port, targetPort } = (await lab.infra.api.services(sim.namespace).get(infraName(web))).spec?.ports?.[0] ?? {};
  narrator.say(
    `${addressOf(web) ?? ''}:${String(port)} -> infra Service ${infraName(web)} -> node port ${String(targetPort)}`,
  );
  services.stop();
}

async function remove(cast: Cast): Promise<void> {
  const { sim, narrator } = cast;
  narrator.chapter('A VM is deleted');
  await narrator.measure(
    'worker-4 goes, after the grace period',
    () => sim.delete('worker-4'),
    when(cast, 'worker-4', (node) => !node),
  );
  await narrator.showNodes();
}

export async function tell(cast: Cast, scheduling: boolean): Promise<void> {
  const pods = await runPods(cast.lab.tenant.api);
  await backlog(cast);
  await join(cast);
  await spread(cast, pods, scheduling);
  await zones(cast);
  await restart(cast);
  await drain(cast, pods);
  await expose(cast);
  await remove(cast);
  await fleet(cast);
}
