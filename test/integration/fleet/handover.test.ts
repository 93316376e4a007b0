import { expect } from 'chai';
import { addressOf } from '../../../hack/lab/balancers.ts';
import { PROFILE } from '../../../hack/lab/fleet.ts';
import { eventually, until } from '../../../hack/lab/wait.ts';
import { useWorld } from '../../support/world.ts';
import { fleetScene, runFleet } from './scene.ts';

const CLUSTER_UID = 'ccm.kubevirt.io/cluster-uid';

describe('a tenant of the fleet', () => {
  const world = useWorld();

  it('comes from the per-tenant chart and goes back, changing only the record of its Cluster', async () => {
    const { blue } = await fleetScene(world);
    const config = {
      infraLabels: { team: 'blue' },
      host: { exposeName: true },
      loadBalancer: { allowExternalIPs: false },
    };
    const [chart, fleet] = await Promise.all([
      world.start({ clusterName: 'blue', config, wait: 'leading' }),
      runFleet(world, { profiles: { default: { config: { ...config, infraLabels: { team: '{cluster}' } } } } }),
      blue.enrol({ profile: null }),
      world.assignAddresses(),
    ]);
    /** Once this is served, so is all that came before it. */
    const serve = async (name: string) => {
      await Promise.all([blue.joins(name), blue.balances(name)]);
      await until(async () => addressOf(await blue.api.services('default').get(name)));
    };
    const infraServices = () => world.infra.services(world.namespace).list();
    const recordedClusters = async () => [
      ...new Set((await infraServices()).map(({ metadata }) => metadata.annotations[CLUSTER_UID])),
    ];
    const withoutRecord = ({ metadata, ...rest }) => {
      const annotations = { ...metadata.annotations, [CLUSTER_UID]: '' };
      return { ...rest, metadata: { ...metadata, annotations, resourceVersion: '', managedFields: [] } };
    };
    const objects = async () =>
      (
        await Promise.all([
          blue.api.nodes.list(),
          blue.api.services('default').list(),
          infraServices().then((all) => all.map(withoutRecord)),
        ])
      ).flat();
    const leaders = async () => [
      await chart.metric('leader_election_master_status'),
      await fleet.metric('leader_election_master_status', blue.labels),
    ];

    await serve('by-chart');
    const fromChart = await objects();
    await blue.edit({ metadata: { labels: { [PROFILE]: 'default' } } });
    await until(
      async () => (await fleet.metric('kubevirt_ccm_informer_fresh', { ...blue.labels, resource: 'nodes' })) === 1,
    );
    expect(await leaders()).to.eql([1, 0]);
    await chart.stop();
    await fleet.leading();
    await serve('by-fleet');
    const { metadata } = await blue.edit({});
    await eventually(async () => expect(await recordedClusters()).to.eql([metadata.uid]));
    const fromFleet = await objects();
    expect(fromFleet).to.include.deep.members(fromChart);

    const again = await world.start({ deployment: chart.deployment });
    expect(again.isLeader).to.equal(false);
    await blue.edit({ metadata: { labels: { [PROFILE]: null } } });
    await again.leading();
    await serve('by-chart-again');
    await eventually(async () => expect(await recordedClusters()).to.eql([undefined]));
    expect(await objects()).to.include.deep.members(fromFleet);
  });

  it("has its new Nodes cleared while a killed replica's Lease has yet to expire", async () => {
    const { tenants } = await fleetScene(world);
    // So long that only a standby can have done it.
    const args = ['--leader-elect-lease-duration=10m'];
    const [first] = await Promise.all([runFleet(world, { args }), ...tenants.map((tenant) => tenant.enrol())]);
    await Promise.all(tenants.map((tenant, index) => tenant.joins(`before${index}`)));
    await first.waitForLog('Leading', { count: 3 });
    const holders = await Promise.all(tenants.map((tenant) => tenant.holder()));
    const second = await runFleet(world, { deployment: first.deployment, args });
    await Promise.all(tenants.map((tenant) => tenant.isIn(second, 'Serving')));

    await first.kill();
    await Promise.all(tenants.map((tenant, index) => tenant.joins(`after${index}`)));
    expect(await Promise.all(tenants.map((tenant) => tenant.holder()))).to.eql(holders);
  });
});
