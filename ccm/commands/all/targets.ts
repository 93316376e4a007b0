import { isDeepStrictEqual } from 'node:util';
import { keyOf } from '../../../informers/cache/store.ts';
import type { FleetSettings } from '../../config/fleet-settings.ts';
import { profileSchema, type Profile } from '../../config/profile.ts';
import type { TenantSettings } from '../../config/settings.ts';
import type { Cluster } from '../../fleet/cluster.ts';
import { planProfile } from '../../fleet/plan.ts';
import { inOrder } from '../../scheduling/wording.ts';
import type { KnownFleet, KnownFleets } from './installed.ts';

/** A Cluster to be looked at, and how. */
export interface TenantToAsk {
  cluster: Cluster;
  profile: Profile;
  /** `configured` only if these are the settings that it is really served with. */
  settings: TenantSettings;
  /** Whose profile it has. */
  fleet?: KnownFleet;
  /** Why no one config lets it be served. Its Secret is not read then. */
  refusal?: string;
}

export type Selection = KnownFleets & Pick<FleetSettings, 'cluster' | 'selector' | 'forTenant'>;

export const DEFAULTS = profileSchema.parse({});

function targetOf(cluster: Cluster, { fleets, doubts, forTenant }: Selection): TenantToAsk {
  const { profile: label, namespace, labels } = cluster;
  const inShard = fleets.filter(({ deployment }) => deployment?.flags['cluster-selector']?.matches(labels) !== false);
  // A Cluster that is in no shard, or has a release of its own, still has a Secret for some profile to find.
  const plans = (inShard.length > 0 ? inShard : fleets).map((fleet) => ({
    fleet,
    ...planProfile(label ?? 'default', namespace, fleet.profiles),
  }));
  const takers = plans.filter((plan) => plan.state === 'Enrolled');
  const { fleet, profile = DEFAULTS } = takers[0] ?? {};
  const configured = fleet !== undefined && label !== undefined;
  const settings = { ...forTenant(profile, cluster, configured ? fleet.deployment?.flags : undefined), configured };
  const target = { cluster, profile, settings, fleet };

  if (takers.some((taker) => !isDeepStrictEqual(taker.profile, profile))) {
    const names = takers.flatMap(({ fleet: { deployment } }) => (deployment ? keyOf(deployment) : [])).join(', ');
    return { ...target, refusal: `SeveralFleets: ${names} differ on its profile; give --fleet-config` };
  }
  const [plan] = plans;
  const refused = !fleet && label !== undefined && doubts.length === 0 && plan && 'message' in plan;
  return refused ? { ...target, refusal: `${plan.state}: ${plan.message}` } : target;
}

/** The named Cluster, the labelled ones or, with a selector, any that fit it. Those of one namespace are together. */
export function planTargets(clusters: readonly Cluster[], selection: Selection): TenantToAsk[] {
  return clusters
    .filter(({ labels, profile }) => selection.cluster ?? selection.selector?.matches(labels) ?? profile !== undefined)
    .sort((a, b) => inOrder(keyOf(a), keyOf(b)))
    .map((cluster) => targetOf(cluster, selection));
}
