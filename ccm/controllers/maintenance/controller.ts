import { EMPTY, merge, Subject, type Observable } from 'rxjs';
import { basedOn } from '../../../informers/cache/freshness.ts';
import { isFilled, type Changed } from '../../../informers/cache/view.ts';
import { Writer } from '../../../informers/cache/writer.ts';
import { withoutStale } from '../../../providers/instances.ts';
import type { Notice } from '../../../providers/terms.ts';
import type { Controller, ReconcileContext } from '../../runtime/controller.ts';
import { AWAITING_FRESH_CACHES, done, waitingFor, type Outcome } from '../../runtime/outcome.ts';
import { tenantNodes, type Nodes } from '../../state/nodes.ts';
import { MAINTENANCE_CONDITION, type TenantNode } from '../../state/tenant-node.ts';
import type { ControllerContext } from '../descriptor.ts';
import { protects } from '../host-drain/hold.ts';
import { tenantHolds, type Holds } from '../host-drain/holds.ts';
import { Drain, EVICTION_RETRY } from './drain.ts';
import { planMaintenance, type Condition, type MaintenancePlan } from './plan.ts';
import { isMarked, nextEpisode, type Episode, type MaintenancePolicy } from './trigger.ts';

/** Nothing here watches a VM's spec, so a refusal to restart it is checked again now and then. */
const REFUSAL_RECHECK = 60_000;

/** Shows host maintenance on Nodes, for one term as leader. With `action: none` it still undoes what it once did. */
export class MaintenanceController implements Controller {
  readonly wakeUps: Observable<Changed>;
  private readonly nodes: Nodes;
  private readonly policy: MaintenancePolicy;
  private readonly writer: Writer<TenantNode>;
  private readonly holds?: Holds;
  private readonly startedAt: number;
  private readonly drains = new Map<string, Drain>();
  private readonly episodes = new Map<string, Episode>();
  private readonly progressed = new Subject<Changed>();

  constructor(private readonly context: ControllerContext) {
    this.startedAt = context.clock.now();
    this.nodes = context.use(tenantNodes);
    this.policy = context.settings.config.maintenance;
    this.holds = protects(context.settings) ? context.use(tenantHolds) : undefined;
    this.wakeUps = merge(this.nodes.wakeUps, this.progressed, this.holds?.wakeUps ?? EMPTY);
    this.writer = new Writer(this.nodes.cache, context.client);
  }

  keys(): string[] {
    return this.nodes.cache.keys();
  }

  concerns(name: string): boolean {
    if (this.policy.action !== 'none' || this.holds?.turnOf(name)) return true;
    const node = this.nodes.get(name);
    return (node !== undefined && isMarked(node)) || this.episodes.has(name);
  }

  async reconcile(name: string, ctx: ReconcileContext): Promise<Outcome> {
    const progress = await this.nodes.inTurn(name, () => this.mark(name, ctx));
    const { stallsAt, stalled } = this.episodes.get(name) ?? {};
    if (stallsAt !== undefined && !stalled) return waitingFor('a migration', stallsAt - this.context.cloud.time());
    if (progress?.reason !== 'Drained') return this.drains.has(name) ? waitingFor('Pods', EVICTION_RETRY) : done();
    // A turn has a Node drained under any action.
    return this.policy.action === 'drain' && this.policy.deleteVMIAfterDrain ? this.restart(name, ctx) : done();
  }

  /** Brings the Node's taint, cordon and condition up to date, and returns the condition if it was just established. */
  private async mark(name: string, ctx: ReconcileContext): Promise<Condition | undefined> {
    let node = this.nodes.get(name);
    const plan = this.plan(name, node);
    if (plan?.condition !== 'drain') {
      this.drains.get(name)?.stop();
      this.drains.delete(name);
      ctx.clearWarnings();
    }
    if (!node || !plan) return undefined;
    // The cordon comes first, so that no evicted Pod's successor lands here.
    if (plan.patch) node = await this.writer.patch(node, plan.patch, ctx.signal);

    const condition = plan.condition === 'drain' ? (this.drainOf(name).advance() ?? 'keep') : plan.condition;
    if (condition === 'keep') return undefined;
    const wanted =
      condition === 'none' ? undefined : { ...condition, message: condition.message + (plan.advice ?? '') };
    await this.setCondition(node, wanted, ctx);
    return wanted;
  }

