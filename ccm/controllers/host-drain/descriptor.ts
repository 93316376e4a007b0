import { FOLLOW } from '../../../informers/api/access.ts';
import { PODS } from '../../../providers/service-api.ts';
import { groupBy } from '../../scheduling/groups.ts';
import { tenantNodes } from '../../state/nodes.ts';
import { gauge } from '../../telemetry/meter.ts';
import type { ControllerDescriptor } from '../descriptor.ts';
import { MAINTENANCE_CONTROLLER } from '../maintenance/descriptor.ts';
import { TO_STEER } from '../placement/descriptor.ts';
import { HostDrainController } from './controller.ts';
import { holdHealth } from './health.ts';
import { PROTECTS } from './hold.ts';
import { tenantHolds } from './holds.ts';

const HELD = gauge('kubevirt_ccm_held_evictions', 'VMs whose eviction is held.', 'reason');

/** Part of host-maintenance-controller, which drains the Nodes. While it protects nothing it still runs, to undo. */
export const HOST_DRAIN_CONTROLLER: ControllerDescriptor = {
  name: 'host-drain',
  aliases: MAINTENANCE_CONTROLLER.aliases,
  on: { instancesV2: { enabled: true } },
  needsLease: false,
  workers: 'nodes',
  needs: [
    { sharedCaches: [tenantNodes, tenantHolds], cloud: { instances: true } },
    { when: PROTECTS, ...TO_STEER },
    {
      when: PROTECTS,
      permissions: [
        { ...PODS, verbs: FOLLOW },
        { ...PODS, subresource: 'eviction', verbs: ['create'] },
      ],
    },
  ],
  metrics: [HELD],
  measure(built, set) {
    const waiting = built(tenantHolds)?.waiting ?? [];
    for (const [reason, { length }] of groupBy(waiting, ({ hold }) => hold.reason)) set(HELD, length, { reason });
  },
  health: holdHealth,
  create: (context) => new HostDrainController(context),
};
