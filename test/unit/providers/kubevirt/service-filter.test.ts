import { expect } from 'chai';
import fc from 'fast-check';
import { trimService } from '../../../../ccm/controllers/service/tenant-service.ts';
import { isInCIDR } from '../../../../providers/address.ts';
import { trimInfraService } from '../../../../providers/kubevirt/services/infra-service.ts';
import { planService } from '../../../../providers/kubevirt/services/service-plan.ts';
import { narrowed } from '../../../../providers/kubevirt/services/source-ranges.ts';
import { configOf } from '../../support/builders.ts';
import { mergePatch } from '../../support/merge-patch.ts';

const BETA = 'service.beta.kubernetes.io/';
const [POOL, OLD_POOL] = ['metallb.io/address-pool', 'metallb.universe.tf/address-pool'];
const [RANGES, POLICY] = [`${BETA}load-balancer-source-ranges`, 'service.cilium.io/src-ranges-policy'];
const [INTERNAL, SCHEME] = [`${BETA}aws-load-balancer-internal`, `${BETA}aws-load-balancer-scheme`];
const BASELINE = 'ccm.kubevirt.io/baseline';
const ANY = { allowedAnnotations: ['*'] };
const OPEN = { ...ANY, allowExternalIPs: true, allowedIPs: ['0.0.0.0/0'] };

function plan(infra, { annotations = {}, ...spec } = {}, { infraAnnotations = {}, ...loadBalancer } = {}) {
  const { request } = trimService({
    metadata: { name: 'web', namespace: 'default', uid: 'u', annotations },
    spec: { type: 'LoadBalancer', ports: [{ port: 80, nodePort: 30_080 }], ...spec },
  });
  const settings = { ...configOf({ loadBalancer }).loadBalancer, clusterName: 'blue', infraLabels: {} };
  return planService(request, infra && trimInfraService(infra), { ...settings, infraAnnotations });
}
const served = (infra, ...rest) => mergePatch(infra ?? { metadata: { name: 'a' } }, plan(infra, ...rest).write ?? {});
const annotate = (infra, annotations) => mergePatch(infra, { metadata: { annotations } });
const annotationsOf = (infra) => annotate(infra, { [BASELINE]: null }).metadata.annotations;
const rangesOf = (infra) => infra.spec.loadBalancerSourceRanges;
const said = ({ notices }) => notices.map(({ reason, message }) => `${reason}: ${message}`).join('\n');

describe('what a tenant asks for, by default', () => {
  it('crosses only if it is harmless or private, and each refusal names its setting', () => {
    const fine = { 'service.cilium.io/lb-algorithm': 'maglev', [INTERNAL]: 'true', [RANGES]: '192.0.2.0/24' };
    const annotations = {
      ...fine,
      [SCHEME]: 'internet-facing',
      'external-dns.alpha.kubernetes.io/hostname': 'bank.example',
      'metallb.io/allow-shared-ip': 'theirs',
      'service.beta.openshift.io/serving-cert-secret-name': 'secret',
    };
    const tenant = { annotations, externalIPs: ['192.0.2.1'] };
    const infra = served(undefined, tenant);
    expect([annotationsOf(infra), infra.spec.externalIPs]).to.eql([fine, undefined]);
    expect(said(plan(infra, tenant))).to.match(/^LoadBalancerFiltered: .*allowedAnnotations.*allowExternalIPs/);
  });

  for (const [key, closed, open] of [
    [`${BETA}oci-load-balancer-internal`, 'true', 'false'],
    [`${BETA}alibaba-cloud-loadbalancer-address-type`, 'intranet', 'internet'],
    ['service.kubernetes.io/ibm-load-balancer-cloud-provider-ip-type', 'private', 'public'],
  ]) {
    it(`crosses as ${key} only to make it private`, () => {
      const crossed = (value) => annotationsOf(served(undefined, { annotations: { [key]: value } }));
      expect([crossed(closed), crossed(open)]).to.eql([{ [key]: closed }, {}]);
    });
  }

  for (const [tenant, setting, allowing] of [
    [{ loadBalancerIP: '192.0.2.1' }, 'allowedIPs', { allowedIPs: ['192.0.2.0/28'] }],
    [
      { annotations: { 'io.cilium/lb-ipam-ips': '192.0.2.1, 192.0.2.2' } },
      'allowedIPs',
      { allowedIPs: ['192.0.2.0/28'] },
    ],
    [{ annotations: { [OLD_POOL]: 'private' } }, 'allowedAnnotations', { allowedAnnotations: [POOL] }],
    [{ annotations: { [POLICY]: 'deny' } }, 'allowedAnnotations', ANY],
    [{ annotations: { 'purelb.io/service-group': 'private' } }, 'allowedAnnotations', ANY],
    [{ annotations: { 'projectcalico.org/ipv4pools': '["private"]' } }, 'allowedAnnotations', ANY],
    [{ annotations: { [`${BETA}azure-allowed-service-tags`]: 'Ours' } }, 'allowedAnnotations', ANY],
  ] as const) {
    it(`makes no load balancer for ${JSON.stringify(tenant)} until ${setting} allows it`, () => {
      const refused = plan(undefined, tenant);
      expect(refused.write).to.equal(undefined);
      expect(said(refused)).to.match(new RegExp(`^LoadBalancerRefused: .*loadBalancer.${setting}`));
      expect(served(undefined, tenant, allowing)).to.eql(served(undefined, tenant, OPEN));
      expect(said(plan(undefined, tenant, allowing))).to.equal('');
    });
  }

  for (const value of ['192.0.2.16', '192.0.2.1,10.0.0.1', '192.0.2.1,,10.0.0.1', '192.0.2.1/0', 'host.example']) {
    it(`is no allowed address if it reads ${value}, even under *`, () => {
      const tenant = { annotations: { 'kube-vip.io/loadbalancerIPs': value } };
      expect(plan(undefined, tenant, { ...ANY, allowedIPs: ['192.0.2.0/28'] }).write).to.equal(undefined);
    });
  }
});

