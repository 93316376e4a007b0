import { Drain } from '../lab/drain.ts';
import type { Lab } from '../lab/lab.ts';
import { Platform } from '../lab/platform.ts';
import { Shop } from '../lab/shop.ts';
import { until } from '../lab/wait.ts';
import type { Narrator } from './narrator.ts';

const PROGRAMS = ['kubectl', 'kube-scheduler', 'kube-controller-manager'] as const;
const MIGRATES = { evictionStrategy: 'LiveMigrate', tied: true } as const;
const VMS = [
  { name: 'db-a', host: 'a1', ...MIGRATES },
  { name: 'db-b', host: 'b1', ...MIGRATES },
];

/** It has hosts and a tenant of its own, and takes the hosts away again. */
export async function hostDrain(lab: Lab, narrator: Narrator): Promise<void> {
  narrator.chapter('A plain kubectl drain waits until a VM can keep its volume');
  for (const program of PROGRAMS) {
    if (await lab.programs.optional(program)) continue;
    narrator.say(`Skipped: this step needs ${program}.`);
    return;
  }
  const [platform, server] = await Promise.all([Platform.start(lab, { zones: { a: 2, b: 1 } }), lab.addTenant('shop')]);
  const { hosts } = platform.kubevirt;
  await Promise.all([platform.protect(), hosts.cordon('a2')]);
  const shop = await Shop.open(platform, server, 'shop', VMS);
  await until(async () => (await shop.pool.evict('db-a', { dryRun: true }))?.includes('data-db-0'), { interval: 100 });
  narrator.say('The VM db-a, on host a1, runs a database whose volume is in zone a.');
  narrator.say('a2 is cordoned, so KubeVirt alone would migrate it to b1, in zone b.');

  const drain = await Drain.start(lab, 'a1');
  const refusal = await drain.printed(/is held/);
  const before = drain.process.stdout;
  narrator.quote('kubectl drain a1 --ignore-daemonsets --delete-emptydir-data', before + refusal);
  await narrator.measure(
    'a2 is uncordoned, db-a migrates there, and the same kubectl ends with "node/a1 drained"',
    () => hosts.uncordon('a2'),
    () => drain.done().then(() => performance.now()),
  );
  await shop.whole();
  narrator.say(`db-a is on ${shop.pool.hostOf('db-a') ?? ''}. Volumes stranded: ${shop.away.length}.`);
  await Promise.all([shop.close(), platform.stop()]);
}
