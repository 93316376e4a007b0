import { expect } from 'chai';
import { profileSchema } from '../../../../ccm/config/profile.ts';
import { budgetFor } from '../../../../ccm/fleet/session.ts';

describe("a fleet's tenant under the default profile", () => {
  for (const [plural, most] of Object.entries({ nodes: 5000, services: 10_000, endpointslices: 20_000 })) {
    it(`is suspended past ${most} ${plural}, however small`, () => {
      const stops = [];
      const allowance = budgetFor({ profile: profileSchema.parse({}) }, (why) => stops.push(why)).allowance({ plural });
      const list = (i: number) => allowance.listed({ name: `n${i}`, uid: `u${i}`, resourceVersion: '1' });
      for (let i = 0; i < most; i++) list(i);
      expect(stops).to.eql([]);
      list(most);
      const message = `The tenant has more than ${most} ${plural}; it will be tried again later`;
      expect(stops).to.eql([{ reason: 'TenantSuspended', message }]);
    });
  }
});
