import { expect } from 'chai';
import { BIN } from '../../../hack/lab/controller.ts';
import { deployFleet } from '../../../hack/lab/fleet.ts';
import { eventually, until } from '../../../hack/lab/wait.ts';
import { useWorld } from '../../support/world.ts';
import { fleetScene, runFleet, tenantOf, type TestTenant } from './scene.ts';

describe("a fleet's orphans", () => {
  const world = useWorld();

  it('are named, closed and deleted, while a moved Cluster, a paused one and a release of its own lose nothing', async () => {
    const { blue: own, green: gone, twin: moved } = await fleetScene(world);
    const paused = tenantOf(world, await world.addTenant('d'), 'paused');
    const profilesWith = (deleteOrphansAfter: string) => ({
      default: { config: { loadBalancer: { deleteOrphansAfter } } },
    });
    const [first, release, impatient] = await Promise.all([
      runFleet(world, { profiles: profilesWith('0s') }),
      world.start({ clusterName: 'blue', wait: 'leading' }),
      deployFleet(world.lab, { profiles: profilesWith('1s') }),
      ...[gone, moved, paused].map((tenant) => tenant.enrol()),
    ]);
    const tenants = [gone, own, moved, paused];
    await Promise.all(tenants.map((tenant, index) => tenant.joins(`w${index}`)));
    const names = (await Promise.all(tenants.map((tenant) => tenant.balances('web')))).map(
      ({ metadata }) => metadata!.name!,
    );
    const serviceOf = (tenant: TestTenant) =>
      world.infra.services(tenant.namespace).find(names[tenants.indexOf(tenant)]);
    await Promise.all([first.stop(), release.stop()]);

    // Only `moved` keeps its VM, as after `clusterctl move`. `own` has never had a Cluster.
    await paused.edit({ spec: { paused: true } });
    await Promise.all([gone.remove(), moved.remove()]);
    await Promise.all([gone, own, paused].map((tenant) => tenant.sim.delete(`w${tenants.indexOf(tenant)}`)));
    const kept = () => Promise.all([own, moved, paused].map(serviceOf));
    const [before, open] = [await kept(), await serviceOf(gone)];
    const orphan = `${gone.namespace}/${names[0]}`;
    const command = (...args: string[]) =>
      world.spawn(BIN, [...args, '-A', ...first.deployment.args, '--timeout=30s']).outcome();
    const [status, doctor] = await Promise.all([
      command('status', '-o', 'json', '--cluster-selector=none'),
      command('doctor'),
    ]);
    expect(JSON.parse(status.stdout).orphanedInfraServices).to.eql([orphan]);
    expect(doctor.stdout).to.include(`Cluster and VMs are gone: ${orphan}.`);

    const second = await runFleet(world, { deployment: first.deployment });
    await second.waitForLog('Closed an infra Service whose Cluster is gone');
    expect(await second.metric('kubevirt_ccm_fleet_orphaned_load_balancers')).to.equal(1);
    expect((await serviceOf(gone))!.spec!.ports![0].targetPort).not.to.equal(open!.spec!.ports![0].targetPort);
    await second.stop();

    const third = await runFleet(world, { deployment: impatient });
    await until(async () => !(await serviceOf(gone)), { interval: 100 });
    await eventually(async () => expect(await third.metric('kubevirt_ccm_fleet_orphaned_load_balancers')).to.equal(0));
    expect(await kept()).to.eql(before);
  });

  it('are closed if their Cluster was made again for another tenant, once no VM of the first is left', async () => {
    const { blue: old, green } = await fleetScene(world);
    const next = tenantOf(world, green.server, 'blue');
    const [first] = await Promise.all([runFleet(world), old.enrol(), old.joins('old')]);
    const { name = '' } = (await old.balances('web')).metadata!;
    const target = async () => (await world.infra.services(world.namespace).get(name)).spec!.ports![0].targetPort;
    await first.stop();

    await old.remove();
    await next.enrol();
    const [second] = await Promise.all([runFleet(world, { deployment: first.deployment }), next.joins('new')]);
    await second.waitForLog('An infra Service has no tenant Service; leaving it');
    expect(await target()).to.be.a('number');
    await old.sim.delete('old');
    await eventually(async () => expect(await target()).to.equal('no-route'));
  });
});
