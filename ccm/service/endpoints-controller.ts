import { map, merge, type Observable } from 'rxjs';
import type { Api } from '../../informers/api.ts';
import { keyOf } from '../../informers/cache.ts';
import type { Clock } from '../../informers/clock.ts';
import { Informer } from '../../informers/informer.ts';
import type { Log } from '../../informers/log.ts';
import { wakeUps } from '../../informers/wake-ups.ts';
import type { Backend, Changed, Endpoints } from '../../providers/cloud.ts';
import type { Nodes } from '../node/nodes.ts';
import type { Controller } from '../runtime/controller.ts';
import { ENDPOINT_SLICES, trimSlice, type TenantSlice } from './backends.ts';
import type { Services } from './services.ts';
import type { TenantService } from './tenant-service.ts';

/** Tells the provider which Nodes serve each load balancer. It keeps no state of its own, so it spans terms. */
export class EndpointsController implements Controller {
  readonly name = 'endpointslice';
  readonly informer: Informer<TenantSlice, 'service' | 'node'>;
  readonly wakeUps: Observable<Changed>;
  private readonly endpoints: Endpoints;
  private readonly services: Services;
  private readonly nodes: Nodes;

  constructor(endpoints: Endpoints, services: Services, nodes: Nodes, common: { api: Api; clock: Clock; log: Log }) {
    this.endpoints = endpoints;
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
      endpoints.changes,
      wakeUps(services.informer, (service) => services.keysOf(service)),
      wakeUps(this.informer, keysOf),
      nodes.wakeUps.pipe(map(onNodes)),
      // For endpoints on a Node that is not in the cache, and for those that name none.
      nodes.instances.changes.pipe(map((aliases) => onNodes(aliases === 'all' ? aliases : [...aliases, '']))),
    );
  }

  keys(): string[] {
    return this.endpoints.names();
  }

  async reconcile(name: string, signal: AbortSignal): Promise<undefined> {
    if (![this, this.services, this.nodes].every(({ informer }) => informer.synced)) return;
    const service = this.services.claimant(name);
    await this.endpoints.sync(name, service && this.backendsOf(service), signal);
  }

  private backendsOf(service: TenantService): Backend[] {
    return this.informer.by('service', keyOf(service)).flatMap(({ byNode }) =>
      [...byNode].map(([name, readiness]) => ({
        ...readiness,
        node: name ? (this.nodes.informer.get(name) ?? { name, labels: {} }) : undefined,
      })),
    );
  }
}
