import { HEALTHS } from '../../controllers/health/health.ts';
import { listed } from '../../scheduling/wording.ts';
import { checkStatus, healthFromInfra } from '../health.ts';
import { counted, type CommandOutput } from '../output.ts';
import { status, type Status } from '../status.ts';
import { serviceRows } from '../survey.ts';
import { orphansOf } from './orphans.ts';
import type { Overview } from './overview.ts';
import { asWarning, overviewLines, tenantRow, worstFirst, type TenantRow } from './rows.ts';

/** How far the controller has got with a tenant, worst first. Without --check, only the first makes the exit status 1. */
const STATES = ['unreadable', 'waiting', 'stranded', 'degraded', 'in sync'] as const;

type Overall = Pick<Status, 'health' | 'healthProblems' | 'hosts' | 'hostZones'>;

/** All that is kept of a tenant's status. */
interface Summary extends Overall {
  state: (typeof STATES)[number];
  nodes:
    | (Record<'total' | 'inSync' | 'waiting' | 'drifted' | 'unknown' | 'unmanaged' | 'maintenance', number> & {
        ready: number | null;
      })
    | null;
  zones: number | null;
  services: Record<'total' | 'ready', number> | null;
  stranded: number | null;
  problems: string[];
}

const UNREADABLE: Omit<Summary, keyof Overall> = {
  state: 'unreadable',
  nodes: null,
  zones: null,
  services: null,
  stranded: null,
  problems: [],
};

function summarise(whole: Status, servicesRead: boolean): Summary {
  const { nodes, services, stranded, orphanedInfraServices: orphans } = whole;
  const inState = (wanted: string): Status['nodes'] => nodes.filter(({ state }) => state === wanted);
  const some = (items: readonly unknown[], noun: string, what: string, reasons: (string | null)[] = []): string[] => {
    const why = listed(reasons.filter((reason) => reason !== null));
    return items.length > 0 ? [`${counted(items.length, noun)} ${what}${why && ` (${why})`}`] : [];
  };
  const nodesThat = (state: string): string[] =>
    some(
      inState(state),
      'Node',
      state,
      inState(state).map(({ reason }) => reason),
    );
  const marked = nodes.flatMap(({ maintenance }) => maintenance?.reason ?? []);
  const troubled = services.filter(({ state, obstacles }) => state !== 'ready' || obstacles);
  const troubles = troubled.flatMap(({ state, obstacles }) => obstacles?.map(({ reason }) => reason) ?? state);
  // Without the config, every affinity looks left over.
  const unkept = whole.keptZones.map(({ state }) => state).filter((state) => !['kept', 'left over'].includes(state));
  const problems = [
    ...nodesThat('waiting'),
    ...some(stranded, 'object', 'stranded'),
    ...some(troubled, 'Service', 'not ready', troubles),
    ...nodesThat('drifted'),
    ...nodesThat('unknown'),
    ...nodesThat('down'),
    ...nodesThat('stopped'),
    ...some(marked, 'Node', 'in maintenance', marked),
    ...some(unkept, 'VM', 'not kept in a zone', unkept),
    ...some(orphans, 'infra Service', 'left over'),
    ...whole.warnings,
    ...whole.strandedUnknown,
  ];
  const waiting = inState('waiting').length;
  return {
    health: whole.health,
    healthProblems: whole.healthProblems,
    hosts: whole.hosts,
    hostZones: whole.hostZones,
    state: waiting > 0 ? 'waiting' : stranded.length > 0 ? 'stranded' : problems.length > 0 ? 'degraded' : 'in sync',
    nodes: {
      total: nodes.length,
      ready: whole.readyNodes,
      inSync: inState('in sync').length,
      waiting,
      drifted: inState('drifted').length,
      unknown: inState('unknown').length,
      unmanaged: inState('unmanaged').length,
      maintenance: marked.length,
    },
    zones: new Set(nodes.flatMap(({ zone }) => zone ?? [])).size,
    services: servicesRead ? { total: services.length, ready: services.length - troubled.length } : null,
    stranded: stranded.length === 0 && whole.strandedUnknown.length > 0 ? null : stranded.length,
    problems,
  };
}

export async function statusOfAll(overview: Overview): Promise<CommandOutput> {
  const { targets, visitAll, warnings, infra, round, settings } = overview;
  const visits = await visitAll(targets, ({ withContext }) =>
    withContext(async (each) => summarise((await status(each)).json, serviceRows(each.tenant) !== undefined)),
  );
  const rows = visits.map((visit): TenantRow & Summary => {
    if (!visit.answer) {
      const {
        health,
        problems,
        hosts = null,
        zones = null,
      } = healthFromInfra(visit.target.cluster, visit.fault, infra, round.clock);
      return { ...tenantRow(visit), health, healthProblems: problems, hosts, hostZones: zones, ...UNREADABLE };
    }
    const { answer, skipped } = visit;
    const state = answer.state === 'in sync' && skipped.length > 0 ? 'degraded' : answer.state;
    return { ...tenantRow(visit), ...answer, state, problems: [...answer.problems, ...skipped] };
  });
  const tenants = worstFirst(rows, ({ health, state, nodes, stranded, problems }) => [
    -HEALTHS.indexOf(health),
    -STATES.indexOf(state),
    nodes?.waiting ?? 0,
    stranded ?? 0,
    problems.length,
  ]);
  const counts = HEALTHS.flatMap((health) => {
    const { length } = tenants.filter((row) => row.health === health);
    return length > 0 ? `${length} ${health}` : [];
  });
  const orphans = await orphansOf(overview);
  const lines = overviewLines(
    tenants,
    {
      HEALTH: ({ health }) => health,
      NODES: ({ nodes }) => nodes && `${nodes.ready ?? '?'}/${nodes.total - nodes.unmanaged}`,
      HOSTS: ({ hosts }) => hosts,
      ZONES: ({ hostZones }) => hostZones,
      SERVICES: ({ services }) => services && `${services.ready}/${services.total}`,
      PROBLEM({ error, healthProblems: [worst, ...more], problems }) {
        if (!worst) return problems.join('; ') || null;
        return `${error && worst.health !== 'Degraded' ? error : worst.message}${more.length > 0 ? ` (+${more.length})` : ''}`;
      },
    },
    [
      ...orphans.lines,
      ...warnings.map(asWarning),
      `${[counted(tenants.length, 'tenant'), counts.join(', ')].filter(Boolean).join(': ')}.`,
    ],
  );
  return {
    lines,
    json: { tenants, orphanedInfraServices: orphans.names, warnings },
    failed: tenants.some(({ error }) => error !== null),
    status: settings.check ? checkStatus(tenants.map(({ health }) => health)) : undefined,
  };
}
