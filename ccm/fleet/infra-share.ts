import type { Api, ApiRequest } from '../../informers/api/api.ts';
import type { Clock } from '../../informers/clock.ts';
import { FairShare } from './fair-share.ts';
import { overriding } from '../../informers/api/overriding.ts';

const READS = { slots: 32, each: 8, rate: { qps: 300, burst: 1000 } };
const WRITES = { slots: 64, each: 8, rate: { qps: 200, burst: 1000 } };
const EVENTS = { slots: 16, each: 1, rate: { qps: 100, burst: 1000 } };

/**
 * What the whole process may ask of the infra cluster. Each kind has its own cap, since a webhook can hold up writes,
 * and Events may have an etcd of their own.
 */
export class InfraShare {
  private readonly reads: FairShare;
  private readonly writes: FairShare;
  private readonly events: FairShare;

  constructor(
    private readonly api: Api,
    clock: Clock,
  ) {
    this.reads = new FairShare({ ...READS, clock });
    this.writes = new FairShare({ ...WRITES, clock });
    this.events = new FairShare({ ...EVENTS, clock });
  }

  /** The infra cluster as one tenant reaches it. */
  for(tenant: string): Api {
    const { api, reads, writes } = this;
    return overriding(api, {
      request<T>(request: ApiRequest): Promise<T> {
        const share = request.method === 'GET' ? reads : writes;
        // A new Node does not queue behind its own tenant's Services either.
        const owner = request.urgent ? `${tenant} urgent` : tenant;
        return share.run(owner, request.signal, () => api.request<T>(request));
      },
    });
  }

  /** For the Events on one tenant's Cluster. */
  forEvents(tenant: string): Pick<Api, 'request'> {
    return {
      request: <T>(request: ApiRequest) => this.events.run(tenant, request.signal, () => this.api.request<T>(request)),
    };
  }
}
