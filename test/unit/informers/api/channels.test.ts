import { getEventListeners, once } from 'node:events';
import http2 from 'node:http2';
import https from 'node:https';
import net from 'node:net';
import { expect } from 'chai';
import { Authority } from '../../../../hack/lab/authority.ts';
import { until } from '../../../../hack/lab/wait.ts';
import { Connection } from '../../../../informers/api/connection.ts';
import { channelOpener } from '../../../../informers/api/transport/open.ts';
import { testContext } from '../../support/context.ts';

describe('a connection over real sockets', () => {
  let authority, serving;
  const cleanups = [];
  before(async () => {
    authority = await Authority.create();
    serving = await authority.server();
  });
  afterEach(() => cleanups.splice(0).forEach((cleanup) => cleanup()));

  /** The server leaves watches open, keeps `/slow` in `held`, and answers the rest. */
  async function setUp(protocol: 'h2' | 'http/1.1' | 'mute', settings = {}) {
    const servers = {
      h2: () => http2.createSecureServer({ ...serving, settings }),
      'http/1.1': () => https.createServer(serving),
      mute: () => net.createServer((socket) => socket.resume()),
    };
    const server = servers[protocol]();
    const [sockets, sessions, held] = [new Set(), [], []];
    server.on('connection', (socket) => sockets.add(socket.on('close', () => sockets.delete(socket))));
    server.on('session', (session) => sessions.push(session));
    server.on('request', (request, response) => {
      request.resume();
      if (request.url.includes('watch')) response.write('\n');
      else if (request.url === '/slow') held.push(response);
      else response.end('{}');
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');

    const context = testContext();
    const timers = new Set();
    const clock = {
      ...context.clock,
      after(ms, call) {
        const cancel = context.clock.after(ms, () => (timers.delete(cancel), call()));
        timers.add(cancel);
        return () => (timers.delete(cancel), cancel());
      },
    };
    const target = { server: `https://127.0.0.1:${server.address().port}`, ca: authority.root.cert };
    const codes = [];
    const connection = new Connection({
      ...context,
      clock,
      name: 'tenant',
      userAgent: 'test',
      credentials: { load: async () => ({ target, headers: {}, namespace: '' }), rejected: () => undefined },
      open: channelOpener(clock),
      onRequest: (_, code) => codes.push(code),
    });
    cleanups.push(() => (context.end.abort(), server.close()));
    // The callers' own signal never aborts, so that whatever ends is ended by the connection.
    const { signal } = testContext();
    const send = (request = {}) =>
      connection.request({ method: 'GET', path: '/x', signal, ...request }).catch((error) => error);
    let opened = 0;
    const watch = () =>
      connection.watch({ path: '/x?watch=true', signal, opened: () => opened++, line() {} }).catch((error) => error);
    const watching = (count) => until(() => opened === count);
    return { ...context, connection, send, watch, watching, sockets, sessions, held, timers, codes };
  }

  it("opens more connections at the server's limit of streams", async () => {
    const { send, watch, watching, sessions } = await setUp('h2', { maxConcurrentStreams: 20 });
    for (let index = 0; index < 60; index++) void watch();
    await watching(60);
    expect([await send({ urgent: true }), sessions.length]).to.eql([{}, 4]);
  });

  it('takes a GOAWAY in its stride: watches move, and requests finish or are sent again', async () => {
    const { connection, clock, send, watch, watching, sessions, sockets, held, warnings } = await setUp('h2');
    const [watched, slow] = [watch(), send({ method: 'PATCH', path: '/slow', body: {} })];
    await Promise.all([watching(1), until(() => held.length === 1)]);
    sessions[0].goaway();
    expect(await send({ method: 'POST', body: {} })).to.eql({});
    await clock.tick(2000);
    expect(await watched).to.equal('ended');
    held[0].end('{"slow":true}');
    expect([await slow, connection.fault, warnings(), sessions.length]).to.eql([{ slow: true }, undefined, [], 2]);
    await until(() => sockets.size === 1);
  });

  it('lets a write take a minute on HTTP/1.1', async () => {
    const { clock, send, held, codes, warnings } = await setUp('http/1.1');
    const slow = send({ method: 'PATCH', path: '/slow', body: {} });
    await until(() => held.length === 1);
    await clock.tick(5000);
    await until(() => codes.length === 1);
    await send();
    await clock.tick(55_000);
    held[0].end('{}');
    expect([await slow, warnings()]).to.eql([{}, []]);
  });

  it('takes a watch that overstays on HTTP/1.1 for a dead path', async () => {
    const { clock, watch, watching } = await setUp('http/1.1');
    const watched = watch();
    await watching(1);
    await clock.tick(12_000);
    expect((await watched).message).to.equal('nothing heard for 12 s');
  });

  for (const protocol of ['h2', 'http/1.1', 'mute'] as const) {
    it(`leaves no socket, timer or listener after its signal, with a server that is ${protocol}`, async () => {
      const { end, signal, send, watch, sockets, held, timers } = await setUp(protocol, { maxConcurrentStreams: 1 });
      const pending = [watch(), send({ path: '/slow' })];
      await until(() => (protocol === 'mute' ? sockets.size : held.length) === 1);
      pending.push(send({ path: '/slow' }));
      end.abort();
      for (const outcome of await Promise.all(pending)) expect(outcome).to.be.instanceOf(Error);
      await until(() => sockets.size === 0);
      expect([timers.size, getEventListeners(signal, 'abort')]).to.eql([0, []]);
    });
  }
});
