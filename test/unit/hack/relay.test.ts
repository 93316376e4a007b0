import { once } from 'node:events';
import { connect, createServer, type Server, type Socket } from 'node:net';
import { expect } from 'chai';
import { listen, LOOPBACK, retryOnPortRace } from '../../../hack/lab/ports.ts';
import { ConnectProxy } from '../../../hack/lab/proxy.ts';
import { Relay } from '../../../hack/lab/relay.ts';

describe("the lab's network", () => {
  let echo: Server;
  let port: number;
  let relay: Relay;

  beforeEach(async () => {
    echo = createServer((socket) => socket.on('error', () => {}).pipe(socket));
    port = await listen(echo);
    relay = await new Relay(port).start();
  });

  afterEach(() => {
    relay.stop();
    echo.close();
  });

  const dial = (to = relay.port) => connect(to, LOOPBACK).on('error', () => {});
  const ask = async (socket: Socket, text: string) => {
    socket.write(text);
    return String(await once(socket, 'data'));
  };

  it('silences open connections while new ones work', async () => {
    const old = dial();
    await ask(old, 'one');
    relay.silence('existing');
    old.write('two');
    expect(await ask(dial(), 'three')).to.equal('three');
    expect([old.bytesRead, old.destroyed]).to.deep.equal([3, false]);
  });

  it('keeps the order of data when a delay ends', async () => {
    const socket = dial();
    await ask(socket, '.');
    relay.delay(20);
    socket.write('slow');
    await new Promise(setImmediate);
    await relay.heal();
    expect(await ask(socket, 'fast')).to.match(/^slow/);
  });

  it('refuses connections, and then listens on the same port again', async () => {
    relay.refuse();
    expect((await once(dial(), 'error'))[0].code).to.equal('ECONNREFUSED');
    await relay.heal();
    expect(await ask(dial(), 'back')).to.equal('back');
  });

  it('tunnels only to the ports that the proxy was given', async () => {
    const proxy = await new ConnectProxy((to) => to === port).start();
    const through = () => dial(Number(new URL(proxy.url).port));
    const request = (to: number) => `CONNECT api.lab.invalid:${to} HTTP/1.1\r\nHost: api.lab.invalid\r\n\r\n`;
    const tunnel = through();
    const answers = [
      await ask(tunnel, request(port)),
      await ask(tunnel, 'hi'),
      await ask(through(), request(relay.port)),
    ];
    proxy.stop();
    expect(answers.join()).to.match(/ 200 .*,hi,.* 403 /s);
  });

  it('starts a server again when it loses a race for its port', async () => {
    let attempts = 0;
    const start = async () => (++attempts < 3 ? Promise.reject(new Error('bind: address already in use')) : 'up');
    expect(await retryOnPortRace(start)).to.equal('up');
  });
});
