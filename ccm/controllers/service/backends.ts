import { map, merge, type Observable } from 'rxjs';
import type { Api } from '../../../informers/api/api.ts';
import { keyOf } from '../../../informers/cache/store.ts';
import type { Clock } from '../../../informers/clock.ts';
import { Informer } from '../../../informers/cache/informer.ts';
import type { Log } from '../../../informers/log.ts';
import { wakeUps } from '../../../informers/cache/wake-ups.ts';
import type { Backend, Changed } from '../../../providers/cloud.ts';
import { ENDPOINT_SLICES } from '../../../providers/service-api.ts';
import type { Nodes } from '../node/nodes.ts';
import type { Services } from './services.ts';
import type { TenantService } from './tenant-service.ts';
import { trimSlice, type TenantSlice } from './tenant-slice.ts';

/** Which Nodes serve each tenant Service. */
export class Backends {
  readonly informer: Informer<TenantSlice, 'service' | 'node'>;
  readonly services: Services;
  /** Names of load balancers whose backends, or the instances behind them, changed. */
  readonly wakeUps: Observable<Changed>;
  private readonly nodes: Nodes;

  constructor(services: Services, nodes: Nodes, common: { api: Api; clock: Clock; log: Log }) {
    this.services = services;
    this.nodes = nodes;
    this.informer = new Informer({
      ...common,
      resource: ENDPOINT_SLICES,
      trim: trimSlice,
      indexes: {
        service: (slice: TenantSlice) => [slice.service],
        node: (slice: TenantSlice) => [...slice.byNode.keys()],
      },
    });
    const keysOf = (slice: TenantSlice): string[] => services.keysOf(services.informer.get(slice.service));
    const onNodes = (names: Changed): Changed =>
      names === 'all' ? names : names.flatMap((name) => this.informer.by('node', name)).flatMap(keysOf);
    this.wakeUps = merge(
      wakeUps(services.informer, (service) => services.keysOf(service)),
      wakeUps(this.informer, keysOf),
      nodes.wakeUps.pipe(map(onNodes)),
      // For endpoints on a Node that is not in the cache, and for those that name none.
      nodes.instances.changes.pipe(map((aliases) => onNodes(aliases === 'all' ? aliases : [...aliases, '']))),
    );
  }

  get synced(): boolean {
    return [this, this.services, this.nodes].every(({ informer }) => informer.synced);
  }

  of(service: TenantService): Backend[] {
    return this.informer.by('service', keyOf(service)).flatMap(({ byNode }) =>
      [...byNode].map(([name, readiness]) => ({
        ...readiness,
        node: name ? (this.nodes.informer.get(name) ?? { name, labels: {} }) : undefined,
      })),
    );
  }
}