describe('what has crossed', () => {
  const tenant = { annotations: { [OLD_POOL]: 'gold' }, externalIPs: ['192.0.2.9'], loadBalancerIP: '192.0.2.1' };
  const infra = served(undefined, tenant, OPEN);

  it('stays under the defaults, in silence for the tenant, and is named for doctor', () => {
    const { write, notices, legacy } = plan(infra, tenant);
    expect([write, notices, legacy]).to.eql([
      undefined,
      [],
      [`annotations.${OLD_POOL}`, 'externalIPs', 'loadBalancerIP'],
    ]);
  });

  it('cannot be changed to another such value, while ports still follow', () => {
    const edit = { annotations: { [OLD_POOL]: 'admin' }, externalIPs: ['192.0.2.10'], loadBalancerIP: '192.0.2.2' };
    const after = served(infra, { ...edit, ports: [{ port: 81, nodePort: 30_081 }] });
    expect(mergePatch(after, { spec: { ports: infra.spec.ports } })).to.eql(infra);
    expect(after.spec.ports[0].port).to.equal(81);
  });

  it("goes when the tenant removes it, or the operator's own config excludes it", () => {
    const own = { allowedAnnotations: [], allowExternalIPs: false, allowedIPs: [] };
    for (const after of [served(infra), served(infra, tenant, own)]) expect(after).to.eql(served(undefined));
  });

  it('may move to its alias', () => {
    const renamed = { ...tenant, annotations: { [POOL]: 'gold' } };
    expect(annotationsOf(served(served(infra, renamed), renamed))).to.eql({ [POOL]: 'gold' });
  });

  it('is not dropped for a safeguard that the tenant may not have', () => {
    const guarded = {
      annotations: { [INTERNAL]: 'true', [OLD_POOL]: 'private' },
      loadBalancerSourceRanges: ['10.0.0.0/8'],
    };
    const before = served(undefined, guarded, OPEN);
    expect(served(before, { annotations: { [POOL]: 'other' } })).to.eql(before);
    const denying = { annotations: { [POLICY]: 'deny' }, loadBalancerSourceRanges: ['10.6.6.6/32'] };
    expect(served(before, denying)).to.eql(before);
  });

  it('is not joined, at an upgrade, by an alias or a private value that the list had kept out', () => {
    const [asks, list] = [{ annotations: { [OLD_POOL]: 'a', [INTERNAL]: 'true' } }, { allowedAnnotations: [POOL] }];
    const plain = served(undefined, {}, list);
    const old = annotate(plain, {
      [BASELINE]: plain.metadata.annotations[BASELINE].replace('aliases', 'annotatedRanges'),
    });
    const upgraded = served(served(old, asks, list), asks, list);
    expect([annotationsOf(upgraded), plan(upgraded, asks, list).differences.length]).to.eql([{}, 2]);
    expect(annotationsOf(served(plain, asks, list))).to.eql(asks.annotations);
  });

  it('is compared by its digest if it is long', () => {
    const [first, second] = ['a', 'b'].map((end) => ({ annotations: { big: 'x'.repeat(120_000) + end } }));
    const big = served(undefined, first, ANY);
    expect(JSON.stringify(trimInfraService(big)).length).to.be.below(2000);
    expect([plan(big, first, ANY).write, annotationsOf(served(big, second, ANY))]).to.eql([
      undefined,
      second.annotations,
    ]);
  });
});

