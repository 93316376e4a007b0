import { expect } from 'chai';
import { SERVER_NAME } from '../../hack/lab/authority.ts';
import { ZONE } from '../../hack/lab/hosts.ts';
import { eventually, until } from '../../hack/lab/wait.ts';
import { useWorld } from '../support/world.ts';
import { inProcess } from './in-process.ts';
import { metricIs, SHORT_LEASE, useScene } from './scene.ts';

const UP = 'kubevirt_ccm_api_server_up';
const config = { lifecycle: { deletionGracePeriod: '100ms' } };

describe('a fault of the network or of a whole API server', () => {
  const world = useWorld();
  const { inZone, joins, moves, names, gone } = useScene(world);

  const relays = async () => ({ tenant: await world.relay('tenant'), infra: await world.relay('infra') });

  it('is waited out when neither server is up at start', async () => {
    const via = await relays();
    via.tenant.refuse();
    via.infra.refuse();
    await world.sim.worker('w1', { host: 'host-a', node: { ready: false, providerID: 'kubevirt://w1' } });
    const ccm = await world.start({ config, via, wait: 'listening' });
    await metricIs(ccm, UP, 0);
    const health = () => Promise.all(['/healthz', '/livez', '/readyz'].map(async (p) => (await ccm.get(p)).status));
    expect(await health()).to.deep.equal([200, 200, 503]);

    await via.tenant.heal();
    await ccm.leading();
    await metricIs(ccm, 'kubevirt_ccm_uninitialized_nodes', 1, { reason: 'CacheNotSynced' });
    expect(await health()).to.deep.equal([200, 200, 503]);
    await via.infra.heal();
    expect((await world.initialized('w1')).metadata!.labels).to.include({ [ZONE]: 'a' });
    await ccm.synced();
    expect(await health()).to.deep.equal([200, 200, 200]);
  });

  it('costs the Lease but not the process when the tenant is unreachable', async () => {
    const via = await relays();
    const ccm = await world.start({ via, args: SHORT_LEASE, wait: 'leading' });
    await joins('w1');
    via.tenant.refuse();
    await world.sim.worker('w2', { host: 'host-a' });
    await world.sim.migrate('w1', 'host-b');
    await ccm.process.until(() => !ccm.isLeader);
    await metricIs(ccm, UP, 0, { api: 'tenant' });
    expect((await ccm.get('/healthz')).status).to.equal(200);
    await via.tenant.heal();
    await Promise.all([world.initialized('w2'), inZone('w1', 'b'), metricIs(ccm, UP, 2)]);
  });

  it('is probed once per connection, and then each cache catches up with at most one list', async () => {
    const relay = await world.httpRelay('infra');
    await world.start({ config, via: { infra: relay } });
    await Promise.all(['w1', 'unready', 'deleted'].map(joins));
    const lists = () => relay.seen(({ query }) => Number(query.get('limit')) > 1).map(({ path }) => path);
    const [listed, connected] = [lists().length, relay.connections.length];
    const watches = () => relay.seen(({ watch, open }) => watch && open).map(({ path }) => path);
    const watched = watches();

    relay.reset();
    await world.sim.worker('w2', { host: 'host-a' });
    await world.sim.migrate('w1', 'host-b');
    await world.guests.setReady('unready', false);
    await world.sim.delete('deleted');
    const since = relay.connections[connected] ?? performance.now();
    await until(() => relay.connections.at(-1)! > since + 1500);
    expect(relay.connections.length - connected).to.be.at.most(10);
    expect(await names()).to.include('deleted');
    await relay.heal();

    await Promise.all([world.initialized('w2'), inZone('w1', 'b'), gone('deleted')]);
    expect(await names()).to.deep.equal(['unready', 'w1', 'w2']);
    await eventually(() => {
      expect(watches()).to.have.members(watched);
      expect(relay.openConnections).to.equal(1);
    });
    const again = lists().slice(listed);
    expect(again).to.have.members([...new Set(again)]);
  });

  it('is caught up with by a new list when both servers restart and have lost their history', async () => {
    const via = await relays();
    const ccm = await world.start({ config, via, args: SHORT_LEASE });
    await Promise.all(['w1', 'unready', 'deleted'].map(joins));
    via.infra.refuse();
    await world.guests.setReady('unready', false);
    await world.sim.migrate('w1', 'host-b');
    await world.sim.delete('deleted');
    await Promise.all([world.lab.infra.expireHistory(), world.lab.tenant.expireHistory()]);
    await via.infra.heal();

    await Promise.all([joins('w2'), inZone('w1', 'b'), gone('deleted')]);
    expect(await names()).to.deep.equal(['unready', 'w1', 'w2']);
    expect(await world.taints('unready')).to.deep.equal([]);
    const { infra } = ccm.deployment.users;
    const lists = () => infra.requests().filter((r) => r.verb === 'list' && r.resource === 'virtualmachineinstances');
    await eventually(() => expect(lists().length).to.be.above(1));
  });

  it('only slows the work when both servers are slow', async () => {
    const via = await relays();
    via.tenant.delay(100);
    via.infra.delay(250);
    const ccm = await world.start({ via, wait: false });
    await joins('w1');
    await moves('w1', 'b');
    expect(ccm.logs('Stopped leading')).to.deep.equal([]);
  });

  it('is noticed when a connection goes silent, on HTTP/2 and on HTTP/1.1', async () => {
    const via = { tenant: await world.httpRelay('tenant', 'h2'), infra: await world.httpRelay('infra', 'http/1.1') };
    // Without an election nothing but the idle watches can show that the connections are dead.
    await world.start({ via, args: ['--leader-elect=false'] });
    await joins('w1');
    via.tenant.silence('existing');
    via.infra.silence('existing');
    await Promise.all([joins('w2'), moves('w1', 'b')]);
    const versions = Object.values(via).map(({ requests }) => [...new Set(requests.map((r) => r.httpVersion))]);
    expect(versions).to.deep.equal([['2.0'], ['1.1']]);
  });

  it("is waited out when the tenant's name stops resolving", async () => {
    const relay = await world.relay('tenant');
    const deployment = await world.deploy({ via: { tenant: { url: `https://${SERVER_NAME}:${relay.port}` } } });
    let resolving = true;
    let lookups = 0;
    const resolves = () => {
      lookups++;
      return resolving;
    };
    await inProcess(deployment, { resolves }, async (log) => {
      await joins('w1');
      resolving = false;
      relay.cut();
      await world.sim.worker('w2', { host: 'host-a' });
      await until(() => lookups > 3 && log.some((line) => line.includes('ENOTFOUND')));
      resolving = true;
      await world.initialized('w2');
    });
  });
});
