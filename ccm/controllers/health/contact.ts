import type { BehaviorSubject } from 'rxjs';
import type { CacheStatus } from '../../../informers/cache/view.ts';
import type { Clock } from '../../../informers/clock.ts';
import { mergeLasting } from '../../../informers/merge.ts';
import type { HealthSource, Problem } from './health.ts';

// What keeps us from knowing a tenant, or from acting for it.

/** A watch that is replaced is stale for a moment. */
const HICCUP = 1000;

export const STARTING: Problem = {
  health: 'Unknown',
  reason: 'Starting',
  subject: 'tenant',
  message: 'the tenant has not been read yet',
  fix: 'Wait a moment.',
};

const isRefusal = (cause: string): boolean => /\bHTTP 40[13]\b/.test(cause);

export function cannotRead(cause: string): Problem {
  if (isRefusal(cause)) {
    const fix = "Renew the tenant's kubeconfig, or apply its roles again; `doctor` names each right that is missing.";
    return {
      health: 'Unknown',
      reason: 'TenantRefuses',
      subject: 'tenant',
      message: `the tenant refuses us: ${cause}`,
      fix,
    };
  }
  const fix = "Check the tenant's control plane, and the way to the address in its kubeconfig.";
  return {
    health: 'Unknown',
    reason: 'TenantUnreachable',
    subject: 'tenant',
    message: `cannot read the tenant: ${cause}`,
    fix,
  };
}

export const noLeader = (why: string): Problem => ({
  health: 'Unknown',
  reason: 'NoLeader',
  subject: 'tenant',
  message: `no controller leads the tenant: ${why}`,
  fix: "Check that the controller's Pods run, and that their log shows no fault with the Lease.",
});

/** `faults` are an election's. */
export const leaseHealth = (faults: BehaviorSubject<string | undefined>): HealthSource => ({
  changes: faults,
  problems: () => (faults.value ? [isRefusal(faults.value) ? cannotRead(faults.value) : noLeader(faults.value)] : []),
});

/** The milliseconds for which what a cache holds can still be taken for true. */
export function trustedFor({ freshness, polled }: CacheStatus, clock: Clock): number {
  if (freshness.state === 'fresh' || polled) return Infinity;
  return freshness.state === 'stale' ? Math.max(0, freshness.since + HICCUP - clock.wall()) : 0;
}

function problemOf(cache: CacheStatus): Problem {
  const { api, freshness } = cache;
  const cause = api.fault ?? (freshness.state === 'fresh' ? undefined : freshness.cause);
  if (cause === undefined) return STARTING;
  if (api.name !== 'infra') return cannotRead(cause);
  const fix = "Check the infra API server, and the controller's rights there; `doctor` names each that is missing.";
  const message = `cannot read ${cache.resource.plural} on the infra cluster: ${cause}`;
  return { health: 'Unknown', reason: 'InfraUnreadable', subject: 'infra', message, fix };
}

/** One problem for each way in which these caches fail. */
export const contactHealth = (caches: readonly CacheStatus[], clock: Clock): HealthSource => ({
  changes: mergeLasting(...caches.map(({ freshnesses }) => freshnesses)),
  problems: () =>
    caches
      .map((cache) => ({ cache, dueIn: trustedFor(cache, clock) }))
      .filter(({ dueIn }) => dueIn < Infinity)
      .sort((a, b) => a.dueIn - b.dueIn)
      .map(({ cache, dueIn }) => ({ ...problemOf(cache), dueIn }))
      .filter(({ reason }, index, all) => all.findIndex((other) => other.reason === reason) === index),
});
