import type { Api } from '../../../informers/api/api.ts';
import { messageOf } from '../../../informers/api/errors.ts';
import type { Clock } from '../../../informers/clock.ts';
import type { TenantSettings } from '../../config/settings.ts';
import { within } from '../deadline.ts';
import { isOurs, leaseName, watchLease, type Activity, type LeaseName } from '../leases.ts';
import { fail, ok, type Finding } from './finding.ts';

const CHECK = 'running';
const START_IT =
  "Check that the controller's Pods run, are not in a dry run, and use this Lease; their log says why they cannot take it.";

function findingFor(lease: string, { state, holder, watched }: Activity): Finding {
  if (state === 'renewed') return ok(CHECK, `${holder} is renewing ${lease}`);
  if (state === 'free') return fail(CHECK, `nobody holds ${lease}`, START_IT);
  if (state === 'ignored') {
    const fix = 'Stop that controller, so that ours takes over. In beside mode, give --leader-elect-resource-name.';
    return fail(CHECK, `${lease} is held by another controller, ${holder}`, fix);
  }
  const slow = state === 'silent' ? ' If it renews less often than that, raise --timeout.' : '';
  return fail(CHECK, `${holder} did not renew ${lease} in ${Math.round(watched / 1000)} s`, START_IT + slow);
}

/** The gate for the kubelet's flag: one of ours is seen to renew one of these Leases. */
export async function checkRunning(
  api: Pick<Api, 'request'>,
  { election }: TenantSettings,
  leases: readonly LeaseName[],
  limit: { clock: Clock; timeout: number },
): Promise<Finding> {
  if (!election.elect) {
    return fail(CHECK, 'without leader election, nothing shows that a controller runs', 'Drop --leader-elect=false.');
  }
  const { clock, timeout } = limit;
  const watching = { patience: () => timeout, matters: isOurs };
  const findings = await Promise.all(
    leases.map((lease) =>
      // The reads get their time on top of the wait.
      within(limit, (signal) => watchLease({ api, clock, signal }, lease, watching), timeout).then(
        (activity) => findingFor(leaseName(lease), activity),
        (error: unknown) => {
          const fix = 'Check the way to the tenant, and the right to get that Lease.';
          return fail(CHECK, `cannot read ${leaseName(lease)}: ${messageOf(error)}`, fix);
        },
      ),
    ),
  );
  return findings.reduce((best, each) => (each.status === 'ok' ? each : best));
}
