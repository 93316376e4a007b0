import { FOLLOW } from '../../../informers/api/access.ts';
import { NODES } from '../../state/nodes.ts';
import { tenantStranding } from '../../state/stranding.ts';
import { tenantTies } from '../../state/ties.ts';
import { WORKLOAD_PERMISSIONS } from '../../state/workload-caches.ts';
import type { ControllerDescriptor, Need } from '../descriptor.ts';
import { ZONE_CONTROLLER } from '../zones/descriptor.ts';
import { PlacementController } from './controller.ts';
import { UNPLACED } from './unplaced.ts';

/** What it takes to know which Nodes are tied, and to act on that. */
export const TO_STEER: Need = {
  sharedCaches: [tenantTies],
  cloud: { instances: true, machines: true, hosts: true, steers: true },
  permissions: [{ ...NODES, verbs: FOLLOW }, ...WORKLOAD_PERMISSIONS],
};

/** Part of zone-controller. The webhook for launcher Pods is on when this is. */
export const PLACEMENT_CONTROLLER: ControllerDescriptor = {
  name: 'placement',
  aliases: ZONE_CONTROLLER.aliases,
  on: { instancesV2: { enabled: true }, admission: true },
  // A target that finds no room is given up while the tenant has no leader too.
  needsLease: false,
  workers: 'nodes',
  needs: [TO_STEER, { sharedCaches: [tenantStranding] }],
  metrics: [UNPLACED],
  configWarnings: ({ admission, clusterName }) =>
    admission && !clusterName ? ['the webhooks do nothing without --cluster-name'] : [],
  create: (context) => new PlacementController(context),
};
