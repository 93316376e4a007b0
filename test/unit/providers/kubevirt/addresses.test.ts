import { expect } from 'chai';
import fc from 'fast-check';
import { chooseAddresses } from '../../../../providers/address-choice.ts';
import { reportOf } from '../../../../providers/kubevirt/instances/networks.ts';
import { trimVmi } from '../../../../providers/kubevirt/instances/vmi.ts';
import { aVmi } from '../../support/builders.ts';

const RUNS = { seed: 20_260_101, numRuns: 500 };
const multus = (name: string) => ({ name, multus: {} });
const pod = (name: string, settings = {}) => ({ name, pod: settings });
const entry = (name: string | undefined, interfaceName: string, ...ipAddresses: string[]) => ({
  name,
  interfaceName,
  ipAddress: ipAddresses[0],
  ipAddresses,
});
const bridged = (...networks) => ({ networks });
const masqueraded = (settings = {}) => ({
  networks: [pod('default', settings)],
  domain: { devices: { interfaces: [{ name: 'default', masquerade: {} }] } },
});

function choose(spec, interfaces, known: string[] = [], settings = {}) {
  const { networks } = trimVmi(aVmi({ spec, interfaces }));
  return chooseAddresses(reportOf(networks, { interfaces: [], excludeCIDRs: [], ...settings }).addresses, known);
}

