import { Drain } from '../../lab/drain.ts';
import type { Lab } from '../../lab/lab.ts';
import { Platform } from '../../lab/platform.ts';
import { Shop, STRATEGIES, type ShopVm } from '../../lab/shop.ts';
import { inParallel, until } from '../../lab/wait.ts';
import type { Report, ReportFor } from '../scenario.ts';

const ZONES = ['a', 'b', 'c'];
const HOSTS_EACH = 4;
/** More API servers than this, starting at once, only slow each other. */
const STARTED_AT_ONCE = 4;
/** Long enough for a drain to meet a VM that is still down. */
const GUEST_BOOT = 2000;

/** A tied VM in each zone, two of them on hosts that are drained together, and one that may migrate anywhere. */
const vmsOf = (tenant: number): ShopVm[] => [
  ...ZONES.map((zone, i) => ({
    ...STRATEGIES[(tenant + 2 * i) % STRATEGIES.length],
    name: `db-${zone}`,
    host: `${zone}${1 + ((tenant + (i >> 1)) % HOSTS_EACH)}`,
    tied: true,
  })),
  { name: 'web', host: `a${1 + ((tenant + 2) % HOSTS_EACH)}`, evictionStrategy: 'LiveMigrate' },
];

/** Drains these together with the real kubectl, and then uncordons them. */
async function drain({ lab, kubevirt }: Platform, hosts: string[]): Promise<void> {
  await Promise.all(hosts.map(async (host) => (await Drain.start(lab, host, ['--timeout=10m'])).done()));
  await Promise.all(hosts.map((host) => kubevirt.hosts.uncordon(host)));
}

/** Harm counts if it is seen at any time, even if it has passed by the end. */
async function roll(platform: Platform, shops: Shop[], report: Report): Promise<void> {
  const [stranded, broken] = [new Set<ShopVm>(), new Set<string>()];
  let mostDown = 0;
  const looking = setInterval(() => {
    for (const shop of shops) {
      for (const vm of shop.away) stranded.add(vm);
      for (const app of shop.brokenBudgets) broken.add(`${shop.name}/${app}`);
      mostDown = Math.max(mostDown, shop.down.length);
    }
  }, 20);
  const start = performance.now();
  for (let n = 1; n <= HOSTS_EACH; n++) {
    const wave = ZONES.map((zone) => `${zone}${n}`);
    await drain(platform, wave);
  }
  const took = performance.now() - start;
  await until(() => shops.every(({ down }) => down.length === 0), { timeout: 90_000, what: 'every VM to be back' });
  clearInterval(looking);
  report(`volumes stranded, of ${shops.length * ZONES.length}`, 'count', stranded.size);
  report(`budgets broken, of ${shops.length * 2}`, 'count', broken.size);
  report('most VMs of a tenant down at once', 'count', mostDown);
  report(`${platform.hosts.length} hosts rolled, three at a time, under ${shops.length} tenants`, 'ms', took);
}

/** Restarts VMs on other hosts, and waits until the tenants have recovered. */
async function arrange(shops: Shop[], hostFor: (vm: ShopVm) => string | undefined): Promise<void> {
  const restart = async (shop: Shop, vm: ShopVm): Promise<void> => {
    const host = hostFor(vm);
    if (host === undefined || host === shop.pool.hostOf(vm.name)) return;
    await shop.pool.restart(vm.name, { host });
    await shop.pool.reported(vm.name);
  };
  await Promise.all(shops.flatMap((shop) => shop.vms.map((vm) => restart(shop, vm))));
  await Promise.all(shops.map((shop) => shop.whole()));
}

/** A host that has each tenant's free VM, and no other. */
async function drainUntied(platform: Platform, shops: Shop[], report: Report): Promise<void> {
  const host = 'spare1';
  await platform.kubevirt.hosts.add(host, { zone: 'a' });
  await arrange(shops, ({ tied }) => (tied ? undefined : host));
  const start = performance.now();
  await drain(platform, [host]);
  report(`a host with ${shops.length} VMs that are not tied is drained`, 'ms', performance.now() - start);
  await platform.kubevirt.hosts.remove(host);
}

/** The same hosts are rolled from the same start: under a fleet with its webhooks, and then with no fleet. */
export async function measureRoll(lab: Lab, tenants: number, reportFor: ReportFor): Promise<void> {
  const zones = Object.fromEntries(ZONES.map((zone) => [zone, HOSTS_EACH]));
  const platform = await Platform.start(lab, { zones, virt: { capk: 'old', durations: { guestBoot: GUEST_BOOT } } });
  await platform.protect();
  const shops: Shop[] = [];
  const open = async (i: number): Promise<unknown> =>
    shops.push(await Shop.open(platform, await lab.addTenant(`shop-${i}`), `shop-${i}`, vmsOf(i)));
  await inParallel(Array(tenants).keys(), open, STARTED_AT_ONCE);
  await roll(platform, shops, reportFor('kubevirt-ccm'));
  await drainUntied(platform, shops, reportFor('kubevirt-ccm'));
  await platform.uninstall();
  await drainUntied(platform, shops, reportFor('without'));
  await arrange(shops, ({ host }) => host);
  await roll(platform, shops, reportFor('without'));
  await Promise.all(shops.map((shop) => shop.close()));
  await platform.stop();
}
