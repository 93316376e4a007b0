import { fail, warn, type Finding } from '../checks/finding.ts';
import { checkRunning } from '../checks/running.ts';
import { findingsOf } from '../doctor.ts';
import { usualLeases } from '../leases.ts';
import { counted, type CommandOutput } from '../output.ts';
import { orphansOf } from './orphans.ts';
import type { Overview } from './overview.ts';
import { asWarning, overviewLines, tenantRow, worstFirst, type TenantRow } from './rows.ts';
import type { Reached, Visit } from './visit.ts';

interface Row extends TenantRow {
  status: Finding['status'];
  /** Failures first. */
  findings: Finding[];
}

const REACH =
  "Check the Cluster's profile and Secret, and the way to its server. In-cluster addresses need the fleet's Pod.";
const SEVERITIES = ['ok', 'warn', 'fail'];
const MOST_FIXES = 10;

/** The wait for a renewal takes no turn from other tenants. */
async function running({ target, api }: Reached, { round, infra }: Overview): Promise<Finding> {
  const { cluster, settings } = target;
  // Without its profile, we do not know its mode.
  const leases = settings.configured ? [settings.election] : usualLeases(settings.election);
  const finding = await checkRunning(api, settings, leases, round);
  if (finding.status === 'ok' || cluster.profile === undefined) return finding;
  if (cluster.paused) return { ...finding, fix: 'A fleet lets go of a Cluster while it is paused.' };
  if (infra?.hostsOf(cluster).size !== 0) return finding;
  return { ...finding, fix: 'No VM of this Cluster runs yet. A fleet takes the Lease once one exists with its label.' };
}

function rowOf(visit: Visit<Finding[]>): Row {
  const all = visit.answer
    ? [...visit.answer, ...visit.skipped.map((what) => warn('caches', what, 'Make it smaller.'))]
    : [fail('tenant-api', visit.fault, REACH)];
  const findings = worstFirst(all, ({ status }) => [SEVERITIES.indexOf(status)]);
  return { ...tenantRow(visit), status: findings[0]?.status ?? 'ok', findings };
}

export async function doctorOfAll(overview: Overview): Promise<CommandOutput> {
  const { targets, visitAll, warnings, settings } = overview;
  const visits = await visitAll(targets, async (tenant) =>
    (
      await Promise.all([
        settings.requireRunning ? running(tenant, overview) : [],
        tenant.withContext((context) => findingsOf(context, settings.requireRunning)),
      ])
    ).flat(),
  );
  const count = ({ findings }: Row, wanted: string): number =>
    findings.filter(({ status }) => status === wanted).length;
  const tenants = worstFirst(visits.map(rowOf), (row) => [
    Number(row.error !== null),
    count(row, 'fail'),
    count(row, 'warn'),
  ]);
  const worstOf = ({ findings: [first] }: Row): Exclude<Finding, { status: 'ok' }> | undefined =>
    first?.status === 'ok' ? undefined : first;
  const fixes = new Set(tenants.flatMap((row) => worstOf(row) ?? []).map(({ check, fix }) => `Fix (${check}): ${fix}`));
  const skipped = tenants.flatMap(({ findings }) => findings.filter(({ status }) => status === 'skip'));
  const unchecked = new Map(skipped.map(({ check, message }) => [check, `Not checked (${check}): ${message}`]));
  const having = (wanted: string): number => tenants.filter(({ status }) => status === wanted).length;
  // A gate must not open because nothing was looked at.
  const failed = having('fail') > 0 || (settings.requireRunning && tenants.length === 0);
  const orphans = await orphansOf(overview);
  const lines = overviewLines(
    tenants,
    {
      RESULT: ({ status }) => status.toUpperCase(),
      FAILURES: (row) => count(row, 'fail'),
      WARNINGS: (row) => count(row, 'warn'),
      WORST(row) {
        const worst = worstOf(row);
        return worst ? `${worst.check}: ${worst.message}` : null;
      },
    },
    [
      ...[...fixes].slice(0, MOST_FIXES),
      ...unchecked.values(),
      ...orphans.lines,
      ...warnings.map(asWarning),
      `${counted(tenants.length, 'tenant')}: ${having('fail')} with failures, ${having('warn')} with only warnings.`,
    ],
  );
  return { lines, json: { ok: !failed, tenants, orphanedInfraServices: orphans.names, warnings }, failed };
}
