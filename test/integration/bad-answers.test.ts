import { expect } from 'chai';
import { eventually, until } from '../../hack/lab/wait.ts';
import { useWorld } from '../support/world.ts';
import { metricIs, useScene } from './scene.ts';

const VMIS = '/virtualmachineinstances';
const config = { lifecycle: { deletionGracePeriod: '100ms' } };

describe('a bad answer from an API server', () => {
  const world = useWorld();
  const { inZone, joins, moves, names } = useScene(world);

  const relays = async () => ({ tenant: await world.httpRelay('tenant'), infra: await world.httpRelay('infra') });

  it('removes nothing and is recovered from, be it 401, 403, 500 or 503', async () => {
    const via = await relays();
    await world.start({ config, via });
    await joins('unready');
    await world.guests.setReady('unready', false);
    const before = await world.node('unready');
    for (const status of [401, 403, 500, 503]) {
      const rules = Object.values(via).map((relay) => {
        const rule = relay.fail({}, { status });
        relay.cut();
        return rule;
      });
      await world.sim.worker(`w${status}`, { host: 'host-a' });
      await until(() => rules.every(({ hits }) => hits.length > 1));
      for (const rule of rules) rule.lift();
      await world.initialized(`w${status}`);
    }
    expect(await world.node('unready')).to.deep.equal(before);
  });

  it('is not asked for again before the Retry-After of a 429 is over', async () => {
    const relay = await world.httpRelay('tenant');
    await world.start({ via: { tenant: relay }, args: ['--leader-elect=false'] });
    await joins('w0');
    const { hits } = relay.fail({ method: 'PATCH' }, { status: 429, retryAfter: 2, times: 1 });
    await joins('w1');
    const next = await until(
      () => relay.requests.filter(({ method, path }) => method === 'PATCH' && path === hits[0]!.path)[1],
    );
    expect(next.at - hits[0]!.at).to.be.at.least(1950);
  });

  for (const status of [403, 500]) {
    it(`is met with backoff and one watch when a watch gets ${status} again and again`, async () => {
      const relay = await world.httpRelay('infra');
      const refused = relay.fail({ path: VMIS, watch: true }, { status });
      await world.start({ via: { infra: relay }, wait: 'listening' });
      const first = await until(() => refused.hits[0]);
      await until(() => refused.hits.at(-1)!.at > first.at + 2000);
      expect(refused.hits.length).to.be.at.most(12);
      refused.lift();
      await joins('w1');
      await moves('w1', 'b');
      await eventually(() => {
        const open = relay.seen(({ watch, open }) => watch && open).map(({ path }) => path);
        expect(open).to.have.members([...new Set(open)]);
      });
    });
  }

  it('loses no change when a line is cut in half, or a watch is answered 410', async () => {
    const via = await relays();
    await world.start({ via });
    const halved = [via.tenant.cutWatchLine({ path: '/nodes' }), via.infra.cutWatchLine({ path: VMIS })];
    await world.sim.worker('w1', { host: 'host-a', instant: true });
    await world.initialized('w1');
    expect(halved.map(({ hits }) => hits.length)).to.deep.equal([1, 1]);
    const lists = () => via.infra.seen({ path: VMIS, watch: false }).filter(({ query }) => query.get('limit') !== '1');
    const listed = lists().length;

    via.infra.fail({ path: VMIS, watch: true }, { status: 410, times: 1 });
    via.infra.cut();
    await moves('w1', 'b');
    expect(lists()).to.have.length(listed + 1);
  });

  it('holds up only the Node whose writes fail', async () => {
    const relay = await world.httpRelay('tenant');
    const refused = relay.fail({ method: 'PATCH', path: '/nodes/vetoed' }, { status: 500 });
    const ccm = await world.start({ via: { tenant: relay } });
    await world.sim.worker('vetoed', { host: 'host-a' });
    await metricIs(ccm, 'kubevirt_ccm_uninitialized_nodes', 1, { reason: 'WriteFailed' });
    await joins('w1');
    refused.lift();
    await world.initialized('vetoed');
  });

  it('holds up no other Node when a VMI or a Node is malformed', async () => {
    const statuses = [
      { phase: 7, nodeName: { a: 1 }, interfaces: 'none', conditions: {} },
      { phase: 'Running', nodeName: 'host-a', interfaces: [null, 3, { name: 'default', ipAddresses: ['x', 1, {}] }] },
      'broken',
    ];
    const addMalformed = async (prefix: string) => {
      for (const [n, status] of statuses.entries()) {
        const vmi = { metadata: { name: `${prefix}-${n}` }, spec: { hostname: [], networks: 1, domain: 'x' }, status };
        await world.sim.vmis.create(vmi as object);
        await world.guests.join(`${prefix}-${n}`);
      }
      const annotations = { 'alpha.kubernetes.io/provided-node-ip': ',,x', 'ccm.kubevirt.io/labels': '{ ,/' };
      await world.sim.worker(`${prefix}-annotated`, { host: 'host-a', node: { annotations } });
      await world.guests.join(`${prefix}-id`, { providerID: 'kubevirt://a/b?c' });
      await world.tenant.nodes.create({ metadata: { name: `${prefix}-empty` } });
    };
    await addMalformed('listed');
    const ccm = await world.start({ config });
    await addMalformed('watched');
    await joins('w1');
    await moves('w1', 'b');
    await Promise.all(['listed-annotated', 'watched-annotated', 'watched-1'].map((name) => world.initialized(name)));
    expect((await ccm.get('/metrics')).status).to.equal(200);
  });

  it("is waited out while KubeVirt's CRDs are not installed", async () => {
    const install = await world.withoutKubeVirt();
    await eventually(() =>
      world.sim.vmis.list().then(
        () => false,
        () => true,
      ),
    );
    await world.guests.join('w1');
    await world.guests.join('unready', { tainted: false, ready: false, providerID: 'kubevirt://unready' });
    const ccm = await world.start({ config, wait: 'listening' });
    await metricIs(ccm, 'kubevirt_ccm_uninitialized_nodes', 1, { reason: 'CacheNotSynced' });
    await ccm.waitForLog(/virtualmachineinstances/);
    expect((await ccm.get('/readyz')).status).to.equal(503);
    await install();
    await world.sim.boot('unready', { host: 'host-a' });
    await world.sim.boot('w1', { host: 'host-b' });
    await inZone('w1', 'b');
    expect(await names()).to.deep.equal(['unready', 'w1']);
  });
});
