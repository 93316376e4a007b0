import type { Cluster } from '../lab/cluster.ts';
import type { Dice } from './dice.ts';
import type { Workload } from './parts.ts';

/**
 * Backs up a cluster's etcd, lets the controllers act on some changes, and goes back to the backup. The clusters must
 * have settled, so that only those changes are lost. `fault` comes just before, since a restore can also go unseen.
 */
export async function restore(
  cluster: Cluster,
  workloads: readonly Workload[],
  fault: () => string,
  dice: Dice,
): Promise<string> {
  const backup = await cluster.etcd.backUp();
  // The fewer, the sooner the restored cluster's versions overtake those that the caches hold.
  await cluster.etcd.advance(dice.choose([1, 100, 1000]));
  for (const workload of workloads) await workload.changeBeforeRestore?.(cluster);
  const before = fault();
  await cluster.restore(backup);
  return `${before}; then the ${cluster.name} etcd is restored from a backup`;
}
