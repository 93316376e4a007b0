import { identify, type Indexes, type RawObject, type Stored } from '../../informers/cache/store.ts';
import { usableAddresses } from '../address.ts';
import { OWN_PREFIX, REQUIRED } from '../names.ts';
import { requestsIn, totalOf, type Resources } from '../resources.ts';
import { fields, list, someText, texts, type Fields } from '../untrusted.ts';

export const LAUNCHER_LABELS = { 'kubevirt.io': 'virt-launcher' };
const VMI_UID_LABEL = 'kubevirt.io/created-by';
export const MIGRATION_UID_LABEL = 'kubevirt.io/migrationJobUID';
export const DOMAIN = 'kubevirt.io/domain';
/** On a Pod that our webhook has seen: how it placed it. */
export const PLACED = `${OWN_PREFIX}placed`;
/** True of every host. In a term of a Pod's node affinity, what follows it is ours. */
export const PLACED_MARK = { key: PLACED, operator: 'DoesNotExist' };
const NETWORK_STATUS = 'k8s.v1.cni.cncf.io/network-status';

/** The Pod in which a VMI's guest runs. A VMI has two while it migrates, and keeps those that have ended. */
export interface LauncherPod extends Stored {
  vmiName: string;
  vmiUID: string;
  /** Absent until it is scheduled. */
  host?: string;
  phase: string;
  deleting: boolean;
  /** By its status and its `network-status` annotation, those of its default network first. */
  addresses: readonly string[];
  hostAddresses: readonly string[];
  /** The migration that it was made the target of. It stays when that is over. */
  migrationUID?: string;
  /** Without what our webhook has added. */
  hostRules?: string;
  createdAt: number;
  placed?: string;
  requests: Resources;
}

export type LauncherIndex = 'vmiUID' | 'host';
export const LAUNCHER_INDEXES: Indexes<LauncherPod, LauncherIndex> = {
  vmiUID: ({ vmiUID }) => [vmiUID],
  host: ({ host }) => (host === undefined ? [] : [host]),
};

/** Only its kubelet, or an operator's out-of-service taint, ends a Pod. One that is being deleted still runs. */
export const hasEnded = ({ phase }: LauncherPod): boolean => phase === 'Succeeded' || phase === 'Failed';

function attachments(networkStatus = '[]'): Fields[] {
  try {
    return list(JSON.parse(networkStatus)).map(fields);
  } catch {
    return [];
  }
}

const ipsIn = (one: unknown, all: unknown): string[] => texts([one, ...list(all).map((each) => fields(each).ip)]);

function withoutOurTerms(spec: Fields): Fields {
  const terms = list(fields(fields(fields(spec.affinity).nodeAffinity)[REQUIRED]).nodeSelectorTerms).map(fields);
  const own = terms.map((term) => {
    const expressions = list(term.matchExpressions);
    const mark = expressions.findIndex((each) => fields(each).key === PLACED);
    return { ...term, matchExpressions: mark < 0 ? expressions : expressions.slice(0, mark + 1) };
  });
  return terms.length > 0 ? { ...spec, affinity: { nodeAffinity: { [REQUIRED]: { nodeSelectorTerms: own } } } } : spec;
}

export function trimLauncherPod(raw: RawObject & { spec?: unknown; status?: unknown }): LauncherPod {
  const { labels, annotations, ownerReferences, deletionTimestamp } = raw.metadata ?? {};
  const owner = ownerReferences?.find(({ kind }) => kind === 'VirtualMachineInstance');
  const { phase, podIP, podIPs, hostIP, hostIPs } = fields(raw.status);
  const networks = attachments(annotations?.[NETWORK_STATUS]);
  // With a user-defined network, the address in the status is not the guest's.
  const primary = texts(networks.find((network) => network.default === true)?.ips);
  const migrationUID = labels?.[MIGRATION_UID_LABEL];
  const placed = annotations?.[PLACED];
  const hostRules = hostRulesIn(placed ? withoutOurTerms(fields(raw.spec)) : raw.spec);
  return {
    ...identify(raw),
    // A VMI that is deleted with `--cascade=orphan` leaves a Pod with no owner.
    vmiName: owner?.name ?? annotations?.[DOMAIN] ?? '',
    vmiUID: owner?.uid ?? labels?.[VMI_UID_LABEL] ?? '',
    host: someText(fields(raw.spec).nodeName),
    phase: someText(phase) ?? 'Pending',
    deleting: Boolean(deletionTimestamp),
    addresses: usableAddresses([...primary, ...ipsIn(podIP, podIPs), ...networks.flatMap(({ ips }) => texts(ips))]),
    hostAddresses: usableAddresses(ipsIn(hostIP, hostIPs)),
    createdAt: Date.parse(String(raw.metadata?.creationTimestamp)),
    requests: totalOf(requestsIn(fields(raw.spec))),
    ...(placed && { placed }),
    ...(hostRules && { hostRules }),
    ...(migrationUID && { migrationUID }),
  };
}

/** The selector, required node affinity and tolerations of a Pod or a VMI. As JSON they are small, and easy to compare. */
export function hostRulesIn(spec: unknown): string | undefined {
  const { nodeSelector, affinity, tolerations } = fields(spec);
  const required = fields(fields(affinity).nodeAffinity)[REQUIRED];
  if (!nodeSelector && !required && !tolerations) return undefined;
  return JSON.stringify({
    nodeSelector,
    affinity: required && { nodeAffinity: { [REQUIRED]: required } },
    tolerations,
  });
}
