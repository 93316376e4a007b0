import type { ClusterVms } from '../../../providers/kubevirt/cluster-vms.ts';
import type { LauncherPod } from '../../../providers/kubevirt/launcher-pod.ts';
import { gauge } from '../../telemetry/meter.ts';

export const UNPLACED = gauge(
  'kubevirt_ccm_unplaced_launcher_pods',
  'Launcher Pods of the last hour that were admitted without the webhook.',
);

const RECENT = 3_600_000;

/** Those from before the webhook was first seen to work do not count. */
export function unplacedPods(vms: ClusterVms, now: number): LauncherPod[] {
  const pods = vms.vmis.values().flatMap(({ uid }) => vms.launchers.by('vmiUID', uid));
  const first = Math.min(now - process.uptime() * 1000, ...pods.flatMap((pod) => (pod.placed ? pod.createdAt : [])));
  return pods.filter(({ placed, createdAt }) => !placed && createdAt > Math.max(first, now - RECENT));
}
