import { expect } from 'chai';
import { aliased, masqueradeOnly, nameless } from '../../hack/lab/kubevirt/interfaces.ts';
import { eventually } from '../../hack/lab/wait.ts';
import { useWorld } from '../support/world.ts';
import { useScene } from './scene.ts';
import { servicesIn, WITH_SLICES } from './service-builders.ts';

const host = 'host-a';
const internal = (address: string) => ({ type: 'InternalIP', address });
const nic = (name: string | undefined, ...ipAddresses: string[]) => ({ name, ipAddress: ipAddresses[0], ipAddresses });

describe("a Node's addresses", () => {
  const world = useWorld();
  const { inZone, joins, moves } = useScene(world);
  const lb = servicesIn(world);

  const ips = async (name: string) =>
    (await world.node(name)).status!.addresses!.filter(({ type }) => type === 'InternalIP').map((a) => a.address);
  const has = (name: string, ...wanted: string[]) =>
    eventually(async () => expect(await ips(name), name).to.deep.equal(wanted));

  it('are the usable ones of the default interface, follow the VMI, and outlast a quiet guest agent', async () => {
    const others = [
      { type: 'ExternalIP', address: '203.0.113.9' },
      { type: 'Hostname', address: 'w1' },
    ];
    const interfaces = [
      nic(undefined, '10.42.0.1'),
      nic('storage', '10.9.0.1'),
      nic('default', '10.1.0.1', 'fe80::1', 'FD00:0:0::0001', '127.0.0.1'),
    ];
    await world.sim.worker('w1', { host, interfaces, node: { addresses: others } });
    await world.start();
    await has('w1', '10.1.0.1', 'fd00::1');
    await world.sim.migrate('w1', 'host-b', { ips: ['10.1.0.2', 'fd00::2'] });
    await Promise.all([has('w1', '10.1.0.2', 'fd00::2'), inZone('w1', 'b')]);
    await world.sim.setIPs('w1', []);
    await moves('w1', 'a');
    expect((await world.node('w1')).status!.addresses).to.have.deep.members([
      internal('10.1.0.2'),
      internal('fd00::2'),
      ...others,
    ]);
  });

  it("and its endpoint's outlast a misleading report and a restart, and follow a real change", async () => {
    await world.sim.worker('natted', { host, binding: 'masquerade', ips: ['10.2.0.29'] });
    await world.sim.worker('aliased', { host, binding: 'sriov', ips: ['192.0.2.32', 'fd00::32'] });
    await world.sim.worker('sriov', { host, binding: 'sriov', interfaces: nameless(['192.0.2.7']) });
    const first = await world.start({ config: WITH_SLICES });
    const web = await lb.create('web', { selector: { app: 'web' } });
    await lb.backends('web', ['natted', 'aliased', 'sriov']);
    const are = (natted: string, aliased: string) =>
      Promise.all([
        has('natted', natted),
        has('aliased', aliased, 'fd00::32'),
        has('sriov', '192.0.2.7'),
        lb.hasEndpoints(
          web,
          [natted, aliased, '192.0.2.7'].map((ip) => `${ip} ${host} ready`),
        ),
      ]);
    await are('10.2.0.29', '192.0.2.32');
    await world.sim.setInterfaces('natted', masqueradeOnly());
    await world.sim.setInterfaces('aliased', aliased('192.0.2.99'));
    await joins('before');
    await first.stop();
    await world.start({ deployment: first.deployment, wait: 'leading' });
    await Promise.all([joins('after'), lb.barrier()]);
    await are('10.2.0.29', '192.0.2.32');
    await Promise.all([world.sim.setIPs('natted', ['10.2.0.31']), world.sim.setIPs('aliased', ['192.0.2.33'])]);
    await are('10.2.0.31', '192.0.2.33');
  });

  it("and its endpoint's are never a host's, another VMI's or a Service's, whatever the guest says", async () => {
    await world.infra.nodes.patchStatus('host-b', { addresses: [internal('192.0.2.200')] });
    await world.sim.worker('pod', { host, binding: 'bridge', ips: ['10.1.0.1'] });
    await world.sim.worker('vlan', { host, binding: 'sriov', ips: ['192.0.2.1'] });
    await world.sim.boot('green', { host, binding: 'sriov', cluster: 'green', ips: ['192.0.2.2'] });
    await world.start({ config: WITH_SLICES });
    const web = await lb.create('web', { selector: { app: 'web' } });
    await lb.backends('web', ['pod', 'vlan']);
    const areTrue = () =>
      Promise.all([
        has('pod', '10.1.0.1'),
        has('vlan', '192.0.2.1'),
        lb.hasEndpoints(web, [`10.1.0.1 ${host} ready`, `192.0.2.1 ${host} ready`]),
      ]);
    await areTrue();
    for (const [name, lie] of [
      ['pod', '10.96.0.1'],
      ['vlan', '192.0.2.200'],
      ['vlan', '192.0.2.2'],
    ]) {
      await world.sim.setInterfaces(name, [nic('default', lie)]);
      await eventually(async () => expect(JSON.stringify(await world.events(name))).to.include(`reports ${lie},`));
      await lb.barrier();
      await areTrue();
    }

    await world.sim.stop('pod');
    await world.sim.worker('heir', { host, ips: ['10.1.0.1'] });
    await Promise.all([has('pod'), has('heir', '10.1.0.1')]);
  });

  it('come from the pod network, else the first declared one, and never hold the taint', async () => {
    const interfaces = [nic('pod', '10.1.0.1'), nic('lan', '10.2.0.1'), nic('san', '10.3.0.1')];
    const multus = (name: string) => ({ name, multus: { networkName: name } });
    await world.sim.worker('w1', { host, interfaces, spec: { networks: [multus('lan'), { name: 'pod', pod: {} }] } });
    const others = [nic('pod', '10.1.0.2'), nic('lan', '10.2.0.2'), nic('san', '10.3.0.2')];
    await world.sim.worker('w2', { host, interfaces: others, spec: { networks: [multus('san'), multus('lan')] } });
    await world.sim.worker('late', { host, interfaces: [] });
    await world.start();
    await Promise.all([has('w1', '10.1.0.1'), has('w2', '10.3.0.2'), world.initialized('late')]);
    await world.sim.setIPs('late', ['10.1.0.3']);
    await has('late', '10.1.0.3');
  });

  it('obey addresses.interfaces and addresses.excludeCIDRs', async () => {
    const interfaces = [nic('default', '10.1.0.1'), nic('lan', '192.0.2.10', '10.2.0.1'), nic('san', '10.3.0.1')];
    await world.sim.worker('w1', { host, interfaces });
    await world.start({ config: { addresses: { interfaces: ['san', 'lan'], excludeCIDRs: ['192.0.2.0/24'] } } });
    await has('w1', '10.3.0.1', '10.2.0.1');
  });

  it("are only the kubelet's --node-ip, unless that is the guest side of a masquerade", async () => {
    const masquerade = { domain: { devices: { interfaces: [{ name: 'default', masquerade: {} }] } } };
    await world.sim.worker('pair', { host, ips: ['10.1.0.1', 'fd00::1'], node: { nodeIP: 'fd00::1,10.1.0.1' } });
    await world.sim.worker('unreported', { host, ips: ['10.1.0.2'], node: { nodeIP: '10.7.0.2' } });
    await world.sim.worker('natted', { host, ips: ['10.1.0.3'], spec: masquerade, node: { nodeIP: '10.0.2.2' } });
    await world.sim.worker('egress', {
      host,
      binding: 'sriov',
      ips: ['10.2.0.30', '10.2.0.99'],
      node: { nodeIP: '10.2.0.30' },
    });
    await world.start();
    await Promise.all(['pair', 'unreported', 'natted', 'egress'].map((name) => world.initialized(name)));
    expect(await ips('pair')).to.deep.equal(['fd00::1', '10.1.0.1']);
    expect((await ips('unreported'))[0]).to.equal('10.7.0.2');
    expect(await ips('egress')).to.deep.equal(['10.2.0.30']);
    expect(await ips('natted')).to.deep.equal(['10.1.0.3']);
    expect((await world.event('unreported', 'NodeIPNotReported')).type).to.equal('Warning');
    expect([...(await world.events('pair')), ...(await world.events('natted'))]).to.deep.equal([]);
  });

  it('are left to the kubelet of a never-tainted Node unless stale, and are not fought over', async () => {
    const kubelet = (nodeIP: string) => ({ tainted: false, nodeIP });
    await world.sim.worker('fine', {
      host,
      binding: 'sriov',
      ips: ['10.1.0.1', '10.1.0.2'],
      node: kubelet('10.1.0.2'),
    });
    await world.sim.worker('stale', { host, ips: ['10.1.0.3'], node: kubelet('10.7.0.3') });
    await world.start();
    await has('stale', '10.1.0.3');
    await world.tenant.nodes.patchStatus('stale', { addresses: [internal('10.7.0.3')] });
    await world.event('stale', 'AddressesContested');
    await Promise.all([moves('stale', 'b'), moves('fine', 'b')]);
    expect([await ips('fine'), await ips('stale')]).to.deep.equal([['10.1.0.2'], ['10.7.0.3']]);
  });
});
