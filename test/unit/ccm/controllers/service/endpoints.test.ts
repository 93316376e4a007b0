import { expect } from 'chai';
import { tenantBackends } from '../../../../../ccm/controllers/service/backends.ts';
import { ApiError } from '../../../../../informers/api/errors.ts';
import { CLUSTER } from '../../../support/builders.ts';
import { serviceScene, SLICES } from './scene.ts';

const EXCLUDE = 'node.kubernetes.io/exclude-from-external-load-balancers';
const BOTH = ['10.1.0.1 h1 ready', '10.1.0.2 h1 ready'];

/** Two workers behind each of these Services. */
async function served(names = ['web']) {
  const scene = serviceScene(SLICES);
  for (const index of [1, 2]) {
    scene.vmi(index);
    scene.node(index);
  }
  for (const name of names) {
    scene.service(name);
    scene.backends(name, ['w1', 'w2']);
  }
  await scene.start();
  await scene.clock.tick(30_000);
  expect(scene.endpoints(names[0])).to.eql(BOTH);
  return scene;
}

describe('endpoints', () => {
  it("of Kubernetes' own get up to 10 s to be emptied before the selector goes", async () => {
    const { infra, tenant, clock, service, start } = serviceScene({ loadBalancer: { enableEPSController: true } });
    const names = ['slow', 'stuck'];
    for (const name of names) service(name);
    await start();
    for (const name of names) {
      const labels = {
        'kubernetes.io/service-name': `a${name}`,
        'endpointslice.kubernetes.io/managed-by': 'endpointslice-controller.k8s.io',
      };
      infra.put('endpointslices', { metadata: { name, labels }, endpoints: [{ addresses: ['10.1.0.1'] }] });
      tenant.edit('services', name, { spec: { externalTrafficPolicy: 'Local' } });
    }
    const selectingAfter = async (ms: number) => {
      await clock.tick(ms);
      return names.filter((name) => infra.get('services', `a${name}`).spec.selector);
    };
    expect(await selectingAfter(7000)).to.eql(names);
    infra.edit('endpointslices', 'slow', { endpoints: [] });
    expect([await selectingAfter(1000), await selectingAfter(3000)]).to.eql([['stuck'], []]);
  });

  for (const plural of ['endpointslices', 'services', 'nodes']) {
    it(`are not withdrawn while the tenant's ${plural} are stale, and still follow their VMIs`, async () => {
      const { infra, tenant, clock, vmi, backends, blind, endpoints } = await served();
      // What the cache last heard is never acted on, if it is stale by the time that we can act.
      const comeBack = infra.goAway();
      backends('web', ['w1']);
      const recover = await blind(tenant, plural);
      comeBack();
      vmi(2, { host: 'h2' });
      await clock.tick(60_000);
      expect(endpoints('web')).to.eql(['10.1.0.1 h1 ready', '10.1.0.2 h2 ready']);
      await recover();
      expect(endpoints('web')).to.eql(['10.1.0.1 h1 ready']);
    });
  }

  for (const plural of ['endpointslices', 'services', 'virtualmachineinstances']) {
    it(`are not written while the infra cluster's ${plural} are stale`, async () => {
      const { infra, clock, backends, blind, endpoints } = await served();
      const recover = await blind(infra, plural);
      backends('web', []);
      await clock.tick(60_000);
      expect(endpoints('web')).to.eql(BOTH);
      await recover();
      expect(endpoints('web')).to.eql([]);
    });
  }

  it('stay with an infra Service that has no tenant Service', async () => {
    const { tenant, clock, blind, endpoints } = await served();
    const recover = await blind(tenant, 'services');
    tenant.delete('services', 'web');
    await clock.tick(5000);
    await recover();
    expect(endpoints('web')).to.eql(BOTH);
  });

  it("of another cluster stay, though a tenant's Service has their Service's name", async () => {
    const { infra, tenant, clock, start, service, balancer, writes } = serviceScene(SLICES);
    balancer('web', 'green');
    const labels = {
      'kubernetes.io/service-name': 'aweb',
      'endpointslice.kubernetes.io/managed-by': 'kubevirt-eps-controller',
    };
    infra.put('endpointslices', { metadata: { name: 'theirs', labels: { ...labels, [CLUSTER]: 'green' } } });
    service('web');
    await start();
    tenant.delete('services', 'web');
    await clock.tick(1000);
    expect(writes().filter(({ path }) => path.includes('endpointslices'))).to.eql([]);
  });

  it('keep up with a Pod that comes and goes', async () => {
    const { clock, backends, endpoints } = await served();
    for (let round = 0; round < 20; round++) {
      backends('web', round % 2 ? ['w1'] : []);
      await clock.tick(10);
      expect(endpoints('web')).to.have.length(round % 2);
    }
  });

  it('leave out an excluded Node at once, unless the value of its label is false', async () => {
    const { clock, node, endpoints } = await served();
    node(1, { labels: { [EXCLUDE]: 'false' } });
    node(2, { labels: { [EXCLUDE]: 'anything' } });
    await clock.tick();
    expect(endpoints('web')).to.eql(['10.1.0.1 h1 ready']);
  });

  for (const key of ['node.kubernetes.io/instance-id', EXCLUDE]) {
    it(`of 100 Services are written twice each while a Node's label ${key} flaps`, async () => {
      const names = Array.from({ length: 100 }, (_, index) => `s${index}`);
      const { infra, clock, node, endpoints } = await served(names);
      const before = infra.calls.length;
      for (let round = 0; round < 30; round++) {
        node(2, { labels: round % 2 ? {} : { [key]: 'elsewhere' } });
        await clock.tick(500);
      }
      await clock.tick(2000);
      expect(infra.calls.length - before).to.equal(200);
      expect(names.flatMap(endpoints)).to.have.length(200);
    });
  }

  it("cost a Node's edit a look at load balancers' slices alone, among 20,000", async () => {
    const { clock, node, backends, endpoints, served: tenant } = await served();
    for (let index = 0; index < 20_000; index++) backends(`other-${index}`, ['w2']);
    await clock.tick();
    const { cache } = tenant.sharedCaches.built(tenantBackends);
    let looks = 0;
    for (const method of ['by', 'values', 'keys', 'get']) {
      const read = cache[method].bind(cache);
      cache[method] = (...args) => {
        const found = read(...args);
        looks += [found].flat().length;
        return found;
      };
    }
    node(2, { unschedulable: true });
    await clock.tick();
    expect(looks).to.equal(0);
    node(2, { labels: { [EXCLUDE]: '' } });
    await clock.tick();
    expect(endpoints('web')).to.eql(['10.1.0.1 h1 ready']);
    expect(looks).to.be.within(1, 10);
  });

  it('that the infra cluster refuses are reported to the tenant', async () => {
    const { infra, clock, backends, events } = await served();
    infra.intercept = ({ method }) => {
      if (method === 'PATCH') throw new ApiError(403, { message: 'endpoint address is not allowed' });
    };
    backends('web', ['w1']);
    await clock.tick();
    expect(events().find(({ reason }) => reason === 'SyncLoadBalancerFailed').message).to.include('not allowed');
  });
});

