import type { Indexes, Reader } from '../../../informers/cache/store.ts';
import type { MissReason, NodeIdentity } from '../../instances.ts';
import { SCHEME, type Vmi } from './vmi.ts';

export const INSTANCE_ID_LABEL = 'node.kubernetes.io/instance-id';

export type VmiIndex = 'hostname' | 'host' | 'worker';

export const VMI_INDEXES: Indexes<Vmi, VmiIndex> = {
  hostname: (vmi) => (vmi.hostname ? [vmi.hostname] : []),
  host: (vmi) => (vmi.host ? [vmi.host] : []),
  worker: (vmi) => (vmi.worker && vmi.cluster ? [vmi.cluster] : []),
};

/** The VMI name that a Node states outright. No other route is tried then: a guess could contradict it. */
function statedName({ providerID, labels }: NodeIdentity): string | undefined {
  if (providerID) return providerID.startsWith(SCHEME) ? providerID.slice(SCHEME.length) : '';
  return labels[INSTANCE_ID_LABEL] || undefined;
}

export function aliasesOf(node: NodeIdentity): string[] {
  const stated = statedName(node);
  if (stated !== undefined) return [stated];
  const dot = node.name.indexOf('.');
  return dot < 0 ? [node.name] : [node.name, node.name.slice(0, dot)];
}

export function isForeign({ cluster }: { cluster?: string }, clusterName: string | undefined): boolean {
  return clusterName !== undefined && cluster !== undefined && cluster !== clusterName;
}

/** The VMI behind a Node, by the first route that finds one of this cluster's. */
export function matchVmi(
  node: NodeIdentity,
  vmis: Reader<Vmi, VmiIndex>,
  clusterName: string | undefined,
): Vmi | MissReason {
  const guessing = statedName(node) === undefined;
  let reason: MissReason = 'VMINotFound';
  for (const alias of aliasesOf(node)) {
    const named = vmis.get(alias);
    for (const candidates of [named ? [named] : [], guessing ? vmis.by('hostname', alias) : []]) {
      const [first, second] = candidates.filter((vmi) => !isForeign(vmi, clusterName));
      if (first) return second ? 'VMIAmbiguous' : first;
      if (candidates.length > 0) reason = 'ForeignVMI';
    }
  }
  return reason;
}
