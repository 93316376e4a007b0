import { identify, type RawObject, type Stored } from '../../informers/cache/store.ts';
import { CLUSTER_API } from '../../providers/cluster-api.ts';
import { OWN_PREFIX } from '../../providers/names.ts';

/** The opt-in. Its value names a profile. */
export const PROFILE_LABEL = `${OWN_PREFIX}profile`;

const PAUSED = `${CLUSTER_API}/paused`;
const MOVING = `clusterctl.${CLUSTER_API}/delete-for-move`;

/** What we keep of a Cluster API Cluster. It has no status: a tenant is served whatever that says. */
export interface Cluster extends Stored {
  namespace: string;
  apiVersion: string;
  labels: Readonly<Record<string, string>>;
  /** Absent without the label. */
  profile?: string;
  /** Also while `clusterctl move` is taking it elsewhere. */
  paused: boolean;
}

export interface RawCluster extends RawObject {
  apiVersion?: string;
  spec?: { paused?: unknown } | null;
}

export function trimCluster(raw: RawCluster): Cluster {
  const { namespace = '', labels = {}, annotations = {} } = raw.metadata ?? {};
  return {
    ...identify(raw),
    namespace,
    apiVersion: raw.apiVersion ?? '',
    labels,
    profile: labels[PROFILE_LABEL],
    // Both annotations count by being there; their values are usually empty.
    paused: raw.spec?.paused === true || PAUSED in annotations || MOVING in annotations,
  };
}