describe('the endpoint of a VMI that reads Ready=False', () => {
  const conditions = [{ type: 'Ready', status: 'False' }];
  const migrationState = { targetNode: 'h2' };

  it('stays ready through a migration, and for 10 s after it has succeeded', async () => {
    const { clock, vmi, endpoints } = await served();
    const seen = [];
    const after = async (ms: number, status?: object) => {
      if (status) vmi(1, { conditions, ...status });
      await clock.tick(ms);
      seen.push(endpoints('web')[0]);
    };
    await after(60_000, { migrationState });
    await after(60_000, { host: 'h2', migrationState });
    const endTimestamp = new Date(clock.wall()).toISOString();
    await after(9000, { host: 'h2', migrationState: { ...migrationState, completed: true, endTimestamp } });
    await after(1000);
    expect(seen).to.eql(['10.1.0.1 h1 ready', '10.1.0.1 h2 ready', '10.1.0.1 h2 ready', '10.1.0.1 h2 unready']);
  });

  it('turns unready when the migration fails, and no later migration makes it ready', async () => {
    const { clock, vmi, endpoints } = await served();
    const failed = { completed: true, failed: true, endTimestamp: new Date(clock.wall()).toISOString() };
    for (const state of [{ ...migrationState, ...failed }, migrationState]) {
      vmi(1, { conditions, migrationState: state });
      await clock.tick();
      expect(endpoints('web')[0]).to.equal('10.1.0.1 h1 unready');
    }
  });
});

describe("an endpoint's address, while its VMI reports none,", () => {
  const SILENT = { interfaces: [] };
  const VLAN = { spec: { networks: [{ name: 'default', multus: { networkName: 'vlan' } }] } };
  const first = (endpoints) => endpoints('web').filter((line) => !line.startsWith('10.1.0.2 '));

  it('stays on the pod network for as long as the VMI stays on its host', async () => {
    const { clock, vmi, endpoints } = await served();
    vmi(1, SILENT);
    await clock.tick(3_600_000);
    expect(endpoints('web')).to.eql(BOTH);
  });

  it('expires there 10 s after a change of host, even if it was still reported at first', async () => {
    const { clock, vmi, endpoints } = await served();
    vmi(1, { host: 'h2' });
    await clock.tick(1000);
    vmi(1, { host: 'h2', ...SILENT });
    await clock.tick(8999);
    expect(first(endpoints)).to.eql(['10.1.0.1 h2 ready']);
    await clock.tick(1);
    expect(first(endpoints)).to.eql([]);
  });

  it('does not expire if it was still reported after those 10 s', async () => {
    const { clock, vmi, endpoints } = await served();
    vmi(1, { host: 'h2' });
    await clock.tick(10_000);
    vmi(1, { host: 'h2', ...SILENT });
    await clock.tick(60_000);
    expect(first(endpoints)).to.eql(['10.1.0.1 h2 ready']);
  });

  it("is not handed to the VMI's successor there, or taken from its Node", async () => {
    const { infra, clock, vmi, node, endpoints } = await served();
    node(1, { ips: ['10.1.0.1'] });
    infra.delete('virtualmachineinstances', 'w1');
    vmi(1, SILENT);
    await clock.tick();
    expect(first(endpoints)).to.eql([]);
  });

  it('outlives a restart off the pod network, and gets no traffic meanwhile', async () => {
    const { infra, clock, vmi, endpoints } = await served();
    const states = [];
    for (const step of [
      () => vmi(1, VLAN),
      () => infra.delete('virtualmachineinstances', 'w1'),
      () => vmi(1, { ...VLAN, ...SILENT, phase: 'Pending', host: '' }),
      () => vmi(1, { ...VLAN, ...SILENT, host: 'h2' }),
    ]) {
      step();
      await clock.tick(60_000);
      states.push(...first(endpoints));
    }
    expect(states).to.eql(['10.1.0.1 h1 ready', '10.1.0.1 h1 unready', '10.1.0.1 h1 unready', '10.1.0.1 h2 ready']);
  });

  it('is not withdrawn when another guest reports it', async () => {
    const { clock, vmi, endpoints } = await served();
    vmi(1, SILENT);
    vmi(2, { interfaces: [{ name: 'default', ipAddress: '10.1.0.1' }] });
    await clock.tick();
    expect(endpoints('web')).to.eql(BOTH);
  });
});
