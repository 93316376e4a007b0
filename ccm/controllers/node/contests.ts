import type { Clock } from '../../../informers/clock.ts';
import type { Notice } from '../../../providers/cloud.ts';
import { isInternal } from './addresses.ts';
import { ADDRESSES_CONTESTED, labelsContested } from './notices.ts';
import type { SyncPlan } from './plan.ts';
import { neverCrosses } from './policy.ts';
import { LABELS_RECORD, readList, writeList } from './records.ts';
import type { TenantNode } from './tenant-node.ts';

/** The same correction this often, with no pause of `TRUCE`, means that another controller is undoing it. */
const ROUNDS = 5;
const TRUCE = 60_000;

const addressesOf = ({ uid }: TenantNode, { addresses }: SyncPlan): string =>
  JSON.stringify([uid, addresses?.filter(isInternal)]);
const changesOf = ({ uid }: TenantNode, { changes }: SyncPlan): string => JSON.stringify([uid, changes]);

/** Notices when our writes to a Node are being undone, so that two controllers do not fight at full speed. */
export class Contests {
  private readonly clock: Clock;
  private readonly offers = new Map<string, string>();
  private readonly corrections = new Map<string, { changes: string; rounds: number; at: number }>();

  constructor(clock: Clock) {
    this.clock = clock;
  }

  /** Where the kubelet may be the author of a Node's addresses, we offer ours once. */
  addressed(node: TenantNode, plan: SyncPlan): void {
    if (!plan.ours) this.offers.set(node.name, addressesOf(node, plan));
  }

  corrected(node: TenantNode, plan: SyncPlan): void {
    if (plan.changes.length === 0) return;
    const rounds = (this.ongoing(node, plan)?.rounds ?? 0) + 1;
    this.corrections.set(node.name, { changes: changesOf(node, plan), rounds, at: this.clock.now() });
  }

  forget(name: string): void {
    this.offers.delete(name);
    this.corrections.delete(name);
  }

  /** The plan without what is contested. A copied label is given up to the other writer; the rest is tried later. */
  temper(node: TenantNode, plan: SyncPlan): { plan: SyncPlan; notices: Notice[]; retryIn?: number } {
    const undone = plan.addresses !== undefined && this.offers.get(node.name) === addressesOf(node, plan);
    const notices = undone ? [ADDRESSES_CONTESTED] : [];
    const tempered = undone ? { ...plan, addresses: undefined } : plan;
    const contest = this.ongoing(node, plan);
    if (!contest || contest.rounds < ROUNDS) return { plan: tempered, notices };

    const owned = readList(node, LABELS_RECORD);
    for (const { key, is } of plan.changes) if (is !== undefined && !neverCrosses(key)) owned.delete(key);
    const annotations = writeList(node, LABELS_RECORD, owned);
    const patch = LABELS_RECORD in annotations ? { metadata: { annotations } } : undefined;
    return {
      plan: { ...tempered, patch, changes: [] },
      notices: [...notices, labelsContested(plan.changes)],
      retryIn: contest.at + TRUCE - this.clock.now(),
    };
  }

  private ongoing(node: TenantNode, plan: SyncPlan): { rounds: number; at: number } | undefined {
    const last = this.corrections.get(node.name);
    return last && this.clock.now() < last.at + TRUCE && last.changes === changesOf(node, plan) ? last : undefined;
  }
}
