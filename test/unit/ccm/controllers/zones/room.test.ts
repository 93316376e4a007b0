import { expect } from 'chai';
import { FairShare } from '../../../../../ccm/fleet/fair-share.ts';
import { MemoryBudget } from '../../../../../informers/cache/memory-budget.ts';
import { sleep } from '../../../../../informers/clock.ts';
import { requires, zonedTenant } from './builders.ts';

const MINUTE = 60_000;

describe("a fleet tenant's looks for stranded work", () => {
  let t: ReturnType<typeof zonedTenant>;
  let turns: FairShare;
  let spare: number;
  let exceeded: boolean;
  beforeEach(() => {
    [spare, exceeded] = [64 << 20, false];
    const memory = { spare: () => spare, inTurn: (signal, job) => turns.run('blue', signal, job) };
    const budget = new MemoryBudget({
      total: 1 << 20,
      largest: 1 << 20,
      refused() {},
      exceeded: () => (exceeded = true),
    });
    t = zonedTenant(['a1', 'b1'], {}, { memory, budget });
    turns = new FairShare({ slots: 1, each: 1, clock: t.clock });
    t.worker('w1', 'a1');
    t.worker('w2', 'b1');
  });
  afterEach(() => t.end.abort());

  const count = () => t.metric('kubevirt_ccm_stranded_pods');
  const causes = () => t.warnings().flatMap(({ cause }) => cause ?? []);
  const anotherLooksFor = (ms: number) => void turns.run('green', t.signal, () => sleep(t.clock, ms, t.signal));
  const bulk = (value: string) => ({ metadata: { labels: { bulk: value.repeat(100_000) } } });
  /** Each takes about 300 KB. */
  function largePod(name: string, node: string, zone: string) {
    t.pod(name, node, requires(zone));
    t.tenant.edit('pods', name, bulk(name.at(-1)));
  }

  it('need no turn while they are small', async () => {
    t.pod('web-0', 'w2', requires('a'));
    anotherLooksFor(MINUTE);
    await t.start();
    expect(await count()).to.equal(1);
  });

  it('wait for a turn when they are large, and give back what they held', async () => {
    spare = 1 << 20;
    largePod('web-0', 'w1', 'a');
    await t.start();
    anotherLooksFor(MINUTE);
    await t.move('w1', 'b1');
    expect(await count()).to.equal(0);
    await t.clock.tick(MINUTE);
    expect(await count()).to.equal(1);
    for (const host of ['a1', 'b1', 'a1', 'b1']) await t.move('w1', host);
    expect([await count(), causes()]).to.eql([1, []]);
  });

  it('lose a turn that they hold for five minutes', async () => {
    largePod('web-0', 'w2', 'a');
    const page = { metadata: { resourceVersion: '1', continue: 'more' }, items: [t.tenant.get('pods', 'web-0')] };
    t.tenant.intercept = ({ path }) => path.includes('pods') && sleep(t.clock, 20_000, t.signal).then(() => page);
    await t.start();
    await t.clock.tick(5 * MINUTE);
    expect(turns.hasRoom('green')).to.equal(false);
    await t.clock.tick(MINUTE);
    expect(turns.hasRoom('green')).to.equal(true);
    expect(causes()).to.eql(['reading the Pods and volumes takes more than 5 minutes']);
  });

  it('are given up past memoryBudget, in which what earlier ones found counts too', async () => {
    spare = 500_000;
    largePod('web-0', 'w2', 'a');
    largePod('web-1', 'w1', 'a');
    await t.start();
    expect([await count(), causes()]).to.eql([1, []]);
    await t.move('w1', 'b1');
    expect([await count(), causes()]).to.eql([1, ['the Pods and volumes do not fit in memoryBudget']]);
  });

  it("have the Nodes' labels counted as cached objects while they follow something", async () => {
    t.pod('web-0', 'w2', requires('a'));
    await t.start();
    for (const name of ['w1', 'w2']) t.tenant.edit('nodes', name, bulk('large!'));
    await t.clock.tick();
    expect(exceeded).to.equal(true);
  });
});
