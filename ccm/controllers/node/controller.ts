import { map, merge, type Observable } from 'rxjs';
import type { Client } from '../../../informers/api/client.ts';
import { hasCode, isRefusal } from '../../../informers/api/errors.ts';
import { Writer } from '../../../informers/cache/writer.ts';
import type { Changed } from '../../../providers/cloud.ts';
import type { Controller, Runtime } from '../../runtime/controller.ts';
import type { Terms } from '../../runtime/election.ts';
import { StandingWarnings } from '../../runtime/events.ts';
import { Contests } from './contests.ts';
import type { Nodes } from './nodes.ts';
import { describeChange, standingNotices, topologyChange, WITHOUT_HOST } from './notices.ts';
import { planNode, type NodePlan, type SyncPlan } from './plan.ts';
import { REGION, ZONE, type NodePolicy } from './policy.ts';
import { WAIT_REASONS, type WaitReason } from './reasons.ts';
import type { TenantNode } from './tenant-node.ts';
import { Waiting, type Wait } from './waiting.ts';

export interface NodeControllerOptions extends Runtime {
  nodes: Nodes;
  client: Client;
  terms: Terms;
  policy: NodePolicy;
  waitFor: number;
  /** 0: a standby never writes. */
  standbyDelay: number;
}

const ANNOUNCE_AFTER = 5000;
/** Events expire, so one about a long wait is repeated. */
const ANNOUNCE_AGAIN = 300_000;
/**
 * However old its Node, a host gets this long, which is more than any retry takes. Otherwise a restart or the end of an
 * outage, when VMIs can arrive a moment before hosts, would let Nodes go without their zones.
 */
const HOST_BENEFIT_OF_DOUBT = 4000;

/** Initialises Nodes and keeps them true. It runs on every replica; a standby writes only to clear a late taint. */
export class NodeController implements Controller {
  readonly name = 'node';
  readonly wakeUps: Observable<Changed>;
  private readonly options: NodeControllerOptions;
  private readonly writer: Writer<TenantNode>;
  private readonly waiting: Waiting;
  private readonly warnings: StandingWarnings;
  private readonly drifted = new Set<string>();
  private readonly contests: Contests;

  constructor(options: NodeControllerOptions) {
    const { nodes, clock, metrics, terms, signal } = options;
    this.options = options;
    this.writer = new Writer(nodes.informer, options.client);
    this.waiting = new Waiting(nodes, clock, metrics);
    this.contests = new Contests(clock);
    this.warnings = new StandingWarnings(options.recorder);
    this.wakeUps = merge(nodes.wakeUps, terms.pipe(map(() => 'all' as const)));
    metrics.onScrape(signal, () => {
      metrics.drift.set(this.drifted.size);
      this.waiting.collect((name) => {
        const node = nodes.get(name);
        return node && this.reasonFor(name, this.plan(node));
      });
    });
  }

  keys(): string[] {
    return this.options.nodes.informer.keys();
  }

  isUrgent(name: string): boolean {
    return this.waiting.get(name) !== undefined;
  }

  reconcile(name: string, signal: AbortSignal): Promise<number | undefined> {
    return this.options.nodes.inTurn(name, async () => {
      const node = this.options.nodes.get(name);
      if (!node) {
        this.drifted.delete(name);
        this.contests.forget(name);
        this.warnings.clear(name);
        return undefined;
      }
      const plan = this.plan(node);
      const wait = this.waiting.get(name);
      if (wait) return this.initialise(node, plan, wait, signal);
      return plan.kind === 'wait' ? undefined : this.resync(node, plan);
    });
  }

  private plan(node: TenantNode): NodePlan {
    const { nodes, policy, clock } = this.options;
    const lookup = nodes.instances.lookup(node);
    const wait = this.waiting.get(node.name);
    if (wait) {
      const unreadable = lookup.state === 'found' && lookup.host.state === 'unreadable';
      wait.hostUnreadableSince = unreadable ? (wait.hostUnreadableSince ?? clock.now()) : undefined;
    }
    return planNode(node, lookup, policy, wait !== undefined && this.hostDeadline(wait) <= clock.now());
  }

  private hostDeadline({ since, hostUnreadableSince = Infinity }: Wait): number {
    const { waitFor } = this.options;
    return Math.max(since + waitFor, hostUnreadableSince + Math.min(waitFor, HOST_BENEFIT_OF_DOUBT));
  }

