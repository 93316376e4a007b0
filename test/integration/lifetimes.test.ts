import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { expect } from 'chai';
import { parseArguments } from '../../ccm/config/arguments.ts';
import { settingsFrom } from '../../ccm/config/settings.ts';
import { CONTROLLER_NAMES } from '../../ccm/controllers/all.ts';
import { Metrics } from '../../ccm/telemetry/metrics.ts';
import { connect } from '../../ccm/tenant/connect.ts';
import { Infra } from '../../ccm/tenant/infra.ts';
import { Tenant, TENANT_METRICS } from '../../ccm/tenant/tenant.ts';
import { eventually, until } from '../../hack/lab/wait.ts';
import { isFresh } from '../../informers/cache/view.ts';
import { childOf, systemClock } from '../../informers/clock.ts';
import { useWorld } from '../support/world.ts';
import { useScene } from './scene.ts';

const ROUNDS = 200;
const CONFIG = { maintenance: { action: 'drain' }, loadBalancer: { enableEPSController: true } };
const silent = () => ({ debug() {}, info() {}, warn() {}, error() {} });
const handles = () => process.getActiveResourcesInfo().filter((kind) => /TCP|TLS|Process|Pipe/.test(kind)).length;
const allTimers = () => process.getActiveResourcesInfo().filter((kind) => kind === 'Timeout').length;

describe('a tenant that is started and stopped', () => {
  const world = useWorld();
  const { joins } = useScene(world);

  it(`leaves no handle, timer or subscription after ${ROUNDS} times`, async function () {
    this.timeout(300_000);
    const ccm = await world.start({ config: CONFIG });
    await joins('w1');
    await ccm.stop();
    const settings = settingsFrom(
      parseArguments(ccm.deployment.args, CONTROLLER_NAMES, () => undefined)!,
      {},
    );
    const meter = new Metrics({ version: 'test', metrics: TENANT_METRICS });
    const life = childOf(new AbortController().signal);
    world.defer(() => life.abort());
    const shared = { clock: systemClock, log: silent(), env: {}, meter, signal: life.signal };
    const api = connect('infra', settings.credentials.infra, shared);
    const infra = new Infra({ ...shared, api, tenants: [settings.tenant], namespace: () => world.namespace });
    infra.start(life.signal);
    await until(() => infra.caches.every(isFresh));

    const timers = new Set<() => void>();
    // Whatever of a tenant's is still subscribed holds on to its clock or its log.
    const traces: WeakRef<object>[] = [];
    async function round(index: number) {
      const after = (ms: number, call: () => void) => {
        const cancel = systemClock.after(ms, () => timers.delete(cancel) && call());
        timers.add(cancel);
        return () => void (timers.delete(cancel) && cancel());
      };
      const own = { ...shared, clock: { ...systemClock, after }, log: silent() };
      traces.push(new WeakRef(own.clock), new WeakRef(own.log));
      const stop = childOf(life.signal);
      const open = (signal: AbortSignal) => connect('tenant', settings.credentials.tenant, { ...own, signal });
      const tenant = new Tenant({ ...own, settings: settings.tenant, infra, connect: open, signal: stop.signal });
      const serving = tenant.serve();
      // Every other one is stopped somewhere in the midst of starting.
      if (index % 2) for (let turn = 0; turn < index; turn++) await new Promise(setImmediate);
      else await until(() => tenant.terms.value && tenant.caches.every(isFresh));
      stop.abort();
      await serving;
      await world.tenant
        .leases('kube-system')
        .delete(settings.tenant.election.name)
        .catch(() => undefined);
    }

    await round(0);
    const [before, timersBefore] = [handles(), allTimers()];
    for (let index = 1; index < ROUNDS; index++) await round(index);
    setFlagsFromString('--expose-gc');
    const collectGarbage = runInNewContext('gc');
    await eventually(() => {
      collectGarbage();
      const held = traces.filter((trace) => trace.deref()).length;
      expect({ timers: timers.size, held }).to.eql({ timers: 0, held: 0 });
      expect(handles()).to.be.at.most(before);
      // For a timer set past the tenant's clock. The lab's own come and go, but not one for every few rounds.
      expect(allTimers()).to.be.below(timersBefore + ROUNDS / 4);
    });
    expect(await meter.render()).not.to.include('workqueue_depth{');
  });
});
