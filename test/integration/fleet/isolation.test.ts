import { existsSync } from 'node:fs';
import { expect } from 'chai';
import { fleet as fleetCommand } from '../../../ccm/commands/fleet.ts';
import { parseArguments } from '../../../ccm/config/arguments.ts';
import { fleetSettingsFrom } from '../../../ccm/config/fleet-settings.ts';
import { CONTROLLER_NAMES } from '../../../ccm/controllers/all.ts';
import { loadBalancer } from '../../../hack/lab/balancers.ts';
import { deployFleet } from '../../../hack/lab/fleet.ts';
import { inParallel, until } from '../../../hack/lab/wait.ts';
import { systemClock } from '../../../informers/clock.ts';
import type { LogFields } from '../../../informers/log.ts';
import { useWorld } from '../../support/world.ts';
import { fleetScene, runFleet, tenantOf } from './scene.ts';

describe("the fleet's isolation", () => {
  const world = useWorld();

  it("lets no Secret run a program, read a file or use another's credentials", async () => {
    const { blue } = await fleetScene(world);
    const [relay, proxy] = await Promise.all([world.httpRelay(blue.server), world.proxy()]);
    const marker = `${world.file('marker/keep', '')}.ran`;
    const tokenFile = world.file('token', 'from-a-file');
    const kubeconfig = (user: Record<string, unknown>, cluster = {}) =>
      blue.server.kubeconfig({ user, cluster: { server: relay.url, ...cluster } });
    const refused = {
      exec: kubeconfig({ exec: { apiVersion: 'client.authentication.k8s.io/v1', command: 'touch', args: [marker] } }),
      'auth-provider': kubeconfig({
        'auth-provider': { name: 'gcp', config: { 'cmd-path': 'touch', 'cmd-args': marker } },
      }),
      tokenFile: kubeconfig({ tokenFile }),
      'token-file': kubeconfig({ 'token-file': tokenFile }),
      'client-certificate': kubeconfig({ 'client-certificate': tokenFile, 'client-key': tokenFile }),
      'certificate-authority': kubeconfig(
        { token: 'x' },
        { 'certificate-authority': world.file('ca', blue.server.ca) },
      ),
      'proxy-url': kubeconfig({ token: 'x' }, { 'proxy-url': proxy.url }),
    };
    const suspects = Object.entries(refused).map(([field, text], index) => ({
      field,
      text,
      ...tenantOf(world, blue.server, `bad${index}`),
    }));
    // One names blue's server with a token of its own, and the other's profile leads to blue's Secret.
    const [guesser, namesake] = ['guesser', 'namesake'].map((name) => tenantOf(world, blue.server, name));
    const adminToken = /token: (\S+)/.exec(blue.server.kubeconfig())![1];
    const [fleet] = await Promise.all([
      runFleet(world, { profiles: { default: {}, fixed: { kubeconfigSecret: { name: 'blue-kubeconfig' } } } }),
      blue.enrol({ kubeconfig: kubeconfig({ token: adminToken }) }),
      guesser.enrol({ kubeconfig: kubeconfig({ token: 'guess' }) }),
      namesake.enrol({ profile: 'fixed', kubeconfig: undefined }),
      ...suspects.map((suspect) => suspect.enrol({ kubeconfig: suspect.text })),
      ...[...suspects, guesser, namesake].map(({ boot, name }) => boot(name)),
      ...[guesser, namesake].map(({ sim, name }) => sim.guests.join(name)),
    ]);

    await Promise.all(suspects.map(({ event, field }) => event('KubeconfigRefused', field)));
    await namesake.event('KubeconfigRefused', 'names another Cluster');
    await until(() => relay.seen(({ status }) => status === 401).length > 0);
    await blue.joins('w1');
    expect([await blue.isTainted('guesser'), await blue.isTainted('namesake')]).to.eql([true, true]);
    await until(async () => (await fleet.metric('kubevirt_ccm_api_server_up', guesser.labels)) === 0);
    expect(existsSync(marker)).to.equal(false);
    expect([...new Set(relay.requests.map(({ headers }) => headers.authorization))]).to.have.members([
      `Bearer ${adminToken}`,
      'Bearer guess',
    ]);
    expect(fleet.process.stderr + JSON.stringify(await world.infra.events().list())).to.not.include(adminToken);
  });

  it('serves one tenant while another is too large and a third is silent', async () => {
    const { blue, green, twin } = await fleetScene(world);
    const relay = await world.relay(twin.server);
    relay.silence();
    const [fleet] = await Promise.all([
      runFleet(world, { profiles: { default: { memoryBudget: '1Mi' } } }),
      blue.enrol(),
      green.enrol(),
      twin.enrol({ kubeconfig: twin.server.kubeconfig({ cluster: { server: relay.url } }) }),
      twin.boot('w1'),
    ]);
    await Promise.all([blue.joins('w1'), green.joins('g1')]);
    const names = (count: number) =>
      Array.from({ length: count }, (_, index) => `example.test/${'x'.repeat(50)}${index}`);
    const taints = names(400).map((key) => ({ key, effect: 'NoSchedule' }));

    await green.api
      .services('default')
      .create({ ...loadBalancer('huge'), metadata: { name: 'huge', finalizers: names(2000) } });
    await green.event('ObjectTooLarge', 'services default/huge');
    await green.balances('web');
    await inParallel(Array(20).keys(), (index) => green.sim.guests.join(`large${index}`, { tainted: false, taints }));
    await Promise.all([
      green.event('TenantSuspended', 'memoryBudget of 1Mi'),
      green.isIn(fleet, 'TenantSuspended'),
      green.released(),
    ]);
    await Promise.all([blue.joins('w2'), blue.balances('web')]);
    expect([(await fleet.get('/readyz')).status, (await fleet.get('/livez')).status]).to.eql([200, 200]);

    // The operator learns of a fault inside a tenant without looking there.
    await blue.api.services('default').create(loadBalancer('grab', { externalIPs: ['192.0.2.1'] }));
    await blue.event('LoadBalancerFiltered', 'Service default/grab');

    await inParallel(Array(20).keys(), (index) => green.api.nodes.delete(`large${index}`));
    await Promise.all([green.joins('g3'), twin.event('TenantUnreachable', relay.url)]);
    // It may have been tried again before its Nodes were deleted.
    const stopped = new Set(fleet.logs('Stopped leading').map(({ cluster }) => cluster));
    expect([...stopped]).to.eql([`${green.namespace}/green`]);
  });

  // In this process, since the executable has no bug to order. A log that throws stands in for one.
  it('starts a tenant again, alone, when it throws', async () => {
    const { blue, green } = await fleetScene(world);
    const [deployment] = await Promise.all([deployFleet(world.lab), blue.enrol(), green.enrol()]);
    let bug: string | undefined;
    const write = (message: string, fields?: LogFields) => {
      if (message !== bug || fields?.cluster !== `${green.namespace}/green`) return;
      bug = undefined;
      throw new TypeError(`a bug at "${message}"`);
    };
    const log = { debug: write, info: write, warn: write, error: write };
    const settings = fleetSettingsFrom(
      parseArguments(['fleet', ...deployment.args, '--secure-port=0'], CONTROLLER_NAMES, write)!,
      {},
    );
    const stop = new AbortController();
    const running = fleetCommand(settings, { clock: systemClock, log, env: {} }, stop.signal);
    world.defer(() => (stop.abort(), running));
    await Promise.all([blue.joins('w1'), green.joins('g1')]);
    const before = await Promise.all([until(blue.holder), until(green.holder)]);

    // A queue logs this outside any reconcile, where nothing else would catch it.
    bug = 'Reconcile failed; retrying';
    const hook = await world.webhook(green.server, {
      resources: ['nodes'],
      operations: ['UPDATE'],
      decide: () => (bug ? 'not now' : undefined),
    });
    world.defer(() => hook.stop());
    await Promise.all([green.joins('g2'), green.event('TenantFailed', 'a bug at'), blue.joins('w2')]);
    await until(async () => ![before[1], ''].includes(await green.holder()), { timeout: 60_000 });
    expect(await blue.holder()).to.equal(before[0]);
    expect(await blue.events('TenantFailed')).to.eql([]);
  });
});
