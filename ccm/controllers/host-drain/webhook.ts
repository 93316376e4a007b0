import { hasCode, isRefusal, messageOf } from '../../../informers/api/errors.ts';
import type { Log } from '../../../informers/log.ts';
import type { ClusterVm } from '../../../providers/kubevirt/cluster-vms.ts';
import type { Vmi } from '../../../providers/kubevirt/instances/vmi.ts';
import { isSameRecord, LEAVE_ANNOTATION, type Hold } from '../../../providers/kubevirt/vm-records.ts';
import type { Recorder } from '../../runtime/recorder.ts';
import type { ServedCluster } from '../../state/served-cluster.ts';
import { isCordoned } from '../placement/hosts.ts';
import { deadlineOf, fateOf, FUTILE, isStillThere, overdueTurn, staysDrained, waitingHold, type Wait } from './hold.ts';
import { liveHolds } from './holds.ts';
import { overdueInWords, refusalFor, TO_THE_TENANT, waitInWords } from './notices.ts';
import { planHold } from './plan.ts';

/** How often a request that changes nothing else is recorded, to show that the drain goes on. */
const ASKED_EVERY = 60_000;
/** A leader takes a new hold up within moments. */
const LEADER_ANSWERS_IN = 30_000;
const MOST_TRIES = 3;

const NO_LEADER: Wait = { reason: 'NoLeader', detail: 'a replica to lead the tenant, which none does', futile: true };

/** The answer to an eviction, and the record to write before giving it. */
export interface EvictionPlan {
  /** Absent if it is admitted. */
  refusal?: string;
  hold?: Hold;
  /** Why it is let go against the tenant's needs. */
  forced?: string;
}

function newHold(vm: ClusterVm, host: string, vmi: Vmi, cluster: ServedCluster): Hold {
  const { settings, vms, tenant } = cluster;
  const [now, node, stored] = [cluster.time(), tenant?.ties?.nodeOf(vm), vms.hostOf(vm)];
  return {
    ...{ vmi: vmi.uid, host, cordoned: !stored || isCordoned(stored), peers: vms.vmis.by('host', host).length },
    ...{
      node: node?.name,
      bootID: node?.bootID,
      since: now,
      until: now + settings.config.hostDrain.maxWait,
      askedAt: now,
      reason: '',
      detail: '',
    },
  };
}

/** The leader says what a hold waits for. Other replicas say only that there is no leader, or that none can see. */
function followed(hold: Hold, plan: Wait, cluster: ServedCluster): Hold {
  const now = cluster.time();
  const unanswered = !FUTILE.includes(hold.reason) && now - (hold.futileSince ?? now) > LEADER_ANSWERS_IN;
  const leaderless = cluster.tenant?.leader !== 'ours' || unanswered;
  const starting = cluster.connecting === true || cluster.tenant?.ties?.workloads.starting === true;
  if (!leaderless || starting || hold.reason === 'Ready') return hold;
  return waitingHold(hold, { ...(plan.reason === 'TenantUnreadable' ? plan : NO_LEADER), turn: hold.turn }, now);
}

/** The leader found it ready, and it is so no longer. */
const isOutdated = (hold: Hold, vmi: Vmi, plan: Wait): boolean =>
  hold.reason === 'Ready' &&
  plan.reason !== 'Ready' &&
  !(staysDrained(hold, vmi) && plan.reason === 'TenantUnreadable');

