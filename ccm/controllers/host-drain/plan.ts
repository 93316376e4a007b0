import { keyOf } from '../../../informers/cache/store.ts';
import { isFresh } from '../../../informers/cache/view.ts';
import type { CapiMachine } from '../../../providers/cluster-api.ts';
import type { ClusterVm, ClusterVms } from '../../../providers/kubevirt/cluster-vms.ts';
import type { StoredHost } from '../../../providers/kubevirt/instances/hosts.ts';
import type { Vmi } from '../../../providers/kubevirt/instances/vmi.ts';
import { isOver } from '../../../providers/kubevirt/migration.ts';
import type { Labels } from '../../../providers/terms.ts';
import { allowsEviction } from '../../scheduling/disruption-budget.ts';
import { CannotTell, Effort } from '../../scheduling/effort.ts';
import { endlessDrain } from '../../scheduling/endless-drain.ts';
import { ZONE } from '../../scheduling/topology.ts';
import { listed } from '../../scheduling/wording.ts';
import type { ServedCluster } from '../../state/served-cluster.ts';
import type { TenantNode } from '../../state/tenant-node.ts';
import type { Ties } from '../../state/ties.ts';
import { mustLeave } from '../maintenance/pods.ts';
import { confinementsOf, inItsZone, selectorOf, type Confinement } from '../placement/confinement.ts';
import { candidatesFor, isOpen } from '../placement/hosts.ts';
import { fateOf, isDown, staysDrained, type Held, type Wait } from './hold.ts';

/** What one replica knows of a tenant whose VM is evicted. */
export interface Situation {
  cluster: Pick<ServedCluster, 'settings' | 'vms'>;
  ties: Ties | undefined;
  /** The cluster's holds that have not ended. */
  holds: readonly Held[];
}

export interface HoldPlan extends Wait {
  /** Where to migrate it, if one of these is open. */
  migrate?: { open: StoredHost[]; selector: Labels };
}

export const READY: HoldPlan = { reason: 'Ready', detail: 'the next request, which will be admitted' };

const unreadable = (cause: string): Wait => ({
  reason: 'TenantUnreadable',
  detail: `the tenant, which cannot be read (${cause})`,
  futile: true,
});

/** The open hosts that it could go to and that are not known to be full, or the wait for one. */
function roomFor(vmi: Vmi, confinement: Confinement, vms: ClusterVms): { open: StoredHost[]; wait: Wait } {
  const candidates = candidatesFor(vmi, confinement.hosts);
  const zone = selectorOf(confinement)[ZONE[0]];
  const where = `${zone === undefined ? 'on a host that fits' : `in zone ${zone}`}, since ${confinement.why}`;
  const wait =
    candidates.length > 0
      ? { reason: 'NoRoom', detail: `room ${where}` }
      : { reason: 'Impossible', detail: `room ${where}, but no other host could ever qualify`, futile: true };
  return { open: candidates.filter((host) => isOpen(host) && !vms.isFull(host, vmi)), wait };
}

function toMigrate(vm: ClusterVm, vmi: Vmi, confinement: Confinement, vms: ClusterVms): HoldPlan {
  const active = vms.migrationsOf(vm.name).find((each) => !isOver(each));
  const target = active && vms.targetOf(active)?.host;
  if (target) return { reason: 'Migrating', detail: `its migration to ${target}, since ${confinement.why}` };
  const { open, wait } = roomFor(vmi, confinement, vms);
  // Only the scheduler can say that an open host has no room, and it has not been asked yet.
  if (!vm.hold && open.length > 0) return { reason: 'Migrating', detail: `a migration, which needs ${wait.detail}` };
  return { ...wait, migrate: active ? undefined : { open, selector: selectorOf(confinement) } };
}

/** Another control-plane VM that should run and does not, is being deleted, or has yet to be made for its Machine. */
function controlPlaneDown(vm: ClusterVm, { cluster, holds }: Situation, ties: Ties): string | undefined {
  const isUp = (other: ClusterVm): boolean =>
    other.vmi?.power === 'running' &&
    !other.vmi.deleting &&
    !other.vmi.unready &&
    !other.vm?.deleting &&
    // One that has no Node has not joined yet. One whose Node has opted out still counts.
    (ties.nodeOf(other) ?? ties.nodes.cache.get(other.name))?.ready === true &&
    !holds.some((held) => held.name === other.name && isDown(held, cluster.settings.config.hostDrain));
  const peers = cluster.vms.all().filter((other) => other.name !== vm.name && (other.vmi ?? other.vm)?.controlPlane);
  const down = peers.find((other) => !isUp(other));
  if (down || !cluster.vms.machineOf(vm.name)) return down?.name;
  const isMissing = ({ controlPlane, infrastructure, deleting }: CapiMachine): boolean =>
    controlPlane && infrastructure !== vm.name && (deleting || !cluster.vms.get(infrastructure));
  return cluster.vms.machines.values().find(isMissing)?.infrastructure;
}

