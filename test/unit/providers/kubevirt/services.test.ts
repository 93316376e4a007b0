import { expect } from 'chai';
import fc from 'fast-check';
import { planTenantService } from '../../../../ccm/controllers/service/plan.ts';
import { trimService } from '../../../../ccm/controllers/service/tenant-service.ts';
import { trimVmi } from '../../../../providers/kubevirt/instances/vmi.ts';
import { loadBalancerName, trimInfraService } from '../../../../providers/kubevirt/services/infra-service.ts';
import { trimInfraSlice } from '../../../../providers/kubevirt/services/infra-slice.ts';
import { planService } from '../../../../providers/kubevirt/services/service-plan.ts';
import { planSlices } from '../../../../providers/kubevirt/services/slice-plan.ts';
import { aVmi, configOf } from '../../support/builders.ts';
import { mergePatch } from '../../support/merge-patch.ts';

const BASELINE = 'ccm.kubevirt.io/baseline';
const RANGES = 'service.beta.kubernetes.io/load-balancer-source-ranges';
const OPEN = { allowedAnnotations: ['*'], allowExternalIPs: true, allowedIPs: ['192.0.2.0/24'] };
const DEFAULTS = configOf({ loadBalancer: OPEN }).loadBalancer;
const HTTP = { name: 'http', protocol: 'TCP', port: 80, nodePort: 30_080 };
const aService = ({ annotations = {}, status = {}, ...spec } = {}) =>
  trimService({
    metadata: { name: 'web', namespace: 'default', uid: 'u', annotations },
    spec: { type: 'LoadBalancer', ports: [HTTP], ...spec },
    status,
  });
const planFor = (infra, tenant = {}, settings = {}, part = undefined) =>
  planService(
    aService(tenant).request,
    infra && trimInfraService(infra),
    {
      ...DEFAULTS,
      clusterName: 'blue',
      infraLabels: {},
      infraAnnotations: {},
      ...settings,
    },
    { part },
  );
const served = (infra, tenant = {}, settings = {}) =>
  mergePatch(infra ?? { metadata: { name: 'a', uid: 'svc-1' } }, planFor(infra, tenant, settings).write);
const annotate = (infra, annotations) => mergePatch(infra, { metadata: { annotations } });
const annotationsOf = (infra) => annotate(infra, { [BASELINE]: null }).metadata.annotations;
/** As the Go controller leaves it: with no record. */
const inherited = (tenant = {}) => annotate(served(undefined, tenant), { [BASELINE]: null });

