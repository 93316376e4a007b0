import type { V1Taint } from '@kubernetes/client-node';
import { SCHEDULABLE, type Host } from '../../../providers/instances.ts';
import type { StoredHost } from '../../../providers/kubevirt/instances/hosts.ts';
import type { Vmi } from '../../../providers/kubevirt/instances/vmi.ts';
import { fields } from '../../../providers/untrusted.ts';
import { tolerates } from '../../scheduling/layout.ts';
import { allows } from '../../scheduling/node-rule.ts';
import { readRules } from '../../scheduling/pod.ts';
import { Shapes } from '../../scheduling/shapes.ts';
import { AUTOSCALER_DELETION_TAINT } from '../../state/node-policy.ts';

// Which hosts a VM could go to, whatever their room.

/** What tools that empty a host put on it in place of a cordon. */
const DRAIN_TAINTS = [AUTOSCALER_DELETION_TAINT, 'karpenter.sh/disrupted', 'kubevirt.io/drain'];

export const isCordoned = ({ cordoned, taints }: Host): boolean =>
  cordoned || taints.some(({ key }) => DRAIN_TAINTS.includes(key));

export const isOpen = (host: Host): boolean =>
  !isCordoned(host) && host.notReadySince === undefined && host.labels[SCHEDULABLE] !== 'false';

/** The other hosts among these that the VM's own rules allow, once they are open. */
export function candidatesFor({ host, hostRules = '{}' }: Vmi, hosts: readonly StoredHost[]): StoredHost[] {
  const { node, tolerations } = readRules(fields(JSON.parse(hostRules)), '', {}, new Shapes());
  const isLasting = ({ key }: V1Taint): boolean =>
    !key.startsWith('node.kubernetes.io/') && !DRAIN_TAINTS.includes(key);
  return hosts.filter(
    (each) => each.name !== host && allows(node, each) && tolerates(tolerations, each.taints.filter(isLasting)),
  );
}
