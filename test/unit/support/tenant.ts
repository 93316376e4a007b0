import { BehaviorSubject } from 'rxjs';
import { LifecycleController } from '../../../ccm/controllers/lifecycle/controller.ts';
import { NodeController } from '../../../ccm/controllers/node/controller.ts';
import { Nodes } from '../../../ccm/controllers/node/nodes.ts';
import { nodePolicy } from '../../../ccm/controllers/node/policy.ts';
import { runController } from '../../../ccm/runtime/controller.ts';
import { Metrics } from '../../../ccm/telemetry/metrics.ts';
import { Client } from '../../../informers/api/client.ts';
import { kubeVirtCloud } from '../../../providers/kubevirt/provider.ts';
import { configOf } from './builders.ts';
import { testContext } from './context.ts';
import { FakeApi } from './fake-api.ts';

/** The node and lifecycle controllers, over the real provider and informers, on a virtual clock. */
export function virtualTenant(settings = {}, { leading = true } = {}) {
  const context = testContext();
  const { signal } = context;
  const [infra, tenant] = [new FakeApi('infra'), new FakeApi('tenant')];
  const config = configOf(settings);
  const policy = nodePolicy(config);
  const events = [];
  const record = ({ name }, notice) => void events.push({ name, ...notice });
  const metrics = new Metrics('test');
  const runtime = { ...context, metrics, recorder: { normal: record, warning: record } };
  const hosts = { label: () => true, taint: policy.copiesTaint, spec: true };
  const cloud = kubeVirtCloud({
    ...context,
    api: infra,
    client: new Client({ ...context, api: infra }),
    namespace: () => 'ns',
    settings: {
      addresses: config.addresses,
      services: { ...config.loadBalancer, infraLabels: {}, clusterName: 'blue' },
      needs: { instances: true, machines: true, restarts: false, hosts, loadBalancers: false, endpoints: false },
    },
  });
  const nodes = new Nodes(cloud.instances, { ...context, api: tenant });

  return {
    ...context,
    infra,
    tenant,
    events,
    async start() {
      const shared = { ...runtime, nodes, client: new Client({ ...context, api: tenant }) };
      const terms = new BehaviorSubject(leading ? signal : undefined);
      runController(
        new NodeController({ ...shared, terms, policy, waitFor: config.topology.waitFor, standbyDelay: 2000 }),
        4,
        runtime,
      );
      if (leading)
        runController(
          new LifecycleController({ ...shared, gracePeriod: config.lifecycle.deletionGracePeriod }),
          4,
          runtime,
        );
      for (const informer of [nodes.informer, ...cloud.informers]) informer.start(signal);
      await context.clock.tick();
    },
    async metric(series: string) {
      const line = (await metrics.render()).split('\n').find((each) => each.startsWith(`${series} `));
      return line === undefined ? undefined : Number(line.slice(series.length));
    },
  };
}
