import { EDIT, FOLLOW } from '../../../informers/api/access.ts';
import { PODS } from '../../../providers/service-api.ts';
import { EVENT_PERMISSION } from '../../runtime/events.ts';
import { NODES, tenantNodes } from '../../state/nodes.ts';
import { gauge } from '../../telemetry/meter.ts';
import type { ControllerDescriptor } from '../descriptor.ts';
import { MaintenanceController } from './controller.ts';
import { MAINTENANCE_REASONS } from './plan.ts';

const IN_MAINTENANCE = gauge('kubevirt_ccm_maintenance_nodes', 'Nodes in host maintenance.', 'reason');
const BLOCKED = gauge('kubevirt_ccm_drains_blocked', 'Nodes whose drain is blocked by a Pod.');

export const MAINTENANCE_CONTROLLER: ControllerDescriptor = {
  name: 'maintenance',
  aliases: ['host-maintenance-controller'],
  on: { instancesV2: { enabled: true } },
  needsLease: true,
  workers: 'nodes',
  needs: [
    {
      sharedCaches: [tenantNodes],
      cloud: { instances: true },
      permissions: [{ ...NODES, verbs: EDIT }, { ...NODES, subresource: 'status', verbs: ['patch'] }, EVENT_PERMISSION],
    },
    {
      when: { maintenance: { action: ['report', 'taint', 'cordon', 'drain'], triggers: ['cordon'] } },
      cloud: { hosts: true },
    },
    {
      when: { maintenance: { action: ['drain'] } },
      permissions: [
        { ...PODS, verbs: FOLLOW },
        { ...PODS, subresource: 'eviction', verbs: ['create'] },
      ],
    },
    { when: { maintenance: { action: ['drain'], deleteVMIAfterDrain: true } }, cloud: { restarts: true } },
  ],
  metrics: [IN_MAINTENANCE, BLOCKED],
  configWarnings({ config: { maintenance }, clusterName }) {
    if (!maintenance.deleteVMIAfterDrain) return [];
    const lacking = [maintenance.action !== 'drain' && 'action: drain', !clusterName && '--cluster-name'];
    return lacking.flatMap((what) => (what ? `maintenance.deleteVMIAfterDrain does nothing without ${what}` : []));
  },
  measure(built, set) {
    const reasons = built(tenantNodes)
      ?.all()
      .flatMap(({ maintenance }) => maintenance?.reason ?? []);
    if (!reasons) return;
    const count = (reason: string): number => reasons.filter((each) => each === reason).length;
    for (const reason of MAINTENANCE_REASONS) set(IN_MAINTENANCE, count(reason), { reason });
    set(BLOCKED, count('DrainBlocked'));
  },
  create: (context) => new MaintenanceController(context),
};
