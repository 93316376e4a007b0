import { UsageError } from '../config/usage-error.ts';
import type { TenantHealth } from '../controllers/health/health.ts';
import { keptZoneLines, keptZoneRows, type KeptZoneRow } from '../controllers/keep-zone/status.ts';
import { tenantServices } from '../controllers/service/services.ts';
import { groupBy } from '../scheduling/groups.ts';
import { listed } from '../scheduling/wording.ts';
import { tenantNodes } from '../state/nodes.ts';
import { faultOf, fillCaches, missingVmisHint, sameServer, type CommandContext } from './context.ts';
import { checkStatus, healthLines, healthOfTenant } from './health.ts';
import { inBlocks, someOf, table, type CommandOutput } from './output.ts';
import { explainedRows, type ExplainedRow } from './refusals.ts';
import { strandedByNode, strandedLines, surveyStranded, type StrandedRow } from './stranded.ts';
import { serviceRows, type ServiceRow } from './survey.ts';

const NO_ZONE = '<none>';

/** `stranded`: its Pods, and the claims in use there, that no longer fit it. */
type StatusRow = ExplainedRow & { stranded: string[] };

export interface Status {
  health: TenantHealth['health'];
  healthProblems: TenantHealth['problems'];
  readyNodes: number | null;
  /** Under the VMs that are up. */
  hosts: number | null;
  hostZones: number | null;
  nodes: StatusRow[];
  zones: Record<string, number>;
  services: ServiceRow[];
  orphanedInfraServices: string[];
  stranded: StrandedRow[];
  strandedUnknown: string[];
  keptZones: KeptZoneRow[];
  warnings: string[];
}

function stateOf({ state, reason, differences, stranded }: StatusRow): string {
  const details = [...(reason ? [reason] : []), ...differences];
  const own = details.length > 0 ? `${state}: ${details.join('; ')}` : state;
  if (stranded.length === 0) return own;
  return `${state === 'in sync' ? '' : `${own}; `}stranded: ${listed(stranded)}`;
}

function nodeTable(nodes: StatusRow[]): string[] {
  if (nodes.length === 0) return ['No Nodes.'];
  const extra = <T>(cell: T): T[] => (nodes.some(({ maintenance }) => maintenance) ? [cell] : []);
  return table(
    ['NODE', 'VMI', 'HOST', 'ZONE', 'REGION', ...extra('MAINTENANCE'), 'STATE'],
    nodes.map((row) => [
      row.name,
      row.vmi,
      row.host,
      row.zone,
      row.region,
      ...extra(row.maintenance?.reason),
      stateOf(row),
    ]),
  );
}

/** One line for each answer, since a webhook that refuses one Node tends to refuse all. */
function answerLines(nodes: StatusRow[]): string[] {
  return [...groupBy(nodes, ({ answer }) => answer ?? undefined)].map(
    ([answer, rows]) => `${someOf(rows.map(({ name }) => name))}: WriteFailed: ${answer}`,
  );
}

function serviceTable(services: ServiceRow[]): string[] {
  const rows = services.map(({ name, infraService, addresses, state, differences }) => [
    name,
    infraService,
    addresses.join(','),
    differences.length > 0 ? `${state}, differs in ${differences.join(', ')}` : state,
  ]);
  const obstacles = services.flatMap(({ name, obstacles = [] }) =>
    obstacles.map(({ reason, message }) => `${name}: ${reason}: ${message}`),
  );
  return rows.length > 0 ? [...table(['SERVICE', 'INFRA SERVICE', 'ADDRESS', 'STATE'], rows), ...obstacles] : [];
}

/** The tenant's health, each Node's place and state, the Nodes in each zone, and each LoadBalancer Service. */
export async function status(context: CommandContext, check = false): Promise<CommandOutput<Status>> {
  const { tenant } = context;
  const part = tenant.sharedCaches.built(tenantNodes);
  await fillCaches(context);
  // Without Nodes and their instances there is nothing to show; without the rest there is less.
  const vital = part ? [part.cache, part.instances.cache] : tenant.caches;
  const fatal = vital.flatMap((cache) => faultOf(context, cache) ?? []);
  if (fatal.length > 0) throw new UsageError(...fatal);
  const [stranded, { rows, doubts }, health] = await Promise.all([
    surveyStranded(context),
    explainedRows(context),
    healthOfTenant(context),
  ]);
  const strandedOn = strandedByNode(stranded);
  const nodes = rows.map((row) => ({ ...row, stranded: strandedOn.get(row.name) ?? [] }));
  const same = sameServer(tenant);
  const warnings = [
    same && `${same}; give --context and --infra-context`,
    ...tenant.caches.map((cache) => faultOf(context, cache)),
    ...doubts,
    nodes.length > 0 &&
      nodes.every(({ vmi, state }) => !vmi && state !== 'stopped' && state !== 'down') &&
      `no Node has a VMI in infra namespace "${tenant.namespace}"; ${missingVmisHint(tenant, '--namespace')}`,
  ].filter((warning) => typeof warning === 'string');
  const counts = new Map<string, number>();
  for (const { zone } of nodes) counts.set(zone || NO_ZONE, (counts.get(zone || NO_ZONE) ?? 0) + 1);
  const zones = [...counts].sort(([a], [b]) => a.localeCompare(b));
  const keptZones = keptZoneRows(tenant);
  const services = serviceRows(tenant);
  const orphans = (services && tenant.sharedCaches.built(tenantServices)?.orphans().sort()) ?? [];

  const blocks = [
    part ? [...nodeTable(nodes), ...answerLines(nodes)] : [],
    strandedLines(stranded),
    keptZoneLines(keptZones),
    zones.length > 0
      ? table(
          ['ZONE', 'NODES'],
          zones.map(([zone, count]) => [zone, String(count)]),
        )
      : [],
    serviceTable(services ?? []),
    orphans.length > 0 ? [`Infra Services with no tenant Service: ${someOf(orphans)}`] : [],
    warnings.map((warning) => `Warning: ${warning}`),
    healthLines(health),
  ];
  return {
    lines: inBlocks(blocks),
    json: {
      health: health.health,
      healthProblems: health.problems,
      readyNodes: health.nodes?.ready ?? null,
      hosts: health.hosts ?? null,
      hostZones: health.zones ?? null,
      nodes,
      zones: Object.fromEntries(zones),
      services: services ?? [],
      orphanedInfraServices: orphans,
      stranded: stranded.rows,
      strandedUnknown: stranded.unknown,
      keptZones,
      warnings,
    },
    failed: false,
    status: check ? checkStatus([health.health]) : undefined,
  };
}
