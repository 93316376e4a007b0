import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { PassThrough } from 'node:stream';
import { text } from 'node:stream/consumers';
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

  it('drops and counts lines while nobody reads, and says how many once somebody does', async () => {
    const stream = new PassThrough({ encoding: 'utf8' });
    const log = createLog({ format: 'json', level: 'info' }, stream);
    for (let index = 0; index < 5000; index++) log.info('Line', { index, filler: 'x'.repeat(1000) });
    expect(stream.writableLength).to.be.below(1.1 * 2 ** 20);
    const read = text(stream);
    await log.flush();
    stream.end();
    const lines = (await read).trim().split('\n');
    expect(JSON.parse(lines.pop())).to.include({ level: 'warn', lines: log.dropped });
    expect([log.dropped > 3000, lines.length + log.dropped]).to.eql([true, 5000]);
  });

  it('does not block a process whose standard error is a full pipe', async function () {
    this.timeout(60_000);
    const script = `
      import { createLog } from './ccm/telemetry/log.ts';
      const log = createLog({ format: 'text', level: 'info' }, process.stderr);
      for (let index = 0; index < 10_000; index++) log.info('x'.repeat(1000));
      await log.flush();
      process.exit(log.dropped > 0 ? 0 : 1);`;
    const child = spawn(process.execPath, ['--import=tsx', '--input-type=module', '-e', script], { timeout: 50_000 });
    expect(await once(child, 'exit')).to.eql([0, null]);
  });
});
