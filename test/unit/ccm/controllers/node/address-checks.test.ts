import { expect } from 'chai';
import { chooseAddresses } from '../../../../../providers/address-choice.ts';
import { infraCaches } from '../../../../../providers/kubevirt/caches.ts';
import { RESTART_GRACE } from '../../../../../providers/kubevirt/instances/address-claims.ts';
import { withAddresses } from '../../../../../providers/kubevirt/instances/addressed.ts';
import { DEFAULT_ADDRESS_SETTINGS } from '../../../../../providers/kubevirt/instances/networks.ts';
import { aLauncher, aNode, aVmi, CLUSTER, refuse, TAINT } from '../../../support/builders.ts';
import { testContext } from '../../../support/context.ts';
import { FakeApi } from '../../../support/fake-api.ts';
import { serviceScene, SLICES } from '../service/scene.ts';

const [VMS, VMIS] = ['virtualmachines', 'virtualmachineinstances'];
const HOST_IP = '192.0.2.1';
const on = (networkName: string) => ({ spec: { networks: [{ name: 'default', multus: { networkName } }] } });
const VLAN = on('vlan');
const reporting = (...ipAddresses: string[]) => ({ interfaces: [{ name: 'default', ipAddresses }] });

describe("a guest's word for its address", () => {
  let t: ReturnType<typeof serviceScene>;
  afterEach(() => t.end.abort());

  /** Two workers, with 10.1.0.1 and 10.1.0.2, behind one Service. */
  function setUp(network = {}, forbidden = /^$/) {
    t = serviceScene(SLICES, { flags: ['--controllers=*'] });
    t.infra.intercept = refuse(403, forbidden);
    t.infra.put('nodes', aNode({ name: 'h1', ips: [HOST_IP], podCIDRs: ['10.244.0.0/24', 'fd44::/64'] }));
    for (const index of [1, 2]) {
      t.infra.put(VMS, { metadata: { name: `w${index}`, labels: { [CLUSTER]: 'blue' } } });
      const podIP = 'spec' in network ? `10.9.0.${index}` : `10.1.0.${index}`;
      t.infra.put('pods', aLauncher(t.vmi(index, network), { podIP, hostIP: HOST_IP }));
      t.node(index, { taints: [TAINT] });
    }
    t.service('web');
    t.backends('web', ['w1', 'w2']);
  }
  const ofNode = (name: string) =>
    t.tenant.get('nodes', name).status.addresses.flatMap(({ type, address }) => (type === 'InternalIP' ? address : []));
  /** Asserts on the Nodes and on the ready endpoints alike. */
  async function have(first: string[], second: string[], ms = 5000) {
    await t.clock.tick(ms);
    expect([ofNode('w1'), ofNode('w2')], 'Nodes').to.eql([first, second]);
    const running = [first, second].filter((_, index) => t.infra.get(VMIS, `w${index + 1}`));
    const ready = t.endpoints('web').flatMap((line) => (line.endsWith(' ready') ? line.split(' ')[0] : []));
    expect(ready, 'endpoints').to.have.members(running.flatMap((addresses) => addresses.slice(0, 1)));
  }
  const unchanged = (ms?: number) => have(['10.1.0.1'], ['10.1.0.2'], ms);
  const foreign = (network: object, address: string) =>
    t.vmi(3, { ...network, ...reporting(address), labels: { [CLUSTER]: 'green' } });

  for (const [what, network, forbidden, lies] of [
    ['on the pod network', {}, /^$/, [HOST_IP, '10.1.0.3', '10.1.0.2', '10.96.0.1']],
    ['on the pod network, without the right to Pods', {}, /\/pods/, [HOST_IP, '10.1.0.3', '10.1.0.2']],
    ['on a VLAN', VLAN, /^$/, [HOST_IP, '10.1.0.3', '10.1.0.2', '10.244.0.7']],
    ['on a VLAN, without the right to list hosts', VLAN, /\/nodes\?/, [HOST_IP, '10.1.0.3', '10.1.0.2']],
    ['on a VLAN, without the right to either', VLAN, /\/pods|\/nodes\?/, ['10.1.0.3', '10.1.0.2']],
  ] as const) {
    it(`is not taken for ${lies.join(', ')} ${what}`, async () => {
      setUp(network, forbidden);
      foreign(network, '10.1.0.3');
      await t.start();
      await unchanged();
      for (const lie of lies) {
        t.vmi(1, { ...network, ...reporting(lie) });
        await unchanged();
        expect(t.events().at(-1)).to.include({ reason: 'AddressRefused' });
        expect(t.events().at(-1).message).to.include(lie);
      }
    });
  }

  it("gives way to its Pod's where it has lied from the start, also on a Node that had believed it", async () => {
    setUp();
    t.vmi(1, reporting('10.96.0.1'));
    t.node(1, { ips: ['10.96.0.1'], providerID: 'kubevirt://w1' });
    await t.start();
    await unchanged();
  });

  it('is not taken once its Pod has gone, or its VMI has stopped', async () => {
    setUp();
    t.infra.delete('pods', 'virt-launcher-w2');
    await t.start();
    await unchanged();
    t.vmi(1, reporting('10.96.0.1'));
    t.infra.delete('pods', 'virt-launcher-w1');
    await unchanged();
    t.vmi(2, { ...reporting('10.96.0.2'), phase: 'Failed' });
    await t.clock.tick(5000);
    expect(ofNode('w2')).to.eql(['10.1.0.2']);
  });

  it('replaces no known address while launcher Pods are first being listed', async () => {
    setUp();
    let list;
    const listed = new Promise((resolve) => (list = resolve));
    t.infra.intercept = ({ path }) => (path.includes('/pods') ? listed : undefined);
    await t.start();
    await unchanged();
    t.vmi(1, reporting('10.96.0.1'));
    t.vmi(2, reporting('10.1.0.9'));
    t.infra.edit('pods', 'virt-launcher-w2', { status: { podIP: '10.1.0.9' } });
    await unchanged();
    list();
    await have(['10.1.0.1'], ['10.1.0.9']);
  });

  it('is taken for an address that only the network-status annotation has', async () => {
    setUp();
    const annotations = { 'k8s.v1.cni.cncf.io/network-status': '[{"ips":["10.5.0.1"],"default":true}]' };
    t.infra.edit('pods', 'virt-launcher-w1', { metadata: { annotations } });
    t.vmi(1, reporting('10.5.0.1'));
    await t.start();
    await have(['10.5.0.1'], ['10.1.0.2']);
  });

  it('leads no traffic for long to the address of a Pod that it has migrated from', async () => {
    setUp();
    await t.start();
    await unchanged();
    t.infra.put('pods', aLauncher(t.vmi(1, { host: 'h2' }), { name: 'target', podIP: '10.2.0.1' }));
    t.infra.edit('pods', 'virt-launcher-w1', { status: { phase: 'Succeeded' } });
    await t.clock.tick(11_000);
    expect(t.endpoints('web')).to.include('10.2.0.1 h2 ready');
    expect(t.reasons()).not.to.include('AddressRefused');
  });

  it('is taken for an address that a VMI has on a separate network', async () => {
    setUp(VLAN);
    foreign(on('other'), '10.1.0.3');
    await t.start();
    t.vmi(1, { ...VLAN, ...reporting('10.1.0.3') });
    await have(['10.1.0.3'], ['10.1.0.2']);
  });

  it("is not taken on a VLAN for another VMI's pod address, where hosts state no ranges", async () => {
    setUp(VLAN);
    t.infra.put('pods', aLauncher(foreign({}, '10.7.0.3'), { podIP: '10.7.0.3' }));
    await t.start();
    await unchanged();
    t.vmi(1, { ...VLAN, ...reporting('10.7.0.3') });
    await unchanged();
  });

  it('serves a Node on a network that overlaps the pod network, and leads no traffic to Pods', async () => {
    setUp(VLAN);
    t.vmi(1, { ...VLAN, ...reporting('10.244.0.7') });
    await t.start();
    for (const address of ['10.244.0.7', '10.244.0.8']) {
      t.vmi(1, { ...VLAN, ...reporting(address) });
      await t.clock.tick(5000);
      expect([ofNode('w1'), t.endpoints('web')]).to.eql([[address], ['10.1.0.2 h1 ready']]);
    }
  });

  it('withdraws no established address, of a silent guest or where nobody saw who was first', async () => {
    setUp(VLAN);
    t.node(2, { ips: ['10.1.0.2'], taints: [TAINT] });
    foreign(VLAN, '10.1.0.2');
    await t.start();
    await t.clock.tick(5000);
    expect(ofNode('w2')).to.eql(['10.1.0.2']);
    t.infra.delete(VMIS, 'w3');
    await unchanged();
    t.vmi(2, { ...VLAN, ...reporting() });
    t.vmi(1, { ...VLAN, ...reporting('10.1.0.2') });
    await unchanged(2 * RESTART_GRACE);
  });

  it('is taken for an address as soon as its holder has moved on', async () => {
    setUp(VLAN);
    await t.start();
    t.vmi(1, { ...VLAN, ...reporting('10.1.0.2') });
    await unchanged();
    t.vmi(2, { ...VLAN, ...reporting('10.1.0.9') });
    await have(['10.1.0.2'], ['10.1.0.9'], 0);
  });

  describe('for the VLAN address of a VM that is restarting', () => {
    beforeEach(async () => {
      setUp(VLAN);
      await t.start();
      await unchanged();
      t.infra.delete(VMIS, 'w2');
      t.vmi(1, { ...VLAN, ...reporting('10.1.0.2') });
      await unchanged(RESTART_GRACE - 1000);
    });

    it('is not taken, and the VM has it when it is back', async () => {
      t.vmi(2, VLAN);
      await unchanged(RESTART_GRACE);
    });

    for (const [what, end, ms] of [
      ['is deleted', () => t.infra.delete(VMS, 'w2'), 0],
      ['has stayed down for ten minutes', () => undefined, 1000],
    ] as const) {
      it(`is taken once that VM ${what}`, async () => {
        end();
        await t.clock.tick(ms);
        expect([ofNode('w1'), t.endpoints('web')]).to.eql([['10.1.0.2'], ['10.1.0.2 h1 ready']]);
      });
    }
  });

  for (const [what, forbidden] of [
    ['', /^$/],
    [', without the right to Pods', /\/pods/],
  ] as const) {
    it(`takes a restarting VM's pod address off its Node once another VMI holds it${what}`, async () => {
      setUp({}, forbidden);
      await t.start();
      await unchanged();
      t.infra.delete(VMIS, 'w2');
      t.infra.delete('pods', 'virt-launcher-w2');
      await unchanged();
      t.infra.put('pods', aLauncher(foreign({}, '10.1.0.2'), { podIP: '10.1.0.2' }));
      await have(['10.1.0.1'], []);
    });
  }

  it("leaves a restarting VM's Node its pod address when another guest only says that it has it", async () => {
    setUp();
    await t.start();
    await unchanged();
    t.infra.delete(VMIS, 'w2');
    t.vmi(1, reporting('10.1.0.2'));
    await unchanged();
  });
});

