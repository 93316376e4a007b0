import { createServer } from 'node:http';
import { expect } from 'chai';
import { listen, telemetryHandler } from '../../../../ccm/telemetry/http.ts';

describe('scrapes', () => {
  it('share a rendering when they come together, and never get one from before they came', async () => {
    let renderings = 0;
    let arrived = 0;
    let everyoneCame;
    const crowd = new Promise((resolve) => (everyoneCame = resolve));
    const metrics = { registry: {}, render: () => Promise.resolve(String(++renderings)) };
    const guard = async () => {
      if (++arrived === 100) everyoneCame();
      await crowd;
    };
    const server = createServer(telemetryHandler({}, metrics, guard));
    const stop = new AbortController();
    const port = await listen(server, { host: '127.0.0.1', port: 0 }, stop.signal);
    const scrape = async () => (await fetch(`http://127.0.0.1:${port}/metrics`)).text();
    try {
      expect(await Promise.all(Array.from({ length: 100 }, scrape))).to.eql(Array(100).fill('1'));
      expect(await scrape()).to.equal('2');
    } finally {
      stop.abort();
      server.closeAllConnections();
    }
  });
});
