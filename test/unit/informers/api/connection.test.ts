import { expect } from 'chai';
import { Client } from '../../../../informers/api/client.ts';
import { Connection } from '../../../../informers/api/connection.ts';
import { ApiError, Away } from '../../../../informers/api/errors.ts';
import { fieldEquals, pathOf } from '../../../../informers/api/resource.ts';
import { proxyFor } from '../../../../informers/api/transport/proxy.ts';
import { testContext } from '../../support/context.ts';
import { FakeApi } from '../../support/fake-api.ts';

function setUp() {
  const context = testContext();
  const server = {
    code: 200,
    retryAfter: undefined,
    body: '{}',
    dial: 'works',
    dials: 0,
    paths: [],
    token: 'a',
    seenToken: '',
  };
  const channel = () => ({
    usable: true,
    watchSeconds: () => 300,
    close() {
      this.usable = false;
    },
    send({ path, headers }, receiver) {
      server.paths.push(path);
      server.seenToken = headers.Authorization;
      queueMicrotask(() => {
        if (server.code === 0) return;
        receiver.head((path === '/version' && server.versionCode) || server.code, server.retryAfter);
        receiver.data(server.body);
        receiver.end();
      });
      return () => undefined;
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
    },
    async open() {
      server.dials++;
      if (server.dial === 'refused') throw new Error('ECONNREFUSED');
      return server.dial === 'hangs' ? new Promise(() => undefined) : channel();
    },
  });
  const send = (request = {}) =>
    connection.request({ method: 'GET', path: '/x', signal: context.signal, ...request }).catch((error) => error);
  return { ...context, server, connection, send };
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
        expect(await send()).to.be.instanceOf(Away);
        await clock.tick(1000);
      }
      expect(server.dials).to.be.within(28, 66);
      expect(warnings()).to.have.length(1);
      server.dial = 'works';
      await clock.tick(2001);
      expect([connection.fault, await send()]).to.eql([undefined, {}]);
    });
  }

  it('keeps backing off from a server that answers only the probe', async () => {
    const { server, clock, send, lines } = setUp();
    Object.assign(server, { code: 503, versionCode: 200 });
    for (let step = 0; step < 1200; step++) await Promise.all([send(), clock.tick(50)]);
    expect(server.paths.length).to.be.within(56, 130);
    server.code = 200;
    await clock.tick(2000);
    await send();
    expect(lines.map(({ message }) => message)).to.eql(['API server is away', 'API server is back']);
  });

  it('sends nothing until Retry-After has passed', async () => {
    const { server, connection, clock, send } = setUp();
    Object.assign(server, { code: 429, retryAfter: '20' });
    await send();
    server.code = 200;
    await clock.tick(19_999);
    expect([await send()].concat(server.paths).map(String)).to.eql([
      'Error: the infra API server is away: HTTP 429',
      '/x',
    ]);
    await clock.tick(300);
    expect(connection.fault).to.equal(undefined);
  });

  for (const [code, request] of [
    [500, { method: 'PATCH' }],
    [429, { method: 'POST', refusalIsLocal: true }],
    [403, {}],
  ]) {
    it(`does not take a ${code} about one object for an outage`, async () => {
      const { server, connection, send } = setUp();
      server.code = code;
      expect(await send(request)).to.be.instanceOf(ApiError);
      expect(connection.fault).to.equal(undefined);
    });
  }

  it('gives up on a read at its deadline, and dials afresh', async () => {
    const { server, clock, send } = setUp();
    server.code = 0;
    const answer = send();
    await clock.tick(10_000);
    server.code = 200;
    await clock.tick(200);
    expect([(await answer).message, server.dials]).to.eql(['no answer in 10 s', 2]);
  });

  it('follows a rotated token on the same channel', async () => {
    const { server, clock, send } = setUp();
    await send();
    server.token = 'b';
    await clock.tick(2000);
    await send();
    expect([server.seenToken, server.dials]).to.eql(['b', 1]);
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
