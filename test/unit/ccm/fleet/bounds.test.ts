import { expect } from 'chai';
import { ClusterEvents } from '../../../../ccm/fleet/cluster-events.ts';
import { trimCluster } from '../../../../ccm/fleet/cluster.ts';
import { withBoundedIntake } from '../../../../ccm/fleet/intake.ts';
import { overriding } from '../../../../informers/api/overriding.ts';
import { PageShare } from '../../../../ccm/fleet/pages.ts';
import { tenantLog } from '../../../../ccm/fleet/tenant-log.ts';
import type { Api, ApiRequest } from '../../../../informers/api/api.ts';
import { ApiError } from '../../../../informers/api/errors.ts';
import { MemoryBudget, Oversized } from '../../../../informers/cache/memory-budget.ts';
import { Informer } from '../../../../informers/cache/informer.ts';
import { identify } from '../../../../informers/cache/store.ts';
import { sleep } from '../../../../informers/clock.ts';
import { subscribeUntil } from '../../../../informers/until.ts';
import { testContext } from '../../support/context.ts';
import { FakeApi } from '../../support/fake-api.ts';

const SERVICES = { group: '', version: 'v1', plural: 'services' };
const trim = (raw) => ({ ...identify(raw), text: raw.text });
const object = (name: string, characters = 0) => ({ metadata: { name }, text: 'x'.repeat(characters) });

function cacheOf(
  api: Api,
  { clock, log, signal }: Pick<ReturnType<typeof testContext>, 'clock' | 'log' | 'signal'>,
  options = {},
) {
  const informer = new Informer({ api, clock, log, resource: SERVICES, trim, ...options });
  informer.start(signal);
  return informer.view();
}

describe("a tenant's memory budget", () => {
  function setUp() {
    const context = testContext();
    const api = new FakeApi(context.clock);
    const told = { refused: new Set<string>(), exceeded: false };
    const budget = new MemoryBudget({
      total: 100_000,
      largest: 20_000,
      refused: ({ name }) => told.refused.add(name),
      exceeded: () => (told.exceeded = true),
    });
    return { ...context, api, budget, told };
  }

  it('refuses an oversized object alone, keeps its last state, and still sees it go', async () => {
    const { api, budget, told, ...context } = setUp();
    api.put('services', object('listed', 30_000));
    api.put('services', object('grows', 5));
    const cache = cacheOf(api, context, { budget });
    await context.clock.tick();
    api.put('services', object('grows', 30_000));
    api.put('services', object('other', 1));
    expect(() => cache.absorb(api.get('services', 'grows'))).to.throw(Oversized);
    expect(cache.values().map(({ text }) => text)).to.eql(['xxxxx', 'x']);
    expect(told).to.eql({ refused: new Set(['listed', 'grows']), exceeded: false });
    for (const name of ['listed', 'grows', 'other']) api.delete('services', name);
    expect([cache.keys(), budget.used]).to.eql([[], 0]);
  });

  it('counts a cache once while it lists again, and not at all once it has ended', async () => {
    const { api, budget, told, ...context } = setUp();
    for (const name of 'abcdefgh') api.put('services', object(name, 10_000));
    const cache = cacheOf(api, context, { budget });
    await context.clock.tick();
    const { used } = budget;
    expect(used).to.be.within(0.8, 0.9);
    api.cutWatches(new ApiError(410, {}));
    await context.clock.tick(1000);
    expect([api.calls.length, cache.freshness.state, budget.used, told.exceeded]).to.eql([2, 'fresh', used, false]);
    context.end.abort();
    expect(budget.used).to.equal(0);
  });

  it('is exceeded by several caches together', async () => {
    const { api, budget, told, ...context } = setUp();
    for (const name of 'abcd') api.put('services', object(name, 10_000));
    cacheOf(api, context, { budget });
    cacheOf(api, context, { budget });
    await context.clock.tick();
    expect(told.exceeded).to.equal(false);
    api.put('services', object('e', 10_000));
    expect(told.exceeded).to.equal(true);
  });

  it('is exceeded by a list that never ends', async () => {
    const { api, budget, told, ...context } = setUp();
    const page = () => ({
      items: [object(`n${api.calls.length}`, 10_000)],
      metadata: { resourceVersion: '1', continue: 'more' },
    });
    api.intercept = () => (told.exceeded || api.calls.length > 50 ? context.end.abort() : page());
    cacheOf(api, context, { budget });
    await context.clock.tick();
    expect(api.calls).to.have.length(11);
  });
});

