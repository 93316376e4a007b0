import { map, merge, type Observable } from 'rxjs';
import { basedOn, type Evidence } from '../../../informers/cache/freshness.ts';
import { keyOf } from '../../../informers/cache/store.ts';
import { wakeUps, type Changed, type View } from '../../../informers/cache/view.ts';
import type { Backend } from '../../../providers/load-balancers.ts';
import { ENDPOINT_SLICES } from '../../../providers/service-api.ts';
import type { Part, TenantContext } from '../descriptor.ts';
import { tenantNodes, type Nodes } from '../node/nodes.ts';
import { tenantServices, type Services } from './services.ts';
import type { TenantService } from './tenant-service.ts';
import { trimSlice, type TenantSlice } from './tenant-slice.ts';

/** Which Nodes serve each tenant Service. */
export class Backends {
  readonly cache: View<TenantSlice, 'service' | 'node'>;
  readonly services: Services;
  /** Names of load balancers whose backends, or the instances behind them, changed. */
  readonly wakeUps: Observable<Changed>;
  private readonly nodes: Nodes;

  constructor({ use, watch }: TenantContext) {
    const [nodes, services] = [use(tenantNodes), use(tenantServices)];
    this.services = services;
    this.nodes = nodes;
    this.cache = watch({
      resource: ENDPOINT_SLICES,
      trim: trimSlice,
      indexes: {
        service: (slice: TenantSlice) => [slice.service],
        node: (slice: TenantSlice) => [...slice.byNode.keys()],
      },
    });
    const keysOf = (slice: TenantSlice): string[] => services.keysOf(services.cache.get(slice.service));
    const onNodes = (names: Changed): Changed =>
      names === 'all' ? names : names.flatMap((name) => this.cache.by('node', name)).flatMap(keysOf);
    this.wakeUps = merge(
      wakeUps(services.cache, (service) => services.keysOf(service)),
      wakeUps(this.cache, keysOf),
      nodes.wakeUps.pipe(map(onNodes)),
      // For endpoints on a Node that is not in the cache, and for those that name none.
      nodes.instances.changes.pipe(map((aliases) => onNodes(aliases === 'all' ? aliases : [...aliases, '']))),
    );
  }

  /** Evidence that `of` and the Services behind it can be acted on. */
  fresh(): Evidence | undefined {
    const [slices, services, nodes] = [this.cache.fresh(), this.services.cache.fresh(), this.nodes.cache.fresh()];
    return slices && services && nodes && basedOn([slices, services, nodes], {});
  }

  of(service: TenantService): Backend[] {
    return this.cache.by('service', keyOf(service)).flatMap(({ byNode }) =>
      [...byNode].map(([name, readiness]) => ({
        ...readiness,
        node: name ? (this.nodes.cache.get(name) ?? { name, labels: {} }) : undefined,
      })),
    );
  }
}

export const tenantBackends: Part<Backends> = (context) => new Backends(context);
