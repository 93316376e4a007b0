import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'chai';
import { until } from '../../../../hack/lab/wait.ts';
import { ExecPlugin } from '../../../../informers/api/exec-plugin.ts';
import { EPOCH, virtualClock } from '../../support/clock.ts';

/** A zombie has ended: in a container there may be nobody to reap it. */
function isRunning(pid: string): boolean {
  try {
    return !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));
  } catch {
    return false;
  }
}

describe('an exec plugin', () => {
  let folder: string;
  let stop: AbortController;
  beforeEach(() => {
    folder = mkdtempSync(join(tmpdir(), 'plugin-'));
    stop = new AbortController();
  });
  afterEach(() => {
    stop.abort();
    rmSync(folder, { recursive: true });
  });

  /** The script appends a line to $RUNS at each run. */
  function setUp(script: string) {
    const clock = virtualClock();
    const RUNS = join(folder, 'runs');
    writeFileSync(RUNS, '');
    const plugin = new ExecPlugin({ PATH: process.env.PATH }, clock);
    const call = { command: 'sh', args: ['-c', script], env: { RUNS } };
    const ask = (changes = {}) => plugin.answer({ ...call, ...changes }, stop.signal).catch((error) => error.message);
    return { clock, plugin, ask, runs: () => readFileSync(RUNS, 'utf8').split('\n').slice(0, -1) };
  }
  const answering = (status) => `echo >> "$RUNS"; echo '${JSON.stringify({ status })}'`;
  const HANGING = 'trap "" TERM; sleep 100 & echo $$ $! >> "$RUNS"; wait';

  it('that hangs runs alone, and is killed with its children at the deadline and on close', async () => {
    const { clock, ask, runs } = setUp(HANGING);
    const ended = (run) => until(() => !runs()[run].split(' ').some(isRunning));
    const [first, second] = [ask(), ask()];
    await until(() => runs().length > 0);
    await clock.tick(60_000);
    expect(await first).to.include('gave no answer in 60 s');
    await Promise.all([ended(0), until(() => runs().length > 1)]);
    stop.abort();
    expect(await second).to.include('was stopped');
    await ended(1);
    await ask();
    expect(runs()).to.have.length(2);
  });

  it('is asked again only when its answer is rejected or its arguments change', async () => {
    const { clock, plugin, ask, runs } = setUp(answering({ token: 'T', expirationTimestamp: '2030-01-01T00:00:00Z' }));
    expect((await ask()).token).to.equal('T');
    await clock.tick(3_600_000);
    await ask();
    expect(runs()).to.have.length(1);
    plugin.forget();
    await ask();
    expect((await ask({ args: ['-c', answering({ token: 'U' })] })).token).to.equal('U');
    expect(runs()).to.have.length(3);
  });

  it('is not asked again for a token that does not say when it expires', async () => {
    const { clock, ask, runs } = setUp(answering({ token: 'T' }));
    const counts = [];
    for (const ms of [0, 60_000, 3_600_000]) {
      await clock.tick(ms);
      await ask();
      counts.push(runs().length);
    }
    expect(counts).to.eql([1, 1, 1]);
  });

  it('is asked again just before its answer expires, and then not without pause', async () => {
    const { clock, ask, runs } = setUp(answering({ token: 'T', expirationTimestamp: new Date(EPOCH + 100_000) }));
    const counts = [];
    for (const ms of [0, 89_000, 2000, 2000]) {
      await clock.tick(ms);
      await ask();
      counts.push(runs().length);
    }
    expect(counts).to.eql([1, 1, 2, 2]);
  });

  for (const [cause, script] of Object.entries({
    'failed with status 3': 'echo s3cret; echo s3cret >&2; sleep 100 & exit 3',
    'something other than an ExecCredential': 'cat; echo s3cret',
    'neither a token nor a certificate': 'echo {}',
    'only one of a certificate and a key': answering({ clientKeyData: 's3cret' }),
    'printed more than 1 MiB': 'yes s3cret',
  })) {
    it(`is reported with "${cause}", and not with what it printed`, async () => {
      expect(await setUp(script).ask())
        .to.include(cause)
        .and.not.include('s3cret');
    });
  }

  it('that is missing is reported with its installHint', async () => {
    const message = await setUp('').ask({ command: join(folder, 'absent'), installHint: 'Get it from us.\n' });
    expect(message).to.match(/absent" was not found; Get it from us\.$/);
  });
});
