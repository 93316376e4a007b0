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
  on: { instancesV2: { enabled: true } },
  needsLease: true,
  workers: 'nodes',
  needs: [
    {
      sharedCaches: [tenantNodes, tenantStranding],
      cloud: { instances: true },
      permissions: [{ ...NODES, verbs: FOLLOW }, EVENT_PERMISSION],
    },
    { when: { topology: { keepZone: ['prefer'] } }, cloud: { machines: true, keepsZones: true, hosts: true } },
    // To find what is left to undo, and to undo it.
    { chartOnly: true, cloud: { machines: true } },
    { chartOnly: 'undoKeepZone', cloud: { keepsZones: true } },
  ],
  metrics: [CONTESTED_VMS],
  configWarnings: ({ config, clusterName }) =>
    config.topology.keepZone === 'prefer' && !clusterName
      ? ['topology.keepZone does nothing without --cluster-name']
      : [],
  create: (context) => new KeepZoneController(context),
};
