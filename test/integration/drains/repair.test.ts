import { expect } from 'chai';
import { EVERYTHING } from '../../../hack/lab/user.ts';
import { addZonalVolume } from '../../../hack/lab/volumes.ts';
import { eventually } from '../../../hack/lab/wait.ts';
import { need } from '../../support/programs.ts';
import { useWorld } from '../../support/world.ts';
import { metricIs } from '../scene.ts';
import { HOLD, PLACEMENT } from './scene.ts';

describe('the commands beside placement', () => {
  const world = useWorld();
  before(async function () {
    await need(this, 'kube-scheduler');
  });

  it('repair needs no webhook to bring home just the VM that is needed, and cleanup takes our records away', async () => {
    const [virt, ccm, deployment] = await Promise.all([
      world.kubevirt(),
      world.start(),
      world.deploy({ rights: { infra: EVERYTHING, tenant: EVERYTHING } }),
      ...['a1', 'b1'].map((name) => world.hosts.add(name, { zone: name[0] })),
    ]);
    for (const name of ['w1', 'w2']) await virt.worker(name, { host: 'b1', evictionStrategy: 'LiveMigrate' });
    await virt.vms.patch('w2', { metadata: { annotations: { [PLACEMENT]: '{"zone":"a"}', [HOLD]: 'damaged' } } });
    await Promise.all([world.initialized('w1'), world.initialized('w2'), addZonalVolume(world.tenant, 'data', 'a')]);
    const run = (...args: string[]) => world.run([...args, '--timeout=60s'], { deployment });

    const listed = await run('repair');
    expect(listed.stdout)
      .to.match(/^w2 +b +a +claim default\/data +listed$/m)
      .and.include('make 1 migration');
    expect([listed.code, await virt.migrations.list()]).to.eql([0, []]);
    const made = await run('repair', '--yes', '-o', 'json');
    expect(JSON.parse(made.stdout).migrations.map(({ vm, result }) => [vm, result])).to.eql([['w2', 'migrated']]);
    expect([made.code, virt.hostOf('w1'), virt.hostOf('w2')]).to.eql([0, 'b1', 'a1']);
    await metricIs(ccm, 'kubevirt_ccm_stranded_volumes', 0);

    await ccm.stop();
    const cleaned = await run('cleanup', '--yes');
    expect(cleaned.code, cleaned.stdout).to.equal(0);
    expect(Object.keys((await virt.vms.get('w2')).metadata.annotations ?? {})).not.to.include.oneOf([PLACEMENT, HOLD]);
    await eventually(async () => expect(await virt.migrations.list()).to.eql([]));
  });
});
