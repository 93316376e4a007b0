import { messageOf } from '../../informers/api/errors.ts';
import type { Clock } from '../../informers/clock.ts';
import { cannotRead, noLeader } from '../controllers/health/contact.ts';
import { healthNow, type Health, type Problem, type TenantHealth } from '../controllers/health/health.ts';
import { workerHealth } from '../controllers/health/workers.ts';
import type { Cluster } from '../fleet/cluster.ts';
import { isUnserved, unserved } from '../fleet/unserved.ts';
import type { Infra } from '../tenant/infra.ts';
import { ok, warn, type Finding } from './checks/finding.ts';
import type { CommandContext } from './context.ts';
import { within } from './deadline.ts';
import { apparentHolder, leaseName, readLease, usualLeases } from './leases.ts';
import { untilJudged } from './stranded.ts';

/** `beforeInstall`: a Lease that nobody has ever held is then as it should be. */
async function leadership(context: CommandContext, beforeInstall: boolean): Promise<Problem[]> {
  const { api, settings } = context.tenant;
  const { election, ofCluster, configured } = settings;
  if (!election.elect) return [];
  // Only a fleet's profile says which mode the tenant is served in.
  const names = ofCluster && configured ? [election] : usualLeases(election);
  const reads = await Promise.allSettled(
    names.map((name) => within(context, (signal) => readLease({ ...context, api, signal }, name))),
  );
  const leases = reads.flatMap((read) => (read.status === 'fulfilled' ? (read.value.found ?? []) : []));
  if (leases.some((lease) => apparentHolder(lease, api.serverTime()))) return [];
  const [own] = reads;
  if (own?.status === 'rejected') return [cannotRead(messageOf(own.reason))];
  return beforeInstall && leases.length === 0 ? [] : [noLeader(`nobody holds the Lease ${leaseName(election)}`)];
}

/** Once the caches are filled. */
export async function healthOfTenant(context: CommandContext, beforeInstall = false): Promise<TenantHealth> {
  const [unled] = await Promise.all([leadership(context, beforeInstall), untilJudged(context)]);
  return healthNow(context.tenant.healthSources(), unled);
}

/** For a Cluster that could not be asked: why not, and what the infra cluster shows all the same. */
export function healthFromInfra(cluster: Cluster, fault: string, infra: Infra | undefined, clock: Clock): TenantHealth {
  const [, reason = '', message = fault] = /^(\w+): ([^]*)/.exec(fault) ?? [];
  const why = isUnserved(reason)
    ? unserved(reason, message)
    : cannotRead(reason === 'TenantUnreachable' ? message : fault);
  const workers =
    infra && workerHealth({ machines: infra.machinesOf(cluster), time: () => infra.api.serverTime(), clock });
  return healthNow(workers ? [workers] : [], [why]);
}

/** The exit status of `status --check`. */
export const checkStatus = (healths: readonly Health[]): number =>
  healths.includes('Degraded') ? 2 : Number(healths.includes('Unknown'));

export const healthLines = ({ health, problems }: TenantHealth): string[] => [
  `Health: ${health}`,
  ...problems.flatMap(({ reason, message, fix }, index) => [
    `  ${reason}: ${message}`,
    ...(fix === problems[index + 1]?.fix ? [] : [`    Fix: ${fix}`]),
  ]),
];

/** Warnings, since a tenant that is unwell is no reason to keep the controller off. */
export const checkHealth = ({ problems }: TenantHealth): Finding[] =>
  problems.length > 0
    ? problems.map(({ health, reason, message, fix }) => warn('health', `${health}: ${reason}: ${message}`, fix))
    : [ok('health', 'no problem is known')];
