import { expect } from 'chai';
import { aNode, aVmi, TAINT } from '../support/builders.ts';
import { mergePatch } from '../support/merge-patch.ts';
import { virtualTenant } from '../support/tenant.ts';

// Each test fails if a write loses one of the things that tie it to what its plan read.

const VMIS = 'virtualmachineinstances';
const READY = { status: aNode().status };

/** Makes a change that no watch reports, as the first such request arrives. Returns whether it has. */
function justBefore(api, request: RegExp, change: () => void) {
  let done = false;
  api.intercept = ({ method, path }) => {
    if (done || !request.test(`${method} ${path}`)) return;
    done = true;
    api.watches = [];
    change();
  };
  return () => done;
}

/** A restored server uses its versions again, so only the UID tells this successor from the object before it. */
function replaceAtSameVersion(api, plural: string, name: string, patch = {}) {
  const old = api.get(plural, name);
  const successor = api.put(plural, mergePatch(mergePatch(old, patch), { metadata: { uid: 'successor' } }));
  successor.metadata.resourceVersion = old.metadata.resourceVersion;
}

describe('a write that is overtaken', () => {
  it("does not patch a Node's successor", async () => {
    const { infra, tenant, start, clock } = virtualTenant();
    infra.put('nodes', aNode({ name: 'h1' }));
    infra.put(VMIS, aVmi());
    tenant.put('nodes', aNode({ taints: [TAINT], ips: ['10.1.0.1'] }));
    const overtaken = justBefore(tenant, /^PATCH .*\/w1/, () =>
      replaceAtSameVersion(tenant, 'nodes', 'w1', { spec: { providerID: 'other://w1' } }),
    );
    await start();
    await clock.tick(1000);
    expect([overtaken(), tenant.get('nodes', 'w1').spec]).to.eql([true, { providerID: 'other://w1', taints: [TAINT] }]);
  });

  for (const [what, change] of Object.entries({
    'a Node that has turned Ready': (tenant) => tenant.edit('nodes', 'w1', READY),
    "a Node's successor": (tenant) => replaceAtSameVersion(tenant, 'nodes', 'w1', READY),
  })) {
    it(`does not delete ${what}`, async () => {
      const { infra, tenant, start, clock } = virtualTenant();
      infra.put(VMIS, aVmi());
      tenant.put('nodes', aNode({ ready: false, providerID: 'kubevirt://w1' }));
      await start();
      const overtaken = justBefore(tenant, /^DELETE .*\/w1/, () => change(tenant));
      infra.delete(VMIS, 'w1');
      await clock.tick(60_000);
      expect([overtaken(), tenant.get('nodes', 'w1')?.status]).to.eql([true, READY.status]);
    });
  }

  it("does not evict a Pod's successor on another Node", async () => {
    const { infra, tenant, start, clock } = virtualTenant({ maintenance: { action: 'drain' } });
    infra.put('nodes', aNode({ name: 'h1' }));
    infra.put(VMIS, aVmi({ spec: { evictionStrategy: 'External' }, evacuationNodeName: 'h1' }));
    tenant.put('nodes', aNode());
    const pod = (nodeName: string) => ({ metadata: { name: 'db-0', namespace: 'default' }, spec: { nodeName } });
    tenant.put('pods', pod('w1'));
    const overtaken = justBefore(tenant, /eviction$/, () => {
      tenant.delete('pods', 'db-0');
      tenant.put('pods', pod('w2'));
    });
    await start();
    await clock.tick(10_000);
    expect([overtaken(), tenant.get('pods', 'db-0')?.spec.nodeName]).to.eql([true, 'w2']);
  });
});

describe('a leader that was frozen past its deadline', () => {
  it('does not write for what it hears before its timers fire', async () => {
    const world = virtualTenant({}, { leading: false, flags: ['--standby-init-delay=0'] });
    const { infra, tenant, clock } = world;
    tenant.delete('leases', 'cloud-controller-manager');
    infra.put('nodes', aNode({ name: 'h1' }));
    infra.put(VMIS, aVmi());
    await world.start();
    await clock.tick(1000);
    expect(world.served.terms.value).to.not.equal(undefined);

    const before = tenant.calls.length;
    const thawed = clock.now() + 60_000;
    clock.now = () => thawed;
    tenant.put('nodes', aNode({ taints: [TAINT] }));
    await new Promise(setImmediate);
    expect([tenant.calls.slice(before), world.served.terms.value]).to.eql([[], undefined]);
  });
});
