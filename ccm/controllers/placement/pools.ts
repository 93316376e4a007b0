import type { Labels } from '../../../providers/terms.ts';
import { REGION, ZONE } from '../../scheduling/topology.ts';

export const NODE_LABELS = 'capacity.cluster-autoscaler.kubernetes.io/labels';
const MIN_SIZE = 'cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size';

/** A MachineDeployment. */
export interface Pool {
  name: string;
  annotations: Labels;
  failureDomain?: string;
  /** Of the hosts that its VMs are on. */
  zones: readonly string[];
}

export interface PoolFault {
  message: string;
  /** What its `NODE_LABELS` should be, where that would mend it. */
  labels?: string;
}

/** Why cluster-autoscaler would expect other Nodes of this pool than it gets. `regions` has each zone of the hosts. */
export function poolFault(pool: Pool, regions: ReadonlyMap<string, string | undefined>): PoolFault | undefined {
  const { name, annotations, failureDomain } = pool;
  if (failureDomain !== undefined && !regions.has(failureDomain))
    return { message: `${name}: no host is in its failureDomain, ${failureDomain}` };
  const pairs = (annotations[NODE_LABELS] ?? '').split(',').filter(Boolean);
  const declared = (key: string): string | undefined =>
    pairs.find((pair) => pair.startsWith(`${key}=`))?.slice(key.length + 1);
  const [zone, region] = [declared(ZONE[0]), declared(REGION[0])];
  // A pool that can be empty has no Node for the autoscaler to learn its zone from.
  if (zone === undefined && (failureDomain === undefined || annotations[MIN_SIZE] !== '0')) return undefined;

  const said = `${name}: the autoscaler is told ${zone === undefined ? 'no zone' : `zone ${zone}`}`;
  const zones = failureDomain === undefined ? [...new Set(pool.zones)].sort() : [failureDomain];
  const [actual = zone ?? '', ...more] = zones;
  if (more.length > 0) return { message: `${said}, but its VMs are in ${zones.join(', ')}` };
  if (!regions.has(actual)) return { message: `${said}, but no host is there` };
  const actualRegion = regions.get(actual);
  if (zone === actual && (region === undefined || region === actualRegion)) return undefined;
  const others = pairs.filter((pair) => ![ZONE[0], REGION[0]].some((key) => pair.startsWith(`${key}=`)));
  const labels = [`${ZONE[0]}=${actual}`, ...(actualRegion ? [`${REGION[0]}=${actualRegion}`] : []), ...others];
  const wrong =
    zone === actual
      ? `${said} in region ${region ?? ''}, but its hosts are not`
      : `${said}, but its VMs go to ${actual}`;
  return { message: wrong, labels: labels.join(',') };
}
