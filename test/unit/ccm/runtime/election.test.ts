import { expect } from 'chai';
import { Election } from '../../../../ccm/runtime/election.ts';
import { childOf, sleep } from '../../../../informers/clock.ts';
import { refuse } from '../../support/builders.ts';
import { testContext } from '../../support/context.ts';
import { FakeApi } from '../../support/fake-api.ts';

function setUp() {
  const context = testContext();
  const api = new FakeApi(context.clock);
  const stand = (identity: string) => {
    const timing = { leaseDuration: 15_000, renewDeadline: 10_000, retryPeriod: 2000 };
    const election = new Election({ ...context, ...timing, api, identity, namespace: 'ns', name: 'lock' });
    const life = childOf(context.signal);
    const ended = election.run(life.signal);
    return { election, life, ended, leads: () => election.terms.value !== undefined };
  };
  const hold = (spec) => api.put('leases', { metadata: { name: 'lock' }, spec: { leaseDurationSeconds: 15, ...spec } });
  return { ...context, api, stand, hold, spec: () => api.get('leases', 'lock').spec };
}

describe('leader election', () => {
  it('elects one of two, and keeps it', async () => {
    const { clock, stand, spec } = setUp();
    const [a, b] = [stand('a'), stand('b')];
    await clock.tick(60_000);
    expect([a.leads(), b.leads(), spec().leaseTransitions]).to.eql([true, false, 0]);
  });

  for (const renewTime of ['1999-01-01T00:00:00.000000Z', '2099-01-01T00:00:00.000000Z']) {
    it(`judges expiry on its own clock, though the holder's reads ${renewTime.slice(0, 4)}`, async () => {
      const { clock, stand, hold, spec } = setUp();
      hold({ holderIdentity: 'go', renewTime, leaseTransitions: 4 });
      const a = stand('a');
      await clock.tick(14_990);
      expect(a.leads()).to.equal(false);
      await clock.tick(20);
      expect([a.leads(), spec().leaseTransitions]).to.eql([true, 5]);
    });
  }

  it('ends the term at the renew deadline, and begins another when the server is back', async () => {
    const { api, clock, stand } = setUp();
    const a = stand('a');
    await clock.tick();
    const term = a.election.terms.value;
    api.intercept = () => Promise.reject(new Error('down'));
    await clock.tick(9990);
    expect(term.aborted).to.equal(false);
    await clock.tick(20);
    expect([term.aborted, a.leads()]).to.eql([true, false]);
    api.intercept = () => undefined;
    await clock.tick(2000);
    expect(a.leads()).to.equal(true);
  });

  it('counts a term from the start of the request that won it, however late the answer', async () => {
    const { api, clock, signal, stand } = setUp();
    api.intercept = ({ method }) =>
      method === 'POST' ? sleep(clock, 4000, signal) : refuse(500, /^PUT/)({ method, path: '' });
    const a = stand('a');
    await clock.tick(9990);
    expect(a.leads()).to.equal(true);
    await clock.tick(20);
    expect(a.leads()).to.equal(false);
  });

  it('leads again after a restore has taken the Lease back to an older version', async () => {
    const { api, clock, stand, spec } = setUp();
    const a = stand('a');
    await clock.tick();
    const restore = api.backUp();
    await clock.tick(60_000);
    restore();
    api.cutWatches();
    await clock.tick(5000);
    expect(a.leads()).to.equal(true);
    expect(clock.wall() - Date.parse(spec().renewTime)).to.be.at.most(2000);
  });

  it('does not release a Lease that was taken without its hearing of it', async () => {
    const { api, clock, signal, stand, hold, spec } = setUp();
    const a = stand('a');
    await clock.tick();
    api.watches = [];
    hold({ holderIdentity: 'go' });
    a.life.abort();
    await a.election.release(signal);
    expect(spec().holderIdentity).to.equal('go');
  });

  it('ends the term at once when another holder shows up', async () => {
    const { clock, stand, hold } = setUp();
    const a = stand('a');
    await clock.tick();
    hold({ holderIdentity: 'go' });
    expect(a.leads()).to.equal(false);
  });

  it('hands over without delay on release', async () => {
    const { clock, signal, stand } = setUp();
    const [a, b] = [stand('a'), stand('b')];
    await clock.tick(5000);
    a.life.abort();
    await a.ended;
    await a.election.release(signal);
    await clock.tick();
    expect([a.leads(), b.leads()]).to.eql([false, true]);
  });

  it("does not release another's Lease", async () => {
    const { clock, signal, stand, hold, spec } = setUp();
    hold({ holderIdentity: 'go' });
    const a = stand('a');
    await clock.tick();
    a.life.abort();
    await a.election.release(signal);
    expect(spec().holderIdentity).to.equal('go');
  });

  it('makes a deleted Lease again', async () => {
    const { api, clock, stand, spec } = setUp();
    stand('a');
    await clock.tick(100);
    api.delete('leases', 'lock');
    await clock.tick(2000);
    expect(spec().holderIdentity).to.equal('a');
  });
});
