import { isFilled, type Source } from '../../../informers/cache/view.ts';
import type { LoadBalancers, LoadBalancerState } from '../../../providers/load-balancers.ts';
import { SERVICES } from '../../../providers/service-api.ts';
import { needed, type Part, type TenantContext } from '../descriptor.ts';
import { claimsLoadBalancer, trimService, type TenantService } from './tenant-service.ts';

/** The tenant's Services beside their load balancers. A load balancer's name is the key of both controllers. */
export class Services {
  readonly cache: Source<TenantService, 'loadBalancer'>;
  readonly loadBalancers: LoadBalancers;

  constructor({ cloud, watch }: TenantContext) {
    this.loadBalancers = needed(cloud.loadBalancers, 'readLoadBalancers');
    const indexes = { loadBalancer: (service: TenantService) => this.keysOf(service) };
    this.cache = watch({ resource: SERVICES, trim: trimService, indexes });
  }

  /** The name of the load balancer that a Service claims, if it does. */
  keysOf(service: TenantService | undefined): string[] {
    return service && claimsLoadBalancer(service) ? [this.loadBalancers.nameOf(service)] : [];
  }

  keys(): string[] {
    const claimed = this.cache.values().flatMap((service) => this.keysOf(service));
    return [...new Set([...claimed, ...this.loadBalancers.names()])];
  }

  claimant(loadBalancer: string): TenantService | undefined {
    return this.cache.by('loadBalancer', loadBalancer)[0];
  }

  /** Each Service that wants a load balancer, with the state of it. */
  survey(): (LoadBalancerState & { service: TenantService })[] {
    return this.cache
      .values()
      .flatMap((service) => (service.request ? { ...this.loadBalancers.inspect(service.request), service } : []));
  }

  /** Load balancers that no Service claims. A wrong kubeconfig or a restored backup looks the same, so they stay. */
  orphans(): string[] {
    return isFilled(this.cache) ? this.loadBalancers.names().filter((name) => !this.claimant(name)) : [];
  }
}

export const tenantServices: Part<Services> = (context) => new Services(context);
