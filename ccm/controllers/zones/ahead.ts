import { withoutStale, type Host, type Instance } from '../../../providers/instances.ts';
import type { Notice } from '../../../providers/terms.ts';
import { CannotTell, Effort, MOST_FOR_ONE } from '../../scheduling/effort.ts';
import type { Place } from '../../scheduling/layout.ts';
import { strandedBy } from '../../scheduling/stranded.ts';
import { placeOn } from '../../state/moving.ts';
import { tenantNodes, type Nodes } from '../../state/nodes.ts';
import { isUninitialized, type TenantNode } from '../../state/tenant-node.ts';
import { tenantWorkloads } from '../../state/workload-caches.ts';
import type { ControllerContext } from '../descriptor.ts';
import { changeAhead } from './notices.ts';

/** A Node whose VM is migrating. */
interface Moving {
  node: TenantNode;
  instance: Instance;
  target: string;
}

/** A Node that still waits has no zone to leave. */
export function migrationOf(nodes: Nodes, name: string): Moving | undefined {
  const node = nodes.get(name);
  if (!node || isUninitialized(node)) return undefined;
  const lookup = withoutStale(nodes.instances.lookup(node));
  if (lookup.state !== 'found' || !lookup.instance.targetHost) return undefined;
  return { node, instance: lookup.instance, target: lookup.instance.targetHost };
}

/** What a Node's migration will strand, while there is time to cancel it. */
export async function foresee(
  name: string,
  { cloud, use }: ControllerContext,
  signal: AbortSignal,
): Promise<Notice | undefined> {
  const [nodes, state] = [use(tenantNodes), use(tenantWorkloads)];
  const { policy, instances } = nodes;
  const hosts = new Map<string, Host | undefined>();
  const migrations: Moving[] = [];
  // A drain moves several VMs at once, and they may be the last of their zone.
  await state.pace.each(nodes.cache.keys(), signal, (each) => {
    const migration = migrationOf(nodes, each);
    if (migration) migrations.push(migration);
  });
  for (const target of new Set(migrations.map(({ target }) => target))) {
    const lookup = instances.host(target);
    if (lookup.state === 'known') hosts.set(target, lookup.host);
    // Where hosts may not be watched, only those that already have a VM are known.
    else if (policy.needsHost) hosts.set(target, await cloud.placements.host(target, signal));
  }
  const changes = new Map<string, Place>();
  await state.pace.each(migrations, signal, ({ node, instance, target }) =>
    changes.set(node.name, placeOn(node, { instance: { ...instance, host: target }, host: hosts.get(target) }, policy)),
  );
  const place = changes.get(name);
  const { layout: before, workloads, isHostLabel } = state.snapshot(new Effort(2 * MOST_FOR_ONE));
  try {
    const move = { before, after: before.with(changes), nodes: [name] };
    return place && changeAhead(strandedBy(move, workloads, isHostLabel), place);
  } catch (error) {
    if (error instanceof CannotTell) return undefined;
    throw error;
  }
}
