import { isDeepStrictEqual } from 'node:util';
import { identify, type RawObject, type Stored } from '../../../informers/cache/store.ts';
import { fields, list, type Fields } from '../../../providers/untrusted.ts';
import { healthOf, type TenantHealth } from '../../controllers/health/health.ts';

export const REPORTS = { group: 'ccm.kubevirt.io', version: 'v1alpha1', plural: 'tenantreports' };

export interface TenantReport extends Stored {
  namespace: string;
  /** The UID of its Cluster. */
  owner?: string;
  status: Fields;
}

export const trimReport = (raw: RawObject & { status?: unknown }): TenantReport => ({
  ...identify(raw),
  namespace: raw.metadata?.namespace ?? '',
  owner: raw.metadata?.ownerReferences?.[0]?.uid,
  status: fields(raw.status),
});

/** As in the CRD. */
const MOST_PROBLEMS = 20;

export const FLEET_STOPPED = healthOf([
  {
    health: 'Unknown',
    reason: 'FleetStopped',
    subject: 'fleet',
    message: 'no fleet keeps this report: the last replica has stopped',
    fix: "Scale the fleet's Deployment up again.",
  },
]);
export const NO_SHARD = healthOf([
  {
    health: 'Unknown',
    reason: 'NoShard',
    subject: 'fleet',
    message: 'no fleet keeps this report: no running shard selects the Cluster',
    fix: "Make the Cluster fit one shard's clusterSelector, and check that its Pods run.",
  },
]);

/**
 * The status that a report should have, as a merge patch; nothing if it has it. `lease` is that of the fleet that will
 * keep it true, if one will.
 */
export function planStatus(
  { health, problems, nodes, hosts, zones }: TenantHealth,
  lease: string | undefined,
  before: Fields,
  now: number,
): Fields | undefined {
  const condition = (type: string, status: string, reason: string, message: string): Fields => {
    const same = list(before.conditions)
      .map(fields)
      .find((each) => each.type === type && each.status === status);
    const lastTransitionTime = same?.lastTransitionTime ?? new Date(now).toISOString().replace(/\.\d+/, '');
    return { type, status, reason, message, lastTransitionTime };
  };
  const healthy = { Healthy: 'True', Unknown: 'Unknown', Degraded: 'False', AtRisk: 'False' }[health];
  const [worst = { reason: health, message: 'No problem is known.' }] = problems;
  const wanted: Fields = {
    health,
    nodes,
    readyNodes: nodes && `${nodes.ready}/${nodes.total}`,
    hosts,
    zones,
    problems: problems.slice(0, MOST_PROBLEMS),
    lease,
    conditions: [
      condition('Healthy', healthy, worst.reason, worst.message),
      lease
        ? condition('Kept', 'True', 'LeaseHeld', `This report is current while the Lease ${lease} is being renewed.`)
        : condition('Kept', 'False', worst.reason, worst.message),
    ],
  };
  const entries = Object.entries(wanted);
  if (entries.every(([key, value]) => isDeepStrictEqual(before[key], value))) return undefined;
  return Object.fromEntries(entries.map(([key, value]) => [key, value ?? (key in before ? null : undefined)]));
}
