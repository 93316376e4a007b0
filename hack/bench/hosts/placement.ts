import { enrol } from '../../lab/fleet.ts';
import type { Lab } from '../../lab/lab.ts';
import { Platform, zoneOfHost } from '../../lab/platform.ts';
import { until } from '../../lab/wait.ts';
import type { Report, ReportFor } from '../scenario.ts';
import { workerNames } from '../stage.ts';

const ZONES = { a: 4, b: 1, c: 1 };
const SIZES = [6, 24];
const NAMESPACE = 'bench-placement';

const clusterOf = (size: number): string => `pool-of-${size}`;

/** Each pool is made at once, on empty hosts. */
async function bootPools({ kubevirt }: Platform, report: Report): Promise<void> {
  for (const size of SIZES) {
    const pool = kubevirt.pool({ namespace: NAMESPACE, cluster: clusterOf(size) });
    const names = workerNames(size);
    await Promise.all(names.map((name) => pool.boot(name)));
    for (const [zone, hosts] of Object.entries(ZONES)) {
      const landed = names.filter((name) => zoneOfHost(pool.hostOf(name) ?? '') === zone);
      report(`of ${size} new VMs, those in zone ${zone}, with ${hosts} of the 6 hosts`, 'count', landed.length);
    }
    await Promise.all(names.map((name) => pool.vms.delete(name)));
    const isGone = (name: string): boolean => !pool.machine(name).vm && pool.machine(name).allPods.length === 0;
    await until(() => names.every(isGone), { timeout: 90_000, what: 'the VMs to go' });
  }
}

/** Where kube-scheduler puts a new Cluster's VMs on uneven zones, with the Pod webhook and without. */
export async function measurePlacement(lab: Lab, rounds: number, reportFor: ReportFor): Promise<void> {
  const platform = await Platform.start(lab, { zones: ZONES });
  await lab.infra.api.namespaces.create({ metadata: { name: NAMESPACE } });
  for (const size of SIZES) await enrol(lab.infra.api, { namespace: NAMESPACE, name: clusterOf(size) });
  for (let round = 0; round < rounds; round++) await bootPools(platform, reportFor('without'));
  await platform.protect();
  for (let round = 0; round < rounds; round++) await bootPools(platform, reportFor('kubevirt-ccm'));
  await platform.stop();
}
