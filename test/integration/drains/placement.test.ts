import { expect } from 'chai';
import { addMachine } from '../../../hack/lab/cluster-api.ts';
import { ZONE } from '../../../hack/lab/hosts.ts';
import { eventually, until } from '../../../hack/lab/wait.ts';
import { need } from '../../support/programs.ts';
import { useWorld } from '../../support/world.ts';
import { metricIs } from '../scene.ts';
import { PLACEMENT, protectedTenant } from './scene.ts';

describe('the placement of launcher Pods', () => {
  const world = useWorld();
  before(async function () {
    await need(this, 'kube-scheduler');
  });
  const placed = (pod) => pod.metadata.annotations['ccm.kubevirt.io/placed'];

  it("spreads a new pool over uneven zones, obeys a failure domain, and leaves others' VMs alone", async () => {
    await world.machines();
    const machine = (name: string, more: object) =>
      addMachine(world.infra, { namespace: world.namespace, cluster: 'lab', name, ...more });
    const pool = ['p1', 'p2', 'p3'];
    const labels = await Promise.all([
      ...pool.map((name) => machine(name, { deployment: 'pool' })),
      machine('fixed', { deployment: 'in-c', failureDomain: 'c' }),
      machine('odd', { deployment: 'odd', failureDomain: 'no-such-zone' }),
    ]);
    const { virt, ccm } = await protectedTenant(world, { a1: 40, a2: 40, a3: 40, a4: 40, b1: 8, c1: 8 });
    await Promise.all([
      ...[...pool, 'fixed', 'odd'].map((name, i) =>
        virt.boot(name, { labels: labels[i], evictionStrategy: 'LiveMigrate' }),
      ),
      virt.boot('theirs', { cluster: 'other' }),
    ]);
    expect(pool.map((name) => virt.hostOf(name)[0])).to.have.members(['a', 'b', 'c']);
    expect(virt.hostOf('fixed')).to.equal('c1');
    const kinds = ['p1', 'fixed', 'odd', 'theirs'].map((name) => placed(virt.machine(name).launcher));
    expect(kinds).to.eql(['spread', 'failure-domain', 'spread', undefined]);
    expect((await virt.vmis.get('fixed')).spec, 'no VMI is changed').not.to.have.property('affinity');
    await metricIs(ccm, 'kubevirt_ccm_unplaced_launcher_pods', 0);

    await world.hosts.add('c2', { zone: 'c', room: 1 });
    expect(await virt.outcome(await virt.migrate('fixed'))).to.equal('Succeeded');
    expect(virt.hostOf('fixed')).to.equal('c2');
  });

  it('confines a tied VM, gives up on a target with no room, and yields to a migration that is aimed', async () => {
    const virtOptions = { durations: { pendingTarget: Infinity } };
    const { virt, workers, tie, recordOf, isOn } = await protectedTenant(
      world,
      { a1: 1, a2: 1, b1: 40 },
      { virt: virtOptions },
    );
    await workers({ db: 'a1' }, { evictionStrategy: 'LiveMigrate' });
    await tie('db', 'a');
    expect(await virt.outcome(await virt.migrate('db'))).to.equal('Succeeded');
    expect([virt.hostOf('db'), placed(virt.machine('db').launcher)]).to.eql(['a2', 'confined']);

    await virt.boot('filler', { host: 'a1', cluster: 'other' });
    await virt.migrate('db');
    await until(async () => (await recordOf('db', PLACEMENT)).noRoom, { interval: 100 });
    await until(async () =>
      (await virt.migrations.list()).every(({ status }) => /Succeeded|Failed/.test(status?.phase)),
    );
    expect(virt.hostOf('db')).to.equal('a2');

    await virt.migrate('db', { addedNodeSelector: { [ZONE]: 'b' } });
    await isOn('db', /b1/);
    await eventually(async () =>
      expect(await recordOf('db', PLACEMENT), 'it is not to be brought home').to.eql({ zone: 'b' }),
    );
  });

  it('restarts a VM in the zone that it was in, whatever its Node says, and elsewhere if that is full', async () => {
    const { virt, workers, recordOf } = await protectedTenant(
      world,
      { a1: 1, b1: 40 },
      { config: { topology: { onMigration: 'report' } } },
    );
    await workers({ w1: 'a1' });
    await until(() => recordOf('w1', PLACEMENT));
    await world.tenant.nodes.patch('w1', { metadata: { labels: { [ZONE]: 'b' } } });
    await virt.restart('w1');
    expect([virt.hostOf('w1'), placed(virt.machine('w1').launcher)]).to.eql(['a1', 'preferred']);
    await world.hosts.cordon('a1');
    await virt.restart('w1');
    expect(virt.hostOf('w1')).to.equal('b1');
  });
});
