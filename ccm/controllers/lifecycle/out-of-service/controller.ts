import type { Observable } from 'rxjs';
import type { Changed } from '../../../../informers/cache/view.ts';
import { Writer } from '../../../../informers/cache/writer.ts';
import type { HostDoubt } from '../../../../providers/kubevirt/downtime/downtimes.ts';
import type { Controller, ReconcileContext } from '../../../runtime/controller.ts';
import { AWAITING_FRESH_CACHES, done, waitingFor, type Outcome } from '../../../runtime/outcome.ts';
import { needed } from '../../../state/context.ts';
import { tenantNodes, type Nodes } from '../../../state/nodes.ts';
import { OUT_OF_SERVICE_TAINT, type TenantNode } from '../../../state/tenant-node.ts';
import { counter, gauge, type SetGauge } from '../../../telemetry/meter.ts';
import type { ControllerContext } from '../../descriptor.ts';
import { planOutOfService, type Hold, type OutOfServicePlan } from './plan.ts';
import { hasRecord, LAST_HOST_RECORD, LEFT_BEHIND_RECORD, liftPatch, ownTaint, taintPatch } from './taint.ts';
import { heedsTaint, TOO_OLD } from './version.ts';

export const OUT_OF_SERVICE_METRICS = {
  taints: counter('kubevirt_ccm_out_of_service_taints_total', 'Nodes tainted as out of service.'),
  held: gauge('kubevirt_ccm_out_of_service_held', 'NotReady Nodes whose VM looks down, but is not known to be.'),
};

/** A change to a VM's status wakes nothing, yet voids the record on its Node. Looking again costs no request. */
const RECHECK = 1000;
/** Hosts are not watched for this, so a silent one is read again; sooner, if the delay itself is shorter. */
const HOST_RECHECK = 15_000;
/** A role is not mended sooner than this. */
const RIGHT_RECHECK = 60_000;
/** Someone who keeps removing our taint is not answered sooner than this. */
const RETAINT = 60_000;

/** These name no host: the tenant reads them. */
const DOUBTS: Record<Hold, string> = {
  'kubelet-reports': 'its kubelet still reports, so a guest is running',
  unlabelled: "it is not labelled with the cluster's name, as --cluster-name or a fleet's Cluster gives it",
  'host-unknown': 'its last host is not known. If the guest is surely off, set the taint by hand',
  'host-silent':
    "a host that it ran on may only be cut off, with the guest still running. If that host is off, the infra cluster's operator must mark it as out of service",
  'launcher-runs': 'a launcher Pod of the VM has not ended, so a guest may be running',
  'host-unreadable':
    "the controller may not read its last host. The infra cluster's operator must grant it get on nodes there",
};

const HOST_LINES: Record<HostDoubt['doubt'], string> = {
  'host-silent': "A stopped VM's last host is silent",
  'launcher-runs': "A stopped VM's launcher Pod has not ended",
  'host-unreadable': "No permission to read a stopped VM's last host",
};

/** Marks the Nodes of VMs that are surely down as out of service, so that Kubernetes frees their Pods and volumes. */
export class OutOfServiceController implements Controller {
  readonly wakeUps: Observable<Changed>;
  private readonly nodes: Nodes;
  private readonly writer: Writer<TenantNode>;
  private readonly after: number;
  private readonly held = new Set<string>();
  /** Why each Node's last host did not vouch for it, and when to read that host again. */
  private readonly hostDoubts = new Map<string, { doubt: Hold; until: number }>();
  /** When we set each taint that we have not lifted. */
  private readonly taintedAt = new Map<string, number>();

  constructor(private readonly context: ControllerContext) {
    this.nodes = context.use(tenantNodes);
    this.wakeUps = this.nodes.wakeUps;
    this.writer = new Writer(this.nodes.cache, context.client);
    this.after = context.settings.config.lifecycle.outOfServiceAfter;
  }

  keys(): string[] {
    return this.nodes.cache.keys();
  }

  concerns(name: string): boolean {
    const node = this.nodes.cache.get(name);
    if (this.held.has(name) || this.taintedAt.has(name)) return true;
    if (!node) return false;
    return (
      hasRecord(node) || LEFT_BEHIND_RECORD in node.annotations || (this.after > 0 && this.plan(node).kind !== 'none')
    );
  }

  measure(set: SetGauge): void {
    if (this.after > 0) set(OUT_OF_SERVICE_METRICS.held, this.held.size);
  }

  reconcile(name: string, ctx: ReconcileContext): Promise<Outcome> {
    // The live reads are part of the turn, so that no other write comes between them and the taint.
    return this.nodes.inTurn(name, () => this.act(name, ctx));
  }