describe("a tenant's intake", () => {
  it('cuts off a flood, and catches up with a list while other kinds go on', async () => {
    const context = testContext();
    const server = new FakeApi(context.clock);
    const throttled = new Set();
    const api = withBoundedIntake(server, { clock: context.clock, throttled: (kind) => throttled.add(kind) });
    const [services, nodes] = ['services', 'nodes'].map((plural) =>
      cacheOf(api, context, { resource: { ...SERVICES, plural } }),
    );
    let changes = 0;
    subscribeUntil(context.signal, services.changes, () => changes++);

    for (let step = 0; step < 300; step++) {
      await context.clock.tick(20);
      for (let n = 0; n < 100; n++) server.put('services', { ...object('busy'), text: `${step}/${n}` });
      server.put('nodes', object(`n${step}`));
      expect(nodes.keys()).to.have.length(step + 1);
    }
    // Of 30,000: the burst, and 512 for each of six seconds.
    expect(changes).to.be.within(4096, 4096 + 6 * 512);
    expect([...throttled]).to.eql(['services']);
    await context.clock.tick(5000);
    expect([services.get('busy')?.text, services.freshness.state]).to.eql(['299/99', 'fresh']);
  });

  it('makes large answers wait their turn, and drops one while too many are arriving', async () => {
    const { clock, signal } = testContext();
    const sent: number[] = [];
    const request = async <T>({ received, signal, longestAnswer = Infinity }: ApiRequest) => {
      sent.push(clock.now());
      received?.(longestAnswer);
      await Promise.resolve();
      signal.throwIfAborted();
      return {} as T;
    };
    const api = withBoundedIntake(overriding(new FakeApi(clock), { request }), { clock, throttled: () => undefined });
    const get = (kind: string) => api.request({ method: 'GET', path: `/api/v1/namespaces/a/${kind}/x`, signal });

    const results = await Promise.allSettled([...'abcdefghi'].map(get));
    expect(results.map(({ status }) => status).lastIndexOf('fulfilled')).to.equal(7);
    sent.length = 0;
    const all = Promise.all(Array(7).fill('pods').map(get));
    await clock.tick(10_000);
    await all;
    expect(sent).to.eql([0, 0, 0, 0, 0, 2000, 4000]);
  });
});

describe('list pages', () => {
  it('are small while silent tenants hold the large ones, and only a large object waits', async () => {
    const context = testContext();
    const pages = new PageShare(context.clock);
    const tenant = (name: string, objects: ReturnType<typeof object>[], intercept?: () => unknown) => {
      const api = new FakeApi(context.clock);
      for (const each of objects) api.put('services', each);
      if (intercept) api.intercept = intercept;
      return cacheOf(pages.for(name, api), context);
    };
    for (let n = 0; n < 100; n++) tenant(`silent${n}`, [], () => sleep(context.clock, 30_000, context.signal));
    await context.clock.tick();
    const many = tenant(
      'many',
      Array.from({ length: 200 }, (_, n) => object(`s${n}`, 10_000)),
    );
    const large = tenant('large', [object('s', 300_000)]);
    await context.clock.tick();
    expect([many.keys().length, large.keys().length]).to.eql([200, 0]);
    await context.clock.tick(30_000);
    expect(large.keys()).to.eql(['s']);
  });
});

describe("a tenant's log and Events", () => {
  it('leave out lines past its share, and say how many', async () => {
    const { clock, log, lines } = testContext();
    const own = tenantLog(log, 'a/b', clock);
    for (let n = 0; n < 6000; n++) own.warn('Again');
    await clock.tick(1000);
    own.info('Later');
    expect(lines).to.have.length(5001);
    expect(lines.at(-1)).to.include({ message: 'Later', cluster: 'a/b', linesLeftOut: 1000 });
  });

  it('mention each reason once in a while, and a standing fault when it begins', async () => {
    const { clock } = testContext();
    const recorded: string[] = [];
    const record = (_: unknown, { message }: { message: string }) => void recorded.push(message);
    const events = new ClusterEvents(
      trimCluster({ metadata: { name: 'b' } }),
      { normal: record, warning: record },
      clock,
    );
    for (let minute = 0; minute < 60; minute++) {
      events.stand({ reason: 'NoVMs', message: 'standing' });
      for (let n = 0; n < 10; n++) events.mention({ reason: 'VMINotFound', message: `node ${n}` });
      await clock.tick(60_000);
    }
    expect(recorded.toSorted()).to.eql([...Array(12).fill('node 0'), 'standing']);
  });
});
