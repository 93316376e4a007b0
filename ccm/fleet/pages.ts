import type { Api, ApiRequest } from '../../informers/api/api.ts';
import { TooLarge } from '../../informers/api/errors.ts';
import type { Clock } from '../../informers/clock.ts';
import { FairShare } from './fair-share.ts';
import { overriding } from '../../informers/api/overriding.ts';

const LARGE_PAGES = { slots: 8, each: 1 };
const SMALL_PAGE = 256 << 10;

export const isPage = ({ method, path }: ApiRequest): boolean => method === 'GET' && /[?&]limit=/.test(path);

/**
 * Caps the memory of the list pages in flight. A few may be large. While those are taken, others list in small pages,
 * so a tenant that is slow to answer makes nobody wait.
 */
export class PageShare {
  private readonly large: FairShare;

  constructor(clock: Clock) {
    this.large = new FairShare({ ...LARGE_PAGES, clock });
  }

  for(tenant: string, api: Api): Api {
    return overriding(api, {
      request: async <T>(request: ApiRequest): Promise<T> => {
        if (!isPage(request) || request.urgent) return api.request<T>(request);
        if (!this.large.hasRoom(tenant)) {
          try {
            return await api.request<T>({ ...request, longestAnswer: SMALL_PAGE });
          } catch (error) {
            // The lister answers `TooLarge` by asking for fewer objects, until it is down to one.
            if (!(error instanceof TooLarge) || !/[?&]limit=1(&|$)/.test(request.path)) throw error;
          }
        }
        return this.large.run(tenant, request.signal, () => api.request<T>(request));
      },
    });
  }
}
