import { expect } from 'chai';
import { tenantServices } from '../../../../../ccm/controllers/service/services.ts';
import { FINALIZER } from '../../../../../ccm/controllers/service/tenant-service.ts';
import { ApiError } from '../../../../../informers/api/errors.ts';
import { aNode, CLUSTER } from '../../../support/builders.ts';
import { serviceScene } from './scene.ts';

const FINALIZED = { finalizers: [FINALIZER] };
const DELETING = { ...FINALIZED, deletionTimestamp: '2026-01-01T00:00:00Z' };

async function served(config = {}, options = {}) {
  const scene = serviceScene(config, options);
  scene.service('web');
  await scene.start();
  expect(scene.exists('web')).to.equal(true);
  return scene;
}

describe('a Service that has our finalizer and no load balancer', () => {
  for (const [situation, deleted, created] of [
    ['gets one while it exists', false, 1],
    ['gets none if it was deleted and the cache has not heard', true, 0],
  ] as const) {
    it(situation, async () => {
      const { infra, tenant, clock, start, service, writes } = serviceScene();
      service('web', FINALIZED);
      const comeBack = infra.goAway();
      await start();
      tenant.watches = [];
      if (deleted) tenant.delete('services', 'web');
      comeBack();
      await clock.tick();
      expect(writes()).to.have.length(created);
    });
  }
});

