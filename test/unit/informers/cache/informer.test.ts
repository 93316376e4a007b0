import { expect } from 'chai';
import { Client } from '../../../../informers/api/client.ts';
import { Informer } from '../../../../informers/cache/informer.ts';
import { identify } from '../../../../informers/cache/store.ts';
import { Writer } from '../../../../informers/cache/writer.ts';
import { refuse } from '../../support/builders.ts';
import { testContext } from '../../support/context.ts';
import { FakeApi } from '../../support/fake-api.ts';

const thing = (name: string, colour: unknown = 'red') => ({ metadata: { name }, colour });

function setUp(options = {}) {
  const context = testContext();
  const api = new FakeApi(context.clock);
  const owner = new Informer({
    ...context,
    api,
    resource: { group: '', version: 'v1', plural: 'things' },
    trim: (raw) => ({ ...identify(raw), colour: raw.colour.toUpperCase() }),
    indexes: { colour: ({ colour }) => [colour] },
    ...options,
  });
  const informer = owner.view();
  const woken: string[] = [];
  informer.changes.subscribe(({ key }) => woken.push(key));
  const start = () => {
    owner.start(context.signal);
    return context.clock.tick();
  };
  const count = (part: string) => api.requests.filter(({ path }) => path.includes(part)).length;
  return { ...context, api, informer, woken, start, lists: () => count('limit=500'), watches: () => count('watch=') };
}

