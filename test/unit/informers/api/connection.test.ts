import { setMaxListeners } from 'node:events';
import { expect } from 'chai';
import { Client } from '../../../../informers/api/client.ts';
import { Connection } from '../../../../informers/api/connection.ts';
import { ApiError, Away, isRefusal, messageOf } from '../../../../informers/api/errors.ts';
import { fieldEquals, pathOf } from '../../../../informers/api/resource.ts';
import { ServerClock } from '../../../../informers/api/server-clock.ts';
import { proxyFor } from '../../../../informers/api/transport/proxy.ts';
import { onCrash } from '../../../../informers/crashes.ts';
import { EPOCH } from '../../support/clock.ts';
import { testContext } from '../../support/context.ts';
import { FakeApi } from '../../support/fake-api.ts';

const NODES = '/api/v1/nodes';
const PODS = '/api/v1/pods';
const LEASE = { method: 'PUT', path: '/apis/coordination.k8s.io/v1/namespaces/n/leases/l', urgent: true };

/** `server.answer` gives a request's status or whole head; 0 leaves it unanswered. */
function setUp(source = {}, context = testContext()) {
  const server = {
    answer: (() => 200) as (request) => number | object,
    body: '{}',
    dial: 'works',
    capacity: 100,
    dials: 0,
    channels: [],
    paths: [],
    token: 'a',
    seenToken: '',
  };
  const channel = () => ({
    usable: true,
    capacity: server.capacity,
    held: new Set(),
    watchSeconds: () => 300,
    close(reason) {
      this.usable = false;
      for (const receiver of this.held) receiver.end(reason);
    },
    send(request, receiver) {
      server.paths.push(request.path);
      server.seenToken = request.headers.Authorization;
      queueMicrotask(() => {
        const head = server.answer(request);
        if (head === 0) return void this.held.add(receiver);
        receiver.head(typeof head === 'number' ? { status: head } : head);
        receiver.data(server.body);
        receiver.end();
      });
      return () => this.held.delete(receiver);
    },
  });
  const connection = new Connection({
    ...context,
    name: 'infra',
    userAgent: 'test',
    credentials: {
      load: async () => ({
        target: { server: 'https://x' },
        headers: { Authorization: server.token },
        namespace: 'ns',
      }),
      rejected: () => undefined,
      ...source,
    },
    async open() {
      server.dials++;
      if (server.dial === 'refused') throw new Error('ECONNREFUSED');
      if (server.dial === 'hangs') return new Promise(() => undefined);
      return server.channels[server.channels.push(channel()) - 1];
    },
  });
  const send = (request = {}) =>
    connection.request({ method: 'GET', path: NODES, signal: context.signal, ...request }).catch((error) => error);
  const open = () => server.channels.filter(({ usable }) => usable);
  return { ...context, server, connection, send, open };
}

