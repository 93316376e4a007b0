import type { V1Pod } from '@kubernetes/client-node';
import { identify, keyOf, type Stored } from '../../../informers/cache/store.ts';
import type { Condition } from './plan.ts';

export const PODS = { group: '', version: 'v1', plural: 'pods' };

export interface Pod extends Stored {
  namespace: string;
  /** False for DaemonSet, mirror and finished Pods, which a drain leaves. */
  mustLeave: boolean;
  /** When its grace period ends, once it is being deleted. */
  goneBy?: number;
}

export function trimPod(raw: V1Pod): Pod {
  const { namespace = '', annotations = {}, ownerReferences = [], deletionTimestamp } = raw.metadata ?? {};
  const stays =
    ownerReferences.some(({ kind, controller }) => kind === 'DaemonSet' && controller) ||
    'kubernetes.io/config.mirror' in annotations ||
    ['Succeeded', 'Failed'].includes(raw.status?.phase ?? '');
  const goneBy = deletionTimestamp && Date.parse(String(deletionTimestamp));
  return { ...identify(raw), namespace, mustLeave: !stays, goneBy };
}

/** How far past its grace period a Pod may be before it counts as blocking. */
const OVERSTAY = 60_000;
const NAMED_PODS = 10;

/** A drain's progress. `refusals` says, by UID, what else holds a Pod up. */
export function drainCondition(pods: readonly Pod[], refusals: ReadonlyMap<string, string>, wall: number): Condition {
  const left = pods.filter(({ mustLeave }) => mustLeave);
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
