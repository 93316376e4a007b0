import { expect } from 'chai';
import { done } from '../../../../ccm/runtime/outcome.ts';
import { WorkQueue } from '../../../../ccm/runtime/work-queue.ts';
import { Metrics } from '../../../../ccm/telemetry/metrics.ts';
import { Away } from '../../../../informers/api/errors.ts';
import { sleep } from '../../../../informers/clock.ts';
import { testContext } from '../../support/context.ts';

/** Each reconcile takes 100 ms, and then does what `outcome` does. */
function setUp(workers: number, outcome: (key: string) => number | undefined = () => undefined) {
  const context = testContext();
  const started: string[] = [];
  const queue = new WorkQueue({
    ...context,
    name: 'test',
    workers,
    metrics: new Metrics({ version: 'test', metrics: [] }).queue('test'),
    isUrgent: (key) => key.startsWith('!'),
    async reconcile(key) {
      started.push(key);
      await sleep(context.clock, 100, context.signal);
      return done(outcome(key));
    },
  });
  const add = (...keys: string[]) => keys.forEach((key) => queue.add(key));
  return { ...context, started, add, runs: (key) => started.filter((each) => each === key).length };
}

describe('the work queue', () => {
  it('folds repeats of a queued key, and runs no more keys than it has workers', async () => {
    const { clock, started, add } = setUp(2);
    add('a', 'b', 'a', 'c', 'c');
    await clock.tick();
    expect(started).to.eql(['a', 'b']);
    await clock.tick(1000);
    expect(started).to.eql(['a', 'b', 'c']);
  });

  it('runs a key once more, afterwards, if it is woken while running', async () => {
    const { clock, started, add } = setUp(4);
    add('a');
    await clock.tick(10);
    add('a', 'a');
    await clock.tick(80);
    expect(started).to.eql(['a']);
    await clock.tick(1000);
    expect(started).to.eql(['a', 'a']);
  });

  it('puts an urgent key ahead of a backlog', async () => {
    const { clock, started, add } = setUp(1);
    add('a', 'b', 'c');
    await clock.tick(10);
    add('!d');
    await clock.tick(1000);
    expect(started).to.eql(['a', '!d', 'b', 'c']);
  });

  it('has a worker for an urgent key while all others are busy', async () => {
    const { clock, started, add } = setUp(1);
    add('a');
    await clock.tick(10);
    add('!b');
    await clock.tick();
    expect(started).to.eql(['a', '!b']);
  });

  it('backs off each failing key by itself, an urgent one less, and warns once for each', async () => {
    const { clock, add, runs, warnings } = setUp(4, (key) => {
      if (key !== 'fine') throw new Error('no');
    });
    add('bad', '!bad', 'fine');
    await clock.tick(120_000);
    expect(runs('fine')).to.equal(1);
    expect(runs('bad')).to.be.within(18, 28);
    expect(runs('!bad')).to.be.within(45, 86);
    expect(warnings()).to.have.length(2);
  });

  it('parks keys during an outage, and takes the urgent first when it ends', async () => {
    let back: () => void;
    let outage = new Promise<void>((resolve) => (back = resolve));
    const { clock, started, add } = setUp(1, () => {
      if (outage) throw new Away('away', outage);
    });
    add('a');
    await clock.tick(200);
    add('!b');
    await clock.tick(60_000);
    outage = undefined;
    back();
    await clock.tick(1000);
    expect(started).to.eql(['a', '!b', '!b', 'a']);
  });

  it('looks again when a reconcile asks to, until it is stopped', async () => {
    const { clock, add, runs, end } = setUp(1, () => 900);
    add('a');
    await clock.tick(2500);
    end.abort();
    add('a');
    await clock.tick(10_000);
    expect(runs('a')).to.equal(3);
  });
});

describe('a work queue whose reconciles make no request', () => {
  it('lets other work run after 10 ms of them', async () => {
    const context = testContext();
    const order: string[] = [];
    let spent = 0;
    const queue = new WorkQueue({
      ...context,
      clock: { ...context.clock, now: () => context.clock.now() + spent },
      name: 'test',
      workers: 32,
      metrics: new Metrics({ version: 'test', metrics: [] }).queue('test'),
      async reconcile(key) {
        spent += 4;
        order.push(key);
        return done();
      },
    });
    context.clock.after(0, () => order.push('other'));
    for (const key of 'abcde') queue.add(key);
    await Promise.resolve();
    await context.clock.tick(10);
    expect(order).to.eql(['a', 'b', 'c', 'other', 'd', 'e']);
  });
});
