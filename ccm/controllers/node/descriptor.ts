import { EDIT } from '../../../informers/api/access.ts';
import { EVENT_PERMISSION } from '../../runtime/events.ts';
import type { ControllerDescriptor } from '../descriptor.ts';
import { NodeController } from './controller.ts';
import { nodeHealth } from './health.ts';
import { NODE_METRICS } from './metrics.ts';
import { NODES, tenantNodes } from '../../state/nodes.ts';
import { COPIES_FROM_HOSTS, neverCrosses } from '../../state/node-policy.ts';

export const NODE_CONTROLLER: ControllerDescriptor = {
  name: 'node',
  aliases: ['cloud-node-controller', 'cloud-node'],
  on: { instancesV2: { enabled: true } },
  // A standby clears a taint that the leader is late with.
  needsLease: false,
  workers: 'nodes',
  needs: [
    {
      sharedCaches: [tenantNodes],
      cloud: { instances: true },
      permissions: [{ ...NODES, verbs: EDIT }, { ...NODES, subresource: 'status', verbs: ['patch'] }, EVENT_PERMISSION],
    },
    { when: COPIES_FROM_HOSTS, cloud: { hosts: true } },
  ],
  metrics: Object.values(NODE_METRICS),
  configWarnings({ config: { host } }) {
    const blocked = [...host.labels, ...host.taints].filter((key) => neverCrosses(key)).join(', ');
    return blocked ? [`host.labels or host.taints lists keys that are never copied: ${blocked}`] : [];
  },
  health: nodeHealth,
  create: (context) => new NodeController(context),
};
