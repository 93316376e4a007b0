import { expect } from 'chai';
import { ApiError } from '../../../../../informers/api/errors.ts';
import { MemoryBudget } from '../../../../../informers/cache/memory-budget.ts';
import { refuse } from '../../../support/builders.ts';
import { serviceScene, SLICES } from './scene.ts';

const HOUR = 3_600_000;
const ORPHANED_AT = 'ccm.kubevirt.io/orphaned-at';
const portsOf = (count: number, first = 1) =>
  Array.from({ length: count }, (_, index) => ({ name: `p${index}`, port: first + index, nodePort: 31_000 + index }));

/** A served Service `web`, in a tenant with an identity and one worker. */
async function served(loadBalancer = {}, options = {}) {
  const scene = serviceScene({ loadBalancer: { ...SLICES.loadBalancer, ...loadBalancer } }, options);
  const { infra, tenant, clock, service } = scene;
  const identify = (uid: string) => service('kubernetes', { uid }, { type: 'ClusterIP' });
  identify('first');
  scene.vmi(1);
  scene.node(1);
  service('web');
  scene.backends('web', ['w1']);
  await scene.start();
  await clock.tick(1000);
  const twin = (name = 'web') => infra.get('services', `a${name}`);
  return {
    ...scene,
    identify,
    twin,
    targets: (name = 'web') => twin(name).spec.ports.map(({ targetPort }) => targetPort),
    /** Changes the tenant while its Services cannot be watched. */
    async unseen(change: () => unknown) {
      const recover = await scene.blind(tenant, 'services');
      await change();
      await clock.tick(5000);
      await recover();
    },
  };
}

describe('an orphan', () => {
  it('is closed at once, reopened when its Service returns, and deleted a day after it was last closed', async () => {
    const { tenant, clock, service, unseen, twin, targets, endpoints, exists } = await served();
    await unseen(() => tenant.delete('services', 'web'));
    expect([targets(), endpoints('web')]).to.eql([['no-route'], []]);
    await clock.tick(23 * HOUR);
    service('web');
    await clock.tick(1000);
    expect([targets(), endpoints('web')]).to.eql([[30_080], ['10.1.0.1 h1 ready']]);
    expect(twin().metadata.annotations).to.not.have.property(ORPHANED_AT);
    await unseen(() => tenant.delete('services', 'web'));
    await clock.tick(23 * HOUR);
    expect(exists('web')).to.equal(true);
    await clock.tick(HOUR);
    expect(exists('web')).to.equal(false);
  });

  it('stays closed for good with 0s, and is closed anew if something opens it', async () => {
    const { infra, tenant, clock, unseen, targets } = await served({ deleteOrphansAfter: '0s' });
    await unseen(() => tenant.delete('services', 'web'));
    infra.edit('services', 'aweb', { spec: { ports: [{ port: 80, targetPort: 30_080 }] } });
    await clock.tick(HOUR);
    expect(targets()).to.eql(['no-route']);
  });

  for (const [doubt, cause] of Object.entries({
    'no tenant is recorded': ({ infra }) =>
      infra.edit('services', 'aweb', { metadata: { annotations: { 'ccm.kubevirt.io/tenant-id': null } } }),
    'another tenant is recorded': ({ identify }) => identify('second'),
    'no Node': ({ tenant }) => tenant.delete('nodes', 'w1'),
  })) {
    it(`is only reported if ${doubt}`, async () => {
      const scene = await served({ deleteOrphansAfter: '1m' });
      await scene.unseen(() => [scene.tenant.delete('services', 'web'), cause(scene)]);
      await scene.clock.tick(120_000);
      expect(scene.targets()).to.eql([30_080]);
      expect(scene.warnings().find(({ service }) => service === 'aweb').why).to.include(doubt);
    });
  }

  for (const [side, plural] of [
    ['tenant', 'nodes'],
    ['tenant', 'services'],
    ['infra', 'virtualmachineinstances'],
  ] as const) {
    it(`is not deleted while the ${side}'s ${plural} are stale`, async () => {
      const scene = await served({ deleteOrphansAfter: '1m' });
      await scene.unseen(() => scene.tenant.delete('services', 'web'));
      const recover = await scene.blind(scene[side], plural);
      await scene.clock.tick(120_000);
      expect(scene.exists('web')).to.equal(true);
      await recover();
      expect(scene.exists('web')).to.equal(false);
    });
  }
});

describe('maxPorts', () => {
  it('holds for Services that come at once, takes nothing off, and lets one in when there is room', async () => {
    const flags = ['--concurrent-service-syncs=8'];
    const { tenant, clock, service, exists, targets, events } = await served({ maxPorts: 10 }, { flags });
    const names = ['a', 'b', 'c', 'd'];
    for (const name of names) service(name, {}, { ports: portsOf(4) });
    await clock.tick(1000);
    expect(names.filter(exists)).to.eql(['a', 'b']);
    expect(events().find(({ reason }) => reason === 'LoadBalancerRefused').message).to.include('loadBalancer.maxPorts');
    tenant.edit('services', 'a', { spec: { ports: portsOf(6, 3) } });
    await clock.tick(1000);
    expect(targets('a')).to.eql(['no-route', 'no-route', 31_000, 31_001]);
    tenant.delete('services', 'a');
    await clock.tick(1000);
    expect(names.filter(exists)).to.eql(['b', 'c']);
  });

  it('costs no stream of requests when one Service does not fit and the write for another fails', async () => {
    const { infra, clock, service, writes } = await served({ maxPorts: 10 });
    let tries = 0;
    infra.intercept = (request) => (++tries < 500 ? refuse(500, /^POST .*services/)(request) : undefined);
    service('wide', {}, { ports: portsOf(11) });
    service('slim');
    await clock.tick(60_000);
    expect(writes().length).to.be.below(30);
  });
});

