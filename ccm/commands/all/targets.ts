import { keyOf } from '../../../informers/cache/store.ts';
import type { OverviewSettings } from '../../config/overview-settings.ts';
import { profileSchema, type Profile } from '../../config/profile.ts';
import type { TenantSettings } from '../../config/settings.ts';
import { inOrder } from '../../scheduling/wording.ts';
import type { Cluster } from '../../fleet/cluster.ts';
import { planProfile } from '../../fleet/plan.ts';

/** A Cluster to be looked at, and how. */
export interface TenantToAsk {
  cluster: Cluster;
  profile: Profile;
  /** `configured` only if these are the settings that it is really served with. */
  settings: TenantSettings;
  /** Why the fleet config does not let it be served. Its Secret is not read then. */
  refusal?: string;
}

export type Selection = Pick<OverviewSettings, 'profiles' | 'configured' | 'selector' | 'forTenant'>;

const DEFAULTS = profileSchema.parse({});

function targetOf(cluster: Cluster, { profiles, configured, forTenant }: Selection): TenantToAsk {
  const { profile: label, namespace } = cluster;
  const known = configured && label !== undefined;
  // For a per-tenant install, `default` can still say where the Secrets are.
  const enrolment = planProfile(known ? label : 'default', namespace, profiles);
  const profile = enrolment.state === 'Enrolled' ? enrolment.profile : DEFAULTS;
  const refusal = known && 'message' in enrolment ? `${enrolment.state}: ${enrolment.message}` : undefined;
  return { cluster, profile, refusal, settings: { ...forTenant(profile, cluster), configured: known } };
}

/** The labelled Clusters or, with a selector, any that fit it. Those of one namespace are together. */
export function planTargets(clusters: readonly Cluster[], selection: Selection): TenantToAsk[] {
  return clusters
    .filter(({ labels, profile }) => selection.selector?.matches(labels) ?? profile !== undefined)
    .sort((a, b) => inOrder(keyOf(a), keyOf(b)))
    .map((cluster) => targetOf(cluster, selection));
}
