import { once } from 'node:events';
import { PassThrough } from 'node:stream';
import { expect } from 'chai';
import { createLog } from '../../../../ccm/telemetry/log.ts';

const HOSTILE = 'a\nb\u001b[2J\u009b\u202e\u{e0041}';

async function logged(format: 'text' | 'json') {
  const stream = new PassThrough({ encoding: 'utf8' });
  const log = createLog({ format, level: 'info' }, stream);
  log.debug('Hidden');
  log.warn('Shown', { node: HOSTILE, count: 2, absent: undefined });
  return (await once(stream, 'data'))[0];
}

describe('the log', () => {
  it("keeps a tenant's text on one printable line", async () => {
    expect(await logged('text')).to.match(/^\S+ WARN {2}Shown node="[ -~]+" count=2\n$/);
  });

  it('keeps that text whole in JSON', async () => {
    const line = await logged('json');
    expect(line).to.match(/^[ -~]+\n$/);
    expect(JSON.parse(line)).to.include({ level: 'warn', msg: 'Shown', node: HOSTILE, count: 2 });
  });
});
