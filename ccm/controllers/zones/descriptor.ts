import { FOLLOW } from '../../../informers/api/access.ts';
import { EVENT_PERMISSION } from '../../runtime/events.ts';
import type { ControllerDescriptor } from '../descriptor.ts';
import { PODS } from '../maintenance/pods.ts';
import { NODE_CONTROLLER } from '../node/descriptor.ts';
import { NODES, tenantNodes } from '../../state/nodes.ts';
import { ZONE_METRICS, ZoneController } from './controller.ts';
import { BUDGETS, NAMESPACES, VOLUMES } from './reads.ts';
import { tenantStranding } from '../../state/stranding.ts';

export const ZONE_CONTROLLER: ControllerDescriptor = {
  name: 'zones',
  aliases: ['zone-controller'],
  isOn: ({ instancesV2 }) => instancesV2.enabled,
  needsLease: true,
  workers: 'nodes',
  needs: (config) => ({
    sharedCaches: [tenantNodes, tenantStranding],
    // To foresee a Node's labels it needs what the node controller needs to set them.
    cloud: NODE_CONTROLLER.needs(config).cloud,
    permissions: [
      { ...NODES, verbs: FOLLOW },
      { ...PODS, verbs: FOLLOW, optional: 'stranded Pods and lost spread are not reported' },
      { ...VOLUMES, verbs: FOLLOW, optional: 'stranded volumes are not reported' },
      { ...NAMESPACES, verbs: ['list'], optional: 'anti-affinities that select namespaces by label are misjudged' },
      { ...BUDGETS, verbs: ['list'], optional: '`impact` cannot tell which drains a disruption budget would block' },
      EVENT_PERMISSION,
    ],
  }),
  metrics: Object.values(ZONE_METRICS),
  create: (context) => new ZoneController(context),
};
