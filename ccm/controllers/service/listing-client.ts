import { Client } from '../../../informers/api/client.ts';
import type { Resource } from '../../../informers/api/resource.ts';
import { requestFor } from '../../../informers/cache/query.ts';
import type { RawObject } from '../../../informers/cache/store.ts';

/**
 * Reads one object by listing its name. Kubernetes' example role for a cloud controller, and the many that derive from
 * it, have `list` and no `get` on Services.
 */
export class ListingClient extends Client {
  constructor(client: Client) {
    super({ api: client, clock: client.clock });
  }

  override async get<T>(resource: Resource, name: string, signal: AbortSignal): Promise<T | undefined> {
    const { items, metadata } = await this.request<{
      items?: (T & RawObject)[] | null;
      metadata?: { resourceVersion?: string };
    }>({ ...requestFor({ resource, name }, {}), method: 'GET', signal });
    // Taking a stray answer for an empty list would make the object look deleted.
    if (items === undefined || !metadata?.resourceVersion) throw new Error('the answer is not a list');
    return items?.find((item) => item.metadata?.name === name);
  }
}
