import { expect } from 'chai';
import { cleanUpThrough } from '../../../../ccm/commands/cleanup/command.ts';
import { FINALIZER } from '../../../../ccm/controllers/service/tenant-service.ts';
import { ApiError } from '../../../../informers/api/errors.ts';
import { every } from '../../../../informers/clock.ts';
import { aNode, aVmi, CLUSTER, refuse, TAINT } from '../../support/builders.ts';
import { virtualTenant } from '../../support/tenant.ts';

const OURS = 'pod_kubevirt-ccm-1';
const USUAL = 'cloud-controller-manager';
const CORDONED = { annotations: { 'ccm.kubevirt.io/maintenance': 'cordon' }, unschedulable: true };
const OPTED_OUT = { 'ccm.kubevirt.io/managed': 'false' };
const HUGE = { 'ccm.kubevirt.io/padding': 'x'.repeat(70_000) };
const FINALIZERS = [FINALIZER, 'example.com/mine'];
const ADDRESS = { loadBalancer: { ingress: [{ ip: '192.0.2.1' }] } };

/** A tenant whose Node `w1` has our cordon, and whose controller is gone. */
function setUp({ services = false } = {}) {
  const controllers = services ? 'cloud-node,service' : 'cloud-node';
  const world = virtualTenant({}, { flags: ['--cluster-name=blue', `--controllers=${controllers}`] });
  const { tenant, infra, served, clock, signal } = world;
  infra.server = 'https://infra';
  infra.put('virtualmachineinstances', aVmi());
  tenant.put('nodes', aNode(CORDONED));

  const lease = (name: string, holderIdentity: string, leaseDurationSeconds = 15) =>
    tenant.put('leases', {
      metadata: { name, namespace: 'kube-system' },
      spec: { holderIdentity, leaseDurationSeconds, renewTime: String(clock.now()) },
    });
  const writes = () => [...tenant.calls, ...infra.calls].filter(({ method }) => method !== 'GET');
  async function run(yes = true) {
    served.infra.start(signal, true);
    const look = { tenant: served, warnings: [], timeout: 10_000, clock };
    const result = cleanUpThrough(look, { yes, services }, () => undefined).catch((error) => error);
    await clock.tick(200_000);
    world.end.abort();
    return result;
  }

  return {
    ...world,
    lease,
    writes,
    run,
    keepRenewing(name: string, holder: string) {
      lease(name, holder);
      every(clock, 2000, signal, () => lease(name, holder));
    },
    /** Has another writer get in just before our first patch in the tenant. */
    beforeFirstPatch(act: () => unknown) {
      tenant.intercept = ({ method }) => {
        if (method !== 'PATCH') return;
        tenant.intercept = () => undefined;
        act();
      };
    },
    service: (uid: string, spec = {}) =>
      tenant.put('services', {
        metadata: { name: 'web', namespace: 'default', uid, finalizers: FINALIZERS },
        spec: { type: 'LoadBalancer', ...spec },
        status: ADDRESS,
      }),
    infraService: (name: string, cluster = 'blue') =>
      infra.put('services', {
        metadata: { name, labels: { [CLUSTER]: cluster, 'cluster.x-k8s.io/tenant-service-name': 'web' } },
      }),
    isCordoned: () => tenant.get('nodes', 'w1').spec.unschedulable === true,
    async refuses(cause: string) {
      const { ok, refusals } = await run();
      expect(refusals.join()).to.include(cause);
      expect({ ok, writes: writes() }).to.eql({ ok: false, writes: [] });
    },
  };
}

