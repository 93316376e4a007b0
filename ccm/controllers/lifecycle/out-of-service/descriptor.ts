import { EDIT } from '../../../../informers/api/access.ts';
import { EVENT_PERMISSION } from '../../../runtime/events.ts';
import type { ControllerDescriptor } from '../../descriptor.ts';
import { NODES, tenantNodes } from '../../../state/nodes.ts';
import { LIFECYCLE_CONTROLLER } from '../descriptor.ts';
import { OUT_OF_SERVICE_METRICS, OutOfServiceController } from './controller.ts';

/** Part of cloud-node-lifecycle-controller. While the setting is off it still runs, to lift our taints. */
export const OUT_OF_SERVICE_CONTROLLER: ControllerDescriptor = {
  name: 'out-of-service',
  aliases: LIFECYCLE_CONTROLLER.aliases,
  on: { instancesV2: { enabled: true } },
  needsLease: true,
  workers: 'nodes',
  needs: [
    {
      sharedCaches: [tenantNodes],
      cloud: { instances: true, machines: true },
      permissions: [{ ...NODES, verbs: EDIT }, EVENT_PERMISSION],
    },
    { when: { lifecycle: { outOfServiceAfter: true } }, cloud: { downtimes: true } },
  ],
  metrics: Object.values(OUT_OF_SERVICE_METRICS),
  configWarnings: ({ config, clusterName }) =>
    config.lifecycle.outOfServiceAfter > 0 && !clusterName
      ? ['lifecycle.outOfServiceAfter does nothing without --cluster-name']
      : [],
  create: (context) => new OutOfServiceController(context),
};
