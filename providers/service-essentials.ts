import type { Essentials, LoadBalancerRequest } from './load-balancers.ts';
import { makesPrivate, RANGES_POLICY } from './service-annotations.ts';
import { askedRanges, portKey } from './service-spec.ts';

/** More than Kubernetes' usual range has. */
const MOST_NODE_PORTS = 3000;
const LONGEST_RANGES = 64 << 10;

/** Its size is bounded whatever the request's is, and what does not fit is left closed. */
export function essentialsOf(request: LoadBalancerRequest): Essentials {
  const nodePorts = request.ports.flatMap((port) => (port.nodePort ? [[portKey(port), port.nodePort] as const] : []));
  const ranges = askedRanges(request);
  let length = 0;
  return {
    uid: request.uid,
    nodePorts: Object.fromEntries(nodePorts.slice(0, MOST_NODE_PORTS)),
    ranges: ranges
      .map((range) => range.trim())
      .filter((range) => (length += range.length + 1) <= LONGEST_RANGES)
      .join(),
    annotations: Object.fromEntries(
      Object.entries(request.annotations).filter(
        ([key, value]) => makesPrivate(key, value) || (key === RANGES_POLICY && value === 'deny'),
      ),
    ),
  };
}
