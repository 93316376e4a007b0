import { expect } from 'chai';
import { mayBeFreshUntil } from '../../../hack/soak/freshness.ts';

const list = (at: number) => ({ at, watch: false, status: 200 });
const watch = (at: number, more = {}) => ({ at, watch: true, status: 200, ...more });

describe("the soak's limit on a cache's freshness", () => {
  const restored = [list(0), watch(0, { closedAt: 1000 })];
  for (const [situation, reads, restores, until] of [
    ['is none while its watch works', [list(0), watch(0)], [], Infinity],
    ['has passed if it never had a watch', [list(0), watch(0, { status: 403 })], [], -Infinity],
    ['is 15 s after a refusal', [watch(0, { closedAt: 1000 }), watch(9000, { status: 401 })], [], 16_000],
    ['is 15 s into a silence', [watch(0, { silencedAt: 1000, closedAt: 60_000 })], [], 16_000],
    ['is 2 minutes into a dead watch', [watch(0, { stalledAt: 1000 })], [], 121_000],
    ['is 30 s after it resumed across a restore', [...restored, watch(5000), watch(9000)], [2000], 35_000],
    ['is none once it has listed the restored server', [...restored, list(4000), watch(5000)], [2000], Infinity],
  ] as const) {
    it(situation, () => expect(mayBeFreshUntil(reads, restores)).to.equal(until));
  }
});
