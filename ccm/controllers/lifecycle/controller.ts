import type { Observable } from 'rxjs';
import type { Changed } from '../../../informers/cache/view.ts';
import { Writer } from '../../../informers/cache/writer.ts';
import type { Notice } from '../../../providers/terms.ts';
import type { ReconcileContext, Controller } from '../../runtime/controller.ts';
import { AWAITING_FRESH_CACHES, done, waitingFor, type Outcome } from '../../runtime/outcome.ts';
import { counter, gauge, type SetGauge } from '../../telemetry/meter.ts';
import type { ControllerContext } from '../descriptor.ts';
import { tenantNodes, type Nodes } from '../../state/nodes.ts';
import { namespaceCheck, WAIT_REASONS } from '../node/reasons.ts';
import { hasTaint, type TenantNode } from '../../state/tenant-node.ts';
import { planLifecycle, planLifting, SHUTDOWN_TAINT, type LifecyclePlan } from './plan.ts';

export const LIFECYCLE_METRICS = {
  deletions: counter('kubevirt_ccm_node_deletions_total', 'Nodes deleted because their VM is gone.'),
  held: gauge('kubevirt_ccm_node_deletions_held', 'Nodes kept though no VM is found for them.'),
};

/** Nothing wakes a held Node when another gets its VMI, so it is looked at again; that costs no request. */
const RECHECK = 2000;
const MATCH_MEMORY = 500;

/** Taints the Nodes of stopped VMs and deletes those of deleted ones. It lives for one term as leader. */
export class LifecycleController implements Controller {
  readonly wakeUps: Observable<Changed>;
  private readonly nodes: Nodes;
  private readonly writer: Writer<TenantNode>;
  private readonly goneSince = new Map<string, { uid: string; at: number }>();
  private readonly held = new Set<string>();
  /** Nodes for which any of the above may hold something. */
  private readonly unready = new Set<string>();
  private match = { at: -Infinity, any: false };

  constructor(private readonly context: ControllerContext) {
    this.nodes = context.use(tenantNodes);
    this.wakeUps = this.nodes.wakeUps;
    this.writer = new Writer(this.nodes.cache, context.client);
  }

  keys(): string[] {
    return this.nodes.cache.keys();
  }

  concerns(name: string): boolean {
    const node = this.nodes.cache.get(name);
    return !node?.ready || hasTaint(node, SHUTDOWN_TAINT) || this.unready.has(name);
  }

  measure(set: SetGauge): void {
    set(LIFECYCLE_METRICS.held, this.held.size);
  }

  async reconcile(name: string, ctx: ReconcileContext): Promise<Outcome> {
    const node = this.nodes.cache.get(name);
    const plan = this.plan(node);
    if (node?.ready === false) this.unready.add(name);
    else this.unready.delete(name);
    if (plan.kind !== 'delete') this.goneSince.delete(name);
    if (plan.kind === 'hold') this.held.add(name);
    else this.held.delete(name);
    if (!node) {
      ctx.clearWarnings();
      return done();
    }
    ctx.warn(node, this.noticesFor(plan));
    if (plan.kind === 'delete') return this.remove(node, ctx);
    if (plan.kind === 'hold') return waitingFor('a Node with a VMI', RECHECK);
    if (plan.kind === 'taints') await this.nodes.inTurn(name, () => this.taint(name, ctx));
    return done();
  }

  private plan(node: TenantNode | undefined): LifecyclePlan {
    const providerID = node && this.nodes.providerIDOf(node);
    if (!node || node.tooLarge || !providerID || !this.nodes.instances.serves(providerID)) return { kind: 'none' };
    const existence = this.nodes.instances.existence(providerID);
    // A Node that opts out while its VM is down would otherwise keep our taint for good.
    if (!this.nodes.isManaged(node))
      return (existence.state === 'up' && planLifting(node, existence)) || { kind: 'none' };
    return planLifecycle(node, existence, () => this.anyNodeMatches());
  }

  /** Remembered briefly: with a wrong namespace every Node asks, and every answer looks at every Node. */
  private anyNodeMatches(): boolean {
    const { nodes } = this;
    const now = this.context.clock.now();
    if (now - this.match.at > MATCH_MEMORY) {
      this.match = { at: now, any: nodes.all().some((node) => nodes.instances.lookup(node).state === 'found') };
    }
    return this.match.any;
  }

  private noticesFor({ kind }: LifecyclePlan): Notice[] {
    if (kind === 'foreign') return [{ reason: 'ForeignVMI', message: WAIT_REASONS.ForeignVMI }];
    if (kind !== 'hold') return [];
    const message = `This Node has no VM in ${this.nodes.instances.scope}, but no other Node has a VMI there either, so it is kept. Check ${namespaceCheck(this.context.settings)}; if that is right, delete the Node by hand.`;
    return [{ reason: 'DeletionHeld', message }];
  }

  private async taint(name: string, ctx: ReconcileContext): Promise<void> {
    const node = this.nodes.cache.get(name);
    const plan = this.plan(node);
    if (!node || plan.kind !== 'taints') return;
    await this.writer.patch(node, { spec: { taints: plan.taints } }, ctx.signal);
    ctx.report({
      log: [hasTaint(node, SHUTDOWN_TAINT) ? 'Removed a taint' : 'Tainted Node', { node: name, taint: SHUTDOWN_TAINT }],
    });
  }

  private async remove(planned: TenantNode, ctx: ReconcileContext): Promise<Outcome> {
    const { name, uid } = planned;
    const providerID = this.nodes.providerIDOf(planned) ?? '';
    const { clock, settings } = this.context;
    const known = this.goneSince.get(name);
    const since = known?.uid === uid ? known.at : clock.now();
    this.goneSince.set(name, { uid, at: since });
    const left = since + settings.config.lifecycle.deletionGracePeriod - clock.now();
    if (left > 0) return waitingFor('the grace period', left);

    const gone = await this.nodes.instances.confirmGone(providerID, ctx.signal);
    if (!gone) {
      this.goneSince.delete(name);
      return waitingFor('the caches to show the VM', RECHECK);
    }
    const node = this.nodes.current(name);
    const isSame = node?.uid === uid && this.nodes.providerIDOf(node) === providerID;
    if (!isSame || this.plan(node).kind !== 'delete') return AWAITING_FRESH_CACHES;
    // Guarded by the version that was NotReady, so a Node that came back meanwhile stays.
    if (await this.writer.remove(node, gone, ctx.signal)) {
      const message = 'The Node was deleted, because its VM no longer exists.';
      ctx.report({ count: LIFECYCLE_METRICS.deletions, normal: { subject: node, reason: 'DeletingNode', message } });
    }
    return done();
  }
}
