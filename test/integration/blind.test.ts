import { expect } from 'chai';
import { UNINITIALIZED } from '../../hack/lab/guests.ts';
import { until } from '../../hack/lab/wait.ts';
import { useWorld } from '../support/world.ts';
import { metricIs, QUICK_RENEWALS, renewals, useScene } from './scene.ts';
import { endpointsOf, servicesIn, WITH_SLICES } from './service-builders.ts';

const FRESH = 'kubevirt_ccm_informer_fresh';
const LAST_CONTACT = 'kubevirt_ccm_informer_last_contact_timestamp_seconds';

describe('what the controller cannot see', () => {
  const world = useWorld();
  const { joins } = useScene(world);
  const lb = servicesIn(world);

  it('shows in the metrics when a tenant on HTTP/1.1 starts to answer 401 to everything', async () => {
    const nodes = { api: 'tenant', resource: 'nodes' };
    const relay = await world.httpRelay('tenant', 'http/1.1');
    const ccm = await world.start({ via: { tenant: relay }, wait: 'leading' });
    await metricIs(ccm, FRESH, 1, nodes);
    const { hits, lift } = relay.fail({}, { status: 401 });
    await metricIs(ccm, FRESH, 0, nodes);
    const [contact, since] = [await ccm.metric(LAST_CONTACT, nodes), performance.now()];
    await until(() => hits.at(-1)!.at > since + 1500, { what: 'later attempts' });
    const metrics = await ccm.metrics();
    expect(metrics.value(FRESH, nodes)).to.equal(0);
    expect(metrics.value(LAST_CONTACT, nodes)).to.be.closeTo(contact!, 0.1);
    expect(metrics.value(FRESH, { api: 'infra', resource: 'virtualmachineinstances' })).to.equal(1);

    lift();
    await Promise.all([joins('w1'), metricIs(ccm, FRESH, 1, nodes)]);
    expect(await ccm.metric(LAST_CONTACT, nodes)).to.be.above(contact! + 1);
  });

  it("withdraws no endpoint while the tenant's slices cannot be read, and stops no other work", async () => {
    const relay = await world.httpRelay('tenant');
    const ccm = await world.start({ config: WITH_SLICES, args: QUICK_RENEWALS, via: { tenant: relay } });
    await world.sim.worker('w1', { host: 'host-a', ips: ['10.1.0.1'] });
    await world.sim.worker('w2', { host: 'host-b', ips: ['10.1.0.2'] });
    const web = await lb.create('web');
    await lb.backends('web', ['w1']);
    await lb.hasEndpoints(web, ['10.1.0.1 host-a ready']);

    const failing = relay.fail({ path: '/endpointslices' }, { status: 403 });
    relay.cut();
    await until(() => failing.hits.length > 1);
    // The tenant scales up, and another replica, which can see that, writes the new endpoint.
    await lb.backends('web', ['w1', 'w2']);
    const both = ['10.1.0.1 host-a ready', '10.1.0.2 host-b ready'];
    const targetRef = { kind: 'VirtualMachineInstance', uid: (await world.sim.vmis.get('w2')).metadata!.uid };
    await lb.slices().update((await lb.slicesOf(web))[0]!.metadata!.name!, ({ endpoints }) => {
      endpoints!.push({ ...endpoints![0]!, addresses: ['10.1.0.2'], nodeName: 'host-b', targetRef });
    });
    await Promise.all([joins('w3'), lb.barrier(), renewals(ccm.deployment.users.tenant, 3)]);
    expect(endpointsOf(await lb.slicesOf(web))).to.have.members(both);
    await metricIs(ccm, FRESH, 0, { api: 'tenant', resource: 'endpointslices' });

    failing.lift();
    await lb.backends('web', ['w2']);
    await lb.hasEndpoints(web, ['10.1.0.2 host-b ready']);
  });

  it('is not mistaken for a quiet cluster: each watch is asked to end before 90 s of silence condemn it', async () => {
    const relay = await world.httpRelay('infra');
    await world.start({ via: { infra: relay } });
    await joins('w1');
    const limits = relay.seen({ watch: true }).map(({ query }) => Number(query.get('timeoutSeconds')));
    expect(Math.max(...limits)).to.be.within(1, 89);
  });

  it("is not made up from its own clock when the tenant's is ten minutes behind", async () => {
    const ahead = world.file(
      'clock.cjs',
      `const now = () => performance.timeOrigin + performance.now() + 600_000;
       globalThis.Date = class extends Date {
         constructor(...given) { super(...(given.length > 0 ? given : [now()])); }
         static now() { return Math.floor(now()); }
       };`,
    );
    await world.sim.worker('listed', { host: 'unknown' });
    const env = { NODE_OPTIONS: `--require=${ahead}` };
    const ccm = await world.start({ config: { topology: { waitFor: '5m' } }, env, wait: 'leading' });
    expect(Date.parse(String(ccm.logs('Leading')[0]!.ts))).to.be.above(Date.now() + 300_000);
    await world.sim.worker('watched', { host: 'unknown' });
    await joins('w1');

    await metricIs(ccm, 'node_controller_cloud_provider_taint_removal_delay_seconds_count', 1);
    const metrics = await ccm.metrics();
    expect(metrics.value('node_controller_cloud_provider_taint_removal_delay_seconds_sum')).to.be.within(0, 120);
    expect(metrics.value('kubevirt_ccm_oldest_uninitialized_node_age_seconds')).to.be.within(0, 120);
    for (const name of ['listed', 'watched']) expect(await world.taints(name)).to.deep.equal([UNINITIALIZED]);
  });
});