describe('the plan for an infra Service', () => {
  it("uses the Go controller's name", () => {
    expect(loadBalancerName({ uid: '0f8fad5b-d9cb-469f-a165-70867728950e' })).to.equal(
      'a0f8fad5bd9cb469fa16570867728950',
    );
  });

  it('changes only ports at adoption, reports the rest, and sends a field at its next edit', () => {
    const tenant = { loadBalancerIP: '192.0.2.2', annotations: { a: 'new' }, ports: [{ ...HTTP, port: 81 }] };
    const adopted = served(inherited({ loadBalancerIP: '192.0.2.1', annotations: { a: 'old' } }), tenant);
    expect([adopted.spec.loadBalancerIP, annotationsOf(adopted), adopted.spec.ports[0].port]).to.eql([
      '192.0.2.1',
      { a: 'old' },
      81,
    ]);
    expect(planFor(adopted, tenant).differences).to.eql(['annotations.a', 'loadBalancerIP']);
    const edited = served(adopted, { ...tenant, loadBalancerIP: '192.0.2.3' });
    expect([edited.spec.loadBalancerIP, annotationsOf(edited)]).to.eql(['192.0.2.3', { a: 'old' }]);
  });

  it('lets a filter remove what we copied, and never what was there at adoption', () => {
    const tenant = { annotations: { a: '1' }, externalIPs: ['192.0.2.1'] };
    const strict = { allowedAnnotations: [], allowExternalIPs: false };
    const [copied, adopted] = [served(undefined, tenant), inherited(tenant)].map((infra) =>
      served(infra, tenant, strict),
    );
    expect([annotationsOf(copied), copied.spec.externalIPs]).to.eql([{}, undefined]);
    expect([annotationsOf(adopted), adopted.spec.externalIPs]).to.eql([{ a: '1' }, ['192.0.2.1']]);
    expect(planFor(copied, tenant, strict).notices[0].message).to.include(
      'loadBalancer.allowedAnnotations keeps out annotations.a; loadBalancer.allowExternalIPs keeps out externalIPs',
    );
  });

  it("keeps an operator's annotation when the tenant adds and then drops the same key", () => {
    const added = served(annotate(served(undefined), { pool: 'private' }), { annotations: { pool: 'public' } });
    expect([added, served(added)].map(annotationsOf)).to.eql([{ pool: 'private' }, { pool: 'private' }]);
  });

  it("keeps an operator's annotation from before adoption likewise", () => {
    const adopted = served(annotate(inherited(), { pool: 'private' }));
    expect(annotationsOf(served(adopted, { annotations: { pool: 'public' } }))).to.eql({ pool: 'private' });
  });

  it('lets the tenant withdraw an adopted value that a filter now covers', () => {
    const [tenant, strict] = [{ externalIPs: ['192.0.2.1'] }, { allowExternalIPs: false }];
    expect(served(served(inherited(tenant), tenant, strict), {}, strict).spec.externalIPs).to.equal(undefined);
  });

  it('does not carry a node port over to another protocol', () => {
    const [tcp, udp] = ['TCP', 'UDP'].map((protocol) => ({
      name: protocol.toLowerCase(),
      protocol,
      port: 53,
      nodePort: 1,
    }));
    const infra = mergePatch(served(undefined), { spec: { ports: [tcp, udp] } });
    const { spec } = served(infra, { ports: [tcp, { ...udp, protocol: 'TCP', port: 853 }] });
    expect(spec.ports.map(({ nodePort }) => nodePort)).to.eql([1, undefined]);
  });

  it('mends a selector that was on its way out when the tenant changed its mind', () => {
    const leaving = mergePatch(served(undefined), {
      spec: { selector: { 'ccm.kubevirt.io/selector-leaving': 'true' } },
    });
    expect(served(leaving)).to.eql(served(undefined));
  });

  it("never lets a tenant's annotation stand in for our record", () => {
    const infra = served(undefined, { annotations: { [BASELINE]: 'forged', 'ccm.kubevirt.io/x': 'y' } });
    expect([annotationsOf(infra), JSON.parse(infra.metadata.annotations[BASELINE]).version]).to.eql([{}, 1]);
  });

  it('keeps node ports when ports are renamed, renumbered and reordered', () => {
    const ports = [
      { ...HTTP, nodePort: 1, appProtocol: 'http' },
      { ...HTTP, name: 'tls', port: 443, nodePort: 2 },
    ];
    const infra = mergePatch(served(undefined), { spec: { ports } });
    const { spec } = served(infra, {
      ports: [
        { ...HTTP, name: 'tls', port: 8443 },
        { ...HTTP, name: 'web' },
      ],
    });
    expect(spec.ports.map(({ name, nodePort, appProtocol }) => [name, nodePort, appProtocol])).to.eql([
      ['tls', 2, undefined],
      ['web', 1, 'http'],
    ]);
  });

  it('reads a record of format 1, and changes only ports under a newer one', () => {
    const record = {
      version: 1,
      seen: { 'annotations.a': '6b86b273ff', 'annotations.b': '6b86b273ff' },
      copied: ['annotations.a'],
      inherited: ['annotations.b'],
    };
    const infra = annotate(inherited(), { a: '1', b: 'kept', [BASELINE]: JSON.stringify(record) });
    expect(annotationsOf(served(infra, { annotations: { b: '1' } }))).to.eql({ b: 'kept' });
    expect(planFor(annotate(infra, { [BASELINE]: '{"version":2}' }), { annotations: { c: '1' } }).write).to.equal(
      undefined,
    );
  });

  it('reports a value that the tenant lacks only if the Go controller can have left it', () => {
    const unasked = {
      loadBalancerIP: '192.0.2.1',
      externalIPs: ['192.0.2.2'],
      loadBalancerSourceRanges: ['192.0.2.0/24'],
    };
    expect(planFor(mergePatch(served(undefined), { spec: unasked })).differences).to.eql([]);
    expect(planFor(served(inherited(unasked))).differences).to.eql(['externalIPs']);
  });

  for (const [how, settings] of [
    ['is listed', {}],
    ['is not listed', { allowedAnnotations: [] }],
  ] as const) {
    const [old, next] = ['192.0.2.0/24', '198.51.100.0/24'].map((range) => ({ annotations: { [RANGES]: range } }));
    const rangesOf = (infra) => infra.spec.loadBalancerSourceRanges;

    it(`fills the source ranges from an annotation that ${how}, at creation or when it is added`, () => {
      for (const infra of [undefined, served(undefined, {}, settings)]) {
        expect(rangesOf(served(infra, old, settings))).to.eql(['192.0.2.0/24']);
      }
    });

    it(`fills them too if it ${how} and the record is older than our reading of it`, () => {
      const made = served(undefined, old, settings);
      const { seen, copied, ...record } = JSON.parse(made.metadata.annotations[BASELINE]);
      const released = {
        ...record,
        seen: { ...seen, loadBalancerSourceRanges: undefined },
        copied: copied.filter((field) => field !== 'loadBalancerSourceRanges'),
        marks: undefined,
      };
      const infra = mergePatch(annotate(made, { [BASELINE]: JSON.stringify(released) }), {
        spec: { loadBalancerSourceRanges: null },
      });
      const upgraded = served(served(infra, old, settings), old, settings);
      expect([rangesOf(upgraded), rangesOf(served(upgraded, next, settings))]).to.eql([
        ['192.0.2.0/24'],
        ['198.51.100.0/24'],
      ]);
    });
  }

  it('changes nothing but the record when that has no marks', () => {
    const made = served(undefined);
    const record = { ...JSON.parse(made.metadata.annotations[BASELINE]), marks: undefined };
    expect(served(annotate(made, { [BASELINE]: JSON.stringify(record) }))).to.eql(made);
  });

  it('still owes annotated source ranges after the other annotations were sent alone', () => {
    const tenant = { annotations: { a: '1', [RANGES]: '192.0.2.0/24' } };
    const half = mergePatch(served(undefined), planFor(served(undefined), tenant, {}, 'annotations').write);
    expect(served(half, tenant).spec.loadBalancerSourceRanges).to.eql(['192.0.2.0/24']);
  });

  it("puts back the operator's annotation past any filter, and gives its key up again when it leaves the config", () => {
    const [tenant, strict] = [{ annotations: { pool: 'public' } }, { allowedAnnotations: [] }];
    const pinned = { ...strict, infraAnnotations: { pool: 'private' } };
    const edited = annotate(served(inherited(tenant), tenant, pinned), { pool: 'edited' });
    const mended = served(edited, tenant, pinned);
    expect([mended, served(mended, tenant, strict)].map(annotationsOf)).to.eql([{ pool: 'private' }, {}]);
  });

  it("does not let the tenant's field prevail over the operator's annotated source ranges", () => {
    const [tenant, settings] = [
      { loadBalancerSourceRanges: ['0.0.0.0/0'] },
      { infraAnnotations: { [RANGES]: '192.0.2.0/24' } },
    ];
    const { write, notices } = planFor(inherited(tenant), tenant, settings);
    expect(write.spec.loadBalancerSourceRanges).to.eql(['192.0.2.0/24']);
    expect(notices[0].message).to.include('loadBalancerSourceRanges');
  });

  const maybe = (...values) => fc.constantFrom(undefined, ...values);
  const tenants = fc.record({
    annotations: fc.dictionary(
      fc.constantFrom('a', 'b.io/c', 'constructor', BASELINE, RANGES),
      fc.constantFrom('1', '2', ''),
    ),
    externalTrafficPolicy: maybe('Local'),
    loadBalancerSourceRanges: maybe(['198.51.100.0/24']),
    loadBalancerIP: maybe('192.0.2.1', '192.0.2.2'),
    externalIPs: maybe(['192.0.2.9']),
    sessionAffinity: maybe('ClientIP'),
    ports: fc.constantFrom([HTTP], [{ ...HTTP, appProtocol: 'http' }]),
    ipFamilies: maybe(['IPv4', 'IPv6']),
  });
  const settings = fc.record({
    allowedAnnotations: fc.subarray(['*', 'b.io/*']),
    infraAnnotations: fc.dictionary(fc.constantFrom('a', RANGES), fc.constantFrom('1', '3')),
    allowExternalIPs: fc.boolean(),
    enableEPSController: fc.boolean(),
  });
  const edits = fc.array(fc.tuple(tenants, settings), { minLength: 1, maxLength: 5 });

  it('ends as a new one would after any edits, and keeps what others wrote', () => {
    const property = fc.property(edits, (steps) => {
      const mark = (infra) => annotate(infra, { theirs: 'x' });
      const end = steps.reduce((infra, step) => served(infra, ...step), mark(served(undefined)));
      expect(end).to.eql(mark(served(undefined, ...steps.at(-1))));
    });
    fc.assert(property, { seed: 1, numRuns: 300 });
  });

  it('settles in one step after any adoption and edits', () => {
    const property = fc.property(tenants, edits, (first, steps) => {
      steps.reduce((infra, step) => {
        const after = served(infra, ...step);
        expect(planFor(after, ...step).write).to.equal(undefined);
        return after;
      }, inherited(first));
    });
    fc.assert(property, { seed: 2, numRuns: 300 });
  });
});

