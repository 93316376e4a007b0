import { expect } from 'chai';
import { parseArguments } from '../../../../ccm/config/arguments.ts';
import { profileSettings, type FleetSettings } from '../../../../ccm/config/fleet-settings.ts';
import { parseFleetConfig } from '../../../../ccm/config/fleet.ts';
import { CONTROLLER_NAMES } from '../../../../ccm/controllers/all.ts';
import { PROFILE_LABEL } from '../../../../ccm/fleet/cluster.ts';
import { Fleet } from '../../../../ccm/fleet/fleet.ts';
import { InfraShare } from '../../../../ccm/fleet/infra-share.ts';
import { overriding } from '../../../../informers/api/overriding.ts';
import { Metrics } from '../../../../ccm/telemetry/metrics.ts';
import { sleep } from '../../../../informers/clock.ts';
import { testContext } from '../../support/context.ts';
import { FakeApi } from '../../support/fake-api.ts';

const CLUSTER_API = { versions: [{ version: 'v1beta2' }], resources: [{ name: 'clusters' }] };

/** A fleet whose Clusters have no Secrets. Events in the namespace `slow` take a minute. */
async function setUp() {
  const context = testContext();
  const { clock, signal } = context;
  const server = new FakeApi(clock);
  server.intercept = ({ path }) => {
    if (path.includes('/slow/events')) return sleep(clock, 60_000, signal);
    if (/slow-\d+\/secrets/.test(path)) return sleep(clock, 5000, signal);
    return /cluster.x-k8s.io(\/v1)?$/.test(path) ? CLUSTER_API : undefined;
  };
  const asV1 = <T extends { path: string }>(request: T) => ({ ...request, path: request.path.replace('beta2', '') });
  const api = overriding(server, {
    request: (request) => server.request(asV1(request)),
    watch: (watch) => server.watch(asV1(watch)),
  });
  const { flags } = parseArguments([], CONTROLLER_NAMES, () => undefined);
  const settings = {
    ...parseFleetConfig(''),
    forTenant: (profile, tenant) => profileSettings(flags, profile, tenant),
  } as FleetSettings;
  const metrics = new Metrics({ version: 'test', metrics: [] });
  const fleet = new Fleet({ ...context, env: {}, settings, api, metrics, ownNamespace: () => 'fleet' });
  fleet.infra.start(signal);
  void fleet.serve();
  await clock.tick(100);
  const label = (name: string, profile?: string) =>
    server.put('clusters', { metadata: { name, namespace: name, labels: profile && { [PROFILE_LABEL]: profile } } });
  const sent = (part: string) => server.calls.filter(({ path }) => path.includes(part)).length;
  return { clock, server, fleet, label, sent };
}

describe('a fleet', () => {
  it("writes a Cluster's Event while another's many are held up", async () => {
    const { clock, label, sent } = await setUp();
    for (let n = 0; n < 50; n++) label('slow', `typo-${n}`);
    await clock.tick();
    label('blue', 'typo');
    await clock.tick();
    expect([sent('/slow/events'), sent('/blue/events')]).to.eql([1, 1]);
  });

  it('drops the Events of a Cluster that is gone', async () => {
    const { clock, server, label, sent } = await setUp();
    for (let n = 0; n < 5; n++) label('slow', `typo-${n}`);
    await clock.tick();
    server.delete('clusters', 'slow');
    await clock.tick(120_000);
    expect(sent('/slow/events')).to.equal(1);
  });

  it('repeats a standing fault before its Event expires', async () => {
    const { clock, label, sent } = await setUp();
    label('blue', 'typo');
    await clock.tick(1_700_000);
    expect(sent('/blue/events')).to.equal(1);
    await clock.tick(200_000);
    expect(sent('/blue/events')).to.be.above(1);
  });

  it('starts tenants 10 ms apart', async () => {
    const { clock, label, sent } = await setUp();
    for (let n = 0; n < 20; n++) label(`t${n}`, 'default');
    await clock.tick(95);
    expect(sent('/secrets/')).to.equal(10);
    await clock.tick(100);
    expect(sent('/secrets/')).to.equal(20);
  });

  it('lets no more tenants start while sixteen still wait for their Secrets', async () => {
    const { clock, label, sent } = await setUp();
    for (let n = 0; n < 20; n++) label(`slow-${n}`, 'default');
    await clock.tick(1000);
    expect(sent('/secrets/')).to.equal(16);
    await clock.tick(5000);
    expect(sent('/secrets/')).to.be.at.least(20);
  });

  it('tells the webhooks that it is connecting to a tenant only until its Secret has been read', async () => {
    const { clock, fleet, label } = await setUp();
    label('slow-1', 'default');
    await clock.tick(1000);
    expect(fleet.find('slow-1', 'slow-1')).to.include({ connecting: true });
    await clock.tick(5000);
    expect(fleet.find('slow-1', 'slow-1')).to.include({ connecting: false });
  });

  it('gives a label that flips no more than one turn to start ahead of another tenant', async () => {
    const { clock, label, sent } = await setUp();
    for (let n = 0; n <= 200; n++) label('restless', n % 2 === 0 ? 'default' : undefined);
    label('blue', 'default');
    await clock.tick(20);
    expect([sent('/restless/secrets/'), sent('/blue/secrets/')]).to.eql([1, 1]);
  });

  it('writes Services while the Events of a hundred Clusters hang', async () => {
    const { clock, signal } = testContext();
    const server = new FakeApi(clock);
    server.intercept = ({ path }) => (path.endsWith('events') ? sleep(clock, 60_000, signal) : {});
    const share = new InfraShare(server, clock);
    const post = (plural: string) => ({ method: 'POST' as const, path: `/api/v1/${plural}`, signal });
    for (let n = 0; n < 100; n++) void share.forEvents(`t${n}`).request(post('events'));
    void share.for('t0').request(post('services'));
    await clock.tick();
    expect(server.calls.map(({ path }) => path))
      .to.have.length(17)
      .and.include('/api/v1/services');
  });
});
