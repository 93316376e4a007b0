import { basedOn, type Evidence } from '../../../informers/cache/freshness.ts';
import type { LoadBalancer } from '../../../providers/load-balancers.ts';
import type { Nodes } from '../../state/nodes.ts';

/** Why an orphan is only reported. */
export const DOUBTS = {
  unrecorded: 'no tenant is recorded on it',
  otherTenant: 'another tenant is recorded on it',
  noNode: 'no Node of this tenant is known to match one of its VMIs',
};

/**
 * Evidence that a load balancer whose Service is missing was this tenant's, or the reason to doubt it. Two tenants can
 * share a namespace and a name, and a wrong kubeconfig makes every Service look missing.
 */
export function proofOfOrphan(
  { tenantID: recorded }: LoadBalancer,
  tenant: { id: string | undefined; services: Evidence | undefined; nodes: Nodes | undefined },
): Evidence | keyof typeof DOUBTS {
  if (recorded === undefined) return 'unrecorded';
  if (recorded !== tenant.id) return 'otherTenant';
  const nodes = tenant.nodes?.cache.fresh();
  const matches = nodes?.values().some((node) => {
    const lookup = tenant.nodes?.instances.lookup(node);
    return lookup?.state === 'found' && !lookup.stale;
  });
  return tenant.services && nodes && matches ? basedOn([tenant.services, nodes], {}) : 'noNode';
}