describe("the plan for a tenant Service's status", () => {
  const ingressFor = (ours, theirs) =>
    planTenantService(
      aService({ status: { loadBalancer: { ingress: ours } } }),
      { existing: { ingress: theirs, createdAt: 0 }, notices: [] },
      1,
      0,
    ).ingress;

  it('keeps the address until there is a load balancer to say otherwise', () => {
    const ingress = [{ ip: '192.0.2.1' }];
    const plan = planTenantService(aService({ status: { loadBalancer: { ingress } } }), { notices: [] }, 1, 0);
    expect([plan.ingress, ingressFor(ingress, [])]).to.eql([undefined, []]);
  });

  it('sees no difference in an ipMode that only one API server knows', () => {
    const [plain, vip, proxy] = [{}, { ipMode: 'VIP' }, { ipMode: 'Proxy' }].map((mode) => [
      { ip: '192.0.2.1', ...mode },
    ]);
    expect([ingressFor(plain, vip), ingressFor(vip, plain), ingressFor(vip, proxy)]).to.eql([
      undefined,
      undefined,
      proxy,
    ]);
  });
});

describe('the plan for EndpointSlices', () => {
  const service = trimInfraService(
    mergePatch(served(undefined, {}, { selectorless: true }), { spec: { ipFamilies: ['IPv4', 'IPv6'] } }),
  );
  const target = (index: number, fields = {}) => {
    const raw = aVmi({ name: `w${index}`, interfaces: [{ name: 'default', ipAddress: `10.1.0.${index}` }], ...fields });
    const vmi = trimVmi(mergePatch(raw, { metadata: { uid: `u${index}` } }));
    return { vmi, ready: true, serving: true, terminating: false, lastResort: false };
  };
  const plan = (to, present, slices) => planSlices(to, { present, awaited: new Set() }, slices, 0);
  const many = Array.from({ length: 250 }, (_, index) => target(index));
  const slicesOf = (targets) => plan(service, targets, []).create.map(trimInfraSlice);
  const writes = ({ create, update, remove }) => [create.length, update.length, remove.length];

  it('makes one set for each family, of at most 100 endpoints, and then nothing', () => {
    const targets = [...many, target(251, { interfaces: [{ name: 'default', ipAddress: 'fd00::1' }] })];
    const slices = slicesOf(targets);
    expect(slices.map(({ family, endpoints }) => `${family} ${endpoints.length}`)).to.eql([
      'IPv4 100',
      'IPv4 100',
      'IPv4 50',
      'IPv6 1',
    ]);
    expect(writes(plan(service, targets.toReversed(), slices))).to.eql([0, 0, 0]);
  });

  it('needs one write for a move, and one for a replaced backend', () => {
    const moved = target(150, { host: 'h2', interfaces: [{ name: 'default', ipAddress: '10.2.0.1' }] });
    for (const changed of [moved, target(255)]) {
      expect(writes(plan(service, many.with(150, changed), slicesOf(many)))).to.eql([0, 1, 0]);
    }
  });

  it("keeps a silent VMI's last address, in the Go controller's slices too", () => {
    const [ours] = slicesOf([target(1)]);
    const theirs = { ...ours, endpoints: [{ ...ours.endpoints[0], targetRef: undefined }] };
    for (const [slice, host] of [
      [ours, 'h2'],
      [theirs, 'h1'],
    ]) {
      const { update } = plan(service, [target(1, { host, interfaces: [] })], [slice]);
      expect(update[0].patch.endpoints[0]).to.deep.include({ addresses: ['10.1.0.1'], nodeName: host });
    }
  });

  it('removes our slices from a Service that has gained a selector', () => {
    expect(writes(plan({ ...service, selector: { a: 'b' } }, many, slicesOf(many)))).to.eql([0, 0, 3]);
  });
});
