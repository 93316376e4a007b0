import { once } from 'node:events';
import net from 'node:net';
import { expect } from 'chai';
import { dial } from '../../../../informers/api/transport/dial.ts';

describe('dialling through a proxy', () => {
  let proxy: net.Server;
  afterEach(() => proxy.close());

  /** A proxy that answers each message with the next reply, and never connects anywhere. */
  async function through(login: string, ...replies: (string | number[])[]) {
    const heard: string[] = [];
    proxy = net.createServer((socket) => {
      socket.on('data', (data) => {
        heard.push(data.toString('latin1'));
        socket.write(Buffer.from(replies.shift() ?? ''));
      });
    });
    await once(proxy.listen(0, '127.0.0.1'), 'listening');
    const target = {
      server: 'http://api.invalid:6443',
      proxy: `${login}@127.0.0.1:${proxy.address().port}`,
    };
    const outcome = await dial(target, { signal: new AbortController().signal, protocols: [] }).catch((error) => error);
    return { heard, outcome };
  }

  it('logs in to SOCKS5, and leaves the name for it to resolve', async () => {
    const { heard, outcome } = await through(
      'socks5://me:s3cr%40t',
      [5, 2],
      [1, 0],
      [5, 0, 0, 1, 0, 0, 0, 0, 0, 0],
      'pong',
    );
    outcome.write('ping');
    const [answer] = await once(outcome, 'data');
    outcome.destroy();
    expect([heard[1], heard[2].includes('api.invalid'), String(answer)]).to.eql(['\x01\x02me\x06s3cr@t', true, 'pong']);
  });

  it("gives an HTTP proxy's refusal, without the password", async () => {
    const { heard, outcome } = await through('http://me:s3cr%40t%ff', 'HTTP/1.1 407 No\r\n\r\n');
    expect(heard[0]).to.include('CONNECT api.invalid:6443').and.include(btoa('me:s3cr@t\xff'));
    expect(outcome.message).to.equal('the proxy answered HTTP 407');
  });
});
