import type { Api } from '../../../informers/api/api.ts';
import type { Clock } from '../../../informers/clock.ts';
import { Informer } from '../../../informers/cache/informer.ts';
import type { Log } from '../../../informers/log.ts';
import type { LoadBalancers, LoadBalancerState } from '../../../providers/cloud.ts';
import { SERVICES } from '../../../providers/service-api.ts';
import type { Metrics } from '../../telemetry/metrics.ts';
import { claimsLoadBalancer, trimService, type TenantService } from './tenant-service.ts';

/** The tenant's Services beside their load balancers. A load balancer's name is the key of both controllers. */
export class Services {
  readonly informer: Informer<TenantService, 'loadBalancer'>;
  readonly loadBalancers: LoadBalancers;

  constructor(loadBalancers: LoadBalancers, common: { api: Api; clock: Clock; log: Log }) {
    this.loadBalancers = loadBalancers;
    const indexes = { loadBalancer: (service: TenantService) => this.keysOf(service) };
    this.informer = new Informer({ ...common, resource: SERVICES, trim: trimService, indexes });
  }

  /** The name of the load balancer that a Service claims, if it does. */
  keysOf(service: TenantService | undefined): string[] {
    return service && claimsLoadBalancer(service) ? [this.loadBalancers.nameOf(service)] : [];
  }

  keys(): string[] {
    const claimed = this.informer.values().flatMap((service) => this.keysOf(service));
    return [...new Set([...claimed, ...this.loadBalancers.names()])];
  }

  claimant(loadBalancer: string): TenantService | undefined {
    return this.informer.by('loadBalancer', loadBalancer)[0];
  }

  /** Each Service that wants a load balancer, with the state of it. */
  survey(): (LoadBalancerState & { service: TenantService })[] {
    return this.informer
      .values()
      .flatMap((service) => (service.request ? { ...this.loadBalancers.inspect(service.request), service } : []));
  }

  /** Load balancers that no Service claims. A wrong kubeconfig or a restored backup looks the same, so they stay. */
  orphans(): string[] {
    return this.informer.synced ? this.loadBalancers.names().filter((name) => !this.claimant(name)) : [];
  }

  collect(metrics: Metrics): void {
    const states = this.survey();
    const ready = states.filter(({ existing }) => existing?.ingress.length).length;
    metrics.loadBalancers.set({ state: 'ready' }, ready);
    metrics.loadBalancers.set({ state: 'pending' }, states.length - ready);
    metrics.loadBalancersDiffering.set(states.filter(({ differences }) => differences.length > 0).length);
    metrics.loadBalancersOrphaned.set(this.orphans().length);
  }
}
