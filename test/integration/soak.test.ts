import { expect } from 'chai';
import { Process } from '../../hack/lab/process.ts';

describe('a short soak', () => {
  let soak: Process;

  afterEach(() => soak.stop());

  it('harms nothing through faults and kill -9, and ends with every Node and Service right', async function () {
    this.timeout(600_000);
    soak = new Process(process.execPath, ['--import=tsx', 'hack/soak/main.ts', '--seed=1', '--steps=160']);
    const { code, stdout, stderr } = await soak.outcome();
    expect(code, stdout + stderr).to.equal(0);
    for (const part of ['kill -9', 'is evicted', 'is restored', 'frozen', 'come and go', 'Passed']) {
      expect(stdout).to.include(part);
    }
  });
});