  private reasonFor(name: string, plan: NodePlan): WaitReason | undefined {
    if (plan.kind === 'wait') return plan.reason;
    return this.waiting.get(name)?.writeFailed ? 'WriteFailed' : undefined;
  }

  private async initialise(
    node: TenantNode,
    plan: NodePlan,
    wait: Wait,
    signal: AbortSignal,
  ): Promise<number | undefined> {
    const { client, clock, log, recorder, standbyDelay, terms } = this.options;
    const term = terms.value;
    const reason = this.reasonFor(node.name, plan);
    const announceAt = term && reason ? this.announce(node, wait, reason) : Infinity;
    const writeAt =
      plan.kind === 'wait' ? this.hostDeadline(wait) : term ? 0 : wait.seenAt + (standbyDelay || Infinity);
    if (plan.kind === 'wait' || writeAt > clock.now()) {
      const next = Math.min(announceAt, writeAt);
      return next === Infinity ? undefined : next - clock.now();
    }

    try {
      await this.write(node, plan, term ?? signal, wait.writeFailed === true);
    } catch (error) {
      if (!hasCode(error, 409)) wait.writeFailed = true;
      throw error;
    }
    if (client.dryRun) return undefined;
    const seconds = Number(this.waiting.cleared(wait).toFixed(3));
    const { labels } = this.options.nodes.get(node.name) ?? node;
    log.info('Initialized Node', {
      node: node.name,
      zone: labels[ZONE[0]],
      region: labels[REGION[0]],
      seconds,
      standby: !term || undefined,
    });
    if (plan.withoutHost) recorder.warning(node, WITHOUT_HOST);
    return undefined;
  }

  /** Says why a Node waits, when that is due, and returns when it next will be. */
  private announce(node: TenantNode, wait: Wait, reason: WaitReason): number {
    const now = this.options.clock.now();
    const due = wait.announced?.reason === reason ? wait.announced.at + ANNOUNCE_AGAIN : wait.seenAt + ANNOUNCE_AFTER;
    if (now < due) return due;
    wait.announced = { reason, at: now };
    // The news that the Node waits for may be stuck in a watch that only looks alive.
    this.options.nodes.instances.informer.doubt(ANNOUNCE_AFTER);
    const where = reason === 'VMINotFound' ? ` Searched: ${this.options.nodes.instances.scope}.` : '';
    this.options.recorder.warning(node, { reason, message: WAIT_REASONS[reason] + where });
    return now + ANNOUNCE_AGAIN;
  }

  private async resync(node: TenantNode, found: SyncPlan): Promise<number | undefined> {
    const { client, log, metrics, recorder, terms } = this.options;
    const { name } = node;
    const { plan, notices: contested, retryIn } = this.contests.temper(node, found);
    // While a Node's place is unknown, so is whether it has drifted: the last verdict stands.
    if (plan.drift.length > 0 || plan.withoutHost || retryIn) this.drifted.add(name);
    else if (!plan.unknown) this.drifted.delete(name);
    const term = terms.value;
    if (!term) return undefined;

    const notices = [...standingNotices(plan), ...contested];
    if (notices.length > 0 || !plan.unknown) this.warnings.set(node, notices);
    if (!plan.addresses && !plan.patch) return retryIn;
    try {
      await this.write(node, plan, term, true);
    } catch (error) {
      if (plan.changes.length > 0 && !hasCode(error, 409)) this.drifted.add(name);
      throw error;
    }
    if (client.dryRun) return undefined;
    metrics.resyncs.inc();
    this.contests.corrected(node, plan);
    log.info('Updated Node', {
      node: name,
      addresses: plan.addresses?.map(({ address }) => address).join(),
      changes: plan.changes.map(describeChange).join('; ') || undefined,
    });
    const moved = topologyChange(plan.changes, plan.ours);
    if (moved) recorder.normal(node, moved);
    return retryIn;
  }

  /** `pressing`: labels and taints are written even if the addresses failed for a cause that may pass. */
  private async write(node: TenantNode, plan: SyncPlan, signal: AbortSignal, pressing: boolean): Promise<void> {
    const { addresses, patch } = plan;
    let current = node;
    if (addresses) {
      try {
        current = await this.writer.patch(node, { status: { addresses } }, signal, { status: true });
        if (!this.options.client.dryRun) this.contests.addressed(node, plan);
      } catch (error) {
        // An address must not hold back the taint or the zone. The patch wakes the Node, which then retries it.
        if (!patch || hasCode(error, 409) || !(pressing || isRefusal(error))) throw error;
      }
    }
    if (patch) await this.writer.patch(current, patch, signal);
  }
}
