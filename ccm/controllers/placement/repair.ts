import { vmHosts } from '../../../providers/instances.ts';
import type { ClusterVm, ClusterVms } from '../../../providers/kubevirt/cluster-vms.ts';
import { isOver } from '../../../providers/kubevirt/migration.ts';
import { Effort } from '../../scheduling/effort.ts';
import { groupBy } from '../../scheduling/groups.ts';
import { nameOfStranded, strandedPod, strandedVolume, type StrandedWork } from '../../scheduling/stranded.ts';
import { zoneOf } from '../../scheduling/topology.ts';
import { inOrder, listed } from '../../scheduling/wording.ts';
import { placeOn } from '../../state/moving.ts';
import type { Stranding } from '../../state/stranding.ts';
import type { Ties } from '../../state/ties.ts';
import { failureDomainOf } from './confinement.ts';
import { hostsAtHome } from './home.ts';
import { isOpen } from './hosts.ts';

/** A migration that would bring a VM to a zone that needs it. */
export interface Repair {
  vm: string;
  from: string | null;
  to: string;
  /** What it would cure. */
  why: string;
  /** Why it cannot be made. */
  obstacle: string | null;
}

const nodesOf = (found: StrandedWork): (string | undefined)[] =>
  'pod' in found ? [found.node?.name] : found.users.map(({ node }) => node.name);
const homeOf = ({ placement, vm }: ClusterVm): string | undefined => placement?.zone ?? vm?.keptZone?.recorded;

function obstacleTo(vm: ClusterVm, zone: string, vms: ClusterVms, ties: Ties): string | null {
  if (!vm.vmi?.migratable) return 'it cannot live-migrate; restart it while only hosts there are open';
  if (vms.migrationsOf(vm.name).some((each) => !isOver(each))) return 'it is migrating already';
  const domain = failureDomainOf(vm.name, vms);
  // It would only be brought back.
  if (domain !== undefined && domain !== zone) return `its Machine's failure domain is ${domain}`;
  const hosts = hostsAtHome(vm, zone, vms, ties);
  if (hosts.some(isOpen)) return null;
  return hosts.length > 0 ? 'no host there is open' : 'no host there fits it without stranding something else';
}

/**
 * As few migrations as cure what is stranded. A VM that is recorded to have left the zone is chosen first, then one whose
 * Node has the stranded work, and then any.
 */
export function planRepairs(vms: ClusterVms, ties: Ties, stranding: Stranding): Repair[] {
  const snapshot = ties.workloads.snapshot(new Effort());
  const byZone = groupBy(vmHosts(vms.hosts?.values() ?? []), zoneOf);
  let [left, { layout }] = [[...stranding.findings.values()], snapshot];
  const moves = vms.all().flatMap((vm) => {
    const [node, host, { vmi }] = [ties.nodeOf(vm), vms.hostOf(vm), vm];
    if (!node || !host || vmi?.power !== 'running') return [];
    const suffers = left.some((found) => nodesOf(found).includes(node.name));
    return [...byZone].flatMap(([zone, [there]]) => {
      if (!there || zone === zoneOf(host)) return [];
      const place = placeOn(node, { instance: { ...vmi, host: there.name }, host: there }, ties.workloads.policy);
      return { vm, zone, from: zoneOf(host) ?? null, place, rank: homeOf(vm) === zone ? 0 : suffers ? 1 : 2 };
    });
  });
  const repairs = new Map<string, Repair>();
  for (const { vm, zone, from, place, rank } of moves.sort(
    (a, b) => a.rank - b.rank || inOrder(a.vm.name, b.vm.name),
  )) {
    if (repairs.has(vm.name)) continue;
    const after = { ...snapshot, layout: layout.with(new Map([[place.name, place]])) };
    const cured = left.filter(
      (found) =>
        !layout.effort.judge(() =>
          'pod' in found ? strandedPod(found.pod, after) : strandedVolume(found.volume, after),
        ),
    );
    const isDomain = rank === 0 && failureDomainOf(vm.name, vms) === zone;
    if (cured.length === 0 && !isDomain) continue;
    const obstacle = obstacleTo(vm, zone, vms, ties);
    if (obstacle && rank === 2) continue;
    repairs.set(vm.name, {
      vm: vm.name,
      from,
      to: zone,
      why: listed(cured.map(nameOfStranded)) || 'its failure domain',
      obstacle,
    });
    if (!obstacle) [left, layout] = [left.filter((found) => !cured.includes(found)), after.layout];
  }
  return [...repairs.values()];
}