describe('an infra Service that cannot follow its Service', () => {
  const INTERNAL = { 'service.beta.kubernetes.io/azure-load-balancer-internal': 'true' };

  it('still closes all that it should past a limit, and opens nothing', async () => {
    const { tenant, clock, twin, targets } = await served();
    const edit = async (patch: object) => {
      tenant.edit('services', 'web', patch);
      await clock.tick(1000);
    };
    await edit({
      metadata: { annotations: { ...INTERNAL, big: 'x'.repeat(140_000) } },
      spec: { loadBalancerSourceRanges: ['10.0.0.0/8'], ports: [{ port: 80, nodePort: 30_081 }, ...portsOf(1)] },
    });
    expect([targets(), twin().spec.loadBalancerSourceRanges]).to.eql([[30_081], ['10.0.0.0/8']]);
    expect(twin().metadata.annotations).to.include(INTERNAL);
    await edit({ spec: { loadBalancerSourceRanges: null, ports: portsOf(1) } });
    expect([targets(), twin().spec.loadBalancerSourceRanges]).to.eql([['no-route'], ['10.0.0.0/8']]);
    await edit({ metadata: { annotations: null } });
    expect([targets(), twin().spec.loadBalancerSourceRanges]).to.eql([[31_000], undefined]);
    expect(twin().metadata.annotations).to.not.include(INTERNAL);
  });

  it('gives up an old node port when its new ports are refused', async () => {
    const { infra, tenant, clock, targets } = await served();
    let patches = 0;
    infra.intercept = ({ method, path }) => {
      const isPatch = method === 'PATCH' && path.endsWith('/services/aweb');
      if (isPatch && ++patches !== 2) throw new ApiError(403, { message: 'exceeded quota: node ports' });
    };
    tenant.edit('services', 'web', { spec: { ports: portsOf(2) } });
    await clock.tick(1000);
    expect(targets()).to.eql(['no-route']);
  });

  it('gives one up when its class is no longer served', async () => {
    const { infra, tenant, clock, targets } = await served();
    infra.edit('services', 'aweb', {
      metadata: { annotations: { 'ccm.kubevirt.io/tenant-class': 'example.com/old' } },
    });
    tenant.edit('services', 'web', { spec: { loadBalancerClass: 'example.com/old', ports: portsOf(1) } });
    await clock.tick(1000);
    expect(targets()).to.eql(['no-route']);
  });

  it('is closed while its own finalizer keeps it from going', async () => {
    const { infra, tenant, clock, targets } = await served();
    const metadata = { finalizers: ['example.com/slow'], deletionTimestamp: '2026-01-01T00:00:00Z' };
    infra.edit('services', 'aweb', { metadata });
    tenant.edit('services', 'web', { spec: { type: 'ClusterIP' } });
    await clock.tick(1000);
    expect(targets()).to.eql(['no-route']);
  });
});

describe('endpoints that stand for every worker', () => {
  for (const [reason, patch] of Object.entries({
    NotReady: { status: { conditions: [{ type: 'Ready', status: 'False' }] } },
    'being deleted': { metadata: { finalizers: ['example.com/slow'], deletionTimestamp: '2026-01-01T00:00:00Z' } },
    'about to be scaled down': { spec: { taints: [{ key: 'ToBeDeletedByClusterAutoscaler', effect: 'NoSchedule' }] } },
  })) {
    it(`leave out a Node that is ${reason}, unless it is the last or has a Pod of the Service`, async () => {
      const { tenant, clock, vmi, node, backends, endpoints } = await served();
      const after = async (change: () => unknown) => {
        change();
        await clock.tick(5000);
        return endpoints('web').map((endpoint) => endpoint.split(' ')[0]);
      };
      expect(await after(() => [vmi(2), node(2), backends('web', [undefined])])).to.eql(['10.1.0.1', '10.1.0.2']);
      expect(await after(() => tenant.edit('nodes', 'w2', patch))).to.eql(['10.1.0.1']);
      expect(await after(() => backends('web', ['w1', 'w2']))).to.eql(['10.1.0.1', '10.1.0.2']);
      expect(await after(() => [backends('web', [undefined]), tenant.delete('nodes', 'w1')])).to.eql(['10.1.0.2']);
    });
  }
});

describe('a selector', () => {
  it('is said to lead nowhere, and why, for workers with only a Multus network', async () => {
    const { clock, vmi, events } = await served({ selectorless: false });
    const warningsAfter = async (index: number, multus: object) => {
      const before = events().length;
      vmi(index, { spec: { networks: [{ name: 'lan', multus }] } });
      await clock.tick(1000);
      return events()
        .slice(before)
        .map(({ reason, message }) => `${reason}: ${message}`)
        .join();
    };
    expect(await warningsAfter(1, { default: true })).to.equal('');
    expect(await warningsAfter(2, {})).to.match(/^BackendsUnreachable: .*no pod network/);
    expect(await warningsAfter(1, {})).to.match(/^NoBackends: .*no pod network.*selectorless/);
  });
});

describe("a tenant's infra Services", () => {
  it('count in its memory budget, with little for a long annotation', async () => {
    const budget = new MemoryBudget({ total: 1 << 20, exceeded: () => expect.fail('the budget is exceeded') });
    const { infra, clock, balancer } = await served({}, { budget });
    const before = budget.used;
    for (let index = 0; index < 100; index++) {
      infra.edit('services', balancer(`s${index}`).metadata.name, {
        metadata: { annotations: { a: 'x'.repeat(120_000) } },
      });
    }
    await clock.tick();
    expect(budget.used - before).to.be.within(0.05, 0.3);
  });
});
