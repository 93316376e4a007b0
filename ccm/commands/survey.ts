import { keyOf } from '../../informers/cache/store.ts';
import { isFresh } from '../../informers/cache/view.ts';
import type { Notice } from '../../providers/terms.ts';
import { tenantNodes, type Nodes } from '../state/nodes.ts';
import { isStopped } from '../controllers/health/outages.ts';
import { machineOf } from '../controllers/health/workers.ts';
import { describeDifference, FOREIGN_PROVIDER_ID } from '../controllers/node/notices.ts';
import { planNode } from '../controllers/node/plan.ts';
import { INSTANCE_TYPE } from '../state/node-policy.ts';
import { REGION, TOPOLOGY_LABELS, ZONE } from '../scheduling/topology.ts';
import { QUEUED } from '../controllers/node/reasons.ts';
import type { TenantNode } from '../state/tenant-node.ts';
import { tenantBackends } from '../controllers/service/backends.ts';
import { obstaclesOf } from '../controllers/service/obstacles.ts';
import { tenantServices } from '../controllers/service/services.ts';
import { inOrder } from '../scheduling/wording.ts';
import type { Tenant } from '../tenant/tenant.ts';

// Each Node and Service as the controller's own plans see it.

export interface NodeRow {
  name: string;
  vmi: string | null;
  host: string | null;
  zone: string | null;
  region: string | null;
  state: 'in sync' | 'waiting' | 'drifted' | 'stopped' | 'down' | 'unknown' | 'unmanaged';
  reason: string | null;
  differences: string[];
  maintenance: { reason: string; message: string } | null;
}

export interface ServiceRow {
  name: string;
  infraService: string;
  addresses: string[];
  state: 'ready' | 'pending' | 'missing';
  differences: string[];
  /** What keeps traffic from it, if anything does. */
  obstacles?: Notice[];
}

function nodeRow({ settings, cloud: { machines } }: Tenant, nodes: Nodes, node: TenantNode): NodeRow {
  const managed = nodes.isManaged(node);
  const lookup = nodes.instances.lookup(node);
  const instance = !managed ? nodes.wouldMatch(node) : lookup.state === 'found' ? lookup.instance : undefined;
  const row = (state: NodeRow['state'], reason: string | null = null, differences: string[] = []): NodeRow => ({
    name: node.name,
    vmi: instance?.name ?? null,
    host: instance?.host ?? null,
    zone: node.labels[ZONE[0]] ?? null,
    region: node.labels[REGION[0]] ?? null,
    state,
    reason,
    differences,
    maintenance: node.maintenance ?? null,
  });
  if (!managed) return row('unmanaged', instance ? FOREIGN_PROVIDER_ID.reason : null);
  const plan = planNode(node, lookup, nodes.policy);
  if (plan.kind !== 'resync') return row('waiting', plan.kind === 'wait' ? plan.reason : QUEUED);
  const machine = plan.unknown === 'VMINotFound' && machines && machineOf(node, nodes, machines);
  if (machine) return row(isStopped(machine) ? 'stopped' : 'down');

  // Without the controller's config, what it copies from hosts cannot be judged.
  const judged = (key: string): boolean => settings.configured || [...TOPOLOGY_LABELS, ...INSTANCE_TYPE].includes(key);
  const all = [...plan.changes, ...plan.drift].filter(({ key }) => judged(key));
  const primary = all.filter(({ key }) => !key.includes('beta.kubernetes.io/'));
  const differences = (primary.length > 0 ? primary : all).map(describeDifference);
  if (plan.addresses && settings.configured) differences.push('addresses differ from the VMI');
  if (differences.length > 0 || plan.withoutHost) return row('drifted', plan.unknown, differences);
  return plan.unknown ? row('unknown', plan.unknown) : row('in sync');
}

const byName = (a: { name: string }, b: { name: string }): number => inOrder(a.name, b.name);

export function nodeRows(tenant: Tenant): NodeRow[] {
  const nodes = tenant.sharedCaches.built(tenantNodes);
  return nodes
    ? nodes.cache
        .values()
        .map((node) => nodeRow(tenant, nodes, node))
        .sort(byName)
    : [];
}

/** Nothing unless both sides could be read. */
export function serviceRows(tenant: Tenant): ServiceRow[] | undefined {
  const services = tenant.sharedCaches.built(tenantServices);
  if (!services || !isFresh(services.cache) || !isFresh(services.loadBalancers.cache)) return undefined;
  const sharedCaches = { backends: tenant.sharedCaches.built(tenantBackends), endpoints: tenant.cloud.endpoints };
  const rows = services.survey().map(({ service, existing, differences, notices }): ServiceRow => {
    const obstacles = obstaclesOf(service, notices, sharedCaches);
    const addresses = existing?.ingress.flatMap(({ ip, hostname }) => ip ?? hostname ?? []) ?? [];
    const state = !existing ? 'missing' : addresses.length > 0 ? 'ready' : 'pending';
    return {
      name: keyOf(service),
      infraService: services.loadBalancers.nameOf(service),
      addresses,
      state,
      differences: [...differences],
      ...(obstacles.length > 0 && { obstacles }),
    };
  });
  return rows.sort(byName);
}
