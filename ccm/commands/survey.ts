// One look at both clusters, through the controller's own caches and plans.
import { filter, firstValueFrom } from 'rxjs';
import type { Api } from '../../informers/api/api.ts';
import { keyOf } from '../../informers/cache/store.ts';
import { childOf, sleep, type Clock } from '../../informers/clock.ts';
import type { InformerHealth } from '../../informers/cache/informer.ts';
import type { Manager } from '../manager.ts';
import type { Nodes } from '../controllers/node/nodes.ts';
import { describeDifference } from '../controllers/node/notices.ts';
import { planNode } from '../controllers/node/plan.ts';
import { INSTANCE_TYPE, REGION, TOPOLOGY_LABELS, ZONE } from '../controllers/node/policy.ts';
import { QUEUED } from '../controllers/node/reasons.ts';
import type { TenantNode } from '../controllers/node/tenant-node.ts';

export interface NodeRow {
  name: string;
  vmi: string | null;
  host: string | null;
  zone: string | null;
  region: string | null;
  state: 'in sync' | 'waiting' | 'drifted' | 'unknown' | 'unmanaged';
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
}

/** Fills the caches until each has synced or failed once, or the time is up. */
export async function fillCaches(manager: Manager, clock: Clock): Promise<void> {
  manager.startCaches();
  const done = childOf(new AbortController().signal);
  const unreachable = async (api: Api): Promise<void> => {
    while (api.fault === undefined && !done.signal.aborted) await sleep(clock, 50, done.signal);
  };
  const settled = ({ api, states }: InformerHealth): Promise<unknown> =>
    Promise.race([firstValueFrom(states.pipe(filter((state) => state !== 'starting'))), unreachable(api)]);
  const filled = Promise.all(manager.informers.map(settled)).then(() => manager.cloud.hostsRead());
  await Promise.race([filled, sleep(clock, manager.settings.flags.timeout, done.signal)]);
  done.abort();
}

/** Why a cache is not filled, if it is not. */
export function faultOf(manager: Manager, { api, resource, synced, state, fault }: InformerHealth): string | undefined {
  if (synced || state === 'forbidden') return undefined;
  const cause = api.fault ?? fault ?? `timed out after ${manager.settings.flags.timeout / 1000} s (--timeout)`;
  const hint = cause.startsWith('HTTP 404')
    ? `; is ${resource.group} installed there, and is that the right cluster?`
    : '';
  return `cannot list ${resource.plural} on the ${api.name} API server${api.server && ` ${api.server}`}: ${cause}${hint}`;
}

/** What happens when a context is forgotten: the hosts are then taken for the tenant's Nodes. */
export function sameServer({ tenant, infra }: Manager): string | undefined {
  return tenant.server && tenant.server === infra.server
    ? `the tenant and the infra cluster are both ${tenant.server}`
    : undefined;
}

function nodeRow(manager: Manager, nodes: Nodes, node: TenantNode): NodeRow {
  const managed = nodes.isManaged(node);
  const lookup = nodes.instances.lookup(node);
  const instance = managed && lookup.state === 'found' ? lookup.instance : undefined;
  const row = (state: NodeRow['state'], reason: string | null = null, differences: string[] = []): NodeRow => ({
    name: node.name,
    vmi: instance?.name ?? null,
    host: instance?.hostName ?? null,
    zone: node.labels[ZONE[0]] ?? null,
    region: node.labels[REGION[0]] ?? null,
    state,
    reason,
    differences,
    maintenance: node.maintenance ?? null,
  });
  if (!managed) return row('unmanaged');
  const plan = planNode(node, lookup, manager.policy);
  if (plan.kind !== 'resync') return row('waiting', plan.kind === 'wait' ? plan.reason : QUEUED);

  // Without the controller's config, what it copies from hosts cannot be judged.
  const judged = (key: string): boolean =>
    manager.settings.flags['cloud-config'] !== undefined || [...TOPOLOGY_LABELS, ...INSTANCE_TYPE].includes(key);
  const all = [...plan.changes, ...plan.drift].filter(({ key }) => judged(key));
  const primary = all.filter(({ key }) => !key.includes('beta.kubernetes.io/'));
  const differences = (primary.length > 0 ? primary : all).map(describeDifference);
  if (plan.addresses && manager.settings.flags['cloud-config']) differences.push('addresses differ from the VMI');
  if (differences.length > 0 || plan.withoutHost) return row('drifted', plan.unknown, differences);
  return plan.unknown ? row('unknown', plan.unknown) : row('in sync');
}

const byName = (a: { name: string }, b: { name: string }): number =>
  a.name.localeCompare(b.name, 'en', { numeric: true });

export function nodeRows(manager: Manager): NodeRow[] {
  const { nodes } = manager;
  return nodes
    ? nodes.informer
        .values()
        .map((node) => nodeRow(manager, nodes, node))
        .sort(byName)
    : [];
}

/** Nothing unless both sides could be read. */
export function serviceRows({ services }: Manager): ServiceRow[] | undefined {
  if (!services?.informer.synced || !services.loadBalancers.live) return undefined;
  const rows = services.survey().map(({ service, existing, differences }): ServiceRow => {
    const addresses = existing?.ingress.flatMap(({ ip, hostname }) => ip ?? hostname ?? []) ?? [];
    const state = !existing ? 'missing' : addresses.length > 0 ? 'ready' : 'pending';
    return {
      name: keyOf(service),
      infraService: services.loadBalancers.nameOf(service),
      addresses,
      state,
      differences: [...differences],
    };
  });
  return rows.sort(byName);
}
