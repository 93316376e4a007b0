import { EDIT } from '../../../informers/api/access.ts';
import { EVENT_PERMISSION } from '../../runtime/events.ts';
import type { ControllerDescriptor } from '../descriptor.ts';
import { NODES, tenantNodes } from '../../state/nodes.ts';
import { LIFECYCLE_METRICS, LifecycleController } from './controller.ts';

export const LIFECYCLE_CONTROLLER: ControllerDescriptor = {
  name: 'lifecycle',
  aliases: ['cloud-node-lifecycle-controller', 'cloud-node-lifecycle'],
  on: { instancesV2: { enabled: true } },
  needsLease: true,
  workers: 'nodes',
  needs: [
    {
      sharedCaches: [tenantNodes],
      cloud: { instances: true, machines: true },
      permissions: [{ ...NODES, verbs: [...EDIT, 'delete'] }, EVENT_PERMISSION],
    },
  ],
  metrics: Object.values(LIFECYCLE_METRICS),
  create: (context) => new LifecycleController(context),
};