describe('an infra Service', () => {
  it('goes when a watch reports the deletion of its Service, and again if a frozen leader makes it later', async () => {
    const { tenant, clock, exists, balancer, metric } = await served();
    tenant.delete('services', 'web');
    await clock.tick(3_600_000);
    expect(exists('web')).to.equal(false);
    balancer('web');
    await clock.tick();
    expect([exists('web'), await metric('kubevirt_ccm_load_balancers_orphaned')]).to.eql([false, 0]);
  });

  it('goes when a standby that saw the deletion comes to lead', async () => {
    const { tenant, clock, start, service, balancer, exists } = serviceScene({}, { leading: false });
    service('web', FINALIZED);
    balancer('web');
    await start();
    tenant.delete('services', 'web');
    await clock.tick(60_000);
    expect(exists('web')).to.equal(true);
    tenant.edit('leases', 'cloud-controller-manager', { spec: { holderIdentity: '' } });
    await clock.tick(10_000);
    expect(exists('web')).to.equal(false);
  });

  for (const [how, answerIsLost] of [
    ['straight after we made it', false],
    ['after a create whose answer was lost', true],
  ] as const) {
    it(`goes when its Service is not found ${how}`, async () => {
      const { infra, tenant, clock, start, service, balancer, exists, writes } = serviceScene();
      await start();
      infra.intercept = ({ method }) => {
        if (method !== 'POST') return;
        tenant.watches = [];
        tenant.delete('services', 'web');
        if (answerIsLost && balancer('web')) throw new Error('timed out');
      };
      service('web');
      await clock.tick();
      expect([exists('web'), writes().map(({ method }) => method)]).to.eql([false, ['POST', 'DELETE']]);
    });
  }

  it('stays when that read gets an answer that is no list', async () => {
    const { tenant, clock, start, service, exists } = serviceScene();
    await start();
    tenant.intercept = ({ path }) => path.includes('fieldSelector') && { message: 'hello' };
    service('web');
    await clock.tick(10_000);
    expect(exists('web')).to.equal(true);
  });

  it("goes when a live read finds its Service's successor before the watch has told of the deletion", async () => {
    const { infra, tenant, clock, service, exists } = await served();
    tenant.watches = [];
    tenant.delete('services', 'web');
    service('web', { uid: 'next' });
    infra.edit('services', 'aweb', { status: { loadBalancer: { ingress: [{ ip: '192.0.2.1' }] } } });
    await clock.tick(1000);
    expect([exists('web'), exists('next')]).to.eql([false, true]);
  });

  it('stays, and is reported, when its Service is only missing from a list', async () => {
    const { tenant, clock, exists, blind, metric, warnings } = await served();
    const recover = await blind(tenant, 'services');
    tenant.delete('services', 'web');
    await clock.tick(5000);
    await recover();
    await clock.tick(10_000);
    expect([exists('web'), await metric('kubevirt_ccm_load_balancers_orphaned')]).to.eql([true, 1]);
    expect(warnings().filter(({ service }) => service === 'aweb')).to.have.length(1);
  });

  it('stays when a restore has brought its Service back, and another takes it away again', async () => {
    const { tenant, clock, start, service, exists } = serviceScene();
    tenant.put('nodes', aNode());
    const toEmpty = tenant.backUp();
    service('web', FINALIZED);
    const toWeb = tenant.backUp();
    await start();
    tenant.delete('services', 'web');
    for (const restore of [toWeb, toEmpty]) {
      await clock.tick();
      restore();
      tenant.cutWatches();
      await clock.tick(30_000);
      expect(exists('web')).to.equal(true);
    }
  });

  it("stays while its Service's class is no longer listed, and goes with that Service", async () => {
    const { infra, tenant, clock, start, service, balancer, exists } = serviceScene();
    service('web', FINALIZED, { loadBalancerClass: 'example.com/old' });
    balancer('web');
    infra.edit('services', 'aweb', {
      metadata: { annotations: { 'ccm.kubevirt.io/tenant-class': 'example.com/old' } },
    });
    await start();
    expect(exists('web')).to.equal(true);
    tenant.edit('services', 'web', { metadata: DELETING });
    await clock.tick();
    expect([exists('web'), tenant.get('services', 'web').metadata.finalizers]).to.eql([false, []]);
  });

  it("stays when it is another cluster's, while the Service that has its name is let go", async () => {
    const { tenant, start, service, balancer, writes } = serviceScene();
    service('web', DELETING);
    balancer('web', 'green');
    await start();
    expect([writes(), tenant.get('services', 'web').metadata.finalizers]).to.eql([[], []]);
  });

  it("stays when it is the API server's, whatever UID a tenant makes up", async () => {
    const { infra, start, service, writes } = serviceScene();
    infra.put('services', { metadata: { name: 'api', labels: { [CLUSTER]: 'blue' } }, spec: {} });
    service('web', { ...DELETING, uid: 'pi' });
    await start();
    expect(writes()).to.eql([]);
  });

  it('keeps the finalizer on its Service until the server says that it is gone', async () => {
    const { infra, tenant, clock, start, service, balancer } = serviceScene();
    await start();
    infra.watches = [];
    balancer('web');
    infra.intercept = ({ method }) => method === 'DELETE' && { status: 'Success' };
    service('web', DELETING);
    await clock.tick();
    expect(tenant.get('services', 'web').metadata.finalizers).to.eql([FINALIZER]);
  });

  it('is deleted five times a minute at most while something keeps restoring it', async () => {
    const { tenant, clock, balancer, writes } = await served();
    tenant.delete('services', 'web');
    for (let round = 0; round < 20; round++) {
      await clock.tick(100);
      balancer('web');
    }
    expect(writes().filter(({ method }) => method === 'DELETE')).to.have.length(5);
  });

  it('follows a Service whose type changes back and forth many times', async () => {
    const { tenant, clock, exists } = await served();
    for (let round = 0; round < 16; round++) {
      tenant.edit('services', 'web', { spec: { type: round % 2 ? 'LoadBalancer' : 'NodePort' } });
      await clock.tick(10);
      expect(exists('web')).to.equal(round % 2 === 1);
    }
  });
});

