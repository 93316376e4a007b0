import { map, merge, type Observable } from 'rxjs';
import { basedOn, type Evidence } from '../../../informers/cache/freshness.ts';
import { keyOf } from '../../../informers/cache/store.ts';
import { isFresh, wakeUps, type Changed, type View } from '../../../informers/cache/view.ts';
import type { Backend } from '../../../providers/load-balancers.ts';
import { bestOf, type Readiness } from '../../../providers/readiness.ts';
import { ENDPOINT_SLICES } from '../../../providers/service-api.ts';
import type { SharedCache, TenantContext } from '../../state/context.ts';
import { tenantNodes, type Nodes } from '../../state/nodes.ts';
import { tenantServices, type Services } from './services.ts';
import { isExcluded, isUnfit, SteadyNodes } from './steady-nodes.ts';
import type { TenantService } from './tenant-service.ts';
import { trimSlice, type TenantSlice } from './tenant-slice.ts';

/** Stands for the Node of endpoints that name none. */
const ANY_NODE = '';
const ANYWHERE: ReadonlyMap<string, Readiness> = new Map([
  [ANY_NODE, { ready: true, serving: true, terminating: false }],
]);

export const NO_BACKENDS = {
  vms: {
    reason: 'NoBackends',
    message: 'The load balancer leads nowhere: no Node that could serve it has a running VM with a known address.',
  },
  pods: { reason: 'NoBackends', message: 'The load balancer leads nowhere: the Service has no ready endpoint.' },
};

/** Which Nodes serve each tenant Service. */
export class Backends {
  readonly cache: View<TenantSlice, 'service'>;
  readonly services: Services;
  /** Names of load balancers whose backends, or the instances behind them, changed. */
  readonly wakeUps: Observable<Changed>;
  private readonly nodes: Nodes;
  private readonly steady: SteadyNodes;

  constructor({ clock, signal, use, watch }: TenantContext) {
    const [nodes, services] = [use(tenantNodes), use(tenantServices)];
    const steady = new SteadyNodes(nodes, clock, signal);
    this.services = services;
    this.nodes = nodes;
    this.steady = steady;
    this.cache = watch({
      resource: ENDPOINT_SLICES,
      trim: trimSlice,
      indexes: { service: (slice: TenantSlice) => [slice.service] },
    });
    this.wakeUps = merge(
      wakeUps(services.cache, (service) => services.keysOf(service)),
      wakeUps(this.cache, (slice) => services.keysOf(services.cache.get(slice.service))),
      steady.changes.pipe(map((names) => (names === 'all' ? names : this.servedBy(names)))),
      // An alias is also the name of a Node that has endpoints and is not in the cache.
      nodes.instances.changes.pipe(
        map((aliases) => (aliases === 'all' ? aliases : this.servedBy([...aliases, ...steady.namesFor(aliases)]))),
      ),
    );
  }

  /** Evidence that `of` and the Services behind it can be acted on. */
  fresh(): Evidence | undefined {
    const [slices, services, nodes] = [this.cache.fresh(), this.services.cache.fresh(), this.nodes.cache.fresh()];
    return slices && services && nodes && basedOn([slices, services, nodes], {});
  }

  of(service: TenantService): Backend[] {
    const byNode = new Map<string, Readiness>();
    for (const endpoints of this.endpointsOf(service)) {
      for (const [name, readiness] of endpoints) byNode.set(name, bestOf(readiness, byNode.get(name)));
    }
    return [...byNode].flatMap(([name, readiness]): Backend[] => {
      if (name !== ANY_NODE) {
        const node = this.steady.get(name) ?? { name, labels: {} };
        return [{ ...readiness, node, standIn: false, lastResort: isExcluded(node) }];
      }
      return this.steady
        .all()
        .map((node) => ({ ...readiness, node, standIn: true, lastResort: isExcluded(node) || isUnfit(node) }));
    });
  }

  /** Which side is at fault if the Service's load balancer has no ready endpoint. */
  causeOfNone(service: TenantService): keyof typeof NO_BACKENDS {
    const isReady = (endpoints: ReadonlyMap<string, Readiness>): boolean =>
      [...endpoints.values()].some(({ ready }) => ready);
    return this.endpointsOf(service).some(isReady) ? 'vms' : 'pods';
  }

  /** With neither a selector nor a slice, something on each Node serves it, as for some of Cilium's Gateways. */
  private endpointsOf(service: TenantService): ReadonlyMap<string, Readiness>[] {
    const slices = this.cache.by('service', keyOf(service));
    return slices.length === 0 && !service.hasSelector ? [ANYWHERE] : slices.map(({ byNode }) => byNode);
  }

  /** It starts from the load balancers, since most of a tenant's slices belong to other Services. */
  private servedBy(nodes: readonly string[]): string[] {
    // While instances are being listed each is a change, and a look at everything follows anyway.
    if (nodes.length === 0 || !isFresh(this.nodes.instances.cache)) return [];
    const names = [ANY_NODE, ...new Set(nodes)];
    return this.services
      .claimants()
      .filter((service) => this.endpointsOf(service).some((endpoints) => names.some((name) => endpoints.has(name))))
      .flatMap((service) => this.services.keysOf(service));
  }
}

export const tenantBackends: SharedCache<Backends> = (context) => new Backends(context);
