import { hasCode, messageOf } from '../../../informers/api/errors.ts';
import { basedOn, type Current, type Evidence } from '../../../informers/cache/freshness.ts';
import { Lister } from '../../../informers/cache/lister.ts';
import { leasesIn, type Lease } from '../../runtime/lease.ts';
import { within } from '../deadline.ts';
import {
  distinctLeases,
  holderOf,
  isOurs,
  leaseName,
  usualLeases,
  watchLease,
  type Activity,
  type LeaseName,
} from '../leases.ts';
import type { CommandContext } from '../context.ts';

export interface Idleness {
  /** That no controller is at work; absent if there is a refusal. */
  idle?: Evidence;
  refusals: string[];
  warnings: string[];
}

/** A Lease that lasts longer is not waited out. */
const LONGEST_WAIT = 120_000;
const MOST_LEASES = 20;

/** Those that one of ours holds under any name, as far as we may list them. */
async function heldByUs(context: CommandContext): Promise<LeaseName[]> {
  const names: LeaseName[] = [];
  const resource = { ...leasesIn(''), namespace: undefined };
  const lister = new Lister<Lease>(context.tenant.api, {
    resource,
    fieldSelector: 'metadata.namespace!=kube-node-lease',
  });
  const take = (lease: Lease): void => {
    const { namespace = '', name = '' } = lease.metadata ?? {};
    if (isOurs(holderOf(lease)) && names.push({ namespace, name }) > MOST_LEASES) {
      throw new Error(`more than ${MOST_LEASES} name a holder of ours; delete those that are left over`);
    }
  };
  await within(context, (signal) => lister.list(signal, take)).catch((error: unknown) => {
    if (!hasCode(error, 403)) throw error;
  });
  return names;
}

function refusalFor(lease: string, { state, holder }: Activity): string | undefined {
  if (state === 'silent') {
    return `${holder} holds the Lease ${lease} for over ${LONGEST_WAIT / 1000} s at a time; if it is gone, delete the Lease`;
  }
  if (state !== 'renewed') return undefined;
  const way = isOurs(holder)
    ? "uninstall it first, or in a fleet take the profile's label off the Cluster"
    : 'that controller uses the same infra Services and finalizers';
  return `${holder} is renewing the Lease ${lease}; ${way}`;
}

/** Waits until it is clear whether one of ours is at work or, with `anyone`, any cloud controller. */
export async function checkIdle(context: CommandContext, anyone: boolean): Promise<Idleness> {
  const { tenant, clock, timeout } = context;
  const { api, settings } = tenant;
  const result: Idleness = { refusals: [], warnings: [] };
  const listed = await heldByUs(context).catch((error: unknown) => {
    result.refusals.push(`cannot list Leases: ${messageOf(error)}`);
    return [];
  });
  const watching = {
    patience: (duration: number) => (duration > LONGEST_WAIT ? Math.min(timeout, LONGEST_WAIT) : duration),
    matters: (holder: string) => anyone || isOurs(holder),
  };
  const watch = async (name: LeaseName): Promise<Current<Activity> | undefined> => {
    const lease = leaseName(name);
    try {
      const activity = await within(
        context,
        (signal) => watchLease({ api, clock, signal }, name, watching),
        LONGEST_WAIT,
      );
      const refusal = refusalFor(lease, activity);
      if (refusal) result.refusals.push(refusal);
      return activity;
    } catch (error) {
      // The chart's roles reach one Lease only. What a controller under another would merely put back is worth that risk.
      const bearable = hasCode(error, 403) && !anyone && lease !== leaseName(settings.election);
      if (bearable) result.warnings.push(`may not read the Lease ${lease}, so a controller under it is not noticed`);
      else result.refusals.push(`cannot read the Lease ${lease}: ${messageOf(error)}`);
      return undefined;
    }
  };
  const names = distinctLeases([...usualLeases(settings.election), ...listed]);
  const first = await Promise.all(names.map(watch));
  // While one Lease was waited out, a controller may have taken another.
  const waited = result.refusals.length === 0 && first.some((activity) => activity?.state === 'expired');
  const again = names.filter((_, index) => waited && ['free', 'ignored'].includes(first[index]?.state ?? ''));
  await Promise.all(again.map(watch));
  const [own] = first;
  return { ...result, idle: own && result.refusals.length === 0 ? basedOn([own], {}) : undefined };
}
