import type { Api, ApiRequest } from '../../informers/api/api.ts';
import type { Clock } from '../../informers/clock.ts';
import { FairShare } from './fair-share.ts';
import { overriding } from './overriding.ts';

const READS = { slots: 32, each: 8, rate: { qps: 300, burst: 1000 } };
const WRITES = { slots: 64, each: 8, rate: { qps: 200, burst: 1000 } };

/** What the whole process may ask of the infra cluster. Reads have their own cap, since a webhook can hold up writes. */
export class InfraShare {
  private readonly api: Api;
  private readonly reads: FairShare;
  private readonly writes: FairShare;

  constructor(api: Api, clock: Clock) {
    this.api = api;
    this.reads = new FairShare({ ...READS, clock });
    this.writes = new FairShare({ ...WRITES, clock });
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
}
