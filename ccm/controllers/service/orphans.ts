import { basedOn, type Evidence } from '../../../informers/cache/freshness.ts';
import { isFresh } from '../../../informers/cache/view.ts';
import type { Machines } from '../../../providers/kubevirt/machines.ts';
import type { LoadBalancer } from '../../../providers/load-balancers.ts';
import type { Nodes } from '../../state/nodes.ts';
import { machineOf } from '../health/workers.ts';

/** Why an orphan is only reported. */
export const DOUBTS = {
  unrecorded: 'no tenant is recorded on it',
  otherTenant: 'another tenant is recorded on it',
  earlierCluster: 'it is of an earlier Cluster of this name, and a VM with no Node here may be too',
  noNode: 'no Node of this tenant is known to match one of its VMIs',
};

export interface Claimant {
  id: string | undefined;
  /** In a fleet. */
  clusterUID: string | undefined;
  services: Evidence | undefined;
  nodes: Nodes | undefined;
  machines: Machines | undefined;
}

/** Whether every machine with the cluster's label is behind one of this tenant's Nodes. */
function hasAllMachines({ nodes, machines }: Claimant): boolean {
  if (!nodes || !machines?.caches.every(isFresh)) return false;
  const own = new Set(nodes.cache.values().map((node) => machineOf(node, nodes, machines)?.name));
  return machines.labelled().every(({ name }) => own.has(name));
}

/**
 * Evidence that a load balancer whose Service is missing was this tenant's, or the reason to doubt it. Two tenants can
 * share a namespace and a name, and a wrong kubeconfig makes every Service look missing. One of an earlier Cluster of
 * this name counts as this tenant's once that has no VM left, since its selector leads to this tenant's workers.
 */
export function proofOfOrphan(
  { tenantID: recorded, clusterUID }: LoadBalancer,
  tenant: Claimant,
): Evidence | keyof typeof DOUBTS {
  if (recorded === undefined) return 'unrecorded';
  if (recorded !== tenant.id) {
    if (!tenant.id || !clusterUID || !tenant.clusterUID || clusterUID === tenant.clusterUID) return 'otherTenant';
    if (!hasAllMachines(tenant)) return 'earlierCluster';
  }
  const nodes = tenant.nodes?.cache.fresh();
  const matches = nodes?.values().some((node) => {
    const lookup = tenant.nodes?.instances.lookup(node);
    return lookup?.state === 'found' && !lookup.stale;
  });
  return tenant.services && nodes && matches ? basedOn([tenant.services, nodes], {}) : 'noNode';
}
