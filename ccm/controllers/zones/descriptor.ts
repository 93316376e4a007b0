import { FOLLOW } from '../../../informers/api/access.ts';
import { EVENT_PERMISSION } from '../../runtime/events.ts';
import { COPIES_FROM_HOSTS } from '../../state/node-policy.ts';
import { NODES, tenantNodes } from '../../state/nodes.ts';
import { tenantStranding } from '../../state/stranding.ts';
import { tenantWorkloads, WORKLOAD_PERMISSIONS } from '../../state/workload-caches.ts';
import { sparseGauge } from '../../telemetry/meter.ts';
import type { ControllerDescriptor } from '../descriptor.ts';
import { ZoneController } from './controller.ts';
import { strandingHealth } from './health.ts';

const STRANDED_PODS = sparseGauge(
  'kubevirt_ccm_stranded_pods',
  'Pods whose nodeSelector or node affinity no longer fits their Node.',
);
const STRANDED_VOLUMES = sparseGauge(
  'kubevirt_ccm_stranded_volumes',
  'Volumes that no longer fit the Node that uses them, or any Node.',
);
const UNKNOWN = sparseGauge(
  'kubevirt_ccm_stranded_unknown',
  'Pods and volumes that cannot be judged, and their caches that are not up to date.',
);

export const ZONE_CONTROLLER: ControllerDescriptor = {
  name: 'zones',
  aliases: ['zone-controller'],
  on: { instancesV2: { enabled: true } },
  needsLease: true,
  workers: 'nodes',
  needs: [
    {
      sharedCaches: [tenantNodes, tenantStranding],
      cloud: { instances: true },
      permissions: [{ ...NODES, verbs: FOLLOW }, ...WORKLOAD_PERMISSIONS, EVENT_PERMISSION],
    },
    // To foresee a Node's labels.
    { when: COPIES_FROM_HOSTS, cloud: { hosts: true } },
  ],
  metrics: [STRANDED_PODS, STRANDED_VOLUMES, UNKNOWN],
  measure(built, set) {
    const [state, stranding] = [built(tenantWorkloads), built(tenantStranding)];
    if (!state || !stranding) return;
    const { pods, volumes } = stranding.survey();
    set(UNKNOWN, stranding.unknowns);
    if (!stranding.surveyed) return;
    if (state.has('pods')) set(STRANDED_PODS, pods.length);
    if (state.has('volumes')) set(STRANDED_VOLUMES, volumes.length);
  },
  health: strandingHealth,
  create: (context) => new ZoneController(context),
};
