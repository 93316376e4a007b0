import { expect } from 'chai';
import { Process } from '../../../hack/lab/process.ts';
import { need } from '../../support/programs.ts';

describe('a short soak of drains', () => {
  let soak: Process | undefined;

  before(async function () {
    for (const program of ['kube-scheduler', 'kube-controller-manager', 'kubectl'] as const) await need(this, program);
  });
  afterEach(() => soak?.stop());

  it("has a fleet place a Cluster's first VM, and harms nothing when its leader's own host is drained", async function () {
    this.timeout(600_000);
    const args = ['--drains', '--tenants=1', '--seed=1', '--steps=1'];
    soak = new Process(process.execPath, ['--import=tsx', 'hack/soak/main.ts', ...args]);
    const { code, stdout, stderr } = await soak.outcome();
    expect(code, stdout + stderr).to.equal(0);
    expect(stdout).to.include('placed before its API server exists').and.include('ran the replica that led blue');
    expect(stdout).to.match(/[1-9] of them after a hold[^]*[1-9] evicted[^]*round: none/);
  });
});