describe('the Service controller', () => {
  for (const side of ['tenant', 'infra'] as const) {
    it(`writes nothing while the ${side}'s Services are stale`, async () => {
      const scene = serviceScene();
      const { infra, tenant, clock, service, balancer, exists, writes } = scene;
      await scene.start();
      // Nothing can be done about these until one of the caches has gone stale.
      const comeBack = infra.goAway();
      await clock.tick();
      service('web', DELETING);
      balancer('web');
      service('new');
      const recover = await scene.blind(scene[side], 'services');
      comeBack();
      await clock.tick(60_000);
      expect([...writes(), ...tenant.calls.filter(({ method }) => method === 'PATCH')]).to.eql([]);
      await recover();
      expect([exists('web'), exists('new')]).to.eql([false, true]);
    });
  }

  it("leaves the finalizer of another class's controller alone", async () => {
    const { tenant, start, service } = serviceScene();
    const before = service('web', DELETING, { loadBalancerClass: 'example.com/other' });
    await start();
    expect(tenant.get('services', 'web')).to.equal(before);
  });

  it('leaves the status to another writer for good, while it has no address of its own to put there', async () => {
    const { tenant, clock, reasons } = await served();
    for (let round = 0; round < 30; round++) {
      tenant.edit('services', 'web', { status: { loadBalancer: { ingress: [{ ip: '198.51.100.1' }] } } });
      await clock.tick(round < 10 ? 10 : 20_000);
    }
    expect(tenant.calls.filter(({ path }) => path.endsWith('/status'))).to.have.length(5);
    expect(reasons().filter((reason) => reason === 'LoadBalancerContested')).to.have.length(1);
  });

  it('still passes on edits while something keeps taking the finalizer off', async () => {
    const { infra, tenant, clock, reasons } = await served({ loadBalancer: { allowedIPs: ['192.0.2.0/24'] } });
    for (let round = 0; round < 10; round++) {
      tenant.edit('services', 'web', { metadata: { finalizers: null }, spec: { loadBalancerIP: `192.0.2.${round}` } });
      await clock.tick(10);
    }
    expect(infra.get('services', 'aweb').spec.loadBalancerIP).to.equal('192.0.2.9');
    expect(reasons()).to.include('LoadBalancerContested');
  });

  it('backs off to minutes under a quota, counts those as pending, and serves one soon after another goes', async () => {
    const { infra, tenant, clock, service, exists, writes, metric } = await served();
    let room = 0;
    infra.intercept = ({ method }) => {
      if (method === 'POST' && room-- <= 0) throw new ApiError(403, { message: 'exceeded quota: full' });
    };
    const names = Array.from({ length: 20 }, (_, index) => `s${index}`);
    for (const name of names) service(name);
    await clock.tick(900_000);
    const before = writes().length;
    await clock.tick(600_000);
    expect(writes().length - before).to.be.within(names.length * 2, names.length * 4);
    expect(await metric('kubevirt_ccm_load_balancers{state="pending"}')).to.equal(21);

    tenant.delete('services', 'web');
    await clock.tick(1999);
    room = 1;
    await clock.tick(1);
    expect(names.filter(exists)).to.have.length(1);
  });

  it('calls no Service pending before it has seen the infra cluster', async () => {
    const { infra, start, service, metric } = serviceScene();
    service('web');
    infra.goAway();
    await start();
    expect((await metric('kubevirt_ccm_load_balancers{state="pending"}')) ?? 0).to.equal(0);
  });

  it('says NoBackends when the last worker goes, and nothing where it does not follow VMIs', async () => {
    const { infra, clock, start, service, vmi, reasons } = serviceScene({
      loadBalancer: { enableEPSController: true },
    });
    vmi(1);
    service('web');
    await start();
    expect(reasons()).to.not.include('NoBackends');
    infra.delete('virtualmachineinstances', 'w1');
    await clock.tick();
    expect(reasons()).to.include('NoBackends');
    expect((await served()).reasons()).to.not.include('NoBackends');
  });
});

describe('the memory of deleted Services', () => {
  it('keeps the last 1,000, and every one that still has an infra Service', async () => {
    const { tenant, clock, start, service, balancer, served } = serviceScene({}, { leading: false });
    await start();
    balancer('s0');
    for (let index = 0; index < 1500; index++) tenant.delete('services', service(`s${index}`).metadata.name);
    await clock.tick();
    const { endings } = served.sharedCaches.built(tenantServices);
    expect([0, 1, 400, 600, 1499].map((index) => endings.has(`as${index}`))).to.eql([true, false, false, true, true]);
  });
});
