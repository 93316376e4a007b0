import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import tls from 'node:tls';
import { expect } from 'chai';
import { generate } from 'selfsigned';
import { listen } from '../../../../ccm/telemetry/http.ts';
import { secureServer } from '../../../../ccm/telemetry/secure-port.ts';
import { testContext } from '../../support/context.ts';

describe('the serving certificate', () => {
  const context = testContext();
  let folder: string;
  before(() => (folder = mkdtempSync(join(tmpdir(), 'serving-'))));
  after(() => {
    context.end.abort();
    rmSync(folder, { recursive: true });
  });

  it('follows its files, and stays as it was while only one of them has been replaced', async () => {
    const files = { cert: join(folder, 'cert'), key: join(folder, 'key') };
    const [old, next] = await Promise.all(['old', 'new'].map((value) => generate([{ name: 'commonName', value }])));
    writeFileSync(files.cert, old.cert);
    writeFileSync(files.key, old.private);
    const server = secureServer({ files, minVersion: 'TLSv1.2', ciphers: [] }, () => undefined, context);
    const port = await listen(server, { host: '127.0.0.1', port: 0 }, context.signal);
    const servedAfter = async (file: string, text: string) => {
      writeFileSync(file, text);
      await context.clock.tick(5000);
      const socket = tls.connect({ host: '127.0.0.1', port, rejectUnauthorized: false });
      await once(socket, 'secureConnect');
      const name = socket.getPeerCertificate().subject.CN;
      socket.destroy();
      return name;
    };
    expect([await servedAfter(files.cert, next.cert), await servedAfter(files.key, next.private)]).to.eql([
      'old',
      'new',
    ]);
  });
});
