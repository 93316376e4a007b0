import type { V1Service } from '@kubernetes/client-node';
import type { Evidence } from '../../../informers/cache/freshness.ts';
import { isFilled, type Source } from '../../../informers/cache/view.ts';
import type { LoadBalancers } from '../../../providers/kubevirt/services/load-balancers.ts';
import type { LoadBalancer, LoadBalancerState } from '../../../providers/load-balancers.ts';
import { SERVICES } from '../../../providers/service-api.ts';
import { needed, type SharedCache, type TenantContext } from '../../state/context.ts';
import { tenantNodes } from '../../state/nodes.ts';
import { Endings } from './endings.ts';
import { tooLargeNotice } from './limits.ts';
import { proofOfOrphan, type Claimant, type DOUBTS } from './orphans.ts';
import { claimsLoadBalancer, disownedNotice, isDisowned, trimService, type TenantService } from './tenant-service.ts';

/** Every API server makes this Service, and a backup restores it, so its UID tells one cluster from another. */
export const IDENTITY_SERVICE = 'default/kubernetes';

/** The tenant's Services beside their load balancers. A load balancer's name is the key of both controllers. */
export class Services {
  readonly cache: Source<TenantService, 'loadBalancer' | 'claims'>;
  readonly loadBalancers: LoadBalancers;
  readonly endings: Endings;
  /** Ends with the tenant, and not with a term. */
  readonly lifetime: AbortSignal;

  /** It has no Nodes or machines where only Services are served. */
  private readonly tenant: Pick<Claimant, 'clusterUID' | 'nodes' | 'machines'>;

  constructor({ budget, cloud, settings, signal, use, watch }: TenantContext) {
    const loadBalancers = needed(cloud.loadBalancers, 'readLoadBalancers');
    this.loadBalancers = loadBalancers;
    if (budget) loadBalancers.countIn(budget);
    this.lifetime = signal;
    const nodes = cloud.instances && use(tenantNodes);
    this.tenant = { clusterUID: settings.clusterUID, nodes, machines: cloud.machines };
    this.cache = watch({
      resource: SERVICES,
      trim: (raw: V1Service) => trimService(raw, settings.config.loadBalancer.classes),
      indexes: {
        // Whatever its type: one that has lost our finalizer may still have a load balancer.
        loadBalancer: (service: TenantService) => [loadBalancers.nameOf(service)],
        claims: (service: TenantService) => (claimsLoadBalancer(service) ? [''] : []),
      },
    });
    this.endings = new Endings(this.cache, loadBalancers, signal);
  }

  get tenantID(): string | undefined {
    return this.cache.get(IDENTITY_SERVICE)?.uid;
  }

  /** The name of the load balancer that a Service claims or has, if it does. */
  keysOf(service: TenantService | undefined): string[] {
    if (!service) return [];
    const name = this.loadBalancers.nameOf(service);
    return claimsLoadBalancer(service) || this.loadBalancers.get(name) ? [name] : [];
  }

  keys(): string[] {
    const claimed = this.claimants().map((service) => this.loadBalancers.nameOf(service));
    return [...new Set([...claimed, ...this.loadBalancers.names()])];
  }

  claimants(): TenantService[] {
    return this.cache.by('claims', '');
  }

  claimant(loadBalancer: string): TenantService | undefined {
    return this.cache.by('loadBalancer', loadBalancer).find(claimsLoadBalancer);
  }

  /** For a Service that is wanted, or disowned. */
  stateOf(service: TenantService): LoadBalancerState {
    const { loadBalancers, tenantID } = this;
    const { uid, request, tooLarge } = service;
    if (!request) {
      const { essentials = { uid, nodePorts: {}, ranges: '', annotations: {} } } = service;
      const notice = tooLarge ? tooLargeNotice(tooLarge) : disownedNotice(loadBalancers.nameOf(service));
      return { ...loadBalancers.inspect(essentials, tenantID), notices: [notice] };
    }
    const state = loadBalancers.inspect(request, tenantID);
    const rivals = state.existing?.ingress.length
      ? []
      : loadBalancers.rivals(request).filter((name) => this.isOrphan(name));
    if (rivals.length === 0) return state;
    const message = `The address may be held by the infra Service ${rivals.join(' or ')}, which was left by an earlier Service. The infra cluster's operator can delete it.`;
    return { ...state, notices: [...state.notices, { reason: 'LoadBalancerLeftBehind', message }] };
  }

  /** Each Service that wants a load balancer, or keeps one that we no longer serve, with the state of it. */
  survey(): (LoadBalancerState & { service: TenantService })[] {
    return this.claimants().flatMap((service) => {
      if (service.wanted) return { ...this.stateOf(service), service };
      const existing = this.loadBalancers.get(this.loadBalancers.nameOf(service));
      return isDisowned(service, existing) ? { ...this.stateOf(service), service } : [];
    });
  }

  /** Load balancers whose Service is missing, and was not seen to end. A wrong kubeconfig or a restore looks the same. */
  orphans(): string[] {
    return isFilled(this.cache) ? this.loadBalancers.names().filter((name) => this.isOrphan(name)) : [];
  }

  /** Evidence that an orphan was this tenant's, or the reason to doubt it. */
  proofOf(orphan: LoadBalancer): Evidence | keyof typeof DOUBTS {
    return proofOfOrphan(orphan, { ...this.tenant, id: this.tenantID, services: this.cache.fresh() });
  }

  private isOrphan(name: string): boolean {
    return this.cache.by('loadBalancer', name).length === 0 && !this.endings.has(name);
  }
}

export const tenantServices: SharedCache<Services> = (context) => new Services(context);
