import { expect } from 'chai';
import { FairShare, type FairShareOptions } from '../../../../ccm/fleet/fair-share.ts';
import { childOf, sleep } from '../../../../informers/clock.ts';
import { testContext } from '../../support/context.ts';

function setUp(options: Omit<FairShareOptions, 'clock'>) {
  const { clock, signal } = testContext();
  const share = new FairShare({ ...options, clock });
  const started: string[] = [];
  const running = { now: 0, most: 0 };
  const add = (owner: string, count: number, ms: number, until = signal) =>
    Array.from({ length: count }, () =>
      share.run(owner, until, async () => {
        started.push(owner);
        running.most = Math.max(running.most, ++running.now);
        await sleep(clock, ms, signal);
        running.now--;
      }),
    );
  return { clock, signal, share, started, running, add };
}

describe('a fair share', () => {
  it('gives owners turns, however long their queues', async () => {
    const { clock, started, running, add } = setUp({ slots: 1, each: 1 });
    add('flood', 100, 10);
    add('a', 2, 10);
    add('b', 2, 10);
    await clock.tick(65);
    expect(started.join(' ')).to.equal('flood flood a b flood a b');
    await clock.tick(2000);
    expect(started).to.have.length(104);
    expect(running.most).to.equal(1);
  });

  it('keeps room for a newcomer while others hang', async () => {
    const { clock, started, running, add } = setUp({ slots: 16, each: 4 });
    for (const owner of ['a', 'b', 'c', 'd', 'e']) add(owner, 50, 60_000);
    add('new', 1, 60_000);
    await clock.tick();
    expect(started.join(' ')).to.equal('a a a a b b b b c d e new');
    for (let owner = 0; owner < 50; owner++) add(String(owner), 1, 60_000);
    await clock.tick();
    expect(running.most).to.equal(16);
  });

  it('shares a rate in the same way', async () => {
    const { clock, started, add } = setUp({ slots: 100, each: 50, rate: { qps: 10, burst: 5 } });
    add('flood', 100, 0);
    await clock.tick(1000);
    expect(started).to.have.length(15);
    add('a', 1, 0);
    await clock.tick(200);
    expect(started.slice(15)).to.eql(['flood', 'a']);
  });

  it('never runs a job whose signal aborted, and loses no slot to it or to a failure', async () => {
    const { clock, signal, share, started, add } = setUp({ slots: 1, each: 1 });
    const stop = childOf(signal);
    add('a', 1, 10);
    const failing = share.run('b', signal, () => Promise.reject(new Error('failed')));
    const results = Promise.allSettled([failing, ...add('stopped', 2, 10, stop.signal)]);
    add('c', 1, 10);
    stop.abort();
    await clock.tick(100);
    expect((await results).map(({ status }) => status)).to.eql(['rejected', 'rejected', 'rejected']);
    expect(started).to.eql(['a', 'c']);
    expect(share.hasRoom('stopped')).to.equal(true);
  });
});