describe("the operator's annotations", () => {
  const infraAnnotations = { [OLD_POOL]: 'tenants', [RANGES]: '10.0.0.0/8,fd00::/8', [INTERNAL]: 'true' };
  const tenant = { annotations: { [POOL]: 'admin', [POLICY]: 'deny', [SCHEME]: 'internet-facing' } };

  it('cannot be turned round, even under *, and the Service is served all the same', () => {
    for (const list of [{}, ANY]) {
      expect(annotationsOf(served(undefined, tenant, { ...list, infraAnnotations }))).to.eql(infraAnnotations);
      expect(said(plan(undefined, tenant, { ...list, infraAnnotations }))).to.match(/Filtered: .*infraAnnotations/);
    }
  });

  it('displace their rivals when they are new, and not those that stood beside them before', () => {
    const settings = { ...ANY, infraAnnotations };
    const crossed = served(undefined, tenant, ANY);
    expect(annotationsOf(served(crossed, tenant, settings))).to.eql(infraAnnotations);
    const released = annotate(crossed, infraAnnotations);
    expect(annotationsOf(served(released, tenant, settings))).to.eql(annotationsOf(released));
    expect(plan(released, tenant, settings).legacy).to.have.length(3);
  });

  for (const [asked, expected] of [
    [['10.1.0.0/16'], ['10.1.0.0/16', 'fd00::/8']],
    [
      ['10.1.0.0/16', '192.0.2.0/24', '::/0'],
      ['10.1.0.0/16', 'fd00::/8'],
    ],
    [['192.0.2.0/24'], ['10.0.0.0/8', 'fd00::/8']],
  ]) {
    it(`leave ${expected} of the source ranges ${asked}`, () => {
      expect(rangesOf(served(undefined, { loadBalancerSourceRanges: asked }, { infraAnnotations }))).to.eql(expected);
    });
  }

  it('keep a list of denied clients whole', () => {
    const denying = { infraAnnotations: { [RANGES]: '10.0.0.0/8', [POLICY]: 'deny' } };
    const asks = { loadBalancerSourceRanges: ['10.1.0.0/16'] };
    expect(rangesOf(served(served(undefined, asks, denying), asks, denying))).to.eql(['10.0.0.0/8']);
  });
});

describe('source ranges at adoption', () => {
  for (const [present, asked, expected] of [
    [undefined, ['10.0.0.0/8'], ['10.0.0.0/8']],
    [['10.0.0.0/8'], ['10.1.0.0/16', '192.0.2.0/24'], ['10.1.0.0/16']],
    [['10.1.0.0/16'], ['10.0.0.0/8'], ['10.1.0.0/16']],
    [['10.1.0.0/16'], undefined, ['10.1.0.0/16']],
    [['10.1.0.0/16'], ['10.2.0.0/16'], ['10.2.0.0/16']],
  ]) {
    it(`go from ${present} to ${expected} for a tenant that has ${asked}`, () => {
      const theirs = annotate(served(undefined, { loadBalancerSourceRanges: present }), { [BASELINE]: null });
      const tenant = { loadBalancerSourceRanges: asked };
      const adopted = served(theirs, tenant);
      expect([rangesOf(adopted), plan(adopted, tenant).write]).to.eql([expected, undefined]);
      expect(plan(theirs, tenant).closing).to.have.length(String(present) === String(expected) ? 0 : 1);
    });
  }

  it('admit exactly the clients that both sides do, if there are any', () => {
    const range = fc
      .tuple(fc.nat(15), fc.integer({ min: 28, max: 32 }))
      .map(([host, bits]) => `10.0.0.${host}/${bits}`);
    const ranges = fc.array(range, { minLength: 1, maxLength: 5 });
    const clients = Array.from({ length: 16 }, (_, host) => `10.0.0.${host}`);
    const admitted = (list, among = clients) => among.filter((ip) => list.some((cidr) => isInCIDR(ip, cidr)));
    const property = fc.property(ranges, ranges, (present, asked) => {
      const both = admitted(asked, admitted(present));
      const result = narrowed(present, asked, 'asked');
      expect(admitted(result)).to.eql(both.length > 0 ? both : admitted(asked));
      expect(narrowed(result, asked, 'asked')).to.eql(result);
    });
    fc.assert(property, { seed: 1, numRuns: 500 });
  });
});
