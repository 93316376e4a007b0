import { expect } from 'chai';
import { uses } from '../zones/builders.ts';
import { MINUTE, steeredTenant } from './builders.ts';

describe("the room in a tied VM's zone", () => {
  let t: ReturnType<typeof steeredTenant>;
  beforeEach(() => {
    t = steeredTenant(['a1', 'a2', 'b1']);
  });
  afterEach(() => t.abort());
  const start = async () => {
    await t.start();
    await t.clock.tick(100);
    await t.cordon('a1');
  };

  /** The VM db is tied and needs 4Gi, and a2 has 6Gi. Gives the function that puts a neighbour of that size there. */
  const crowd = () => {
    t.pod('db-0', 'db', uses('db'));
    t.volume('db', 'a');
    const containers = [{ name: 'compute', resources: { requests: { memory: '4Gi' } } }];
    t.infra.edit('pods', 'virt-launcher-db', { spec: { containers } });
    t.infra.edit('nodes', 'a2', { status: { allocatable: { memory: '6Gi', pods: '110' } } });
    return (phase: string) => {
      const neighbour = t.launcher('theirs', { 'cluster.x-k8s.io/cluster-name': 'red' });
      t.infra.put('pods', { ...neighbour, spec: { nodeName: 'a2', containers }, status: { phase } });
    };
  };

  for (const evictionStrategy of ['None', 'LiveMigrate']) {
    it(`does nothing to a tied VM with ${evictionStrategy} while others' VMs fill its zone, and acts once one ends`, async () => {
      t.vm('db', 'a1', { evictionStrategy });
      const neighbourIs = crowd();
      neighbourIs('Running');
      await start();
      const acts = () => t.isCordoned('db') || t.migrations().length > 0;
      expect([await t.drain(['db'], MINUTE), acts()]).to.eql([{}, false]);
      expect(await t.evict('db')).to.include('room in zone a');
      neighbourIs('Succeeded');
      await t.clock.tick(1500);
      expect(acts()).to.equal(true);
    });
  }

  it('is not said to be lacking at the first request, if a host is open', async () => {
    t.vm('db', 'a1', { evictionStrategy: 'LiveMigrate' });
    crowd();
    await start();
    expect(await t.evict('db')).to.include('waiting for a migration, which needs room in zone a');
  });

  it('keeps a tied VM whose Node is drained, if the room goes just before the next request', async () => {
    t.vm('db', 'a1');
    const neighbourIs = crowd();
    await start();
    await t.evict('db');
    await t.clock.tick(4500);
    expect(t.record('db', 'hold').reason).to.equal('Ready');
    neighbourIs('Running');
    await t.clock.tick(10);
    expect(await t.evict('db')).to.include('room in zone a');
  });
});
