import { expect } from 'chai';
import { Process } from '../../../hack/lab/process.ts';

describe('a short soak of the fleet', () => {
  let soak: Process;

  afterEach(() => soak.stop());

  it('lets no write cross tenants, and ends with every tenant right', async function () {
    this.timeout(600_000);
    soak = new Process(process.execPath, ['--import=tsx', 'hack/soak/main.ts', '--fleet', '--seed=1', '--steps=160']);
    const { code, stdout, stderr } = await soak.outcome();
    expect(code, stdout + stderr).to.equal(0);
    for (const part of ['kill -9', 'is paused', 'loses its label', 'rotated', 'is restored']) {
      expect(stdout).to.include(part);
    }
    expect(stdout).to.match(/\d{3,} writes, none across tenants/);
    expect(stdout).to.match(/[1-9]\d* looks at a cache that had to report itself stale/);
  });
});
