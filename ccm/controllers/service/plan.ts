import { isDeepStrictEqual } from 'node:util';
import type { V1LoadBalancerIngress } from '@kubernetes/client-node';
import type { LoadBalancerState } from '../../../providers/load-balancers.ts';
import type { Notice } from '../../../providers/terms.ts';
import { FINALIZER, hasFinalizer, type TenantService } from './tenant-service.ts';

export interface ServicePlan {
  /** The new list, with ours added. It is written before the load balancer is. */
  finalizers?: string[];
  /** The new addresses for the tenant's status. */
  ingress?: readonly V1LoadBalancerIngress[];
  ensure: boolean;
  notices: Notice[];
  /** Milliseconds until the load balancer will have been pending too long. */
  overdueIn?: number;
}

/** One API server may know `ipMode`, and default it, while the other drops it. That alone is no difference. */
function sameIngress(ours: readonly V1LoadBalancerIngress[], theirs: readonly V1LoadBalancerIngress[]): boolean {
  const aligned = theirs.map((entry, index) => {
    const ipMode = ours[index]?.ipMode;
    return { ...entry, ipMode: ipMode && (entry.ipMode ?? ipMode) };
  });
  return isDeepStrictEqual(
    aligned,
    ours.map((entry) => ({ ...entry, ipMode: entry.ipMode })),
  );
}

/** The tenant's side of a Service that wants a load balancer. */
export function planTenantService(
  service: TenantService,
  state: LoadBalancerState,
  pendingTimeout: number,
  wall: number,
): ServicePlan {
  const { existing } = state;
  const ingress = existing?.ingress ?? [];
  const left = existing && ingress.length === 0 ? existing.createdAt + 1000 + pendingTimeout - wall : undefined;
  const overdue = left !== undefined && left <= 0;
  const message = `The infra cluster has given the load balancer no address in ${pendingTimeout / 1000} s. It is still waited for.`;
  return {
    finalizers: hasFinalizer(service) || (!existing && state.settled) ? undefined : [...service.finalizers, FINALIZER],
    // With no load balancer in sight the address stays: a wrong cluster name hides one that still works.
    ingress: !existing || sameIngress(service.ingress, ingress) ? undefined : ingress,
    ensure: !state.settled,
    notices: [...state.notices, ...(overdue ? [{ reason: 'LoadBalancerPending', message }] : [])],
    overdueIn: overdue ? undefined : left,
  };
}