/** What keeps the Node from being empty, by the Pod and its budget where that can be told. */
function drainWait(node: TenantNode, { workloads: state }: Ties): Wait {
  const draining = { reason: 'Draining', detail: `its Node ${node.name} to be drained` };
  if (!state.has('pods')) return draining;
  const snapshot = state.snapshot(new Effort());
  const wait = snapshot.layout.effort.judge((): Wait => {
    const pods = snapshot.workloads.podsOn(node.name).filter(mustLeave);
    for (const pod of pods.filter(({ terminating }) => !terminating)) {
      const budget = snapshot.workloads.budgetsOf(pod).find((each) => !allowsEviction(each, pod, 0));
      const detail = `Pod ${keyOf(pod)}, whose disruption budget ${budget?.name ?? ''} allows no eviction`;
      if (budget) return { reason: 'DisruptionBudget', detail };
    }
    return pods[0] ? { ...draining, detail: `Pod ${keyOf(pods[0])} to leave its Node ${node.name}` } : draining;
  });
  const endless = endlessDrain(snapshot, node.name);
  if (endless) return { reason: 'Impossible', detail: `a drain that cannot end: ${endless.why}`, futile: true };
  return wait instanceof CannotTell ? draining : wait;
}

function toStop(vm: ClusterVm, node: TenantNode, situation: Situation, ties: Ties): Wait {
  const config = situation.cluster.settings.config.hostDrain;
  const peer = vm.vmi?.controlPlane ? controlPlaneDown(vm, situation, ties) : undefined;
  if (peer) return { reason: 'ControlPlaneDown', detail: `the control-plane VM ${peer}, which is down` };
  const hasTurn = vm.hold?.turn === true;
  // One that is down needs no turn, but a platform may cordon its Node for good unless our cordon is there first.
  if (!node.ready && !hasTurn && vm.vmi?.evictionStrategy !== 'External') return READY;
  const down = situation.holds.filter((other) => other.name !== vm.name && isDown(other, config));
  if (!hasTurn && down.length >= config.maxUnavailable) {
    return { reason: 'Turn', detail: `VM ${listed(down.map(({ name }) => name))}, whose turn it is` };
  }
  // Pods cannot leave a Node that has gone silent, and there is nothing left to protect on it.
  const drained = hasTurn && (!node.ready || (node.unschedulable && node.maintenance?.reason === 'Drained'));
  return { ...(drained ? READY : drainWait(node, ties)), turn: true };
}

/** What the eviction of a running VM has to wait for; nothing if it is not to be held at all. */
export function planHold(vm: ClusterVm, vmi: Vmi, situation: Situation): HoldPlan | undefined {
  const { cluster, ties } = situation;
  const fate = fateOf(vmi, cluster.settings.config.hostDrain.external);
  const node = ties?.nodeOf(vm);
  const nodes = ties?.nodes.cache;
  if (fate === 'blocks' || (!node && nodes && isFresh(nodes))) return undefined;
  const { tie, all, unknown } = confinementsOf(vm, cluster, ties);
  const blind = (plan: HoldPlan): HoldPlan => (unknown === undefined ? plan : { ...plan, ...unreadable(unknown) });
  if (fate === 'migrates') {
    const confinement = all ?? (unknown === undefined ? undefined : inItsZone(vm, cluster.vms));
    return confinement && blind(toMigrate(vm, vmi, confinement, cluster.vms));
  }
  if (!ties || !node || nodes?.freshness.state !== 'fresh') {
    // Its Node stays as it is meanwhile, and so its turn must too.
    const turn = vm.hold?.turn;
    if (vm.hold && staysDrained(vm.hold, vmi)) return { ...READY, turn };
    const cause = nodes?.freshness.state !== 'fresh' && nodes?.freshness.cause;
    return { ...unreadable(cause || 'it is not connected'), turn };
  }
  const confinement = tie ?? (unknown === undefined ? undefined : inItsZone(vm, cluster.vms));
  const room = confinement && roomFor(vmi, confinement, cluster.vms);
  if (room?.open.length !== 0) return toStop(vm, node, situation, ties);
  // It must be let go in the end, so its Node is drained meanwhile.
  const stop = room.wait.futile || unknown !== undefined ? toStop(vm, node, situation, ties) : undefined;
  return blind({ ...room.wait, turn: stop?.turn });
}
