import type { CoreV1Event } from '@kubernetes/client-node';
import { mayI } from '../../informers/api/access.ts';
import { ApiError, isRefusal, messageOf } from '../../informers/api/errors.ts';
import { pathOf } from '../../informers/api/resource.ts';
import { Lister } from '../../informers/cache/lister.ts';
import type { RawObject } from '../../informers/cache/store.ts';
import { NODES, tenantNodes, type Nodes } from '../state/nodes.ts';
import { planNode } from '../controllers/node/plan.ts';
import { QUEUED } from '../controllers/node/reasons.ts';
import type { TenantNode } from '../state/tenant-node.ts';
import { EVENTS } from '../runtime/events.ts';
import { within } from './deadline.ts';
import { apparentHolder, isOurs, readLease, usualLeases } from './leases.ts';
import type { CommandContext } from './context.ts';
import { nodeRows, type NodeRow } from './survey.ts';

// A plan cannot show that its write fails. The controller's Events can, and failing those a dry run on the server.

export interface ExplainedRow extends NodeRow {
  /** For `WriteFailed`: what the tenant answered. */
  answer: string | null;
}

export interface Explained {
  rows: ExplainedRow[];
  /** Why a Node that is called Queued may not be. */
  doubts: string[];
}

const WRITE_FAILED = 'WriteFailed';
/** The controller repeats the Event every 5 minutes while the fault lasts. */
const EVENT_LASTS = 360_000;
/** A younger Node may simply be about to be cleared. */
const OVERDUE_AFTER = 5000;
const MOST_DRY_RUNS = 50;
const LONGEST_ANSWER = 1000;

/** `unknown`: there is no Lease to judge by, as when election is off. */
export async function controllerState(
  { tenant, clock }: CommandContext,
  signal: AbortSignal,
): Promise<'on' | 'off' | 'unknown'> {
  const { api, settings } = tenant;
  const reads = usualLeases(settings.election).map((name) => readLease({ api, clock, signal }, name));
  const results = await Promise.allSettled(reads);
  const leases = results.flatMap((result) => (result.status === 'fulfilled' && result.value.found) || []);
  if (leases.some((lease) => isOurs(apparentHolder(lease, api.serverTime()) ?? ''))) return 'on';
  return leases.length > 0 && settings.election.elect ? 'off' : 'unknown';
}

/** By the server's clock, where it has noted the writes; `lastTimestamp` is by the controller's. */
function writtenAt({ metadata, lastTimestamp }: CoreV1Event): number {
  const noted = metadata.managedFields?.map(({ time }) => time) ?? [];
  return Math.max(...(noted.length > 0 ? noted : [lastTimestamp]).map((time) => Date.parse(String(time)) || 0));
}

/** The answer in each Node's latest Event, if that is recent. It goes by UID: a namesake's Event says nothing. */
async function recordedAnswers(
  { tenant }: CommandContext,
  uids: Set<string>,
  signal: AbortSignal,
): Promise<Map<string, string>> {
  const { api } = tenant;
  const latest = new Map<string, { at: number; answer: string }>();
  const fieldSelector = `involvedObject.kind=Node,reason=${WRITE_FAILED},source=kubevirt-ccm`;
  const resource = { ...EVENTS, namespace: 'default' };
  await new Lister<RawObject>(api, { resource, fieldSelector }).list(signal, (raw) => {
    const event = raw as unknown as CoreV1Event;
    const [uid = '', at] = [event.involvedObject.uid, writtenAt(event)];
    if (!uids.has(uid) || at < (latest.get(uid)?.at ?? api.serverTime() - EVENT_LASTS)) return;
    const [, answer = "none; see the controller's log"] = / The answer was ([^]*)/.exec(event.message ?? '') ?? [];
    latest.set(uid, { at, answer: answer.slice(0, LONGEST_ANSWER) });
  });
  return new Map([...latest].map(([uid, { answer }]) => [uid, answer]));
}

/** The refusal of the write that the controller would make. Admission runs, and nothing is stored. */
async function dryRun(
  context: CommandContext,
  nodes: Nodes,
  node: TenantNode,
  signal: AbortSignal,
): Promise<string | undefined> {
  const plan = planNode(node, nodes.instances.lookup(node), nodes.policy);
  try {
    await context.tenant.api.request({
      method: 'PATCH',
      path: `${pathOf(NODES, node.name)}?dryRun=All`,
      contentType: 'application/merge-patch+json',
      body: (plan.kind !== 'wait' && plan.patch) || {},
      refusalIsLocal: true,
      signal,
    });
    return undefined;
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    // A webhook that cannot be reached gives 500.
    return error.code === 500 || isRefusal(error) ? error.message : undefined;
  }
}

/** Fills in `answers`, by UID, and resolves with any doubt that is left. */
async function findAnswers(
  context: CommandContext,
  { nodes, queued, answers }: { nodes: Nodes; queued: TenantNode[]; answers: Map<string, string> },
  signal: AbortSignal,
): Promise<string | undefined> {
  const { api } = context.tenant;
  const [controller, recorded] = await Promise.all([
    controllerState(context, signal),
    recordedAnswers(context, new Set(queued.map(({ uid }) => uid)), signal).catch(() => undefined),
  ]);
  // With no controller, the Node waits for one, whatever the last one was told.
  if (controller === 'off') return undefined;
  for (const [uid, answer] of recorded ?? []) answers.set(uid, answer);
  const overdue = queued.filter(
    ({ uid, createdAt }) => !answers.has(uid) && api.serverTime() - createdAt > OVERDUE_AFTER,
  );
  if (controller !== 'on' || overdue.length === 0) return undefined;
  // Otherwise the refusal would be of these credentials, which need not be the controller's.
  if (!(await mayI(api, { ...NODES, verb: 'patch' }, signal))) {
    return recorded ? undefined : 'these credentials may neither list Events nor patch Nodes';
  }
  await Promise.all(
    overdue.slice(0, MOST_DRY_RUNS).map(async (node) => {
      const answer = await dryRun(context, nodes, node, signal);
      if (answer) answers.set(node.uid, answer);
    }),
  );
  return overdue.length > MOST_DRY_RUNS ? `only ${MOST_DRY_RUNS} of them were tried` : undefined;
}

/** The Nodes' rows, with `WriteFailed` in place of `Queued` where that is the reason. The caches must have been filled. */
export async function explainedRows(context: CommandContext): Promise<Explained> {
  const nodes = context.tenant.sharedCaches.built(tenantNodes);
  const rows = nodeRows(context.tenant);
  const queued = rows.flatMap(({ name, reason }) => (reason === QUEUED && nodes?.get(name)) || []);
  const answers = new Map<string, string>();
  const doubt =
    nodes && queued.length > 0
      ? await within(context, (signal) => findAnswers(context, { nodes, queued, answers }, signal)).catch(messageOf)
      : undefined;
  return {
    rows: rows.map((row) => {
      const answer = answers.get(nodes?.get(row.name)?.uid ?? '') ?? null;
      return { ...row, reason: answer === null ? row.reason : WRITE_FAILED, answer };
    }),
    doubts: doubt ? [`cannot tell whether the writes to Queued Nodes fail: ${doubt}`] : [],
  };
}
