import type { V1Pod } from '@kubernetes/client-node';
import { hasCode, messageOf } from '../../../informers/api/errors.ts';
import { pathOf } from '../../../informers/api/resource.ts';
import { LAUNCHER_LABELS, PLACED } from '../../../providers/kubevirt/launcher-pod.ts';
import { CLUSTER_LABEL } from '../../../providers/names.ts';
import { PODS } from '../../../providers/service-api.ts';
import { PLACEMENT_CONTROLLER } from '../../controllers/placement/descriptor.ts';
import type { Tenant } from '../../tenant/tenant.ts';
import { fail, ok, skip, warn, type Finding } from './finding.ts';

const FIX =
  "Check that the Pods are Ready and serve this cluster, and that the API server can reach their Service. The API server's log has the cause.";

/** It meets every Pod Security level, and a quota that asks for limits. */
const launcherOf = (clusterName: string): V1Pod => ({
  metadata: { generateName: 'virt-launcher-doctor-', labels: { ...LAUNCHER_LABELS, [CLUSTER_LABEL]: clusterName } },
  spec: {
    securityContext: { runAsNonRoot: true, seccompProfile: { type: 'RuntimeDefault' } },
    containers: [
      {
        name: 'compute',
        image: 'never-pulled',
        resources: { limits: { cpu: '100m', memory: '128Mi' } },
        securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: ['ALL'] } },
      },
    ],
  },
});

/** A dry run of a launcher Pod takes the whole path: configuration, Service, network policy, certificate and token. */
export async function checkAdmission(tenant: Tenant, required: boolean, signal: AbortSignal): Promise<Finding[]> {
  const { clusterName } = tenant.settings;
  if (!clusterName || !tenant.controllers.includes(PLACEMENT_CONTROLLER)) return [];
  const path = `${pathOf({ ...PODS, namespace: tenant.namespace })}?dryRun=All`;
  let pod: V1Pod;
  try {
    pod = await tenant.infra.api.request<V1Pod>({ method: 'POST', path, body: launcherOf(clusterName), signal });
  } catch (error) {
    if (!hasCode(error, 403) && !hasCode(error, 400) && !hasCode(error, 422)) throw error;
    return [skip('admission', `the dry run of a Pod was refused: ${messageOf(error)}`)];
  }
  if (pod.metadata?.annotations?.[PLACED] !== undefined)
    return [ok('admission', 'the webhook placed a dry-run launcher Pod')];
  return [
    (required ? fail : warn)(
      'admission',
      'a dry-run launcher Pod got past the webhook: VMs are not placed, and drains are unprotected or refused',
      FIX,
    ),
  ];
}
