import type { Instance } from '../../../providers/instances.ts';
import type { TenantNode } from '../../state/tenant-node.ts';

/** Which instance was under a Node, and which boot of its guest. */
export interface Boot {
  instance: string;
  bootID?: string;
}

export const bootOf = ({ bootID }: TenantNode, { uid }: Instance): Boot => ({ instance: uid, bootID });

/**
 * Whether this instance's guest is the one that the Node shows. A Node reads Ready for most of a minute after its guest
 * has stopped, and a new instance is placed long before its guest is up. `before`: the last boot known to be so.
 */
export function guestIsBack(node: TenantNode, instance: Instance, before?: Boot): boolean {
  if (instance.power !== 'running' || instance.deleting) return false;
  if (before && (before.instance === instance.uid || before.bootID !== node.bootID)) return true;
  return node.heartbeatAt === undefined ? !before : node.heartbeatAt >= instance.createdAt;
}
