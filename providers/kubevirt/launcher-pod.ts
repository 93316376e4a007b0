import { identify, type Indexes, type RawObject, type Stored } from '../../informers/cache/store.ts';
import { usableAddresses } from '../address.ts';
import { hostRulesIn } from '../machines.ts';
import { fields, list, someText, texts, type Fields } from '../untrusted.ts';

export const PODS = { group: '', version: 'v1', plural: 'pods' };
export const LAUNCHER_LABELS = { 'kubevirt.io': 'virt-launcher' };
export const VMI_UID_LABEL = 'kubevirt.io/created-by';
const MIGRATION_UID_LABEL = 'kubevirt.io/migrationJobUID';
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
  hostRules?: string;
}

export type LauncherIndex = 'vmiUID';
export const LAUNCHER_INDEXES: Indexes<LauncherPod, LauncherIndex> = { vmiUID: ({ vmiUID }) => [vmiUID] };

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

export function trimLauncherPod(raw: RawObject & { spec?: unknown; status?: unknown }): LauncherPod {
  const { labels, annotations, ownerReferences, deletionTimestamp } = raw.metadata ?? {};
  const owner = ownerReferences?.find(({ kind }) => kind === 'VirtualMachineInstance');
  const { phase, podIP, podIPs, hostIP, hostIPs } = fields(raw.status);
  const networks = attachments(annotations?.[NETWORK_STATUS]);
  // With a user-defined network, the address in the status is not the guest's.
  const primary = texts(networks.find((network) => network.default === true)?.ips);
  const migrationUID = labels?.[MIGRATION_UID_LABEL];
  const hostRules = hostRulesIn(raw.spec);
  return {
    ...identify(raw),
    // A VMI that is deleted with `--cascade=orphan` leaves a Pod with no owner.
    vmiName: owner?.name ?? annotations?.['kubevirt.io/domain'] ?? '',
    vmiUID: owner?.uid ?? labels?.[VMI_UID_LABEL] ?? '',
    host: someText(fields(raw.spec).nodeName),
    phase: someText(phase) ?? 'Pending',
    deleting: Boolean(deletionTimestamp),
    addresses: usableAddresses([...primary, ...ipsIn(podIP, podIPs), ...networks.flatMap(({ ips }) => texts(ips))]),
    hostAddresses: usableAddresses(ipsIn(hostIP, hostIPs)),
    ...(hostRules && { hostRules }),
    ...(migrationUID && { migrationUID }),
  };
}
