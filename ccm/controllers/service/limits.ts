import type { LoadBalancerRequest } from '../../../providers/load-balancers.ts';
import { askedRanges } from '../../../providers/service-spec.ts';
import type { Notice } from '../../../providers/terms.ts';

// The most that one tenant Service may ask for. docs/limits.md has the same table.
const KIB = 1024;

const bytesOf = (texts: readonly string[]): number => texts.reduce((sum, text) => sum + Buffer.byteLength(text), 0);

function addressesOf(request: LoadBalancerRequest): string[] {
  const { externalIPs, loadBalancerIP } = request;
  return [...askedRanges(request), ...externalIPs, ...(loadBalancerIP ? [loadBalancerIP] : [])];
}

/** The baseline names each key up to three times, and must fit beside the annotations in the 256 KiB that an object may have. */
const LIMITS: readonly [name: string, isPast: (request: LoadBalancerRequest) => boolean][] = [
  ['1,000 ports', ({ ports }) => ports.length > 1000],
  ['256 annotations', ({ annotations }) => Object.keys(annotations).length > 256],
  ['128 KiB of annotations', ({ annotations }) => bytesOf(Object.entries(annotations).flat()) > 128 * KIB],
  ['32 KiB of annotation keys', ({ annotations }) => bytesOf(Object.keys(annotations)) > 32 * KIB],
  ['1,000 source ranges and addresses', (request) => addressesOf(request).length > 1000],
  ['64 KiB of source ranges and addresses', (request) => bytesOf(addressesOf(request)) > 64 * KIB],
];

/** The first limit that a request is past. */
export const limitPassedBy = (request: LoadBalancerRequest): string | undefined =>
  LIMITS.find(([, isPast]) => isPast(request))?.[0];

export const tooLargeNotice = (limit: string): Notice => ({
  reason: 'LoadBalancerTooLarge',
  message: `The Service is past the limit of ${limit}. Until it is smaller, no load balancer is made, and one that exists takes only edits that close something.`,
});