  private plan(name: string, node: TenantNode | undefined): MaintenancePlan | undefined {
    const lookup = node && withoutStale(this.nodes.instances.lookup(node));
    // Reckoned each time, since the infra cluster may not have told its time yet when the term began.
    const now = this.context.cloud.time();
    const termBegan = now - (this.context.clock.now() - this.startedAt);
    const episode = node && lookup && nextEpisode(node, lookup, this.episodes.get(name), { termBegan, now });
    if (episode) this.episodes.set(name, episode);
    else this.episodes.delete(name);
    // A turn that is not known is not over.
    if (this.holds && !isFilled(this.context.cloud.vms.vms)) return undefined;
    const { holds } = this;
    const held = { turn: holds?.turnOf(name), queued: holds?.isQueued(name), wasOpen: holds?.wasOpen(name) };
    return node && lookup && planMaintenance(node, lookup, this.policy, { ...episode, ...held });
  }

  private drainOf(name: string): Drain {
    const drain = this.drains.get(name) ?? new Drain(name, this.context, () => this.progressed.next([name]));
    this.drains.set(name, drain);
    return drain;
  }

  private async setCondition(node: TenantNode, wanted: Condition | undefined, ctx: ReconcileContext): Promise<void> {
    const before = node.maintenance;
    if (before?.reason === wanted?.reason && before?.message === wanted?.message) return;
    const now = new Date(this.context.api.serverTime()).toISOString();
    const fields = wanted
      ? { status: 'True', ...wanted, lastHeartbeatTime: now, ...(!before && { lastTransitionTime: now }) }
      : { $patch: 'delete' };
    // A strategic patch merges conditions by type, and so leaves the kubelet's alone.
    const conditions = [{ type: MAINTENANCE_CONDITION, ...fields }];
    const options = { status: true, strategic: true, meaning: wanted ?? 'none' };
    await this.writer.patch(node, { status: { conditions } }, ctx.signal, options);

    const tell = (type: 'normal' | 'warning', notice: Notice): void =>
      ctx.report({ [type]: { subject: node, ...notice } });
    if (!wanted) {
      tell('normal', { reason: 'HostMaintenanceEnded', message: 'The Node is no longer in host maintenance.' });
      return;
    }
    const { reason, message } = wanted;
    const isOutcome = reason === 'Drained' || reason === 'DrainBlocked';
    if (!before || !isOutcome) tell('warning', { reason: 'HostMaintenance', message: `${reason}: ${message}` });
    if (isOutcome) tell(reason === 'Drained' ? 'normal' : 'warning', wanted);
  }

  private async restart(name: string, ctx: ReconcileContext): Promise<Outcome> {
    const { nodes } = this;
    const [node, drained] = [nodes.current(name), this.drains.get(name)?.drained()];
    const lookup = node && nodes.instances.lookup(node);
    if (!node || !drained || lookup?.state !== 'found') return AWAITING_FRESH_CACHES;
    // A leftover Node that names the same VMI is empty from the start, and must not speak for the real one.
    const other = nodes.sharing(lookup.instance).find(({ maintenance }) => maintenance?.reason !== 'Drained');
    const { done: deleted, refusal } = other
      ? { done: false, refusal: `the Node ${other.name} names it too, and is not drained` }
      : await nodes.instances.restartElsewhere(lookup.instance, basedOn([node, drained], {}), ctx.signal);
    ctx.warn(node, refusal ? [{ reason: 'VMIKept', message: `The VMI is not deleted: ${refusal}.` }] : []);
    const message = 'The VMI was deleted, to start on another host.';
    if (deleted) ctx.report({ normal: { subject: node, reason: 'VMIDeleted', message } });
    return refusal ? waitingFor(refusal, REFUSAL_RECHECK) : done();
  }
}
