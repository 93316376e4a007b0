import type { Indexes, Reader } from '../../../informers/cache/store.ts';
import type { MissReason, NodeIdentity } from '../../instances.ts';
import type { KubeVirtSettings } from '../settings.ts';
import { SCHEME, type Vmi } from './vmi.ts';

export const INSTANCE_ID_LABEL = 'node.kubernetes.io/instance-id';

export type VmiIndex = 'hostname' | 'uuid' | 'host' | 'worker';
export type MatchSettings = Pick<KubeVirtSettings, 'clusterName' | 'otherProviderIDs'>;

export const VMI_INDEXES: Indexes<Vmi, VmiIndex> = {
  hostname: (vmi) => (vmi.hostname ? [vmi.hostname] : []),
  uuid: (vmi) => (vmi.uuid ? [vmi.uuid] : []),
  host: (vmi) => (vmi.host ? [vmi.host] : []),
  worker: (vmi) => (vmi.worker && vmi.cluster ? [vmi.cluster] : []),
};

/** The name in a providerID of our scheme. */
export const nameIn = (providerID: string | undefined): string | undefined =>
  providerID?.startsWith(SCHEME) ? providerID.slice(SCHEME.length) : undefined;

export const serves = (providerID: string, { otherProviderIDs = [] }: MatchSettings): boolean =>
  providerID.startsWith(SCHEME) || otherProviderIDs.some((prefix) => providerID.startsWith(prefix));

/** The VMI name that a Node states outright. No other route is tried then: a guess could contradict it. */
const statedName = ({ providerID, labels }: NodeIdentity): string | undefined =>
  nameIn(providerID) ?? (labels[INSTANCE_ID_LABEL] || undefined);

function namesOf({ name }: NodeIdentity): string[] {
  const dot = name.indexOf('.');
  return dot < 0 ? [name] : [name, name.slice(0, dot)];
}

export function aliasesOf(node: NodeIdentity): string[] {
  const stated = statedName(node);
  if (stated !== undefined) return [stated];
  return node.systemUUID ? [...namesOf(node), node.systemUUID] : namesOf(node);
}

export const aliasesOfVmi = ({ name, hostname, uuid }: Vmi): string[] =>
  [name, hostname, uuid].filter((alias) => alias !== undefined);

export function isForeign({ cluster }: { cluster?: string }, clusterName: string | undefined): boolean {
  return clusterName !== undefined && cluster !== undefined && cluster !== clusterName;
}

/** More than not foreign: it takes both the flag and the label. */
export function isLabelled(machine: { cluster?: string } | undefined, clusterName: string | undefined): boolean {
  return clusterName !== undefined && machine?.cluster === clusterName;
}

/** The VMIs that each route leads to, the surest route first. */
function* routes(node: NodeIdentity, vmis: Reader<Vmi, VmiIndex>): Generator<Vmi[]> {
  const stated = statedName(node);
  for (const name of stated === undefined ? namesOf(node) : [stated]) {
    const named = vmis.get(name);
    if (named) yield [named];
    if (stated === undefined) yield vmis.by('hostname', name);
  }
  if (stated === undefined && node.systemUUID) yield vmis.by('uuid', node.systemUUID);
}

/** The VMI behind a Node, by the first route that finds one of this cluster's. */
export function matchVmi(node: NodeIdentity, vmis: Reader<Vmi, VmiIndex>, settings: MatchSettings): Vmi | MissReason {
  let reason: MissReason = 'VMINotFound';
  if (node.providerID && !serves(node.providerID, settings)) return reason;
  // The first route, which nearly every Node takes, without the cost of the walk.
  const namesake = vmis.get(statedName(node) ?? node.name);
  if (namesake && !isForeign(namesake, settings.clusterName)) return namesake;
  for (const candidates of routes(node, vmis)) {
    const [first, second] = candidates.filter((vmi) => !isForeign(vmi, settings.clusterName));
    if (first) return second ? 'VMIAmbiguous' : first;
    if (candidates.length > 0) reason = 'ForeignVMI';
  }
  return reason;
}
