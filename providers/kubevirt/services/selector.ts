import type { V1EndpointSlice } from '@kubernetes/client-node';
import { isRefusal } from '../../../informers/api/errors.ts';
import type { Resource } from '../../../informers/api/resource.ts';
import type { Writer } from '../../../informers/cache/writer.ts';
import { sleep, type Clock } from '../../../informers/clock.ts';
import { ENDPOINT_SLICES, SERVICE_NAME_LABEL } from '../../service-api.ts';
import { LEAVING_KEY, type InfraService } from './infra-service.ts';
import { MANAGED_BY_LABEL, trimInfraSlice } from './infra-slice.ts';

/** Enough for Kubernetes' controller to try again a few times, which it does after 1, 2 and 4 s. */
const LOOKS = 20;
const PAUSE = 500;

/**
 * Readies a Service to lose its selector, and returns it as it then is. Kubernetes stops updating the endpoints that it
 * made for a selector, but never removes them, and they are not ours to touch. So the selector first matches nothing,
 * for long enough that Kubernetes empties them itself. Our own slices take over meanwhile.
 */
export async function retireSelector(
  service: InfraService,
  writer: Writer<InfraService>,
  { namespace }: Resource,
  clock: Clock,
  signal: AbortSignal,
): Promise<InfraService> {
  const resource = { ...ENDPOINT_SLICES, namespace };
  const labels = { [SERVICE_NAME_LABEL]: service.name, [MANAGED_BY_LABEL]: 'endpointslice-controller.k8s.io' };
  const leftovers = async (): Promise<boolean> => {
    try {
      const slices = await writer.client.list<V1EndpointSlice>(resource, labels, signal);
      return slices.some((slice) => trimInfraSlice(slice).endpoints.length > 0);
    } catch (error) {
      if (isRefusal(error)) return false;
      throw error;
    }
  };

  if (!(await leftovers())) return service;
  const parked = await writer.patch(service, { spec: { selector: { [LEAVING_KEY]: 'true' } } }, signal);
  for (let look = 0; look < LOOKS; look++) {
    await sleep(clock, PAUSE, signal);
    if (!(await leftovers())) break;
  }
  return parked;
}
