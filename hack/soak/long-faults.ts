import { setTimeout as sleep } from 'node:timers/promises';
import { eventually } from '../lab/wait.ts';
import { Dice } from './dice.ts';
import { LIMITS } from './freshness.ts';
import type { Replica } from './replica.ts';
import { BLINDING, EXPIRY, STALL } from './route-faults.ts';
import type { Route } from './route.ts';

const PAST_THE_LIMIT = 5000;
const CALM = 8000;

/**
 * Keeps replicas from their servers for longer than a cache may stay fresh, one fault after another. Nothing could be
 * served meanwhile, so this is for onlookers that take no Lease. It gives the function that ends it.
 */
export function startLongFaults(
  onlookers: readonly Replica[],
  seed: string,
  say: (line: string) => void,
): () => Promise<void> {
  const stop = new AbortController();
  const wait = (ms: number): Promise<boolean> => sleep(ms, true, { signal: stop.signal }).catch(() => false);
  const run = async (name: string, route: Route): Promise<void> => {
    const way = `the way from ${name} to ${route.relay.cluster.name}`;
    const dice = new Dice(`${seed}/${way}`);
    const next = dice.deck([...BLINDING, EXPIRY, STALL]);
    while (await wait(CALM)) {
      const fault = next();
      const length = (fault === STALL ? LIMITS.stalled : LIMITS.unreachable) + PAST_THE_LIMIT;
      say(`FAULT: ${way} ${fault.what} for ${length / 1000} s`);
      fault.begin(route, dice);
      await wait(length);
      // A new token needs the API server, which may be restarting.
      await eventually(() => fault.end?.(route), { timeout: 120_000 });
      await route.relay.heal();
    }
    // A restore of the infra cluster may have put an expired token back into a Secret.
    await eventually(() => route.renewToken(), { timeout: 120_000 });
  };
  const runs = onlookers.flatMap(({ name, routes }) => routes.map((route) => run(name, route)));
  // However short the run, the first faults outlast the limit.
  const judged = wait(CALM + LIMITS.unreachable + PAST_THE_LIMIT);
  return async () => {
    await judged;
    stop.abort();
    await Promise.all(runs);
  };
}
