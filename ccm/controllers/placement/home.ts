import { isFresh } from '../../../informers/cache/view.ts';
import { vmHosts } from '../../../providers/instances.ts';
import type { ClusterVm, ClusterVms } from '../../../providers/kubevirt/cluster-vms.ts';
import type { StoredHost } from '../../../providers/kubevirt/instances/hosts.ts';
import { hasEnded } from '../../../providers/kubevirt/launcher-pod.ts';
import { CannotTell } from '../../scheduling/effort.ts';
import { ZONE, zoneOf } from '../../scheduling/topology.ts';
import type { Stranding } from '../../state/stranding.ts';
import type { Ties } from '../../state/ties.ts';
import { candidatesFor } from './hosts.ts';

// Which zone a VM belongs in, and whether it can go back there.

/** `maybe`: it is too early to say, or not all can be read. */
export type ZoneNeed = 'yes' | 'maybe' | 'no';

/** Whether the tenant needs this VM in a zone that it has left. */
export function needOf(vm: ClusterVm, zone: string, ties: Ties, stranding: Stranding): ZoneNeed {
  const node = ties.nodeOf(vm);
  if (!isFresh(ties.nodes.cache)) return 'maybe';
  // While its Node still has that zone, nothing there shows as stranded.
  if (node && ties.nodes.policy.follow && ZONE.some((key) => node.labels[key] === zone)) return 'maybe';
  const need = stranding.needsZone(node?.name ?? vm.name, zone);
  return need === 'yes' || need === 'no' ? need : 'maybe';
}

/** The hosts in a zone that the VM's own rules allow, and on which nothing else would be stranded. */
export function hostsAtHome(vm: ClusterVm, zone: string, vms: ClusterVms, ties: Ties): StoredHost[] {
  const hosts = vmHosts(vms.hosts?.values() ?? [], vm.vmi?.host);
  const tie = ties.of(vm, hosts);
  if (!vm.vmi || tie instanceof CannotTell) return [];
  return candidatesFor(vm.vmi, tie?.hosts ?? hosts).filter((host) => zoneOf(host) === zone);
}

/** Whether the operator sent it where it is: by a migration's selector, or by rules that now keep it from its old zone. */
export function wasAimed({ name, vmi }: ClusterVm, left: string, vms: ClusterVms): boolean {
  if (!vmi) return false;
  const launcher = vms.launchers.by('vmiUID', vmi.uid).find((pod) => pod.host === vmi.host && !hasEnded(pod));
  const migration = vms.migrationsOf(name).find(({ uid }) => uid === launcher?.migrationUID);
  if (migration?.aimed && migration.purpose === undefined) return true;
  const there = vmHosts(vms.hosts?.values() ?? []).filter((host) => zoneOf(host) === left);
  return (
    there.length > 0 &&
    candidatesFor(
      vmi,
      there.map((host) => ({ ...host, taints: [] })),
    ).length === 0
  );
}
