import { expect } from 'chai';
import { Admission } from '../../../hack/lab/admission.ts';
import { enrol } from '../../../hack/lab/fleet.ts';
import { reportsIn } from '../../../hack/lab/reports.ts';
import { EVERYTHING } from '../../../hack/lab/user.ts';
import { addZonalVolume } from '../../../hack/lab/volumes.ts';
import { until } from '../../../hack/lab/wait.ts';
import { need } from '../../support/programs.ts';
import { useWorld } from '../../support/world.ts';
import { dashboardQueries } from '../deploy/dashboards.ts';
import { runFleet, withReports } from '../fleet/scene.ts';

describe('a hold in a fleet', () => {
  const world = useWorld();
  before(async function () {
    await need(this, 'kube-scheduler');
  });

  it("shows in the tenant's report and in the series that both dashboards ask for, until it is called off", async () => {
    const { infra, namespace, lab } = world;
    const admission = new Admission(lab);
    const [virt] = await Promise.all([
      world.kubevirt(),
      world.clusterApi(),
      withReports(world),
      addZonalVolume(world.tenant, 'data', 'a'),
      ...['a1', 'a2', 'b1'].map((name) => world.hosts.add(name, { zone: name[0] })),
    ]);
    const [fleet] = await Promise.all([
      runFleet(world, { rights: EVERYTHING, args: admission.args }),
      enrol(infra, { namespace, name: 'lab', kubeconfig: lab.tenant.kubeconfig() }),
      virt.worker('db', { host: 'a1', evictionStrategy: 'LiveMigrate' }),
    ]);
    await Promise.all([admission.add(fleet), world.initialized('db')]);
    world.defer(() => admission.stop());
    await Promise.all([admission.start(), world.hosts.cordon('a1'), world.hosts.cordon('a2')]);
    const often = { interval: 50 };
    await until(async () => (await virt.evict('db', { dryRun: true }))?.includes('claim default/data'), often);
    await virt.evict('db');

    const reported = async () =>
      (await reportsIn(infra, namespace).find('lab'))?.status?.problems.find(({ reason }) => reason === 'EvictionHeld');
    const { message, fix } = await until(reported, often);
    expect(message).to.match(/^db: the drain of a1 is waiting for room in zone a, since claim .* The deadline is \d/);
    expect(fix).to.include('ccm.kubevirt.io/leave=a1');
    const series = { tenant_namespace: namespace, tenant_cluster: 'lab', reason: 'NoRoom' };
    const queries = dashboardQueries({ job: '', namespace, cluster: 'lab' }, /held_evictions/);
    expect(queries).to.have.length(2);
    for (const query of queries) {
      expect(await fleet.metric(/kubevirt_ccm_\w+/.exec(query)![0], series), query).to.equal(1);
    }

    await world.hosts.uncordon('a1');
    await until(async () => !(await reported()), often);
    expect(await fleet.metric('kubevirt_ccm_held_evictions', series)).to.equal(undefined);
  });
});
