import { expect } from 'chai';
import { Store } from '../../../../informers/cache/store.ts';
import { aliasesOf, matchVmi, VMI_INDEXES } from '../../../../providers/kubevirt/instances/match.ts';
import { alwaysRuns, trimVmi } from '../../../../providers/kubevirt/instances/vmi.ts';
import { aVmi, CLUSTER } from '../../support/builders.ts';

const read = (fields = {}, settings = {}) => trimVmi(aVmi(fields), { interfaces: [], excludeCIDRs: [], ...settings });

describe('matching a Node to a VMI', () => {
  const vmis = new Store(VMI_INDEXES);
  for (const [name, hostname, cluster] of [
    ['w1'],
    ['w2', undefined, 'blue'],
    ['vm-7', 'seven'],
    ['twin-1', 'twin'],
    ['twin-2', 'twin'],
    ['theirs', 'their-host', 'green'],
    ['eight', undefined, 'green'],
    ['vm-8', 'eight', 'blue'],
  ]) {
    vmis.set(name, read({ name, spec: { hostname }, labels: cluster ? { [CLUSTER]: cluster } : {} }));
  }
  const byId = (id: string) => ({ labels: { 'node.kubernetes.io/instance-id': id } });
  const match = (node, clusterName?: string) => {
    const found = matchVmi({ labels: {}, ...node }, vmis, clusterName);
    return found.name ?? found;
  };

  for (const [how, node, expected] of [
    ['by providerID before all else', { name: 'w1', providerID: 'kubevirt://w2', ...byId('w1') }, 'w2'],
    ['by its label before its name', { name: 'w1', ...byId('w2') }, 'w2'],
    ['by its name', { name: 'w1' }, 'w1'],
    ['by hostname', { name: 'seven' }, 'vm-7'],
    ['by the first part of an FQDN', { name: 'w1.example.org' }, 'w1'],
    ['by hostname and the first part of an FQDN', { name: 'seven.example.org' }, 'vm-7'],
    ["past another cluster's VMI of its name", { name: 'eight' }, 'vm-8'],
    ['with no guess when its providerID names nothing', { name: 'w1', providerID: 'kubevirt://gone' }, 'VMINotFound'],
    ['with no guess between two hostnames', { name: 'twin' }, 'VMIAmbiguous'],
    ["never to another cluster's, by name", { name: 'theirs' }, 'ForeignVMI'],
    ["never to another cluster's, by hostname", { name: 'their-host' }, 'ForeignVMI'],
    ["never to another cluster's, by label", { name: 'x', ...byId('theirs') }, 'ForeignVMI'],
    ["never to another cluster's, by providerID", { name: 'x', providerID: 'kubevirt://theirs' }, 'ForeignVMI'],
  ] as const) {
    it(`goes ${how}`, () => {
      expect(match(node, 'blue')).to.equal(expected);
      const vmi = vmis.get(expected);
      if (vmi) expect(aliasesOf({ labels: {}, ...node })).to.include.oneOf([vmi.name, vmi.hostname]);
    });
  }

  it('ignores the cluster label when no cluster name is given', () => {
    expect(match({ name: 'theirs' })).to.equal('theirs');
  });
});

describe("a VMI's addresses", () => {
  const interfaces = [
    {
      name: 'lan',
      ipAddress: '192.0.2.1',
      ipAddresses: ['192.0.2.1', '192.0.2.200', 'fe80::1', '2001:DB8:0:0::1/64', '127.0.0.1'],
    },
    { name: 'pod', ipAddress: '10.1.0.1' },
    { ipAddress: '10.244.0.1' },
  ];
  const [lan, pod] = [
    { name: 'lan', multus: {} },
    { name: 'pod', pod: {} },
  ];
  const addresses = (networks, settings = {}) => read({ interfaces, spec: { networks } }, settings).addresses;

  it('come from the pod network, else from the first network, canonical and routable', () => {
    expect(addresses([lan, pod])).to.eql(['10.1.0.1']);
    expect(addresses([lan])).to.eql(['192.0.2.1', '192.0.2.200', '2001:db8::1']);
  });

  it('do not come from another interface while `default` is silent', () => {
    expect(addresses([lan, { name: 'default', pod: {} }])).to.eql([]);
  });

  it('follow addresses.interfaces and addresses.excludeCIDRs', () => {
    const settings = { interfaces: ['pod', 'lan'], excludeCIDRs: ['192.0.2.128/25', '2001:db8::/32'] };
    expect(addresses([lan, pod], settings)).to.eql(['10.1.0.1', '192.0.2.1']);
  });

  it('hide the guest side of a masquerade binding, unless the Pod really has that address', () => {
    const masqueraded = (network, ...ipAddresses: string[]) =>
      read({
        interfaces: [{ name: 'pod', ipAddress: ipAddresses[0], ipAddresses }],
        spec: {
          networks: [{ name: 'pod', pod: network }],
          domain: { devices: { interfaces: [{ name: 'pod', masquerade: {} }] } },
        },
      });
    expect(masqueraded({}, '10.1.0.1', 'fd10:0:2::2').addresses).to.eql(['10.1.0.1']);
    expect(masqueraded({}, '10.0.2.2').addresses).to.eql(['10.0.2.2']);
    const custom = { vmNetworkCIDR: '10.11.12.0/24', vmIPv6NetworkCIDR: 'fd20::/120' };
    expect(masqueraded(custom, '10.1.0.1').hiddenAddresses).to.eql(['10.11.12.2', 'fd20::2']);
  });
});

describe('reading a VMI', () => {
  it('takes fields of the wrong type as absent, and such a phase as unknown', () => {
    const vmi = read({
      phase: 7,
      nodeName: {},
      interfaces: [null, 'x', { name: 'default', ipAddresses: [1, 'nonsense'] }],
      spec: 'x',
    });
    expect(vmi).to.deep.include({ power: 'unknown', host: undefined, addresses: [] });
  });

  it('sees an eviction only while the VMI is still on the evacuated host', () => {
    const eviction = (evacuationNodeName, evictionStrategy) =>
      read({ evacuationNodeName, spec: { evictionStrategy } }).eviction;
    expect([eviction('h1', 'External'), eviction('h1', 'LiveMigrate'), eviction('h0', 'External')]).to.eql([
      'stops',
      'migrates',
      undefined,
    ]);
  });

  it('knows which VMs would start again by themselves', () => {
    const specs = [
      { runStrategy: 'Always' },
      { running: true },
      { runStrategy: 'RerunOnFailure' },
      { runStrategy: 'Manual' },
      {},
    ];
    expect(specs.map((spec) => alwaysRuns({ spec }))).to.eql([true, true, false, false, false]);
  });
});
