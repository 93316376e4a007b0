import type { V1EndpointSlice } from '@kubernetes/client-node';
import { identify, type Stored } from '../../../informers/cache/store.ts';
import { bestOf, type Readiness } from '../../../providers/readiness.ts';
import { SERVICE_NAME_LABEL } from '../../../providers/service-api.ts';

/** A tenant's EndpointSlice, summed up by Node, so that Pods coming and going on one Node change nothing. */
export interface TenantSlice extends Stored {
  /** `namespace/name`. */
  service: string;
  /** Endpoints that name no Node are under the empty name. */
  byNode: ReadonlyMap<string, Readiness>;
}

export function trimSlice(raw: V1EndpointSlice): TenantSlice {
  const { namespace = '', labels = {} } = raw.metadata ?? {};
  const byNode = new Map<string, Readiness>();
  for (const { nodeName = '', conditions } of Array.isArray(raw.endpoints) ? raw.endpoints : []) {
    // The API's own reading of a condition that is not set.
    const { ready = true, serving = ready, terminating = false } = conditions ?? {};
    byNode.set(nodeName, bestOf({ ready, serving, terminating }, byNode.get(nodeName)));
  }
  return { ...identify(raw), namespace, service: `${namespace}/${labels[SERVICE_NAME_LABEL] ?? ''}`, byNode };
}