describe('a connection', () => {
  it('serves every request over one channel', async () => {
    const { server, send } = setUp();
    await Promise.all([send(), send(), send()]);
    expect([server.dials, server.paths.length]).to.eql([1, 3]);
  });

  for (const fault of ['refused', 'hangs']) {
    it(`probes alone while dialling is ${fault}, and is back within 2 s of the server`, async () => {
      const { server, connection, clock, send, warnings } = setUp();
      server.dial = 'refused';
      await send();
      server.dial = fault;
      for (let second = 0; second < 60; second++) {
        expect(await send(second % 2 ? LEASE : {})).to.be.instanceOf(Away);
        await clock.tick(1000);
      }
      expect(server.dials).to.be.within(28, 66);
      expect(warnings()).to.have.length(1);
      server.dial = 'works';
      await clock.tick(2001);
      expect([connection.fault, await send()]).to.eql([undefined, {}]);
    });
  }

  it("gives a bug in its background work to its signal's owner", async () => {
    const context = testContext();
    const caught = [];
    onCrash(context.signal, (error) => caught.push(messageOf(error)));
    const { server, clock, log, send } = setUp({}, context);
    await send();
    log.warn = () => expect.fail('a bug');
    server.answer = () => 500;
    await Promise.all([send(), send({ path: PODS })]);
    await clock.tick();
    expect(caught).to.eql(['a bug']);
  });

  it('fails only the request whose answer runs into a bug', async () => {
    const { connection, signal, send } = setUp();
    const bug = () => expect.fail('a bug');
    const watch = connection.watch({ path: `${NODES}?watch=1`, signal, opened: bug, line: bug });
    expect(await watch.catch(messageOf)).to.equal('a bug');
    expect(messageOf(await send({ received: bug }))).to.equal('a bug');
    expect(await send()).to.eql({});
  });

  it('follows a rotated token on the same channel', async () => {
    const { server, clock, send } = setUp();
    await send();
    server.token = 'b';
    await clock.tick(2000);
    await send();
    expect([server.seenToken, server.dials]).to.eql(['b', 1]);
  });

  it('does not poll a source that announces its changes', async () => {
    let announce;
    const { server, clock, send } = setUp({ onChange: (call) => (announce = call) });
    await send();
    server.token = 'b';
    await clock.tick(60_000);
    await send();
    expect(server.seenToken).to.equal('a');
    announce();
    await clock.tick();
    await send();
    expect(server.seenToken).to.equal('b');
  });

  it('ends an outage as soon as new credentials are announced', async () => {
    let announce;
    const { server, connection, clock, send } = setUp({ onChange: (call) => (announce = call) });
    server.answer = ({ headers }) => (headers.Authorization === 'b' ? 200 : 401);
    await send();
    await clock.tick(60_000);
    expect(connection.fault).to.equal('HTTP 401');
    server.token = 'b';
    announce();
    await clock.tick();
    expect([connection.fault, await send()]).to.eql([undefined, {}]);
  });

  it('bounds each event of a watch, and counts what arrives', async () => {
    const { server, connection, signal } = setUp();
    server.body = '123\n456\n7890123\n';
    const [lines, sizes] = [[], []];
    const reader = { opened: () => undefined, line: (line) => lines.push(line), received: (size) => sizes.push(size) };
    const error = await connection.watch({ path: NODES, signal, longestAnswer: 5, ...reader }).catch((fault) => fault);
    expect([lines, sizes, error.message]).to.eql([['123', '456'], [16], 'a response is over 5 characters']);
  });

  it('passes on only the whole lines of a watch', async () => {
    const { server, connection, signal } = setUp();
    server.body = '{"a":1}\n{"b":2}\n{"c"';
    const lines = [];
    await connection.watch({
      path: '/x?watch=true',
      signal,
      opened: () => undefined,
      line: (line) => lines.push(line),
    });
    expect(lines).to.eql(['{"a":1}', '{"b":2}']);
  });
});

