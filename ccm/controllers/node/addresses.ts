import type { V1NodeAddress } from '@kubernetes/client-node';
import { canonical, usableAddresses } from '../../../providers/address.ts';
import type { Instance } from '../../../providers/instances.ts';
import { PROVIDED_IP_ANNOTATION, type TenantNode } from './tenant-node.ts';

export interface AddressPlan {
  /** The whole new list; absent if it needs no write. */
  addresses?: V1NodeAddress[];
  /** The kubelet's `--node-ip` addresses that the VMI does not report. */
  unreported: string[];
}

export const isInternal = ({ type }: V1NodeAddress): boolean => type === 'InternalIP';

/** `ours`: we initialised the Node. On any other the kubelet may be the author, and only a dead address is replaced. */
export function planAddresses(node: TenantNode, instance: Instance, ours: boolean): AddressPlan {
  const { addresses: reported, reportedAddresses, hiddenAddresses } = instance;
  const current = node.addresses.filter(isInternal).map(({ address }) => address);
  const provided = usableAddresses(node.annotations[PROVIDED_IP_ANNOTATION]?.split(',') ?? []).filter(
    (address) => !hiddenAddresses.includes(address),
  );
  const unreported = reportedAddresses.length > 0 ? provided.filter((ip) => !reportedAddresses.includes(ip)) : [];

  // A guest agent can go quiet for a while, and then the last known addresses stay.
  const wanted = [...new Set([...provided, ...(reported.length > 0 ? reported : current)])];
  const [first] = current;
  const dead = first === undefined || (reported.length > 0 && !reportedAddresses.includes(canonical(first) ?? ''));
  // What the admin chose is not dead for being unknown to the VMI.
  const needed = ours || (dead && (first === undefined || canonical(first) !== provided[0]));
  if (!needed || wanted.join() === current.join()) return { unreported };
  const others = node.addresses.filter((address) => !isInternal(address));
  return { addresses: [...wanted.map((address) => ({ type: 'InternalIP', address })), ...others], unreported };
}
