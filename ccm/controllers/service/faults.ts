import { hasCode } from '../../../informers/api/errors.ts';
import { Contested } from '../../../informers/cache/contests.ts';
import type { Notice } from '../../../providers/terms.ts';
import { faulted, type Outcome } from '../../runtime/outcome.ts';
import type { Subject } from '../../runtime/recorder.ts';

// What the tenant is told of writes that fail, since it cannot see the infra cluster or our log.

export const contestedNotice = (what: string): Notice => ({
  reason: 'LoadBalancerContested',
  message: `Something keeps undoing what we write to ${what}. Let only one controller serve this Service, for example by a loadBalancerClass.`,
});

export function infraFault(error: unknown, subject: Subject): Outcome {
  if (error instanceof Contested) {
    const message =
      'Something on the infra cluster keeps undoing our changes to the load balancer, so they pause for a minute.';
    return faulted(error, { subject, reason: 'LoadBalancerContested', message });
  }
  if (!hasCode(error, 400, 403, 404, 413, 422, 500)) return faulted(error);
  // A server error can quote the infra cluster's inner workings, such as a webhook's address.
  const message = `The infra cluster refused: ${error.code === 500 ? 'HTTP 500' : error.message}`;
  return faulted(error, { subject, reason: 'SyncLoadBalancerFailed', message });
}
