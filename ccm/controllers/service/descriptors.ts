import { FOLLOW } from '../../../informers/api/access.ts';
import { isFilled } from '../../../informers/cache/view.ts';
import { ENDPOINT_SLICES, SERVICES } from '../../../providers/service-api.ts';
import { EVENT_PERMISSION } from '../../runtime/events.ts';
import { NODES } from '../../state/nodes.ts';
import { gauge } from '../../telemetry/meter.ts';
import type { ControllerDescriptor } from '../descriptor.ts';
import { tenantBackends } from './backends.ts';
import { ServiceController } from './controller.ts';
import { EndpointsController } from './endpoints-controller.ts';
import { serviceHealth } from './health.ts';
import { tenantServices } from './services.ts';

const STATES = gauge('kubevirt_ccm_load_balancers', 'LoadBalancer Services.', 'state');
const DIFFERING = gauge(
  'kubevirt_ccm_load_balancers_differing',
  "Infra Services that keep a value other than the tenant's.",
);
const ORPHANED = gauge('kubevirt_ccm_load_balancers_orphaned', 'Infra Services that no tenant Service claims.');

export const SERVICE_CONTROLLER: ControllerDescriptor = {
  name: 'service',
  aliases: ['service-lb-controller', 'service'],
  on: { loadBalancer: { enabled: true } },
  needsLease: true,
  workers: 'services',
  needs: [
    {
      sharedCaches: [tenantServices],
      cloud: { readLoadBalancers: true, loadBalancers: true },
      permissions: [
        { ...SERVICES, verbs: [...FOLLOW, 'patch'] },
        { ...SERVICES, subresource: 'status', verbs: ['patch'] },
        EVENT_PERMISSION,
      ],
    },
    // For `cleanup --services`.
    { chartOnly: true, permissions: [{ ...SERVICES, verbs: ['get'] }] },
  ],
  metrics: [STATES, DIFFERING, ORPHANED],
  measure(built, set) {
    const services = built(tenantServices);
    // Until both sides are known, every Service would count as pending.
    if (!services || !isFilled(services.cache) || !isFilled(services.loadBalancers.cache)) return;
    const states = services.survey();
    const ready = states.filter(({ existing }) => existing?.ingress.length).length;
    set(STATES, ready, { state: 'ready' });
    set(STATES, states.length - ready, { state: 'pending' });
    set(DIFFERING, states.filter(({ differences }) => differences.length > 0).length);
    set(ORPHANED, services.orphans().length);
  },
  health: serviceHealth,
  create: (context) => new ServiceController(context),
};

export const ENDPOINTS_CONTROLLER: ControllerDescriptor = {
  name: 'endpointslice',
  aliases: ['kubevirt_eps_controller'],
  on: { loadBalancer: { enabled: true, enableEPSController: true } },
  needsLease: true,
  workers: 'services',
  needs: [
    {
      sharedCaches: [tenantBackends],
      cloud: { instances: true, readLoadBalancers: true, endpoints: true },
      permissions: [NODES, SERVICES, ENDPOINT_SLICES].map((resource) => ({ ...resource, verbs: FOLLOW })),
    },
  ],
  metrics: [],
  create: (context) => new EndpointsController(context),
};
