import { messageOf } from '../../../informers/api/errors.ts';
import { keyOf } from '../../../informers/cache/store.ts';
import { NODES } from '../../state/nodes.ts';
import { byVerdict, worstOf, type Harm } from '../../scheduling/impact/harm.ts';
import type { Impact } from '../../scheduling/impact/impact.ts';
import type { Cluster } from '../../fleet/cluster.ts';
import { within } from '../deadline.ts';
import { assess } from '../impact/assess.ts';
import { CONCLUSIONS, EXIT_STATUSES, summaryOf } from '../impact/print.ts';
import { someOf, type CommandOutput } from '../output.ts';
import type { Overview } from './overview.ts';
import { asWarning, overviewLines, tenantRow, worstFirst, type TenantRow } from './rows.ts';
import type { Visit } from './visit.ts';

type Row = TenantRow & Impact;

const harmsIn = ({ hosts, zones }: Impact): Harm[] => [...hosts, ...zones].flatMap(({ harms }) => harms);
const nodesIn = ({ hosts, zones }: Impact): number =>
  new Set([...hosts.flatMap(({ vms }) => vms.map(({ node }) => node)), ...zones.flatMap(({ nodes }) => nodes)]).size;

function rowOf(visit: Visit<Impact>): Row {
  if (!visit.answer)
    return { ...tenantRow(visit), verdict: 'unknown', hosts: [], zones: [], unknown: [visit.fault], notes: [] };
  const { answer, skipped } = visit;
  const verdict = worstOf([answer.verdict, skipped.length > 0 ? 'unknown' : 'none']);
  return { ...tenantRow(visit), ...answer, verdict, unknown: [...answer.unknown, ...skipped] };
}

function cellOf(row: Row): string {
  const harms = harmsIn(row);
  const summary = summaryOf({ verdict: row.verdict, harms });
  return row.unknown.length > 0 ? `${summary}${harms.length > 0 ? ';' : ':'} ${row.unknown.join('; ')}` : summary;
}

/** A mistyped host has no tenants, which must not read as "no harm". */
async function doubtsAbout(host: string, { round }: Overview): Promise<string[]> {
  try {
    const found = await within(round, (signal) => round.infraClient.get(NODES, host, signal));
    return found ? [] : [`the infra cluster has no host "${host}"`];
  } catch (error) {
    return [`cannot read the host "${host}": ${messageOf(error)}`];
  }
}

/** It asks only the tenants that have a VM on the host or, without one, on any. */
export async function impactOfAll(overview: Overview): Promise<CommandOutput> {
  const { targets, clusters, infra, visitAll, settings } = overview;
  const { question } = settings;
  const isExposed = (cluster: Cluster): boolean => {
    const hosts = infra?.hostsOf(cluster) ?? new Set();
    return question.hosts?.some((host) => hosts.has(host)) ?? hosts.size > 0;
  };
  const asked = targets.filter(({ cluster }) => isExposed(cluster));
  const visits = await visitAll(asked, ({ withContext }) => withContext((each) => assess(each, question)));
  const tenants = worstFirst(visits.map(rowOf), (row) => [harmsIn(row).length]).sort(byVerdict);

  const selected = new Set(targets.map(({ cluster }) => cluster));
  const notAsked = clusters.filter((cluster) => !selected.has(cluster) && isExposed(cluster)).map(keyOf);
  const where = question.hosts ? ` on ${question.hosts.join(' or ')}` : '';
  const warnings = [
    ...overview.warnings,
    ...(notAsked.length > 0 ? [`these have VMs${where} too, and are not selected: ${someOf(notAsked)}`] : []),
  ];
  const unchecked = infra && asked.length === 0 ? (question.hosts ?? []) : [];
  const unknown = [
    ...(infra ? [] : ['no tenant was selected']),
    ...(question.hosts && notAsked.length > 0 ? ['what the drain does to the tenants that are not selected'] : []),
    ...(await Promise.all(unchecked.map((host) => doubtsAbout(host, overview)))).flat(),
  ];
  const verdict = worstOf([...tenants.map((row) => row.verdict), unknown.length > 0 ? 'unknown' : 'none']);
  const hint = verdict === 'possible' ? ' For what to do, run impact for that tenant, or add -o json.' : '';
  const heading = question.hosts ? 'IF DRAINED' : question.zone !== undefined ? 'IF LOST' : 'AT WORST';
  const lines = overviewLines(
    tenants,
    { NODES: (row) => (row.hosts.length + row.zones.length > 0 ? nodesIn(row) : null), [heading]: cellOf },
    [
      ...tenants.flatMap((row) => row.notes.map((note) => `Note: ${row.namespace}/${row.name}: ${note}`)),
      ...warnings.map(asWarning),
      ...unknown.map((doubt) => `Unknown: ${doubt}`),
      `Tenants with VMs${where}: ${asked.length} of ${targets.length}. ${CONCLUSIONS[verdict]}${hint}`,
    ],
  );
  const status = EXIT_STATUSES[verdict];
  return { lines, json: { verdict, tenants, notAsked, unknown, warnings }, failed: status !== 0, status };
}