describe('cleanup', () => {
  it('writes only with --yes, and warns of what it cannot notice', async () => {
    const [listing, acting] = [setUp(), setUp()];
    const { ok, warnings } = await listing.run(false);
    expect({ ok, writes: listing.writes() }).to.eql({ ok: true, writes: [] });
    expect(warnings.join()).to.include('--leader-elect=false');
    expect(await acting.run()).to.include({ ok: true });
    expect(acting.isCordoned()).to.equal(false);
  });

  it('refuses if both clusters are one server', async () => {
    const { infra, tenant, refuses } = setUp();
    infra.server = tenant.server;
    await refuses('are both');
  });

  it('does not take Nodes that it cannot list for none', async () => {
    const { tenant, run } = setUp();
    tenant.intercept = refuse(403, /nodes/);
    expect((await run()).message).to.include('cannot list nodes');
  });

  describe('and Leases', () => {
    it('refuses for one of ours under any name', async () => {
      const { keepRenewing, refuses } = setUp();
      keepRenewing('custom', OURS);
      await refuses('is renewing the Lease kube-system/custom');
    });

    it('minds another controller only with --services', async () => {
      const [nodes, services] = [setUp(), setUp({ services: true })];
      for (const { keepRenewing } of [nodes, services]) keepRenewing(USUAL, 'upstream');
      expect(await nodes.run()).to.include({ ok: true });
      await services.refuses('upstream is renewing');
    });

    it('refuses for one that is too long to wait out', async () => {
      const { lease, refuses } = setUp();
      lease(USUAL, OURS, 121);
      await refuses('for over 120 s');
    });

    it('refuses for more than it would wait out', async () => {
      const { lease, refuses } = setUp();
      for (let index = 0; index < 21; index++) lease(`old-${index}`, OURS);
      await refuses('more than 20');
    });

    it('notices a controller that starts while another Lease is waited out', async () => {
      const { clock, lease, keepRenewing, refuses } = setUp();
      lease('dead', OURS);
      clock.after(5000, () => keepRenewing(USUAL, OURS));
      await refuses(`is renewing the Lease kube-system/${USUAL}`);
    });

    for (const [what, code, path, services] of [
      ['the list fails', 500, /leases\?/, false],
      ['it may not read its own', 403, /leases\/cloud/, false],
      ["the other mode's fails", 500, /leases\/kubevirt-ccm/, false],
      ["it may not read the other mode's, with --services", 403, /leases\/kubevirt-ccm/, true],
    ] as const) {
      it(`refuses if ${what}`, async () => {
        const { tenant, refuses } = setUp({ services });
        tenant.intercept = refuse(code, path);
        await refuses(`HTTP ${code}`);
      });
    }
  });

  describe('on Nodes and VMs', () => {
    it('lists nothing on a Node that has opted out', async () => {
      const { tenant, run } = setUp();
      tenant.edit('nodes', 'w1', { metadata: { labels: OPTED_OUT } });
      const { items, kept } = await run();
      expect([items, kept.map(({ name }) => name)]).to.eql([[], ['w1']]);
    });

    it('names the Nodes that will stay tainted', async () => {
      const { tenant, run } = setUp();
      tenant.put('nodes', aNode({ name: 'new', taints: [TAINT] }));
      expect((await run()).warnings.join()).to.include('initialises them: new');
    });

    it('says that a Node which is too large may have more', async () => {
      const { tenant, run } = setUp();
      tenant.edit('nodes', 'w1', { metadata: { annotations: HUGE } });
      expect(await run()).to.deep.include({ ok: false, unknown: ['the Node w1 is too large to read'] });
    });

    for (const [what, metadata, state, cordoned] of [
      ['is edited', { labels: { rack: '1' } }, 'removed', false],
      ['opts out', { labels: OPTED_OUT }, 'removed', true],
      ['grows too large', { annotations: HUGE }, 'failed', true],
    ] as const) {
      it(`plans again for a Node that ${what} just before the write`, async () => {
        const { tenant, beforeFirstPatch, run, isCordoned } = setUp();
        beforeFirstPatch(() => tenant.edit('nodes', 'w1', { metadata }));
        const { ok, items } = await run();
        expect([ok, items[0].state, isCordoned()]).to.eql([state === 'removed', state, cordoned]);
      });
    }

    it('needs nothing more for a Node that has gone', async () => {
      const { tenant, beforeFirstPatch, run } = setUp();
      beforeFirstPatch(() => tenant.delete('nodes', 'w1'));
      expect(await run()).to.include({ ok: true });
    });

    it('gives up on a Node that always conflicts', async () => {
      const { tenant, run, writes } = setUp();
      tenant.intercept = ({ method }) => {
        if (method === 'PATCH' && writes().length < 100) throw new ApiError(409, {});
      };
      expect(await run()).to.include({ ok: false });
      expect(writes()).to.have.length(8);
    });

    it("leaves a VM without this cluster's label", async () => {
      const { infra, run } = setUp();
      const annotations = { 'ccm.kubevirt.io/kept-zone': 'a' };
      for (const [name, labels] of Object.entries({ ours: { [CLUSTER]: 'blue' }, red: { [CLUSTER]: 'red' }, bare: {} }))
        infra.put('virtualmachines', { metadata: { name, labels, annotations } });
      expect((await run()).items.map(({ name }) => name)).to.eql(['w1', 'ours']);
    });

    it('fails if it cannot list VMs, and still cleans the Nodes', async () => {
      const { infra, run, isCordoned } = setUp();
      infra.intercept = refuse(403, /virtualmachines\?/);
      expect([(await run()).ok, isCordoned()]).to.eql([false, false]);
    });
  });

  describe('with --services', () => {
    for (const side of ['tenant', 'infra'] as const) {
      it(`refuses if the ${side} Services cannot be listed`, async () => {
        const world = setUp({ services: true });
        world[side].intercept = refuse(403, /services\?/);
        await world.refuses('cannot list services');
      });
    }

    for (const sign of ['infraService', 'service'] as const) {
      it(`refuses if nothing matches, and one ${sign} looks left over`, async () => {
        const world = setUp({ services: true });
        world.infra.delete('virtualmachineinstances', 'w1');
        world[sign]('a1');
        await world.refuses('no Node or Service of this tenant');
      });
    }

    it('refuses if it cannot tell whether an infra Service is there', async () => {
      const { infra, service, refuses } = setUp({ services: true });
      service('1');
      infra.intercept = refuse(500, /services\/a1/);
      await refuses('cannot read an infra Service');
    });

    it("leaves a finalizer whose infra Service has another cluster's label, or whose class is another's", async () => {
      const [foreign, classed] = [setUp({ services: true }), setUp({ services: true })];
      foreign.service('1');
      foreign.infraService('a1', 'red');
      classed.service('1', { loadBalancerClass: 'example.com/other' });
      for (const { run, tenant } of [foreign, classed]) {
        await run();
        expect(tenant.get('services', 'web').metadata.finalizers).to.eql(FINALIZERS);
      }
    });

    it("leaves the address of a Service that has since got another's class", async () => {
      const { tenant, infra, service, infraService, run } = setUp({ services: true });
      service('1', { loadBalancerClass: 'example.com/other' });
      infraService('a1');
      await run();
      expect([infra.get('services', 'a1'), tenant.get('services', 'web').status]).to.eql([undefined, ADDRESS]);
    });

    it('leaves an infra Service with a name that no controller gives', async () => {
      const { infra, infraService, run } = setUp({ services: true });
      infraService('by-hand');
      const { items, kept } = await run();
      expect([items, kept].map((each) => each.map(({ name }) => name))).to.eql([['w1'], ['by-hand']]);
      expect(infra.get('services', 'by-hand')).to.not.equal(undefined);
    });

    it('keeps the finalizer while the infra Service lingers, and fails in the end', async () => {
      const { tenant, infra, service, infraService, run } = setUp({ services: true });
      service('1');
      infraService('a1');
      infra.edit('services', 'a1', { metadata: { deletionTimestamp: '2026-01-01T00:00:00Z' } });
      expect((await run()).items.at(-1).error).to.include('still being deleted');
      expect(tenant.get('services', 'web').metadata.finalizers).to.eql(FINALIZERS);
    });

    it('notices when an infra Service that lingered has gone', async () => {
      const { clock, tenant, infra, service, infraService, run } = setUp({ services: true });
      service('1');
      infraService('a1');
      infra.edit('services', 'a1', { metadata: { deletionTimestamp: '2026-01-01T00:00:00Z' } });
      clock.after(3000, () => infra.delete('services', 'a1'));
      expect(await run()).to.include({ ok: true });
      expect(tenant.get('services', 'web').metadata.finalizers).to.eql(['example.com/mine']);
    });

    it('leaves a new Service that has taken the name', async () => {
      const { tenant, service, infraService, beforeFirstPatch, run } = setUp({ services: true });
      tenant.put('nodes', aNode());
      service('1');
      infraService('a1');
      let successor;
      beforeFirstPatch(() => (successor = service('2')));
      await run();
      expect(tenant.get('services', 'web')).to.eql(successor);
    });
  });
});
