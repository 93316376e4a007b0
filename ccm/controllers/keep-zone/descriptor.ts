import { FOLLOW } from '../../../informers/api/access.ts';
import { EVENT_PERMISSION } from '../../runtime/events.ts';
import { NODES, tenantNodes } from '../../state/nodes.ts';
import { tenantStranding } from '../../state/stranding.ts';
import type { ControllerDescriptor } from '../descriptor.ts';
import { ZONE_CONTROLLER } from '../zones/descriptor.ts';
import { CONTESTED_VMS, KeepZoneController } from './controller.ts';

/** Part of zone-controller. With `never` it still runs, to undo, and asks for nothing of its own. */
export const KEEP_ZONE_CONTROLLER: ControllerDescriptor = {
  name: 'keep-zone',
  aliases: ZONE_CONTROLLER.aliases,
  isOn: ({ instancesV2 }) => instancesV2.enabled,
  needsLease: true,
  workers: 'nodes',
  needs: ({ topology }) => ({
    sharedCaches: [tenantNodes, tenantStranding],
    cloud: {
      instances: true,
      ...(topology.keepZone === 'prefer' && { machines: true, keepsZones: true, hosts: true }),
    },
    permissions: [{ ...NODES, verbs: FOLLOW }, EVENT_PERMISSION],
  }),
  metrics: [CONTESTED_VMS],
  configWarnings: ({ config, clusterName }) =>
    config.topology.keepZone === 'prefer' && !clusterName
      ? ['topology.keepZone does nothing without --cluster-name']
      : [],
  create: (context) => new KeepZoneController(context),
};
