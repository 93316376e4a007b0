import { setTimeout as sleep } from 'node:timers/promises';
import type { Sample } from '../lab/controller.ts';
import { LIMITS, mayBeFreshUntil } from './freshness.ts';
import type { Check, Violation } from './parts.ts';
import type { Replica } from './replica.ts';

const SCRAPE_INTERVAL = 1000;

/** Nothing, from a process that is starting or has just been killed. */
async function scrape({ controller }: Replica): Promise<Sample[]> {
  const metrics = await controller.metrics().catch(() => undefined);
  return metrics?.samples.filter(({ name }) => name === 'kubevirt_ccm_informer_fresh') ?? [];
}

const describe = ({ name }: Replica, { labels }: Sample): string =>
  `the cache of ${String(labels.api)} ${String(labels.resource)} in ${name}`;

/** No cache that has stopped following its server reports itself fresh for too long, and all recover in the end. */
export class FreshnessCheck implements Check {
  private overdue = 0;

  constructor(private readonly replicas: readonly Replica[]) {}

  watch(violated: Violation): void {
    for (const replica of this.replicas) void this.follow(replica, violated);
  }

  async differences(last: boolean): Promise<string[]> {
    const stale = async (replica: Replica): Promise<string[]> => {
      const samples = await scrape(replica);
      if (samples.length === 0) return [`${replica.name} reports no caches`];
      return samples.filter(({ value }) => value !== 1).map((sample) => `${describe(replica, sample)} is not fresh`);
    };
    return last ? (await Promise.all(this.replicas.map(stale))).flat() : [];
  }

  summary(): string {
    return `${this.overdue} looks at a cache that had to report itself stale`;
  }

  private async follow(replica: Replica, violated: Violation): Promise<void> {
    for (;;) {
      await sleep(SCRAPE_INTERVAL);
      const askedAt = performance.now();
      // A frozen process notices nothing, so its time counts from the thaw.
      if (askedAt < replica.awakeSince + LIMITS.unreachable) continue;
      for (const sample of await scrape(replica)) {
        const { labels, value } = sample;
        const route = replica.routes.find((way) => Object.entries(way.labels).every(([k, v]) => labels[k] === v));
        const until = mayBeFreshUntil(route?.readsOf(labels.resource ?? '') ?? [], route?.relay.cluster.restores ?? []);
        if (askedAt <= until) continue;
        this.overdue++;
        if (value === 1) violated(`${describe(replica, sample)} is not following its server, and reports itself fresh`);
      }
    }
  }
}
