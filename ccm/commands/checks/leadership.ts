import type { V1Pod, V1PodList } from '@kubernetes/client-node';
import { isAbsent } from '../../../informers/api/errors.ts';
import { pathOf } from '../../../informers/api/resource.ts';
import { isSelected } from '../../features.ts';
import { PODS } from '../../controllers/maintenance/drain.ts';
import type { Manager } from '../../manager.ts';
import { IDENTITY_MARK, leasesIn, UPSTREAM_LEASE, type Lease } from '../../runtime/lease.ts';
import { parseArguments } from '../../config/arguments.ts';
import type { Flags } from '../../config/flags.ts';
import { fail, ok, warn, type Finding } from './finding.ts';

interface LeaseName {
  namespace: string;
  name: string;
}

const SWITCH_OFF = '--controllers=*,-cloud-node-controller,-cloud-node-lifecycle-controller';
/** This machine's clock is compared with the holder's. */
const CLOCK_SKEW = 30_000;

const nameOf = ({ namespace, name }: LeaseName): string => `${namespace}/${name}`;
const leaseOf = (flags: Flags): string | false =>
  flags['leader-elect'] && `${flags['leader-elect-resource-namespace']}/${flags['leader-elect-resource-name']}`;

async function holderOf(
  { tenant }: Manager,
  { namespace, name }: LeaseName,
  wall: number,
  signal: AbortSignal,
): Promise<string | undefined> {
  try {
    const { spec = {} } = await tenant.request<Lease>({
      method: 'GET',
      path: pathOf(leasesIn(namespace), name),
      signal,
    });
    const expiry = Date.parse(spec.renewTime ?? '') + (spec.leaseDurationSeconds ?? 15) * 1000 + CLOCK_SKEW;
    return expiry < wall ? undefined : spec.holderIdentity || undefined;
  } catch (error) {
    if (isAbsent(error, name)) return undefined;
    throw error;
  }
}

export async function checkLease(manager: Manager, wall: number, signal: AbortSignal): Promise<Finding[]> {
  const { election } = manager.settings;
  if (!election)
    return [warn('lease', 'leader election is off', 'Run one replica only, or drop --leader-elect=false.')];
  const holder = await holderOf(manager, election, wall, signal);
  if (!holder) return [ok('lease', `nobody holds ${nameOf(election)}`)];
  const who = holder.includes(IDENTITY_MARK) ? 'kubevirt-ccm' : 'another controller; ours stands by until it lets go';
  return [ok('lease', `${nameOf(election)} is held by ${holder} (${who})`)];
}

/** The flags of a Pod that runs a KubeVirt cloud controller. */
function flagsOf({ spec, status }: V1Pod): Flags[] {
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
        () => undefined,
      )?.flags;
      return flags?.['cloud-provider'] && !flags['dry-run'] ? flags : [];
    } catch {
      return [];
    }
  });
}

/** Another controller for the same tenant is safe if it shares our Lease, or runs none of the controllers that we do. */
export async function checkRivals(manager: Manager, wall: number, signal: AbortSignal): Promise<Finding[]> {
  const { flags, features } = manager.settings;
  const ours = leaseOf(flags);
  const path = `${pathOf({ ...PODS, namespace: manager.namespace })}?labelSelector=kubevirt.io!%3Dvirt-launcher`;
  const [holder, pods] = await Promise.all([
    ours === nameOf(UPSTREAM_LEASE) ? undefined : holderOf(manager, UPSTREAM_LEASE, wall, signal).catch(() => null),
    // Neither read is one that the controller needs, so its own credentials may well be refused.
    manager.infra.request<V1PodList>({ method: 'GET', path, signal }).then(
      ({ items }) => items,
      () => undefined,
    ),
  ]);
  const others = (pods ?? []).flatMap((pod) =>
    flagsOf(pod).flatMap((theirs) => {
      const name = pod.metadata?.name ?? '';
      const sameTenant = holder?.startsWith(`${name}_`) === true || theirs['cluster-name'] === flags['cluster-name'];
      return sameTenant && (!ours || leaseOf(theirs) !== ours) ? { name, controllers: theirs.controllers } : [];
    }),
  );

  const findings = others.flatMap(({ name, controllers }) => {
    const shared = (['node', 'lifecycle', 'services'] as const).filter(
      (each) => features[each] && isSelected(each, controllers),
    );
    if (shared.length === 0) return [];
    const fix = shared.some((each) => each !== 'services')
      ? `Give it ${SWITCH_OFF}, or use its Lease and replace it.`
      : 'Leave Services to it (mode: beside), or use its Lease and replace it.';
    return fail('upstream', `Pod ${name} runs these controllers too, not under our Lease: ${shared.join(', ')}`, fix);
  });
  if (findings.length > 0) return findings;
  if (others.length === 0 && holder !== undefined) {
    const seen =
      holder === null ? `${nameOf(UPSTREAM_LEASE)} cannot be read` : `${holder} holds ${nameOf(UPSTREAM_LEASE)}`;
    const unseen = pods ? "no Pod of upstream's is visible" : 'these credentials cannot list Pods';
    const message = `${seen}, and ${unseen} in namespace ${manager.namespace}: its node controllers may still run`;
    const fix = `Check that it is given ${SWITCH_OFF}${pods ? '' : ', or run doctor with credentials of your own'}.`;
    return [warn('upstream', message, fix)];
  }
  return [ok('upstream', 'no other controller is seen doing the same work')];
}
