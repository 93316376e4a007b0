import { expect } from 'chai';
import { serviceScene, SLICES } from './scene.ts';

const VMIS = 'virtualmachineinstances';

describe('an endpoint with a VLAN chosen before the pod network', () => {
  const spec = {
    networks: [
      { name: 'lan', multus: {} },
      { name: 'pod', pod: {} },
    ],
  };

  async function served() {
    const scene = serviceScene({ ...SLICES, addresses: { interfaces: ['lan', 'pod'] } });
    scene.node(1);
    scene.service('web');
    scene.backends('web', ['w1']);
    await scene.start();
    const after = async (addresses, host = 'h1') => {
      const interfaces = Object.entries(addresses).map(([name, ipAddress]) => ({ name, ipAddress }));
      scene.vmi(1, { spec, host, interfaces });
      await scene.clock.tick(30_000);
      return scene.endpoints('web');
    };
    return { ...scene, after };
  }

  it("follows the Pod's address while the VLAN has none, and lets it expire", async () => {
    const { infra, after } = await served();
    await after({ pod: '10.1.0.1' });
    expect(await after({ pod: '10.1.0.2' }, 'h2')).to.eql(['10.1.0.2 h2 ready']);
    expect(await after({}, 'h3')).to.eql([]);
    await after({ pod: '10.1.0.3' });
    infra.delete(VMIS, 'w1');
    expect(await after({})).to.eql([]);
  });

  it("moves to the VLAN's address, and keeps that when the VLAN falls silent", async () => {
    const { infra, after } = await served();
    await after({ pod: '10.1.0.1' });
    await after({ lan: '192.0.2.1', pod: '10.1.0.1' });
    expect(await after({ pod: '10.1.0.1' })).to.eql(['192.0.2.1 h1 ready']);
    infra.delete(VMIS, 'w1');
    expect(await after({ pod: '10.1.0.2' }, 'h2')).to.eql(['192.0.2.1 h2 ready']);
  });
});

describe('an endpoint on the second of two VLANs', () => {
  it('follows a change within its subnet while the first has no address', async () => {
    const scene = serviceScene({ ...SLICES, addresses: { interfaces: ['a', 'b'] } });
    const spec = { networks: ['a', 'b'].map((name) => ({ name, multus: {} })) };
    scene.service('web');
    scene.backends('web', ['w1']);
    await scene.start();
    for (const ipAddress of ['192.0.2.1', '192.0.2.2']) {
      scene.vmi(1, { spec, interfaces: [{ name: 'b', ipAddress }] });
      await scene.clock.tick(1000);
      expect(scene.endpoints('web')).to.eql([`${ipAddress} h1 ready`]);
    }
  });
});

describe("the Go controller's endpoints", () => {
  it('all stay when several VMIs on one host report no address', async () => {
    const { infra, clock, start, vmi, node, service, backends, endpoints } = serviceScene(SLICES);
    for (const index of [1, 2]) {
      vmi(index, { interfaces: [] });
      node(index);
    }
    vmi(3);
    service('web');
    backends('web', ['w1', 'w2', 'w3']);
    await start();
    await clock.tick(1000);
    const name = `aweb-${infra.get('services', 'aweb').metadata.uid.slice(0, 5)}-ipv4-0`;
    const theirs = [1, 2, 3].map((index) => ({ addresses: [`10.1.0.${index}`], nodeName: 'h1' }));
    infra.edit('endpointslices', name, { endpoints: theirs });
    await clock.tick(1000);
    expect(endpoints('web')).to.eql(['10.1.0.1 h1 ready', '10.1.0.2 h1 ready', '10.1.0.3 h1 ready']);
  });
});

describe('a Service that was seen to end while the infra cluster was away', () => {
  for (const [how, edit] of Object.entries({
    'being deleted': { metadata: { deletionTimestamp: '2026-01-01T00:00:00Z' } },
    'of another type': { spec: { type: 'ClusterIP' } },
  })) {
    it(`loses its infra Service if it was ${how}, and is then missing from a list`, async () => {
      const { infra, tenant, clock, start, service, blind, exists } = serviceScene();
      service('web');
      await start();
      await clock.tick(1000);
      expect(exists('web')).to.equal(true);
      const comeBack = infra.goAway();
      tenant.edit('services', 'web', edit);
      await clock.tick();
      const recover = await blind(tenant, 'services');
      tenant.edit('services', 'web', { metadata: { finalizers: [] } });
      if (tenant.get('services', 'web')) tenant.delete('services', 'web');
      await clock.tick(5000);
      await recover();
      comeBack();
      await clock.tick(60_000);
      expect(exists('web')).to.equal(false);
    });
  }
});

describe('a selector', () => {
  it('leads nowhere while its only worker cannot be scheduled', async () => {
    const { clock, start, vmi, service, reasons } = serviceScene({ loadBalancer: { enableEPSController: true } });
    vmi(1, { phase: 'Scheduling', host: '' });
    service('web');
    await start();
    await clock.tick(10_000);
    expect(reasons()).to.include('NoBackends');
  });
});