describe('a 429 or 5xx', () => {
  it("is one request's own, however often it comes", async () => {
    const { server, connection, clock, send, warnings } = setUp();
    server.answer = ({ path }) => (path.startsWith(PODS) ? { status: 429, retryAfter: '1' } : 200);
    for (let limit = 1; limit < 10; limit++) {
      expect(await send({ path: `${PODS}?limit=${limit}` })).to.include({ code: 429, retryAfter: 1000 });
      await clock.tick(1000);
    }
    expect([connection.fault, await send(), warnings()]).to.eql([undefined, {}, []]);
  });

  it('holds back that request alone until its Retry-After is over', async () => {
    const { server, clock, send } = setUp();
    const patch = (name) => send({ method: 'PATCH', path: `${NODES}/${name}` });
    server.answer = () => ({ status: 429, retryAfter: '20' });
    await patch('a');
    server.answer = () => 200;
    await clock.tick(19_999);
    const held = await patch('a');
    expect(held).to.be.instanceOf(Away);
    expect([await patch('b'), await send({ path: `${NODES}/a` })]).to.eql([{}, {}]);
    await Promise.all([held.back, clock.tick(1)]);
    expect(await patch('a')).to.eql({});
  });

  it("gives its Retry-After by the server's clock, and at most 5 minutes", async () => {
    const { server, send } = setUp();
    const date = 'Thu, 01 Jan 2015 00:00:00 GMT';
    const waits = [];
    for (const retryAfter of ['Thu, 01 Jan 2015 00:01:01 GMT', '9999', 'soon', date]) {
      server.answer = () => ({ status: 503, retryAfter, date });
      waits.push((await send({ refusalIsLocal: true })).retryAfter);
    }
    expect(waits).to.eql([59_900, 300_000, undefined, undefined]);
  });

  it('pauses only its own lane when it comes to three different requests in a row', async () => {
    const { server, connection, clock, send } = setUp();
    const write = (name, namespace = 'a', more = {}) =>
      send({ method: 'POST', path: `/api/v1/namespaces/${namespace}/services`, body: { metadata: { name } }, ...more });
    server.answer = ({ method }) => (method === 'POST' ? { status: 503, retryAfter: '20' } : 200);
    for (const name of ['x', 'y', 'z']) expect(await write(name)).to.be.instanceOf(ApiError);
    await clock.tick();
    server.answer = () => 200;
    const others = [
      write('w', 'b'),
      write('w', 'a', { urgent: true }),
      send({ path: '/api/v1/namespaces/a/services' }),
    ];
    expect([connection.fault, ...(await Promise.all(others))]).to.eql([undefined, {}, {}, {}]);

    await clock.tick(19_999);
    const held = await write('w');
    expect(held).to.be.instanceOf(Away).and.include({ message: 'writes of services in a are paused: HTTP 503' });
    await Promise.all([held.back, clock.tick(300)]);
    expect(await write('w')).to.eql({});
  });

  it('pauses nothing when successes come between, or when it concerns one object', async () => {
    const { server, send } = setUp();
    server.answer = ({ path }) => (path.includes('bad') ? 500 : 200);
    for (const name of ['bad1', 'bad2', 'good', 'bad3', 'bad4', 'good']) {
      expect(await send({ method: 'PATCH', path: `${NODES}/${name}` })).to.not.be.instanceOf(Away);
    }
    for (let index = 0; index < 9; index++) {
      const eviction = { method: 'POST', path: `${PODS}/bad${index}/eviction`, refusalIsLocal: true };
      expect(await send(eviction)).to.be.instanceOf(ApiError);
    }
  });

  it('is an outage when it comes across resources and to the probe, until Retry-After has passed', async () => {
    const { server, connection, clock, send, lines } = setUp();
    server.answer = () => ({ status: 503, retryAfter: '20' });
    await Promise.all([send(), send({ path: PODS })]);
    await clock.tick();
    server.answer = () => 200;
    await clock.tick(19_999);
    expect(String(await send())).to.equal('Error: the infra API server is away: HTTP 503');
    expect(server.paths).to.eql([NODES, PODS, '/version']);
    await clock.tick(300);
    expect([connection.fault, await send()]).to.eql([undefined, {}]);
    expect(lines.map(({ message }) => message)).to.eql(['API server is away', 'API server is back']);
  });

  it('is no outage while the Lease is served, though all else and the probe are throttled', async () => {
    const { server, clock, send, warnings } = setUp();
    server.answer = ({ path }) => (path === LEASE.path ? 200 : { status: 429, retryAfter: '60' });
    for (let turn = 0; turn < 30; turn++) {
      expect(await send(LEASE)).to.eql({});
      await Promise.all([send(), send({ path: PODS }), clock.tick(2000)]);
    }
    expect(warnings()).to.eql([]);
  });

  it("lets the Lease try during the probe's Retry-After, and ends the outage on its success", async () => {
    const { server, connection, clock, send } = setUp();
    server.dial = 'refused';
    const { back } = await send(LEASE);
    server.dial = 'works';
    server.answer = ({ path }) => (path === LEASE.path ? 200 : { status: 429, retryAfter: '300' });
    await Promise.all([back, clock.tick(2000)]);
    expect([connection.fault, await send(LEASE)]).to.eql(['HTTP 429', {}]);
    await clock.tick();
    expect(connection.fault).to.equal(undefined);
  });
});