describe("in a fleet, a guest's word for another namespace's address", () => {
  it('is taken only if the two have separate networks', async () => {
    const { clock, log, signal, end } = testContext();
    const api = new FakeApi(clock);
    const caches = infraCaches({ api, needs: { instances: true }, clock, log });
    caches.addresses.start(signal);
    for (const cache of [...caches.needed, ...caches.optional]) cache.start(signal);
    await clock.tick();
    const chosen = (namespace: string, network: object) => {
      const { metadata, ...vmi } = aVmi({ name: namespace, ...network });
      api.put(VMIS, { ...vmi, metadata: { ...metadata, namespace } });
      const options = { namespace, settings: DEFAULT_ADDRESS_SETTINGS, book: caches.addresses };
      return chooseAddresses(withAddresses(caches.vmis.view({ namespace }), options).get(namespace).addresses).length;
    };
    const counts = [chosen('a', VLAN), chosen('b', VLAN), chosen('c', on('a/vlan')), chosen('d', {}), chosen('e', {})];
    end.abort();
    expect(counts).to.eql([1, 1, 0, 1, 0]);
  });

  it('wakes none whose own Pod has that address, and any other once for a whole list of changes', async () => {
    const { clock, log, signal, end } = testContext();
    const api = new FakeApi(clock);
    const caches = infraCaches({ api, needs: { instances: true }, clock, log });
    const boot = (namespace: string, hasPod = true) => {
      const { metadata, ...vmi } = aVmi({ name: namespace });
      const stored = api.put(VMIS, { ...vmi, metadata: { ...metadata, namespace } });
      if (hasPod) api.put('pods', aLauncher(stored, { podIP: '10.1.0.1' }));
    };
    boot('vouched');
    boot('unvouched', false);
    caches.addresses.start(signal);
    for (const cache of [...caches.needed, ...caches.optional]) cache.start(signal);
    await clock.tick();
    const woken = [];
    for (const name of ['vouched', 'unvouched']) caches.addresses.changesIn(name).subscribe((each) => woken.push(each));
    for (let n = 0; n < 10; n++) boot(`other-${n}`);
    await clock.tick();
    end.abort();
    expect(woken).to.eql([['unvouched']]);
  });
});
