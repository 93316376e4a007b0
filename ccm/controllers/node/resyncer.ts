import { hasCode } from '../../../informers/api/errors.ts';
import { Contested, Contests } from '../../../informers/cache/contests.ts';
import { Writer } from '../../../informers/cache/writer.ts';
import type { Notice } from '../../../providers/terms.ts';
import type { ReconcileContext } from '../../runtime/controller.ts';
import type { Report } from '../../runtime/effects.ts';
import type { Terms } from '../../runtime/election.ts';
import { done, waitingFor, type Outcome } from '../../runtime/outcome.ts';
import type { SetGauge } from '../../telemetry/meter.ts';
import type { ControllerContext } from '../descriptor.ts';
import { isInternal, withoutTaken } from './addresses.ts';
import { NODE_METRICS } from './metrics.ts';
import { tenantNodes, type Nodes } from '../../state/nodes.ts';
import {
  ADDRESSES_CONTESTED,
  ADDRESSES_PUT_BACK,
  describeChange,
  labelsContested,
  standingNotices,
  topologyChange,
} from './notices.ts';
import { planGivingUp, planNode, type SyncPlan } from './plan.ts';
import { WAIT_REASONS } from './reasons.ts';
import type { TenantNode } from '../../state/tenant-node.ts';

/** Nothing wakes a Node whose VM is down when its address goes to another. Looking again costs no request. */
const RECHECK = 2000;

const offerOf = ({ uid }: TenantNode, { addresses }: SyncPlan): unknown => [uid, addresses?.filter(isInternal)];

/** Keeps an initialised Node true to its instance. A standby only counts what has drifted. */
export class Resyncer {
  private readonly terms: Terms;
  private readonly nodes: Nodes;
  private readonly writer: Writer<TenantNode>;
  private readonly drifted = new Set<string>();
  /** Where the kubelet may be the author of a Node's addresses, we offer ours once. */
  private readonly offers: Contests;

  constructor({ client, clock, terms, use }: ControllerContext) {
    this.offers = new Contests(clock, { rounds: 1, truce: Infinity });
    this.terms = terms;
    this.nodes = use(tenantNodes);
    this.writer = new Writer(this.nodes.cache, client);
  }

  forget(name: string): void {
    this.drifted.delete(name);
    this.offers.forget(name);
  }

  measure(set: SetGauge): void {
    set(NODE_METRICS.drift, this.drifted.size);
  }

  async resync(node: TenantNode, ctx: ReconcileContext): Promise<Outcome> {
    const plan = planNode(node, this.nodes.instances.lookup(node), this.nodes.policy);
    const term = this.terms.value;
    if (plan.kind === 'wait') {
      if (term) ctx.warn(node, [{ reason: plan.reason, message: WAIT_REASONS[plan.reason] }]);
      return waitingFor(plan.reason);
    }
    // While a Node's place is unknown, so is whether it has drifted: the last verdict stands.
    if (plan.drift.length > 0 || plan.withoutHost) this.drifted.add(node.name);
    else if (!plan.unknown) this.drifted.delete(node.name);
    if (!term) return done();

    const { instances } = this.nodes;
    const isAway = plan.unknown === 'VMINotFound' || plan.unknown === 'VMINotPlaced';
    if (isAway) plan.addresses = withoutTaken(node, (address) => instances.isTaken(node, address));
    const isDown = instances.existence(node.providerID ?? '').state === 'down' || plan.unknown === 'VMINotPlaced';

    const declined = plan.addresses !== undefined && this.offers.pause(node.name, offerOf(node, plan)) > 0;
    const notices = [...standingNotices(plan), ...(declined ? [ADDRESSES_PUT_BACK] : [])];
    const toWrite = declined ? { ...plan, addresses: undefined } : plan;
    try {
      const again = await this.write(node, toWrite, { ...ctx, signal: term }, notices);
      return done(again ?? (isDown && node.addresses.some(isInternal) ? RECHECK : undefined));
    } finally {
      if (!term.aborted && (notices.length > 0 || !plan.unknown)) ctx.warn(node, notices);
    }
  }

  /** Adds a notice for each write that is held back because something keeps undoing it, and resolves with when to retry. */
  private async write(
    node: TenantNode,
    plan: SyncPlan,
    ctx: ReconcileContext,
    notices: Notice[],
  ): Promise<number | undefined> {
    const { signal } = ctx;
    const { patch, changes } = plan;
    let { addresses } = plan;
    let current = node;
    let again: number | undefined;
    try {
      if (addresses) current = await this.writer.patch(node, { status: { addresses } }, signal, { status: true });
    } catch (error) {
      addresses = undefined;
      if (error instanceof Contested) {
        notices.push(ADDRESSES_CONTESTED);
        again = error.retryAfter;
        // An address must not hold back the zone. The patch wakes the Node, which then retries it.
      } else if (!patch || hasCode(error, 409)) throw error;
    }
    if (addresses && !plan.ours) ctx.report({ remember: () => this.offers.wrote(node.name, offerOf(node, plan)) });
    try {
      const meaning = changes.length > 0 ? changes.map(({ key, wanted }) => [key, wanted]) : patch;
      if (patch) await this.writer.patch(current, patch, signal, { meaning });
    } catch (error) {
      if (changes.length > 0 && !hasCode(error, 409)) this.drifted.add(node.name);
      if (!(error instanceof Contested)) throw error;
      notices.push(labelsContested(changes));
      const givingUp = planGivingUp(current, changes);
      if (givingUp) await this.writer.patch(current, givingUp, signal);
      return error.retryAfter;
    }
    if (addresses ?? patch) ctx.report(updated(node, { ...plan, addresses }));
    return again;
  }
}

function updated(node: TenantNode, { addresses, changes, ours }: SyncPlan): Report {
  const moved = topologyChange(changes, ours);
  const fields = {
    node: node.name,
    addresses: addresses?.map(({ address }) => address).join(),
    changes: changes.map(describeChange).join('; ') || undefined,
  };
  return { log: ['Updated Node', fields], count: NODE_METRICS.resyncs, normal: moved && { subject: node, ...moved } };
}
