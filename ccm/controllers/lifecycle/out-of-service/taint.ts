// Our out-of-service taint, and the records that go with it.
import type { V1Taint } from '@kubernetes/client-node';
import type { Evidence } from '../../../../informers/cache/freshness.ts';
import type { Patch } from '../../../../informers/cache/writer.ts';
import { OWN_PREFIX } from '../../../../providers/names.ts';
import { OUT_OF_SERVICE_TAINT, type TenantNode } from '../../../state/tenant-node.ts';

/** The `timeAdded` of our taint, which tells it from one that someone has set since; a comma; the Node's bootID then. */
export const OUT_OF_SERVICE_RECORD = `${OWN_PREFIX}out-of-service`;
/** The cloud's sealed record for a machine that is down, until the Node is tainted. */
export const LAST_HOST_RECORD = `${OWN_PREFIX}last-host`;
/** Its sealed record of hosts on which an earlier guest of the machine may still run. */
export const LEFT_BEHIND_RECORD = `${OWN_PREFIX}left-behind`;

type Tainted = Pick<TenantNode, 'annotations' | 'taints'>;

export const hasRecord = ({ annotations }: Tainted): boolean =>
  OUT_OF_SERVICE_RECORD in annotations || LAST_HOST_RECORD in annotations;

/** Our taint, if the Node has it, and the boot that had ended when we set it. */
export function ownTaint({ annotations, taints }: Tainted): { taint: V1Taint; bootID?: string } | undefined {
  const [added, ...boot] = annotations[OUT_OF_SERVICE_RECORD]?.split(',') ?? [];
  const taint = taints.find(({ key, timeAdded }) => key === OUT_OF_SERVICE_TAINT && String(timeAdded) === added);
  return taint && { taint, bootID: boot.join(',') || undefined };
}

/** Kubernetes then frees the Node's volumes without asking its kubelet, so the guest must be known to have stopped. */
export function taintPatch(node: TenantNode, _stopped: Evidence, now: number): Patch {
  const timeAdded = new Date(now).toISOString().replace(/\.\d+/, '');
  const taint = { key: OUT_OF_SERVICE_TAINT, value: 'nodeshutdown', effect: 'NoExecute', timeAdded };
  const annotations = { [OUT_OF_SERVICE_RECORD]: `${timeAdded},${node.bootID ?? ''}`, [LAST_HOST_RECORD]: null };
  return { metadata: { annotations }, spec: { taints: [...node.taints, taint] } };
}

/** Takes away our taint and both records. Anyone else's taint stays. */
export function liftPatch(node: Tainted): Patch {
  const own = ownTaint(node);
  return {
    metadata: { annotations: { [OUT_OF_SERVICE_RECORD]: null, [LAST_HOST_RECORD]: null } },
    ...(own && { spec: { taints: node.taints.filter((taint) => taint !== own.taint) } }),
  };
}