describe('an informer', () => {
  it('lists in pages and then follows by one watch', async () => {
    const { api, informer, start, lists, watches } = setUp();
    for (let index = 0; index < 600; index++) api.put('things', thing(`t${index}`));
    await start();
    api.delete('things', 't0');
    expect([informer.keys().length, lists(), watches(), informer.freshness.state]).to.eql([599, 2, 1, 'fresh']);
  });

  it('announces nothing for a change to a field that it does not keep, but keeps the version', async () => {
    const { api, informer, woken, start } = setUp();
    api.put('things', thing('a'));
    await start();
    const { metadata } = api.edit('things', 'a', { heartbeat: 1 });
    expect(woken).to.eql(['a']);
    expect(informer.get('a').resourceVersion).to.equal(metadata.resourceVersion);
  });

  it('keeps its indexes in step', async () => {
    const { api, informer, start } = setUp();
    await start();
    for (const name of ['a', 'b', 'c']) api.put('things', thing(name));
    api.put('things', thing('b', 'blue'));
    api.delete('things', 'a');
    const names = (colour) => informer.by('colour', colour).map(({ name }) => name);
    expect([names('RED'), names('BLUE'), names('GREEN')]).to.eql([['c'], ['b'], []]);
  });

  it('resumes a cut watch from its last bookmark, with no relist', async () => {
    const { api, informer, clock, start, lists } = setUp();
    api.put('things', thing('a'));
    await start();
    const { metadata } = api.put('others', thing('x'));
    api.watches[0].line(
      JSON.stringify({ type: 'BOOKMARK', object: { metadata: { resourceVersion: metadata.resourceVersion } } }),
    );
    api.cutWatches();
    api.put('things', thing('b'));
    await clock.tick(100);
    expect(api.requests.at(-1).path).to.include(`resourceVersion=${metadata.resourceVersion}`);
    expect([informer.keys(), lists()]).to.eql([['a', 'b'], 1]);
  });

  it('swaps in a relist whole after a 410', async () => {
    const { api, informer, clock, start } = setUp();
    for (const name of ['a', 'b']) api.put('things', thing(name));
    await start();
    const seen = [];
    informer.changes.subscribe(({ key }) => seen.push(`${key}: ${informer.keys().join()}`));
    api.cutWatches();
    api.delete('things', 'a');
    api.put('things', thing('c'));
    api.compact();
    await clock.tick(1000);
    expect(seen).to.eql(['a: b,c', 'c: b,c']);
  });

  it('relists when its kubeconfig now names another server', async () => {
    const { api, clock, start, lists } = setUp();
    await start();
    api.server = 'https://other';
    api.cutWatches();
    await clock.tick(1000);
    expect(lists()).to.equal(2);
  });

  for (const [how, intercept] of Object.entries({
    refused: refuse(403, /watch=/),
    'closed at once': ({ path }) => path.includes('watch='),
  })) {
    it(`backs off from a watch that is ${how} again and again, and is back soon after`, async () => {
      const { api, informer, clock, start, watches, warnings } = setUp();
      api.intercept = intercept;
      await start();
      await clock.tick(60_000);
      expect(watches()).to.be.within(20, 46);
      expect(warnings()).to.have.length(1);
      api.intercept = () => undefined;
      await clock.tick(4250);
      expect([informer.freshness.state, api.watches.length]).to.eql(['fresh', 1]);
    });
  }

  it('makes no list for a quiet watch that ends on time, even when asked to renew it', async () => {
    const { api, informer, clock, start, lists } = setUp();
    api.watchSeconds = 50;
    await start();
    const states = [];
    informer.freshnesses.subscribe(({ state }) => states.push(state));
    await clock.tick(620_000);
    informer.renewIfQuiet(5000);
    await clock.tick(100);
    api.put('things', thing('a'));
    await clock.tick(5000);
    expect([informer.keys(), lists(), states]).to.eql([['a'], 1, ['fresh']]);
  });

  for (const [how, end] of Object.entries({
    'stays silent': ({ clock }) => clock.tick(80_000),
    'is cut': ({ dead }) => dead.end(new Error('cut')),
    'is renewed': ({ informer }) => informer.renewIfQuiet(5000),
  })) {
    it(`lists again if a dead watch, behind which a restore has overtaken its version, ${how}`, async () => {
      const { api, informer, clock, start } = setUp();
      await start();
      const restore = api.backUp();
      api.put('things', thing('lost'));
      const [dead] = api.watches.splice(0);
      restore();
      for (const name of ['skipped', 'later']) api.put('things', thing(name));
      await clock.tick(10_000);
      await end({ clock, dead, informer });
      await clock.tick(2000);
      expect([informer.keys(), informer.freshness.state]).to.eql([['skipped', 'later'], 'fresh']);
    });
  }

  for (const [how, error] of Object.entries({ ends: undefined, breaks: new Error('cut') })) {
    it(`lists again if its watch speaks and ${how} after a freeze, in which a restore has overtaken its version`, async () => {
      const { api, informer, clock, start } = setUp();
      await start();
      const restore = api.backUp();
      const [open] = api.watches.splice(0);
      const unread = JSON.stringify({ type: 'ADDED', object: api.put('things', thing('lost')) });
      restore();
      for (const name of ['skipped', 'later']) api.put('things', thing(name));
      clock.freeze(21_000);
      open.line(unread);
      open.end(error);
      await clock.tick(2000);
      expect([informer.keys(), informer.freshness.state]).to.eql([['skipped', 'later'], 'fresh']);
    });
  }

  it('does not list again for a freeze that its watch has outlived', async () => {
    const { api, clock, start, lists } = setUp();
    await start();
    clock.freeze(21_000);
    await clock.tick(20_000);
    api.put('things', thing('a'));
    api.cutWatches();
    await clock.tick(2000);
    expect(lists()).to.equal(1);
  });

  it('lists again if its watch ended on time in an outage, behind which a restore has overtaken its version', async () => {
    const { api, informer, clock, start } = setUp();
    api.watchSeconds = 8;
    await start();
    const restore = api.backUp();
    api.put('things', thing('lost'));
    // An outage that refuses new requests leaves open watches alone.
    const open = api.watches.splice(0);
    const comeBack = api.goAway();
    api.watches = open;
    await clock.tick(60_000);
    restore();
    for (const name of ['skipped', 'later']) api.put('things', thing(name));
    comeBack();
    await clock.tick(2000);
    expect([informer.keys(), informer.freshness.state]).to.eql([['skipped', 'later'], 'fresh']);
  });

  it('does not take a stray answer for an empty list', async () => {
    const { api, informer, start } = setUp();
    api.intercept = () => ({ kind: 'Status', metadata: {} });
    await start();
    expect(informer.freshness).to.include({ state: 'unknown', cause: 'the answer is not a list' });
  });

  it('keeps what it knew of a malformed object, and goes on to the others', async () => {
    const { api, informer, start } = setUp();
    api.put('things', thing('a'));
    await start();
    api.put('things', thing('a', 7));
    api.put('things', thing('b'));
    expect(informer.values().map(({ colour }) => colour)).to.eql(['RED', 'RED']);
  });

  it("takes in a write's answer, unless the watch has since seen the object go", async () => {
    const { api, informer, start } = setUp();
    await start();
    const answer = api.put('things', thing('a'));
    api.delete('things', 'a');
    informer.absorb(answer);
    informer.absorb({ ...thing('b'), metadata: { name: 'b', resourceVersion: '10' } });
    expect(informer.keys()).to.eql(['b']);
  });

  it("does not let a late watch event replace a write's newer answer", async () => {
    const { api, informer, start } = setUp();
    await start();
    const [watch] = api.watches.splice(0);
    const older = api.put('things', thing('a', 'red'));
    informer.absorb(api.put('things', thing('a', 'blue')));
    watch.line(JSON.stringify({ type: 'ADDED', object: older }));
    expect(informer.get('a').colour).to.equal('BLUE');
  });

  it('is brought up to date by a conflict, so that the retry plans on the new version', async () => {
    const { api, informer, clock, signal, start } = setUp();
    api.put('things', thing('a'));
    await start();
    api.watches = [];
    api.put('things', thing('a', 'blue'));
    const writer = new Writer(informer, new Client({ api, clock }));
    const error = await writer.patch(informer.get('a'), { size: 1 }, signal).catch((fault) => fault);
    expect([error.code, informer.get('a').colour]).to.eql([409, 'BLUE']);
  });

  it('is stale from the moment that its watch breaks until it has caught up', async () => {
    const { api, informer, clock, start } = setUp();
    await start();
    const comeBack = api.goAway();
    await clock.tick(1000);
    expect(informer.fresh()).to.equal(undefined);
    expect(informer.freshness).to.include({ state: 'stale', cause: 'away', since: clock.wall() - 1000 });
    api.put('things', thing('a'));
    let heldWhenFresh;
    informer.freshnesses.subscribe(({ state }) => state === 'fresh' && (heldWhenFresh ??= informer.keys()));
    comeBack();
    await clock.tick();
    expect(heldWhenFresh).to.eql(['a']);
  });

  for (const [how, watchSeconds, cut] of [
    ['its watch is cut', undefined, true],
    ['its short watches just go on ending', 8, false],
  ] as const) {
    it(`follows a server whose versions have gone back, within 30 s, when ${how}`, async () => {
      const { api, informer, clock, start } = setUp();
      api.watchSeconds = watchSeconds;
      const restore = api.backUp();
      for (const name of ['lost-1', 'lost-2']) api.put('things', thing(name));
      await start();
      const ways = new Set();
      informer.changes.subscribe(({ via }) => ways.add(via));
      restore();
      if (cut) api.cutWatches();
      api.put('things', thing('new'));
      await clock.tick(30_000);
      expect([informer.keys(), informer.freshness.state, [...ways]]).to.eql([['new'], 'fresh', ['new-history']]);
    });
  }

  it('asks for smaller pages while objects are large', async () => {
    const { api, informer, start } = setUp();
    const padding = 'x'.repeat(250_000);
    for (let index = 0; index < 60; index++) api.put('things', { ...thing(`t${index}`), padding });
    await start();
    const limits = api.calls.map(({ path }) => /limit=(\d+)/.exec(path)[1]);
    expect([informer.keys().length, limits]).to.eql([60, ['500', '100', '20', '20', '20']]);
  });

  for (const allowed of [false, true]) {
    it(`if optional, ${allowed ? 'backs off from a passing' : 'does not repeat a meant'} 403`, async () => {
      const { api, informer, clock, start, lists } = setUp({ optional: true });
      api.intercept = (request) => (request.method === 'POST' ? { status: { allowed } } : refuse(403)(request));
      await start();
      await clock.tick(60_000);
      expect(informer.polled).to.equal(true);
      expect(lists()).to.be.within(...(allowed ? [6, 7] : [1, 1]));
      api.intercept = () => undefined;
      await clock.tick(600_000);
      expect(informer.freshness.state).to.equal('fresh');
    });
  }
});
