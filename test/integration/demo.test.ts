import { existsSync } from 'node:fs';
import { expect } from 'chai';
import { Process } from '../../hack/lab/process.ts';

describe('the demo', () => {
  let demo: Process;

  afterEach(() => demo.stop());

  it('tells its whole story, and with --keep leaves the lab up until Ctrl-C', async function () {
    this.timeout(300_000);
    demo = new Process(process.execPath, ['--import=tsx', 'hack/demo/main.ts', '--keep']);
    await demo.until(() => demo.stdout.includes('Ctrl-C'), { timeout: 280_000 });

    const rows = [/worker-1 +host-a1 +- .*uninitialized/, /worker-1 +host-a1 +zone-a/, /worker-1 +host-b2 +zone-b/];
    expect(demo.stdout).to.match(new RegExp(rows.map(({ source }) => source).join('[^]*')));
    expect(demo.stdout).to.match(
      /StatefulSet default\/orders +volume stranded[^]*Event ZoneMismatch: Volume orders-data/,
    );
    expect(demo.stdout).to.match(
      /blue +Degraded +2\/3 .*w3: its host \S+ has been NotReady[^]*red +AtRisk +3\/3 +1 +1 +all 3/,
    );
    expect(demo.stdout).to.match(
      /^1\. .*\n(.*Skipped: this step needs|[^]*is held: waiting for room in zone a[^]*is on a2. Volumes stranded: 0)/m,
    );
    expect(demo.stdout).to.include('Every step held');

    const kubeconfig = /--kubeconfig (\S+)'/.exec(demo.stdout)![1];
    expect(existsSync(kubeconfig)).to.equal(true);
    demo.signal('SIGINT');
    await demo.exited;
    expect(existsSync(kubeconfig)).to.equal(false);
  });
});
