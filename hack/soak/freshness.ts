import type { RelayedRequest } from '../lab/http-relay.ts';

export type Read = Pick<RelayedRequest, 'watch' | 'status' | 'at' | 'closedAt' | 'silencedAt' | 'stalledAt'>;

/** How long docs/architecture.md lets a cache call itself fresh once it has stopped following its server. */
export const LIMITS = { unreachable: 15_000, restored: 30_000, stalled: 120_000 };

/** Until when a cache may report itself fresh, going by what a relay saw of its lists and watches. */
export function mayBeFreshUntil(reads: readonly Read[], restores: readonly number[]): number {
  let [until, listedAt] = [-Infinity, -Infinity];
  /** When it first watched a restored server from a version of the history that was lost. */
  let misledAt = Infinity;
  for (const { watch, status, at, closedAt = Infinity, silencedAt = Infinity, stalledAt = Infinity } of reads) {
    if (status !== 200) continue;
    if (!watch) {
      [listedAt, misledAt] = [at, Infinity];
      continue;
    }
    if (restores.some((restore) => listedAt < restore && restore < at)) misledAt = Math.min(misledAt, at);
    const broke = Math.min(closedAt, silencedAt) + LIMITS.unreachable;
    until = Math.max(until, Math.min(broke, stalledAt + LIMITS.stalled, misledAt + LIMITS.restored));
  }
  return until;
}
