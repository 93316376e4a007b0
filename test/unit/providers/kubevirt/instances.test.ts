import { expect } from 'chai';
import { Store } from '../../../../informers/cache/store.ts';
import { chooseAddresses } from '../../../../providers/address-choice.ts';
import { aliasesOf, aliasesOfVmi, matchVmi, VMI_INDEXES } from '../../../../providers/kubevirt/instances/match.ts';
import { alwaysRuns, trimVmi } from '../../../../providers/kubevirt/instances/vmi.ts';
import { aVmi, CLUSTER } from '../../support/builders.ts';

const read = (fields = {}) => trimVmi(aVmi(fields));
const LONG = 'l'.repeat(63);

describe('matching a Node to a VMI', () => {
  const vmis = new Store(VMI_INDEXES);
  for (const [name, hostname, cluster, uuid] of [
    ['cut.v1'],
    [`${LONG}-and-more`],
    ['pair.a'],
    ['pair.b'],
    ['renamed.v1', 'other'],
    ['nameless', undefined, 'blue', 'AB-1'],
    ['clone-1', undefined, 'blue', 'ab-2'],
    ['clone-2', undefined, 'blue', 'ab-2'],
    ['theirs.v1', 'their-guest', 'green', 'ab-3'],
    ['w1'],
    ['w2', undefined, 'blue'],
    ['vm-7', 'seven'],
    ['twin-1', 'twin'],
    ['twin-2', 'twin'],
    ['theirs', 'their-host', 'green'],
    ['eight', undefined, 'green'],
    ['vm-8', 'eight', 'blue'],
  ]) {
    vmis.set(
      name,
      read({ name, spec: { hostname, domain: { firmware: { uuid } } }, labels: cluster ? { [CLUSTER]: cluster } : {} }),
    );
  }
  const byId = (id: string) => ({ labels: { 'node.kubernetes.io/instance-id': id } });
  const match = (node, clusterName?: string) => {
    const found = matchVmi({ labels: {}, ...node }, vmis, { clusterName, otherProviderIDs: ['installer://'] });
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
    ['by the hostname that KubeVirt cuts at a dot', { name: 'cut' }, 'cut.v1'],
    ['by the hostname that KubeVirt cuts at 63 characters', { name: LONG }, `${LONG}-and-more`],
    ['not by a cut name when the VMI has a hostname', { name: 'renamed' }, 'VMINotFound'],
    ['with no guess between two cut names', { name: 'pair', systemUUID: 'ab-1' }, 'VMIAmbiguous'],
    ['by firmware UUID when no name fits', { name: 'localhost', systemUUID: 'ab-1' }, 'nameless'],
    ['by its name before its UUID', { name: 'w1', systemUUID: 'ab-1' }, 'w1'],
    ['not by UUID when its label names nothing', { name: 'x', systemUUID: 'ab-1', ...byId('gone') }, 'VMINotFound'],
    ['with no guess between two UUIDs', { name: 'x', systemUUID: 'ab-2' }, 'VMIAmbiguous'],
    ["never to another cluster's, by UUID", { name: 'x', systemUUID: 'ab-3' }, 'ForeignVMI'],
    ["by its name under another's providerID that is listed", { name: 'w1', providerID: 'installer://x' }, 'w1'],
    [
      "never to another cluster's under such a providerID",
      { name: 'theirs', providerID: 'installer://x' },
      'ForeignVMI',
    ],
    ['nowhere under one that is not listed', { name: 'w1', providerID: 'aws:///w1' }, 'VMINotFound'],
    ['with no guess between two hostnames', { name: 'twin' }, 'VMIAmbiguous'],
    ["never to another cluster's, by name", { name: 'theirs' }, 'ForeignVMI'],
    ["never to another cluster's, by hostname", { name: 'their-host' }, 'ForeignVMI'],
    ["never to another cluster's, by label", { name: 'x', ...byId('theirs') }, 'ForeignVMI'],
    ["never to another cluster's, by providerID", { name: 'x', providerID: 'kubevirt://theirs' }, 'ForeignVMI'],
  ] as const) {
    it(`goes ${how}`, () => {
      expect(match(node, 'blue')).to.equal(expected);
      const vmi = vmis.get(expected);
      if (vmi) expect(aliasesOf({ labels: {}, ...node })).to.include.oneOf(aliasesOfVmi(vmi));
    });
  }

  it('ignores the cluster label when no cluster name is given', () => {
    expect(match({ name: 'theirs' })).to.equal('theirs');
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
    expect(vmi).to.deep.include({ power: 'unknown', host: undefined });
    expect(chooseAddresses(vmi.addresses)).to.eql([]);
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

  it('says that a VMI with no evictionStrategy stops if it cannot migrate, and otherwise does not guess', () => {
    const eviction = (status) =>
      read({ evacuationNodeName: 'h1', conditions: [{ type: 'LiveMigratable', status }] }).eviction;
    expect([eviction('False'), eviction('True')]).to.eql(['stops', 'unknown']);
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