/** What the eviction of a VM's running launcher Pod gets. */
function planEviction(vm: ClusterVm, cluster: ServedCluster): EvictionPlan {
  const { settings, vms, tenant } = cluster;
  const [config, now, { vmi }] = [settings.config.hostDrain, cluster.time(), vm];
  if (!vmi?.host || vmi.power !== 'running' || vmi.deleting || vm.vm?.deleting || tenant?.leader === 'other') return {};
  const { host } = vmi;
  const holds = liveHolds(vms, tenant?.ties, now);
  const known = holds.find((held) => held.name === vm.name && isStillThere(held))?.hold;
  const asked = (hold: Hold): Hold => (now - hold.askedAt < ASKED_EVERY ? hold : { ...hold, askedAt: now });
  if (known?.releasedAt !== undefined) return { hold: asked(known) };
  const plan = planHold({ ...vm, hold: known }, vmi, { cluster, ties: tenant?.ties, holds });
  if (!plan) return {};

  // It gets no turn, and counts as futile, until the leader has taken it up.
  const first = { ...plan, futile: true, turn: known?.turn };
  const current =
    known && !isOutdated(known, vmi, plan) ? known : waitingHold(known ?? newHold(vm, host, vmi, cluster), first, now);
  const hold = followed(asked(current), plan, cluster);
  const released = { ...hold, releasedAt: now };
  const stops = fateOf(vmi, config.external) === 'stops';
  const node = tenant?.ties?.nodeOf(vm);
  // Its platform may cordon the Node for good. A turn has that undone when the guest is back.
  const wasOpen = stops && vmi.evictionStrategy === 'External' && node?.unschedulable === false;
  const forced = { ...released, forced: true, ...(wasOpen && { node: node.name, turn: true, wasOpen }) };
  if (vmi.leave === host) return { hold: forced, forced: `${LEAVE_ANNOTATION} lets it go` };
  if (stops && !hold.cordoned) {
    const why = `its Node is drained only for a host that is cordoned, so run kubectl cordon ${host} first.`;
    return { refusal: refusalFor(vm, host, why, cluster) };
  }
  // One that was down already takes no turn.
  if (hold.reason === 'Ready') return hold.turn ? { hold: released } : {};
  if (!hold.cordoned || now < deadlineOf(hold)) {
    return { hold, refusal: refusalFor(vm, host, waitInWords(hold), cluster) };
  }
  const held = { ...vm, hold };
  const turn = stops
    ? overdueTurn(held, [held, ...holds.filter(({ name }) => name !== vm.name)], config, now)
    : undefined;
  if (turn?.after && now < turn.at)
    return { hold, refusal: refusalFor(vm, host, overdueInWords(turn.after, turn.at), cluster) };
  return { hold: forced, forced: 'the deadline has passed' };
}

export interface EvictionRequest {
  vm: string;
  dryRun: boolean;
  /** For Events on the infra cluster. */
  recorder: Recorder;
  log: Log;
  signal: AbortSignal;
}

function announce(
  vm: ClusterVm,
  { hold, refusal, forced }: EvictionPlan,
  cluster: ServedCluster,
  recorder: Recorder,
): void {
  const { tenant, vms } = cluster;
  const node = tenant?.ties?.nodeOf(vm);
  const kind = { apiVersion: 'kubevirt.io/v1', kind: 'VirtualMachineInstance' };
  const subject = { ...kind, namespace: vms.namespace, name: vm.name, uid: vm.vmi?.uid ?? '' };
  if (forced) {
    const message = `The eviction is admitted, since ${forced}. It was waiting for ${hold?.detail ?? ''}.`;
    recorder.warning(subject, { reason: 'EvictionForced', message });
    if (node) tenant?.report({ warning: { subject: node, ...TO_THE_TENANT.forced } });
  } else if (refusal && hold?.since !== vm.hold?.since) {
    recorder.normal(subject, { reason: 'EvictionHeld', message: refusal });
    if (node) tenant?.report({ normal: { subject: node, ...TO_THE_TENANT.held } });
  }
}

/** Resolves with the refusal, or with nothing to admit the eviction. */
export async function reviewEviction(request: EvictionRequest, cluster: ServedCluster): Promise<string | undefined> {
  const { vm: name, dryRun, recorder, log, signal } = request;
  for (let tries = 1; ; tries++) {
    const vm = cluster.vms.get(name);
    const plan = vm ? planEviction(vm, cluster) : {};
    if (!vm || dryRun || !plan.hold || isSameRecord(plan.hold, vm.hold)) return plan.refusal;
    try {
      await cluster.vms.record(vm, { hold: plan.hold }, signal);
    } catch (error) {
      if (hasCode(error, 409) && tries < MOST_TRIES) continue;
      log.warn('Cannot record the hold of an eviction', { vm: name, cause: messageOf(error) });
      // With no record there would be no deadline either, and the operator's word must always count.
      if (isRefusal(error) || vm.vmi?.leave === plan.hold.host) return undefined;
      return plan.refusal ?? refusalFor(vm, plan.hold.host, 'its leave could not be recorded yet.', cluster);
    }
    announce(vm, plan, cluster, recorder);
    return plan.refusal;
  }
}
