import { Client } from '../../../informers/api/client.ts';
import { Writer } from '../../../informers/cache/writer.ts';
import type { Nodes } from '../../state/nodes.ts';
import { hasOptedOut, MAINTENANCE_CONDITION, type TenantNode } from '../../state/tenant-node.ts';
import type { CommandContext } from '../context.ts';
import { found, type Found } from './chore.ts';
import { planNodeCleanup, planOptedOutCleanup, type NodeCleanup } from './node-plan.ts';
import { untilWritten } from './retry.ts';

const NO_CONDITION = { status: { conditions: [{ type: MAINTENANCE_CONDITION, $patch: 'delete' }] } };

const planFor = (node: TenantNode): NodeCleanup => (hasOptedOut(node) ? planOptedOutCleanup : planNodeCleanup)(node);

async function clean(name: string, nodes: Nodes, writer: Writer<TenantNode>, signal: AbortSignal): Promise<void> {
  let node = nodes.cache.get(name);
  if (!node) return;
  if (node.tooLarge) throw new Error('it has become too large to read');
  const { patch, condition } = planFor(node);
  if (patch) node = await writer.patch(node, patch, signal);
  // A strategic patch merges conditions by type, and so leaves the kubelet's alone.
  if (condition) await writer.patch(node, NO_CONDITION, signal, { status: true, strategic: true });
}

/**
 * What is ours on the Nodes, and by Node the labels among that. The records decide, and not the providerID: we may not
 * have been given the config under which a Node was served.
 */
export function findOnNodes(
  { tenant, clock }: CommandContext,
  nodes: Nodes,
): Found & { labels: Map<string, string[]> } {
  // Urgent, so that a retry is not taken for a fight.
  const writer = new Writer(nodes.cache, new Client({ api: tenant.api, clock, urgent: true }));
  const result = { ...found(), labels: new Map<string, string[]>() };
  for (const node of nodes.cache.values()) {
    const { name } = node;
    const { remove, labels, keepsCordon } = planFor(node);
    const keep = (why: string): unknown => result.kept.push({ kind: 'Node', name, why });
    const spared = hasOptedOut(node) ? planNodeCleanup(node).remove.filter((mark) => !remove.includes(mark)) : [];
    if (spared.length > 0) keep(`${spared.join(', ')}: the Node is labelled as not ours to write`);
    if (node.tooLarge && !hasOptedOut(node)) result.unknown.push(`the Node ${name} is too large to read`);
    if (keepsCordon) keep('cordon: the Node is being removed');
    if (labels.length > 0) result.labels.set(name, labels);
    if (remove.length === 0) continue;
    const run = (_: unknown, signal: AbortSignal): Promise<void> =>
      untilWritten(name, () => clean(name, nodes, writer, signal));
    result.chores.push({ kind: 'Node', name, remove, run });
  }
  return result;
}
