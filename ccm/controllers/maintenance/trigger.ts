import type { HostLookup, Instance, InstanceLookup } from '../../../providers/instances.ts';
import type { Config } from '../../config/schema.ts';
import { bootOf, guestIsBack, type Boot } from '../node/guest.ts';
import { MAINTENANCE_RECORD } from '../../state/node-records.ts';
import type { TenantNode } from '../../state/tenant-node.ts';

export type MaintenancePolicy = Config['maintenance'];

/** What only this process remembers of a Node's maintenance. Without it, timestamps and the last migration decide. */
export interface Episode {
  boot?: Boot;
  /** A host drain has given its VM the turn, which has the Node drained whatever the policy. */
  turn?: 'draining' | 'down';
  /** A host drain has its VM waiting, so it stays open for the Pods of the Node whose turn it is. */
  queued?: boolean;
  /** A cordon counts as ours, since the platform's may have come first. */
  wasOpen?: boolean;
  /** The host was cordoned during the present eviction, so its uncordoning calls the drain off. */
  hostWasCordoned?: boolean;
  /** When a live migration that has not begun counts as stalled, by the infra cluster's clock. */
  stallsAt?: number;
  stalled?: boolean;
}

/** KubeVirt gives up on a target that finds no room after five minutes, and the VMI shows nothing of that. */
const STALLS_AFTER = 360_000;

/** An eviction that began this shortly before our term may have had no leader to see it. */
const HANDOVER = 30_000;

/** `down`: the guest is away. `unseen`: we cannot see its host. Under either, a Node stays as it is. */
export type Trigger = NonNullable<Instance['eviction']> | 'cordon' | 'healthy' | 'unseen' | 'down';

export const isMarked = (node: TenantNode): boolean =>
  node.maintenance !== undefined || MAINTENANCE_RECORD in node.annotations;

export const isUncordoned = (host: HostLookup): boolean => host.state === 'known' && !host.host.cordoned;

/** Whether an eviction is over if its host is not cordoned. KubeVirt leaves its mark on a VMI that never got away. */
function endsWithCordon(node: TenantNode, { eviction, migration }: Instance, episode: Episode): boolean {
  if (eviction === 'stops') return false;
  // KubeVirt's own retries do not begin maintenance again.
  if (migration === 'running') return !isMarked(node);
  return (
    migration === 'failed' || episode.stalled === true || (eviction === 'migrates' && episode.hostWasCordoned === true)
  );
}

export function triggerOf(
  node: TenantNode,
  lookup: InstanceLookup,
  policy: MaintenancePolicy,
  episode: Episode,
): Trigger {
  const { action, triggers } = policy;
  if (episode.turn) return episode.turn === 'draining' ? 'stops' : 'down';
  if (action === 'none' || triggers.length === 0) return 'healthy';
  if (lookup.state === 'missing') return lookup.reason === 'VMINotFound' ? 'down' : 'unseen';
  const { instance, host } = lookup;
  // A VMI that has stopped is not on a healthy host again: its successor will tell.
  if (!instance.host || instance.power === 'stopped') return 'down';
  if (instance.eviction && triggers.includes('eviction')) {
    if (!endsWithCordon(node, instance, episode)) return instance.eviction;
    if (host.state === 'pending' && !host.never) return 'unseen';
    if (!isUncordoned(host)) return instance.eviction;
  }
  if (triggers.includes('cordon') && !isUncordoned(host)) return host.state === 'known' ? 'cordon' : 'unseen';
  return isMarked(node) && !guestIsBack(node, instance, episode.boot) ? 'down' : 'healthy';
}

/** What to remember after this look; nothing once maintenance and the eviction behind it are over. */
export function nextEpisode(
  node: TenantNode,
  lookup: InstanceLookup,
  episode: Episode | undefined,
  { termBegan, now }: { termBegan: number; now: number },
): Episode | undefined {
  if (lookup.state === 'missing') return episode;
  const { instance, host } = lookup;
  if (!instance.eviction && !isMarked(node)) return undefined;
  const cordoned = host.state === 'known' && host.host.cordoned;
  // The leader before us would have marked the Node for so old an eviction, and so must have seen it called off.
  const wasLifted = !isMarked(node) && (instance.evictedAt ?? Infinity) < termBegan - HANDOVER;
  const waits = instance.eviction === 'migrates' && instance.migration !== 'running';
  const stallsAt = waits ? (episode?.stallsAt ?? (instance.evictedAt ?? now) + STALLS_AFTER) : undefined;
  return {
    stallsAt,
    stalled: now >= (stallsAt ?? Infinity),
    boot: guestIsBack(node, instance, episode?.boot) ? bootOf(node, instance) : episode?.boot,
    hostWasCordoned: instance.eviction !== undefined && (cordoned || wasLifted || episode?.hostWasCordoned),
  };
}