describe('a 401', () => {
  for (const message of [
    'admission webhook "guard.example.org" denied the request: not you',
    `nodes "w1" is forbidden: ValidatingAdmissionPolicy 'p' with binding 'b' denied request: not you`,
  ]) {
    it(`from admission refuses one write, and leaves the Lease and the credentials alone: ${message}`, async () => {
      let rejected = false;
      const { server, connection, send } = setUp({ rejected: () => (rejected = true) });
      server.answer = ({ path }) => (path === NODES ? 401 : 200);
      server.body = JSON.stringify({ kind: 'Status', message });
      const error = await send({ method: 'PATCH' });
      expect(await send(LEASE)).not.to.be.instanceOf(Error);
      expect([isRefusal(error), connection.fault, rejected]).to.eql([true, undefined, false]);
    });
  }

  it('is an outage at once, whose cause is the failure to renew the credentials if there is one', async () => {
    let rejected = false;
    const endpoint = { target: { server: 'https://x' }, headers: {}, namespace: '' };
    const { server, connection, clock, send } = setUp({
      load: () => (rejected ? Promise.reject(new Error('the plugin failed')) : Promise.resolve(endpoint)),
      rejected: () => (rejected = true),
    });
    server.answer = () => 401;
    await send();
    expect(connection.fault).to.equal('HTTP 401');
    await clock.tick(1000);
    expect(connection.fault).to.equal('the plugin failed');
  });
});

describe('a request that hangs', () => {
  for (const [request, seconds] of [
    [{}, 10],
    [{ method: 'PATCH' }, 65],
    [{ method: 'PATCH', deadline: 3000 }, 3],
  ]) {
    it(`fails alone after ${seconds} s: ${JSON.stringify(request)}`, async () => {
      const { server, clock, send, open, warnings } = setUp();
      server.answer = ({ path }) => (path === NODES ? 0 : 200);
      const answer = send(request);
      await clock.tick(80_000);
      expect((await answer).message).to.equal(`no answer in ${seconds} s`);
      expect([server.dials, open().length, warnings()]).to.eql([1, 1, []]);
    });
  }

  it('costs the channel within 10 s if nothing else is answered either', async () => {
    const { server, connection, clock, send } = setUp();
    server.answer = () => 0;
    const answer = send({ method: 'PATCH' });
    await clock.tick(10_000);
    expect([await answer].map(String).concat(connection.fault)).to.eql(['Error: no answer in 5 s', 'no answer in 5 s']);
    server.answer = () => 200;
    await clock.tick(200);
    expect([connection.fault, server.dials]).to.eql([undefined, 2]);
  });

  it('does not cost the channel if the probe hangs too, but other answers come', async () => {
    const { server, clock, send } = setUp();
    server.answer = ({ path }) => (path === LEASE.path ? 200 : 0);
    void send();
    for (let turn = 0; turn < 15; turn++) await Promise.all([send(LEASE), clock.tick(2000)]);
    expect([server.dials, server.paths.includes('/version')]).to.eql([1, true]);
  });
});

describe('when streams run out', () => {
  async function filled(count, capacity = 100) {
    const context = setUp();
    context.server.capacity = capacity;
    context.server.answer = ({ path }) => (path === NODES ? 0 : 200);
    const slow = new AbortController();
    setMaxListeners(0, slow.signal);
    for (let index = 0; index < count; index++) void context.send({ method: 'PATCH', signal: slow.signal });
    await context.clock.tick();
    return { ...context, slow, held: () => context.open().map(({ held }) => held.size) };
  }

  it('more channels are opened, and closed once they are idle', async () => {
    const { clock, slow, held } = await filled(200);
    expect(held()).to.eql([90, 90, 20]);
    slow.abort();
    await clock.tick(30_000);
    expect(held()).to.eql([0]);
  });

  for (const [capacity, ordinary] of [
    [1, 1],
    [8, 6],
  ]) {
    it(`at ${capacity} a channel, ordinary requests wait at the bound and urgent ones do not`, async () => {
      const { clock, send, slow, held } = await filled(100, capacity);
      expect(held()).to.eql(Array(14).fill(ordinary));
      expect(await send(LEASE)).to.eql({});
      const late = send({ path: PODS });
      await clock.tick(15_000);
      expect((await late).message).to.equal('no connection with room for the request in 15 s');
      const next = send({ path: PODS });
      slow.abort();
      expect(await next).to.eql({});
    });
  }

  it('a server that takes no second channel is not away, and the Lease still has room', async () => {
    const { server, connection, clock, send, slow } = await filled(90);
    server.dial = 'refused';
    const waiting = send({ path: PODS });
    await clock.tick(3500);
    expect([connection.fault, await send(LEASE), server.dials]).to.eql([undefined, {}, 5]);
    slow.abort();
    expect(await waiting).to.eql({});
  });
});