describe("the choice of a VMI's addresses", () => {
  const interfaces = [
    entry('lan', 'eth0', '192.0.2.1', '192.0.2.200', 'fe80::1', '2001:DB8:0:0::1/64', '127.0.0.1'),
    entry('pod', 'eth1', '10.1.0.1'),
    entry(undefined, 'cilium_host', '10.244.0.1'),
  ];
  const one = bridged(multus('default'));
  const two = bridged(multus('lan'), pod('pod'));

  it('is from the pod network, else from the first network, canonical and routable', () => {
    expect(choose(two, interfaces)).to.eql(['10.1.0.1']);
    expect(choose(bridged(multus('lan')), interfaces)).to.eql(['192.0.2.1', '192.0.2.200', '2001:db8::1']);
  });

  it('is not from another interface while `default` is silent', () => {
    expect(choose(bridged(multus('lan'), pod('default')), interfaces)).to.eql([]);
  });

  it('follows addresses.interfaces and addresses.excludeCIDRs, for what it remembers too', () => {
    const settings = { interfaces: ['pod', 'undeclared', 'lan'], excludeCIDRs: ['192.0.2.128/25', '2001:db8::/32'] };
    expect(choose(two, interfaces, ['2001:db8::1'], settings)).to.eql(['10.1.0.1', '192.0.2.1']);
  });

  it('keeps the address of a chosen interface that falls silent while another speaks', () => {
    const settings = { interfaces: ['lan', 'pod'] };
    const known = ['192.0.2.1', '10.1.0.1'];
    expect(choose(two, [entry('pod', 'eth1', '10.1.0.2')], known, settings)).to.eql(['192.0.2.1', '10.1.0.2']);
    expect(choose(two, [entry('lan', 'eth0', '192.0.2.2')], known, settings)).to.eql(['192.0.2.2', '10.1.0.1']);
    expect(choose(two, [entry('lan', 'eth0', '192.0.2.2')], ['192.0.2.1'], settings)).to.eql(['192.0.2.2']);
  });

  it('follows a change on a later interface while the first has never spoken', () => {
    const settings = { interfaces: ['lan', 'pod'] };
    expect(choose(two, [entry('pod', 'eth1', '10.1.0.2')], ['10.1.0.1'], settings)).to.eql(['10.1.0.2']);
    const withVip = [entry('pod', 'eth1', '10.1.0.1', '10.1.0.99')];
    expect(choose(two, withVip, ['192.0.2.1', '10.1.0.1'], settings)).to.eql(['192.0.2.1', '10.1.0.1', '10.1.0.99']);
  });

  it("does not take a VIP that has left for a silent interface's address", () => {
    const settings = { interfaces: ['lan', 'pod'] };
    expect(choose(two, [entry('pod', 'eth1', '10.1.0.1')], ['10.1.0.1', '10.1.0.99'], settings)).to.eql(['10.1.0.1']);
  });

  it('keeps a family that only one of several interfaces leaves out', () => {
    const report = [entry('lan', 'eth0', 'fd00::1'), entry('pod', 'eth1', '10.1.0.1')];
    const known = ['192.0.2.1', 'fd00::1', '10.1.0.1'];
    expect(choose(two, report, known, { interfaces: ['lan', 'pod'] })).to.eql(known);
  });

  for (const [what, spec, report, known, chosen] of [
    [
      'keeps its own over the guest side of a masquerade',
      masqueraded(),
      [entry('default', 'eth0', '10.0.2.2')],
      ['10.2.0.29'],
      ['10.2.0.29'],
    ],
    ['forgets a guest side that it was once given', masqueraded(), [], ['10.0.2.2'], []],
    [
      'hides the guest side of a custom range',
      masqueraded({ vmNetworkCIDR: '10.11.12.0/24' }),
      [entry('default', 'eth0', '10.11.12.2', '10.0.2.2')],
      [],
      ['10.0.2.2'],
    ],
    ['keeps its own over an alias', one, [entry('default', 'eth0:1', '192.0.2.99')], ['192.0.2.32'], ['192.0.2.32']],
    ["takes an alias's when it has none", one, [entry('default', 'eth0:1', '192.0.2.99')], [], ['192.0.2.99']],
    [
      "finds the alias's own device",
      one,
      [entry('default', 'eth0:1', '192.0.2.99'), entry(undefined, 'eth0', '192.0.2.33')],
      ['192.0.2.32'],
      ['192.0.2.33'],
    ],
    [
      'stays first when a VIP is listed before it',
      one,
      [entry('default', 'eth0', '192.0.2.99', '192.0.2.32')],
      ['192.0.2.32'],
      ['192.0.2.32', '192.0.2.99'],
    ],
    [
      'keeps the family that is not reported, in its place',
      one,
      [entry('default', 'eth0', 'fd00::2')],
      ['192.0.2.32', 'fd00::1'],
      ['192.0.2.32', 'fd00::2'],
    ],
    [
      'takes the only nameless card',
      one,
      [{ name: 'default' }, entry(undefined, 'eth0', '192.0.2.7'), entry(undefined, 'cilium_host', '10.244.0.1')],
      [],
      ['192.0.2.7'],
    ],
    [
      "does not take a network plugin's device",
      one,
      [{ name: 'default' }, entry(undefined, 'cni0', '10.244.0.1')],
      [],
      [],
    ],
    [
      'does not guess between two nameless cards',
      one,
      [entry(undefined, 'eth0', '192.0.2.7'), entry(undefined, 'eth1', '192.0.2.8')],
      [],
      [],
    ],
    [
      'does not guess between two networks',
      bridged(multus('a'), multus('b')),
      [entry(undefined, 'eth0', '192.0.2.7')],
      [],
      [],
    ],
    [
      'tells two networks apart by MAC',
      bridged(multus('a'), multus('b')),
      [
        { name: 'a', mac: 'AA' },
        { ...entry(undefined, 'eth1', '192.0.2.7'), mac: 'aa' },
      ],
      [],
      ['192.0.2.7'],
    ],
  ] as const) {
    it(what, () => expect(choose(spec, report, [...known])).to.eql(chosen));
  }

  /** What an agent may say of a guest that has these addresses. */
  const partial = (own: string[], guestSide: string[]) =>
    fc.oneof(
      fc.constant([]),
      fc.shuffledSubarray([...own, ...guestSide, 'fe80::1']).map((some) => [entry('default', 'eth0', ...some)]),
      fc.constant([entry('default', 'eth0:1', '192.0.2.99')]),
      fc.constant([
        { name: 'default' },
        entry(undefined, 'cilium_host', '10.244.0.1'),
        entry(undefined, 'eth0', ...guestSide),
      ]),
    );

  it('never loses a good address to a partial report, and follows a real change at once', () => {
    const own = ['10.2.0.29', 'fd00::29'];
    for (const [spec, guestSide] of [
      [one, []],
      [masqueraded(), ['10.0.2.2', 'fd10:0:2::2']],
    ] as const) {
      const property = fc.property(fc.array(partial(own, [...guestSide])), (reports) => {
        const known = reports.reduce((last, report) => {
          const next = choose(spec, report, last);
          expect(next).to.have.members(own);
          expect(choose(spec, report, next)).to.eql(next);
          return next;
        }, own);
        expect(choose(spec, [entry('default', 'eth0', '10.2.0.30', 'fd00::30')], known)).to.eql([
          '10.2.0.30',
          'fd00::30',
        ]);
      });
      fc.assert(property, RUNS);
    }
  });

  it('never gives two guests the same masquerade address, whatever it starts from', () => {
    const guestSide = ['10.0.2.2', 'fd10:0:2::2'];
    const guest = (own: string[]) =>
      fc
        .tuple(fc.subarray([...own, ...guestSide]), fc.array(partial(own, guestSide), { minLength: 1 }))
        .map(([start, reports]) => reports.reduce((last, report) => choose(masqueraded(), report, last), start));
    const property = fc.property(guest(['10.2.0.1', 'fd00::1']), guest(['10.2.0.2', 'fd00::2']), (first, second) => {
      expect(first.filter((address) => second.includes(address))).to.eql([]);
    });
    fc.assert(property, RUNS);
  });
});
