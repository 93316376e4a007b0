import { expect } from 'chai';
import { FINALIZER } from '../../../../ccm/controllers/service/tenant-service.ts';
import { virtualTenant } from '../../support/tenant.ts';

describe('a Service that has our finalizer and no load balancer', () => {
  for (const [situation, deleted, created] of [
    ['gets one while it exists', false, 1],
    ['gets none if it was deleted and the cache has not heard', true, 0],
  ] as const) {
    it(situation, async () => {
      const { infra, tenant, clock, start } = virtualTenant();
      const metadata = { name: 'web', namespace: 'default', finalizers: [FINALIZER] };
      tenant.put('services', { metadata, spec: { type: 'LoadBalancer', ports: [{ port: 80, nodePort: 30_080 }] } });
      const comeBack = infra.goAway();
      await start();
      tenant.watches = [];
      if (deleted) tenant.delete('services', 'web');
      comeBack();
      await clock.tick();
      expect(infra.calls.filter(({ method }) => method === 'POST')).to.have.length(created);
    });
  }
});