describe("the server's time", () => {
  it('is our own while the Date headers allow it, and follows a step of either clock', () => {
    let [now, ours, theirs] = [0, 0, 0];
    const clock = new ServerClock({ now: () => now, wall: () => EPOCH + now + ours });
    const error = () => clock.time() - (EPOCH + now + theirs);
    const talk = (answers) => {
      for (let index = 0; index < answers; index++) {
        now += 2130;
        clock.observe(new Date(EPOCH + now + theirs).toUTCString(), now - 5);
      }
    };
    clock.observe('nonsense', 0);
    expect(error()).to.equal(0);
    talk(20);
    expect(error()).to.equal(0);
    ours = 3_600_000;
    expect(error()).to.be.within(-200, 200);
    theirs = -300_000;
    talk(1);
    expect(error()).to.be.within(-1200, 1200);
    talk(20);
    expect(error()).to.be.within(-200, 200);
  });
});

describe('a client', () => {
  const things = { group: '', version: 'v1', plural: 'things' };

  it('lets a burst through, and then keeps to its rate', async () => {
    const context = testContext();
    const api = new FakeApi();
    const client = new Client({ ...context, api, rate: { qps: 10, burst: 5 } });
    for (let index = 0; index < 30; index++) void client.get(things, 'a', context.signal);
    await context.clock.tick();
    expect(api.requests).to.have.length(5);
    await context.clock.tick(1000);
    expect(api.requests).to.have.length(15);
  });

  it('takes a 404 for absence only if it names the object', async () => {
    const context = testContext();
    const api = new FakeApi();
    const get = () => new Client({ ...context, api }).get(things, 'a', context.signal).catch((error) => error.code);
    expect(await get()).to.equal(undefined);
    api.intercept = () => Promise.reject(new ApiError(404, {}));
    expect(await get()).to.equal(404);
  });
});

describe("a tenant's text", () => {
  it('stays one segment of a path', () => {
    expect(pathOf({ group: 'g', version: 'v1', plural: 'p', namespace: 'a/b' }, '../x?y#z')).to.equal(
      '/apis/g/v1/namespaces/a%2Fb/p/..%2Fx%3Fy%23z',
    );
    expect(() => pathOf({ group: '', version: 'v1', plural: 'p' }, '..')).to.throw('cannot be the name');
  });

  it('stays one value of a field selector', () => {
    expect(fieldEquals('f', 'a,g=b')).to.equal('f=a\\,g\\=b');
  });
});

describe('NO_PROXY', () => {
  for (const [server, list, direct] of [
    ['https://10.96.0.1', '10.96.0.0/12', true],
    ['https://10.200.0.1', '10.96.0.0/12', false],
    ['https://[fd00::1]:6443', '10.0.0.0/8, fd00::/8', true],
    ['https://api.blue.svc', '.svc', true],
    ['https://api.example.org', 'Example.org', true],
    ['https://badexample.org', 'example.org', false],
    ['https://example.org', '.example.org', false],
    ['https://example.org:6443', 'example.org:443', false],
    ['https://example.org', '*', true],
    ['https://127.0.0.1', '', true],
  ] as const) {
    it(`"${list}" sends ${server} ${direct ? 'direct' : 'through the proxy'}`, () => {
      expect(proxyFor(new URL(server), { HTTPS_PROXY: 'proxy', no_proxy: list })).to.equal(
        direct ? undefined : 'proxy',
      );
    });
  }
});
