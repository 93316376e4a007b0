import { expect } from 'chai';
import { parseConfig } from '../../../../../ccm/config/load.ts';

describe('the config keys for Services', () => {
  it('keep an annotation as it was written, whatever it looks like', () => {
    const { config } = parseConfig('infraAnnotations: { Example.com/on: yes, weight: 1.10, empty: }');
    expect(config.infraAnnotations).to.eql({ 'Example.com/on': 'yes', weight: '1.10', empty: '' });
  });

  for (const [text, cause] of [
    ['infraAnnotations: { "a b": c }', /infraAnnotations.*not a valid annotation key/],
    ['infraAnnotations: { ccm.kubevirt.io/baseline: c }', /outside ccm.kubevirt.io/],
    ['infraAnnotations: { a: [b] }', /infraAnnotations.a: expected text/],
    ['loadBalancer: { classes: example.com/a }', /loadBalancer.classes: expected a list/],
    ['loadBalancer: { classes: [""] }', /loadBalancer.classes\[0\]: expected a loadBalancerClass/],
    ['loadBalancer: { infraClass: a/b/c }', /loadBalancer.infraClass: expected a loadBalancerClass/],
  ] as const) {
    it(`refuse ${text}`, () => expect(() => parseConfig(text)).to.throw(cause));
  }
});
