import type { Invocation } from '../config/arguments.ts';
import { fleetSettingsFrom, type FleetSettings } from '../config/fleet-settings.ts';
import { settingsFrom, type CommonSettings, type TenantSettings } from '../config/settings.ts';
import { UsageError } from '../config/usage-error.ts';
import type { Environment } from '../tenant/connect.ts';
import { doctorOfAll } from './all/doctor.ts';
import { impactOfAll } from './all/impact.ts';
import { withOverview, type Overview } from './all/overview.ts';
import { statusOfAll } from './all/status.ts';
import { cleanup, forCleanup } from './cleanup/command.ts';
import { withContext, type CommandContext } from './context.ts';
import { doctor } from './doctor.ts';
import { checkStatus, healthFromInfra, healthLines } from './health.ts';
import { impact } from './impact/command.ts';
import type { CommandOutput } from './output.ts';
import type { Progress } from './progress.ts';
import { forRepair, repair } from './repair.ts';
import { status } from './status.ts';

interface Command {
  /** For one tenant, whether flags describe it or its Cluster is named. */
  one: (context: CommandContext, settings: CommonSettings, progress: Progress) => Promise<CommandOutput>;
  /** For `-A`. */
  all?: (overview: Overview) => Promise<CommandOutput>;
  /** For a command that reads other things than the tenant's controllers do. */
  adapt?: (tenant: TenantSettings, settings: CommonSettings) => TenantSettings;
}

type Name = Exclude<Invocation['command'], 'run' | 'fleet'>;

const COMMANDS: Record<Name, Command> = {
  status: { one: (context, { check }) => status(context, check), all: statusOfAll },
  doctor: { one: (context, { requireRunning }) => doctor(context, requireRunning), all: doctorOfAll },
  impact: { one: (context, { question }) => impact(context, question), all: impactOfAll },
  repair: { one: repair, adapt: forRepair },
  cleanup: { one: cleanup, adapt: forCleanup },
};

/** Runs a command that looks and exits. `notes` are for standard error. */
export async function dispatch(
  name: Name,
  invocation: Invocation,
  environment: Environment,
  progress: Progress,
): Promise<CommandOutput & { notes?: readonly string[] }> {
  const { one, all, adapt = (tenant) => tenant } = COMMANDS[name];
  if (!invocation.cluster && !invocation.flags['all-tenants']) {
    const settings = settingsFrom(invocation, environment.env);
    const tenant = adapt(settings.tenant, settings);
    return withContext({ ...settings, tenant }, environment, (context) => one(context, settings, progress));
  }

  const given = fleetSettingsFrom(invocation, environment.env);
  const settings: FleetSettings = { ...given, forTenant: (...whose) => adapt(given.forTenant(...whose), given) };
  return withOverview(settings, environment, progress, async (overview) => {
    if (all && !settings.cluster) return all(overview);
    const [visit] = await overview.visitAll(overview.targets, (tenant) =>
      tenant.withContext((context) => one(context, settings, progress)),
    );
    if (name === 'status' && settings.check && visit?.fault !== undefined) {
      // The infra cluster may show that it is worse than unknown.
      const health = healthFromInfra(visit.target.cluster, visit.fault, overview.infra, environment.clock);
      const json = { health: health.health, healthProblems: health.problems };
      return {
        lines: healthLines(health),
        json,
        failed: true,
        status: checkStatus([health.health]),
        notes: overview.warnings,
      };
    }
    if (!visit?.answer) throw new UsageError(visit?.fault ?? 'no such Cluster', ...overview.warnings);
    return { ...visit.answer, notes: overview.warnings };
  });
}
