import { expect } from 'chai';
import { readRules } from '../../../ccm/scheduling/pod.ts';
import { readResources } from '../../../providers/resources.ts';
import { Shapes } from '../../../ccm/scheduling/shapes.ts';

describe("a Pod's requests", () => {
  const asks = (cpu: string, more = {}) => ({ resources: { requests: { cpu } }, ...more });
  const read = (spec: Record<string, unknown>) => readRules(spec, 'shop', {}, new Shapes());

  it('are read in every form of a quantity', () => {
    const given = { a: '250m', b: '2', c: '1.5Gi', d: '3k', e: '1e3', f: '2M', g: '1Ki' };
    expect(readResources(given)).to.eql({
      a: 250,
      b: 2000,
      c: 1.5 * 2 ** 30 * 1000,
      d: 3e6,
      e: 1e6,
      f: 2e9,
      g: 1_024_000,
    });
  });

  it('are the most that runs at one time, and its overhead', () => {
    const sidecar = asks('1', { restartPolicy: 'Always' });
    const containers = [asks('1'), asks('2')];
    expect(read({ containers, initContainers: [asks('2'), sidecar] }).requests).to.eql({ cpu: 4000, pods: 1000 });
    expect(read({ containers, initContainers: [sidecar, asks('5')], overhead: { cpu: '1m' } }).requests.cpu).to.equal(
      6001,
    );
  });

  it('are not added up over any number of init containers', () => {
    expect(read({ initContainers: Array(65).fill({}) }).oversized).to.equal(true);
  });
});
