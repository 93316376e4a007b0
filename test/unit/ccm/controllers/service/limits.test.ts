import { expect } from 'chai';
import { trimService } from '../../../../../ccm/controllers/service/tenant-service.ts';
import { trimInfraService } from '../../../../../providers/kubevirt/services/infra-service.ts';
import { planPorts } from '../../../../../providers/kubevirt/services/ports.ts';
import { planService } from '../../../../../providers/kubevirt/services/service-plan.ts';
import { configOf } from '../../../support/builders.ts';
import { mergePatch } from '../../../support/merge-patch.ts';

const RANGES = 'service.beta.kubernetes.io/load-balancer-source-ranges';
const times = <T>(length: number, make: (index: number) => T) => Array.from({ length }, (_, index) => make(index));
const annotated = (count: number, keyLength: number, valueLength: number) =>
  Object.fromEntries(times(count, (index) => [String(index).padStart(keyLength, 'k'), 'v'.repeat(valueLength)]));
const ranges = (count: number) => times(count, (index) => `10.${index >> 8}.${index & 255}.0/24`);
const aService = ({ annotations = {}, ...spec }) => ({
  metadata: { name: 'web', namespace: 'default', uid: 'u', annotations },
  spec: { type: 'LoadBalancer', ...spec },
});

describe('the limits on a Service', () => {
  for (const [limit, withExtra] of [
    ['1,000 ports', (extra) => ({ ports: times(1000 + extra, (port) => ({ port })) })],
    ['256 annotations', (extra) => ({ annotations: annotated(256 + extra, 4, 1) })],
    ['128 KiB of annotations', (extra) => ({ annotations: { k: `${'é'.repeat(65_535)}x${'x'.repeat(extra)}` } })],
    ['32 KiB of annotation keys', (extra) => ({ annotations: annotated(128 + extra, 256, 0) })],
    ['1,000 source ranges and addresses', (extra) => ({ loadBalancerSourceRanges: ranges(1000 + extra) })],
    ['1,000 source ranges and addresses', (extra) => ({ annotations: { [RANGES]: ranges(1000 + extra).join() } })],
    ['64 KiB of source ranges and addresses', (extra) => ({ loadBalancerIP: 'x'.repeat(65_536 + extra) })],
  ] as const) {
    it(`allow ${limit}, and keep no more of ${Object.keys(withExtra(0))} past that than closes it`, () => {
      const [at, past] = [0, 1].map((extra) => trimService(aService(withExtra(extra))));
      expect([at.tooLarge, past.tooLarge]).to.eql([undefined, limit]);
      expect(JSON.stringify({ ...past, essentials: { ...past.essentials, ranges: '' } }).length).to.be.below(300);
    });
  }

  it('keep a bounded part of the node ports and source ranges of any Service', () => {
    const ports = times(20_000, (port) => ({ port, nodePort: 1 + port }));
    const { essentials } = trimService(aService({ ports, loadBalancerSourceRanges: ranges(20_000) }));
    expect(Object.keys(essentials.nodePorts)).to.have.length(3000);
    expect(essentials.ranges.length).to.be.within(63 << 10, 64 << 10);
  });

  it("do not count kubectl's copy of the object, which is not kept either", () => {
    const annotations = { 'kubectl.kubernetes.io/last-applied-configuration': 'x'.repeat(200_000) };
    expect(trimService(aService({ annotations })).request.annotations).to.eql({});
  });

  it('leave room for the baseline, at its largest, beside the annotations', () => {
    const settings = {
      ...configOf().loadBalancer,
      allowedAnnotations: ['*'],
      clusterName: 'blue',
      infraLabels: {},
      infraAnnotations: {},
    };
    const withValues = (letter: string) =>
      Object.fromEntries(Object.keys(annotated(256, 128, 0)).map((key) => [key, letter.repeat(384)]));
    const adopted = { metadata: { name: 'a', annotations: withValues('a') } };
    const edited = ['a', 'b'].reduce((infra, letter) => {
      const { request } = trimService(aService({ annotations: withValues(letter) }));
      return mergePatch(infra, planService(request, trimInfraService(infra), settings).write);
    }, adopted);
    const size = Object.entries(edited.metadata.annotations).flat().join('').length;
    expect(size).to.be.within(230 << 10, 248 << 10);
  });
});

describe('the plan for ports', () => {
  it('reads each port a fixed number of times', () => {
    const readsFor = (count: number) => {
      let reads = 0;
      const counted = (port: number, name: string) => ({
        name,
        protocol: 'TCP',
        get port() {
          reads++;
          return port;
        },
      });
      const [wanted, existing] = [0, count / 2].map((shift) =>
        times(count, (index) => counted(index + shift, `p${index}`)),
      );
      planPorts(wanted, existing, false);
      return reads;
    };
    expect(readsFor(1000)).to.equal(readsFor(100) * 10);
  });
});
