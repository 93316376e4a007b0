import type { Api } from './api.ts';
import { ZONE } from './hosts.ts';

/** A volume that fits one zone, bound to the claim of its own name in `default` as kube-controller-manager would bind it. */
export async function addZonalVolume(tenant: Api, name: string, zone: string): Promise<void> {
  const nodeSelectorTerms = [{ matchExpressions: [{ key: ZONE, operator: 'In', values: [zone] }] }];
  await tenant.volumes.create({
    metadata: { name },
    spec: {
      accessModes: ['ReadWriteOnce'],
      capacity: { storage: '1Gi' },
      csi: { driver: 'disks.example.com', volumeHandle: name },
      claimRef: { namespace: 'default', name, uid: `uid-of-${name}` },
      nodeAffinity: { required: { nodeSelectorTerms } },
    },
  });
  await tenant.volumes.patchStatus(name, { phase: 'Bound' });
}
