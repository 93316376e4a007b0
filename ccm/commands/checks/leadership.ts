import type { V1Pod, V1PodList } from '@kubernetes/client-node';
import { pathOf } from '../../../informers/api/resource.ts';
import { PODS } from '../../../providers/service-api.ts';
import { parseArguments } from '../../config/arguments.ts';
import type { Config } from '../../config/schema.ts';
import { tenantSettingsFrom, type TenantSettings } from '../../config/settings.ts';
import { CONTROLLER_NAMES, isSelected } from '../../controllers/all.ts';
import { LIFECYCLE_CONTROLLER } from '../../controllers/lifecycle/descriptor.ts';
import { NODE_CONTROLLER } from '../../controllers/node/descriptor.ts';
import { SERVICE_CONTROLLER } from '../../controllers/service/descriptors.ts';
import { UPSTREAM_LEASE } from '../../runtime/lease.ts';
import type { Tenant } from '../../tenant/tenant.ts';
import { apparentHolder, holderOf, isOurs, leaseName, readLease, type LeaseName } from '../leases.ts';
import { fail, ok, warn, type Finding } from './finding.ts';

const SWITCH_OFF = '--controllers=*,-cloud-node-controller,-cloud-node-lifecycle-controller';

const leaseOf = ({ election }: TenantSettings): string | false => election.elect && leaseName(election);

/** `named` is whoever the Lease names, and `holder` the same unless the Lease has run out. */
async function readHolder(
  { api, sharedCaches }: Tenant,
  name: LeaseName,
  signal: AbortSignal,
): Promise<{ named: string; holder?: string }> {
  const { found } = await readLease({ api, clock: sharedCaches.context.clock, signal }, name);
  return { named: holderOf(found), holder: apparentHolder(found, api.serverTime()) };
}

export async function checkLease(tenant: Tenant, signal: AbortSignal): Promise<Finding[]> {
  const { election } = tenant.settings;
  if (!election.elect)
    return [warn('lease', 'leader election is off', 'Run one replica only, or drop --leader-elect=false.')];
  const { named, holder } = await readHolder(tenant, election, signal);
  if (!named) return [ok('lease', `nobody holds ${leaseName(election)}, so no controller leads yet`)];
  if (!holder) {
    const fix =
      'If a controller should be running, check its Pods and its clock. One that starts will take the Lease over.';
    return [warn('lease', `nobody renews ${leaseName(election)}: it has run out under ${named}`, fix)];
  }
  const who = isOurs(holder) ? 'kubevirt-ccm' : 'another controller; ours stands by until it lets go';
  return [ok('lease', `${leaseName(election)} is held by ${holder} (${who})`)];
}

/** The settings of a Pod that runs a KubeVirt cloud controller. */
function settingsOf({ spec, status }: V1Pod, config: Config): TenantSettings[] {
  if (['Succeeded', 'Failed'].includes(status?.phase ?? '')) return [];
  return (spec?.containers ?? []).flatMap(({ command = [], args = [] }) => {
    const words = [...command, ...args];
    try {
      const flags = parseArguments(
        words.slice(
          Math.max(
            0,
            words.findIndex((word) => word.startsWith('-')),
          ),
        ),
        CONTROLLER_NAMES,
        () => undefined,
      )?.flags;
      return flags?.['cloud-provider'] && !flags['dry-run'] ? tenantSettingsFrom(flags, config) : [];
    } catch {
      return [];
    }
  });
}

/** Another controller for the same tenant is safe if it shares our Lease, or runs none of the controllers that we do. */
export async function checkRivals(tenant: Tenant, signal: AbortSignal): Promise<Finding[]> {
  const { settings } = tenant;
  const ours = leaseOf(settings);
  const path = `${pathOf({ ...PODS, namespace: tenant.namespace })}?labelSelector=kubevirt.io!%3Dvirt-launcher`;
  const [holder, pods] = await Promise.all([
    ours === leaseName(UPSTREAM_LEASE)
      ? undefined
      : readHolder(tenant, UPSTREAM_LEASE, signal).then(
          (read) => read.holder,
          () => null,
        ),
    // Neither read is one that the controller needs, so its own credentials may well be refused.
    tenant.infra.api.request<V1PodList>({ method: 'GET', path, signal }).then(
      ({ items }) => items,
      () => undefined,
    ),
  ]);
  const others = (pods ?? []).flatMap((pod) =>
    settingsOf(pod, settings.config).flatMap((theirs) => {
      const name = pod.metadata?.name ?? '';
      const sameTenant = holder?.startsWith(`${name}_`) === true || theirs.clusterName === settings.clusterName;
      return sameTenant && (!ours || leaseOf(theirs) !== ours) ? { name, controllers: theirs.controllers } : [];
    }),
  );

  const findings = others.flatMap(({ name, controllers }) => {
    const shared = [NODE_CONTROLLER, LIFECYCLE_CONTROLLER, SERVICE_CONTROLLER].filter(
      (each) => tenant.controllers.includes(each) && isSelected(each, controllers),
    );
    if (shared.length === 0) return [];
    const fix = shared.some((each) => each !== SERVICE_CONTROLLER)
      ? `Give it ${SWITCH_OFF}, or use its Lease and replace it.`
      : 'Leave Services to it (mode: beside), or use its Lease and replace it.';
    const both = shared.map((each) => each.name).join(', ');
    return fail('upstream', `Pod ${name} runs these controllers too, not under our Lease: ${both}`, fix);
  });
  if (findings.length > 0) return findings;
  if (others.length === 0 && holder !== undefined) {
    const seen =
      holder === null ? `${leaseName(UPSTREAM_LEASE)} cannot be read` : `${holder} holds ${leaseName(UPSTREAM_LEASE)}`;
    const unseen = pods ? "no Pod of upstream's is visible" : 'these credentials cannot list Pods';
    const message = `${seen}, and ${unseen} in namespace ${tenant.namespace}: its node controllers may still run`;
    const fix = `Check that it is given ${SWITCH_OFF}${pods ? '' : ', or run doctor with credentials of your own'}.`;
    return [warn('upstream', message, fix)];
  }
  return [ok('upstream', 'no other controller is seen doing the same work')];
}
