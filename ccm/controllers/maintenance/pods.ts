import { keyOf } from '../../../informers/cache/store.ts';
import { belongsToNode, type Pod } from '../../scheduling/pod.ts';
import type { Condition } from './plan.ts';

/** A drain leaves DaemonSet, mirror and finished Pods. */
export const mustLeave = (pod: Pod): boolean => !pod.finished && !belongsToNode(pod);

/** How far past its grace period a Pod may be before it counts as blocking. */
const OVERSTAY = 60_000;
const NAMED_PODS = 10;

/** A drain's progress. `refusals` says, by UID, what else holds a Pod up. */
export function drainCondition(pods: readonly Pod[], refusals: ReadonlyMap<string, string>, wall: number): Condition {
  const left = pods.filter(mustLeave);
  if (left.length === 0) return { reason: 'Drained', message: 'The Node is drained, and its VM can be stopped.' };
  const blocking = left.flatMap((pod) => {
    const overstays = pod.goneBy !== undefined && wall > pod.goneBy + OVERSTAY;
    const why = overstays ? 'stuck terminating' : refusals.get(pod.uid);
    return why ? `${keyOf(pod)} (${why})` : [];
  });
  if (blocking.length === 0) return { reason: 'Draining', message: 'Evicting Pods, since the VM will be stopped.' };
  const more = blocking.length > NAMED_PODS ? ` and ${blocking.length - NAMED_PODS} more` : '';
  return {
    reason: 'DrainBlocked',
    message: `The drain waits for ${blocking.sort().slice(0, NAMED_PODS).join(', ')}${more}.`,
  };
}
