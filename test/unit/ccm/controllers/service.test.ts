import { expect } from 'chai';
import { ServiceController } from '../../../../ccm/controllers/service/controller.ts';
import { Services } from '../../../../ccm/controllers/service/services.ts';
import { FINALIZER } from '../../../../ccm/controllers/service/tenant-service.ts';
import { Client } from '../../../../informers/api/client.ts';
import { kubeVirtCloud } from '../../../../providers/kubevirt/provider.ts';
import { configOf } from '../../support/builders.ts';
import { testContext } from '../../support/context.ts';
import { FakeApi } from '../../support/fake-api.ts';

describe('a Service that has our finalizer and no load balancer', () => {
  for (const [situation, deleted, created] of [
    ['gets one while it exists', false, 1],
    ['gets none if it was deleted and the cache has not heard', true, 0],
  ] as const) {
    it(situation, async () => {
      const context = testContext();
      const [infra, tenant] = [new FakeApi('infra'), new FakeApi('tenant')];
      const { addresses, loadBalancer } = configOf();
      const cloud = kubeVirtCloud({
        ...context,
        api: infra,
        client: new Client({ ...context, api: infra }),
        namespace: () => 'ns',
        settings: {
          addresses,
          services: { ...loadBalancer, infraLabels: {}, clusterName: 'blue' },
          needs: { loadBalancers: true },
        },
      });
      const services = new Services(cloud.loadBalancers, { ...context, api: tenant });
      const metadata = { name: 'web', namespace: 'default', finalizers: [FINALIZER] };
      tenant.put('services', { metadata, spec: { type: 'LoadBalancer', ports: [{ port: 80, nodePort: 30_080 }] } });
      for (const informer of [services.informer, ...cloud.informers]) informer.start(context.signal);
      await context.clock.tick();
      tenant.watches = [];
      if (deleted) tenant.delete('services', 'web');

      const client = new Client({ ...context, api: tenant });
      const controller = new ServiceController({ ...context, services, client, pendingTimeout: 1000 });
      await controller.reconcile(services.keys()[0], context.signal);
      expect(infra.calls.filter(({ method }) => method === 'POST')).to.have.length(created);
    });
  }
});
