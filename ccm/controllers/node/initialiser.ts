import { ApiError, hasCode, isRefusal } from '../../../informers/api/errors.ts';
import { Writer } from '../../../informers/cache/writer.ts';
import type { Labels } from '../../../providers/terms.ts';
import type { ReconcileContext } from '../../runtime/controller.ts';
import { done, waitingFor, type Outcome } from '../../runtime/outcome.ts';
import type { ControllerContext } from '../descriptor.ts';
import { tenantNodes, type Nodes } from '../../state/nodes.ts';
import { withoutHost } from './notices.ts';
import { planNode, type NodePlan, type SyncPlan } from './plan.ts';
import { REGION, ZONE } from '../../scheduling/topology.ts';
import { adviceFor, type WaitReason } from './reasons.ts';
import { isUninitialized, type TenantNode } from '../../state/tenant-node.ts';
import type { Wait, Waiting } from './waiting.ts';

const ANNOUNCE_AFTER = 5000;
/** Events expire, so one about a long wait is repeated. */
const ANNOUNCE_AGAIN = 300_000;
/**
 * However old its Node, a host gets this long, which is more than any retry takes. Otherwise a restart or the end of an
 * outage, when VMIs can arrive a moment before hosts, would let Nodes go without their zones.
 */
const LEAST_WAIT_FOR_HOST = 4000;

class TaintKept extends Error {}

/** Clears the taint, or says why not. It runs on every replica; a standby writes only when the leader is late. */
export class Initialiser {
  private readonly nodes: Nodes;
  private readonly writer: Writer<TenantNode>;

  constructor(
    private readonly waiting: Waiting,
    private readonly context: ControllerContext,
  ) {
    this.nodes = context.use(tenantNodes);
    this.writer = new Writer(this.nodes.cache, context.urgentClient);
  }

  async initialise(node: TenantNode, wait: Wait, ctx: ReconcileContext): Promise<Outcome> {
    const { clock, settings, terms } = this.context;
    const plan = this.plan(node, wait);
    const term = terms.value;
    wait.reason = plan.kind === 'wait' ? plan.reason : wait.writeFault === undefined ? undefined : 'WriteFailed';
    const announceAt = term ? this.announce(node, wait, ctx) : Infinity;
    const nextOf = (at: number): number | undefined =>
      Math.min(announceAt, at) === Infinity ? undefined : Math.min(announceAt, at) - clock.now();
    if (plan.kind === 'wait') return waitingFor(plan.reason, nextOf(this.hostDeadline(wait)));
    const writeAt = term ? 0 : wait.seenAt + (settings.standbyDelay || Infinity);
    if (writeAt > clock.now()) return waitingFor('the leader', nextOf(writeAt));

    // Where a standby may write too, the end of a term is no reason to begin a slow write again.
    const signal = settings.standbyDelay || !term ? ctx.signal : term;
    let labels: Labels;
    try {
      ({ labels } = await this.write(node, plan, wait, signal));
    } catch (error) {
      if (!hasCode(error, 409)) {
        wait.writeFault = error instanceof ApiError || error instanceof TaintKept ? error.message : '';
        wait.reason = 'WriteFailed';
      }
      throw error;
    }
    const seconds = (clock.now() - wait.since) / 1000;
    const place = { zone: labels[ZONE[0]], region: labels[REGION[0]] };
    ctx.report({
      remember: () => this.waiting.cleared(seconds),
      log: [
        'Initialized Node',
        { node: node.name, ...place, seconds: Number(seconds.toFixed(3)), standby: !term || undefined },
      ],
      warning: plan.withoutHost ? { subject: node, ...withoutHost(this.adviceFor('HostUnreadable', node)) } : undefined,
    });
    return done();
  }

  private plan(node: TenantNode, wait: Wait): NodePlan {
    const { instances, policy } = this.nodes;
    const now = this.context.clock.now();
    const lookup = instances.lookup(node);
    if (lookup.state === 'found') this.nodes.matches.remember(node, lookup.instance);
    const unreadable = lookup.state === 'found' && lookup.host.state === 'unreadable' && !node.tooLarge;
    wait.hostUnreadableSince = unreadable ? (wait.hostUnreadableSince ?? now) : undefined;
    return planNode(node, lookup, policy, this.hostDeadline(wait) <= now);
  }

  private hostDeadline({ since, hostUnreadableSince = Infinity }: Wait): number {
    const { waitFor } = this.context.settings.config.topology;
    return Math.max(since + waitFor, hostUnreadableSince + Math.min(waitFor, LEAST_WAIT_FOR_HOST));
  }

  /** Says why a Node waits, when that is due, and returns when it next will be. */
  private announce(node: TenantNode, wait: Wait, ctx: ReconcileContext): number {
    const { reason, announced, seenAt, writeFault } = wait;
    if (!reason) return Infinity;
    const { cache, scope } = this.nodes.instances;
    const now = this.context.clock.now();
    const due = announced?.reason === reason ? announced.at + ANNOUNCE_AGAIN : seenAt + ANNOUNCE_AFTER;
    if (now < due) return due;
    wait.announced = { reason, at: now };
    // The news that the Node waits for may be stuck in a watch that only looks alive.
    cache.renewIfQuiet(ANNOUNCE_AFTER);
    const where = reason === 'VMINotFound' ? ` Searched: ${scope}.` : '';
    const answer = reason === 'WriteFailed' && writeFault ? ` The answer was ${writeFault}` : '';
    ctx.clearWarnings();
    ctx.warn(node, [{ reason, message: this.adviceFor(reason, node) + where + answer }]);
    return now + ANNOUNCE_AGAIN;
  }

  private adviceFor(reason: WaitReason, node: TenantNode): string {
    return adviceFor(reason, node, this.nodes.instances.lookup(node), this.context.settings);
  }

  private async write(node: TenantNode, plan: SyncPlan, wait: Wait, signal: AbortSignal): Promise<TenantNode> {
    const { addresses, patch = {} } = plan;
    let current = node;
    try {
      if (addresses) current = await this.writer.patch(node, { status: { addresses } }, signal, { status: true });
    } catch (error) {
      // An address may hold back the taint for one retry at most. The patch wakes the Node, which then retries it.
      if (hasCode(error, 409) || !(isRefusal(error) || wait.writeFault !== undefined)) throw error;
    }
    const written = await this.writer.answerTo(current, patch, signal);
    if (written && isUninitialized(written)) {
      throw new TaintKept('a Node that still has the taint: a mutating admission webhook or policy puts it back.');
    }
    return written ?? current;
  }
}