  private plan(node: TenantNode): OutOfServicePlan {
    const { cloud } = this.context;
    const { providerID = '', annotations } = node;
    const managed = this.nodes.isManaged(node);
    const downtimes = managed && this.after > 0 ? cloud.downtimes : undefined;
    return planOutOfService(node, {
      after: this.after,
      now: cloud.time(),
      downtime: downtimes?.of(providerID, annotations[LAST_HOST_RECORD]) ?? { state: 'unknown' },
      leftBehind: downtimes?.leftBehindRecord(providerID, annotations[LEFT_BEHIND_RECORD]),
      managed,
      lookup: this.nodes.instances.lookup(node),
    });
  }

  private async act(name: string, ctx: ReconcileContext): Promise<Outcome> {
    const nodes = this.nodes.cache.fresh();
    if (!nodes) return AWAITING_FRESH_CACHES;
    const node = nodes.get(name);
    const plan = node && !node.tooLarge ? this.plan(node) : undefined;
    if (node && plan?.kind === 'taint') return this.taint(node, ctx);
    if (node && plan?.kind === 'hold') {
      return this.hold(node, plan.doubt, ctx, plan.doubt === 'kubelet-reports' ? RECHECK : undefined);
    }
    if (node && plan?.kind === 'record') {
      await this.writer.patch(node, { metadata: { annotations: plan.annotations } }, ctx.signal);
      return done();
    }
    this.release(name, ctx);
    if (!node || node.ready) this.taintedAt.delete(name);
    if (node && plan?.kind === 'lift') {
      // Each one ends another downtime, so a row of them is no contest.
      await this.writer.patch(node, liftPatch(node), ctx.signal, { meaning: node.annotations });
      if (ownTaint(node)) ctx.report({ log: ['Removed a taint', { node: name, taint: OUT_OF_SERVICE_TAINT }] });
    }
    if (plan?.kind === 'wait') return waitingFor('the VM to have been down for long enough', RECHECK);
    // Nothing wakes the Node when a host is struck off its record.
    return done(node?.annotations[LEFT_BEHIND_RECORD] === undefined ? undefined : HOST_RECHECK);
  }

  private async taint(node: TenantNode, ctx: ReconcileContext): Promise<Outcome> {
    const { api, cloud, clock, log } = this.context;
    const early = (this.taintedAt.get(node.name) ?? -Infinity) + RETAINT - clock.now();
    if (early > 0) return waitingFor('a pause, since our taint was removed', early);
    const last = this.hostDoubts.get(node.name);
    if (last && clock.now() < last.until) return this.hold(node, last.doubt, ctx, RECHECK);
    const downtimes = needed(cloud.downtimes, 'downtimes');
    const verdict = await downtimes.confirm(node.providerID ?? '', this.after, ctx.signal);
    if (verdict.state === 'changed') return waitingFor('the caches to show the VM', RECHECK);
    if (verdict.state === 'doubtful') {
      const { doubt, host } = verdict;
      if (doubt !== last?.doubt) log.warn(HOST_LINES[doubt], { node: node.name, host });
      const pause = doubt === 'host-unreadable' ? RIGHT_RECHECK : Math.min(HOST_RECHECK, this.after);
      this.hostDoubts.set(node.name, { doubt, until: clock.now() + pause });
      return this.hold(node, doubt, ctx, RECHECK);
    }
    // Guarded by the version that was NotReady, so a kubelet that has reported since calls it off.
    await this.writer.patch(node, taintPatch(node, verdict.evidence, cloud.time()), ctx.signal);
    this.release(node.name, ctx);
    this.taintedAt.set(node.name, clock.now());
    const effect = await heedsTaint(api, ctx.signal).then(
      (heeds) => (heeds ? ', and Kubernetes frees its Pods and volumes' : `. ${TOO_OLD}: force-delete its Pods`),
      () => '. From version 1.26, Kubernetes frees its Pods and volumes',
    );
    const message = `The VM is down, so the Node is marked as out of service${effect}.`;
    ctx.report({ count: OUT_OF_SERVICE_METRICS.taints, warning: { subject: node, reason: 'OutOfService', message } });
    return done();
  }

  private hold(node: TenantNode, doubt: Hold, ctx: ReconcileContext, again?: number): Outcome {
    const message = `The VM looks down, but the Node is not marked as out of service, because ${DOUBTS[doubt]}.`;
    this.held.add(node.name);
    ctx.warn(node, [{ reason: 'OutOfServiceHeld', message }]);
    return waitingFor(doubt, again);
  }

  private release(name: string, ctx: ReconcileContext): void {
    this.held.delete(name);
    this.hostDoubts.delete(name);
    ctx.clearWarnings();
  }
}
