// What a host's Node says of a guest that may have been left running there.
import type { V1Node } from '@kubernetes/client-node';

/** virt-handler renews it about once a minute. */
const HANDLER_HEARTBEAT = 'kubevirt.io/heartbeat';
/** An idle kubelet reports its status every five minutes. */
const LONGEST_SILENCE = 600_000;

/** The operator's word that the host is off. */
export const isFenced = (host: V1Node | undefined): boolean =>
  host?.spec?.taints?.some(({ key }) => key === 'node.kubernetes.io/out-of-service') === true;

/**
 * Whether the host has had `settled` milliseconds, in contact, to end a guest that it should not run. `leftAt`: when one
 * was lost sight of there. Ready is not enough, since it stays so while the infra cluster's node controller is down. A
 * host that has been deleted may still be running.
 */
export function vouches(host: V1Node | undefined, now: number, settled: number, leftAt = -Infinity): boolean {
  const ready = host?.status?.conditions?.find(({ type }) => type === 'Ready');
  if (ready?.status !== 'True' || Date.parse(String(ready.lastTransitionTime)) > now - settled) return false;
  const heartbeats = [ready.lastHeartbeatTime, host?.metadata?.annotations?.[HANDLER_HEARTBEAT]];
  const since = Math.max(now - LONGEST_SILENCE, leftAt + settled);
  return since <= now && heartbeats.some((heartbeat) => Date.parse(String(heartbeat)) >= since);
}
