import type { Change } from '../../informers/cache/store.ts';
import { keyMatcher } from '../../providers/names.ts';
import type { Profiles } from '../config/fleet.ts';
import type { Profile } from '../config/profile.ts';
import type { Selector } from '../config/selector.ts';
import type { Cluster } from './cluster.ts';

/** Which Clusters are this process's, and how they are served. */
export interface Scope {
  profiles: Profiles;
  /** Absent: every labelled Cluster. */
  selector?: Selector;
}

export type Enrolment =
  | { state: 'Unlabelled' }
  /** Someone meant it so. */
  | { state: 'OtherShard' | 'Paused'; message: string }
  | { state: 'UnknownProfile' | 'NamespaceNotAllowed'; message: string }
  | { state: 'Enrolled'; profile: Profile };

/** The profile of this name, if a Cluster in this namespace may have it. */
export function planProfile(name: string, namespace: string, profiles: Profiles): Enrolment {
  const profile = profiles.get(name);
  // The other profiles are not named: whoever can read this Cluster's Events need not know of them.
  if (!profile) return { state: 'UnknownProfile', message: `The fleet config has no profile "${name}"` };
  if (keyMatcher(profile.namespaces)(namespace)) return { state: 'Enrolled', profile };
  return { state: 'NamespaceNotAllowed', message: `The profile "${name}" is not for Clusters in this namespace` };
}

export function planEnrolment(cluster: Cluster, { profiles, selector }: Scope): Enrolment {
  if (cluster.profile === undefined) return { state: 'Unlabelled' };
  if (cluster.paused) return { state: 'Paused', message: 'The Cluster is paused' };
  if (selector?.matches(cluster.labels) === false) {
    return { state: 'OtherShard', message: `The Cluster is outside this shard, ${selector.text}` };
  }
  return planProfile(cluster.profile, cluster.namespace, profiles);
}

/**
 * The profile under which a Cluster's load balancers are to be removed, if this change is its deletion while it was
 * ours. A Cluster that is only missing from a list has not been seen to end.
 */
export function planRemoval({ via, before, after, last }: Change<Cluster>, scope: Scope): Profile | undefined {
  if (after || via !== 'watch' || !before || !last) return undefined;
  const [earlier, final] = [planEnrolment(before, scope), planEnrolment(last, scope)];
  if (earlier.state !== 'Enrolled' || final.state !== 'Enrolled') return undefined;
  return final.profile.mode === 'replace' ? final.profile : undefined;
}
