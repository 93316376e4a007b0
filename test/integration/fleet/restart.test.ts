import { expect } from 'chai';
import type { Controller } from '../../../hack/lab/controller.ts';
import { deployFleet, enrol } from '../../../hack/lab/fleet.ts';
import { reportsIn } from '../../../hack/lab/reports.ts';
import { until } from '../../../hack/lab/wait.ts';
import { useWorld } from '../../support/world.ts';
import { fleetScene, reportSays, runFleet, withReports, type TestTenant } from './scene.ts';

describe("a fleet's restart", () => {
  const world = useWorld();
  const says = (tenant: Pick<TestTenant, 'namespace' | 'name'>, wanted: string) => reportSays(world, tenant, wanted);

  /** By then the leader has judged the Clusters that were there before. */
  async function reportsNewCluster(name: string) {
    await enrol(world.infra, { namespace: world.namespace, name, profile: 'typo' });
    await until(() => reportsIn(world.infra, world.namespace).find(name), { interval: 50 });
  }

  async function replace(old: Controller, start: () => Promise<Controller>) {
    const next = await start();
    await until(async () => (await next.metric('kubevirt_ccm_fleet_tenant')) !== undefined);
    await old.stop();
    await next.waitForLog('Leading the fleet');
    return next;
  }

  it('rewrites no report and warns of nothing while VMs, hosts and launcher Pods are being listed', async () => {
    const { tenants, blue: paused, green: stopped, twin: tolerant } = await fleetScene(world);
    const relay = await world.httpRelay('infra');
    const [deployment] = await Promise.all([
      deployFleet(world.lab, { via: relay }),
      withReports(world),
      world.hosts.add('gpu', { zone: 'a', taints: [{ key: 'gpu', effect: 'NoSchedule' }] }),
    ]);
    const start = () => runFleet(world, { deployment });
    await Promise.all([
      paused.boot('b1', { host: 'gpu' }),
      stopped.boot('g1'),
      tolerant.boot('t1', { instant: false }),
    ]);
    // Only its launcher Pod shows that another host would take it.
    const [launcher] = await tolerant.sim.launchers.of('t1');
    const tolerations = [...(launcher.spec!.tolerations ?? []), { key: 'gpu', operator: 'Exists' }];
    await Promise.all([
      tolerant.sim.launchers.pods.patch(launcher.metadata!.name!, { spec: { tolerations } }),
      tolerant.sim.guests.join('t1'),
      stopped.sim.stop('g1'),
      world.hosts.setReady('gpu', false),
      ...tenants.map((tenant) => tenant.enrol()),
    ]);
    await paused.edit({ spec: { paused: true } });
    const first = await start();
    await Promise.all([
      says(stopped, 'Healthy 0/0'),
      says(tolerant, 'Healthy 1/1'),
      says(paused, 'Degraded - HostDown Paused'),
    ]);

    const writes = await world.record(reportsIn(world.infra));
    const before = writes.changes.length;
    const lists = ['virtualmachines', 'nodes', 'pods'].map((plural) =>
      relay.hold({ path: new RegExp(`/v1/${plural}$`), watch: false }),
    );
    await replace(first, start);
    for (const [index, list] of lists.entries()) {
      await reportsNewCluster(`new-${index}`);
      list.lift();
    }
    await says({ namespace: world.namespace, name: 'new-2' }, 'Unknown - UnknownProfile');
    await reportsNewCluster('new-3');
    const rewritten = writes.changes.slice(before).filter(({ object }) => !object.metadata!.name!.startsWith('new-'));
    expect({
      rewritten: rewritten.map(({ object }) => `${object.metadata!.name} ${object.status.problems[0]?.reason}`),
      warnings: (await stopped.events('NoVMs')).length,
    }).to.eql({ rewritten: [], warnings: 0 });
  });

  it("keeps a report while its tenant's Pods are unread, unless a worker goes down or nobody kept it", async () => {
    const { blue } = await fleetScene(world);
    const relay = await world.httpRelay('tenant');
    const [deployment] = await Promise.all([
      deployFleet(world.lab),
      withReports(world),
      blue.enrol({ kubeconfig: blue.server.kubeconfig({ cluster: { server: relay.url } }) }),
    ]);
    const start = () => runFleet(world, { deployment });
    const [first] = await Promise.all([start(), blue.joins('b1')]);
    await says(blue, 'Healthy 1/1');

    relay.hold({ path: '/api/v1/pods', watch: false });
    const second = await replace(first, start);
    await reportsNewCluster('new');
    await says(blue, 'Healthy 1/1');
    await world.hosts.setReady('host-a', false);
    await says(blue, 'Degraded 0/1 HostDown Starting');
    await world.hosts.setReady('host-a', true);
    await says(blue, 'Unknown 1/1 Starting');

    await second.stop();
    await says(blue, 'Unknown - FleetStopped');
    await start();
    await says(blue, 'Unknown 1/1 Starting');
  });
});
