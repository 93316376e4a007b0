import type { Notice } from '../../../providers/terms.ts';
import type { Difference } from '../../state/node-labels.ts';
import type { SyncPlan } from './plan.ts';
import { REGION, ZONE } from '../../scheduling/topology.ts';
import { WAIT_REASONS } from './reasons.ts';

// What the node controller tells the tenant. No message names a host: that is the operator's to share.

const shown = (value: string | undefined): string => (value === undefined ? 'none' : `"${value}"`);

export const describeDifference = ({ key, is, wanted }: Difference): string =>
  `${key} is ${shown(is)}, should be ${shown(wanted)}`;

export const describeChange = ({ key, is, wanted }: Difference): string =>
  `${key}: ${is ?? '<none>'} -> ${wanted ?? '<none>'}`;

export const ADDRESSES_PUT_BACK: Notice = {
  reason: 'AddressesContested',
  message:
    "Something, most likely the kubelet, put back an InternalIP that the VMI does not report, so it is left alone. Check the kubelet's --node-ip, or give it --cloud-provider=external.",
};

export const ADDRESSES_CONTESTED: Notice = {
  reason: 'AddressesContested',
  message: 'Something keeps undoing our change to the InternalIPs. Let only one controller set them.',
};

export const labelsContested = (changes: readonly Difference[]): Notice => ({
  reason: 'LabelsContested',
  message: `Something keeps undoing our change to ${changes.map(({ key }) => key).join(', ')}. Let only one controller set it.`,
});

export const withoutHost = (advice: string): Notice => ({
  reason: 'InitializedWithoutHost',
  message: `HostUnreadable: the taint was removed without the host's labels, which will follow. ${advice}`,
});

export const FOREIGN_PROVIDER_ID = {
  reason: 'ForeignProviderID',
  message:
    "The Node would match a VMI, but its providerID is not kubevirt://, so its taint is left to whoever set that. If there is no such controller, add the providerID's prefix to nodes.otherProviderIDs in the cloud config.",
} satisfies Notice;

function driftAdvice(drift: readonly Difference[]): string {
  const unset = drift
    .filter(({ wanted }) => wanted === undefined)
    .map(({ key }) => key)
    .join(', ');
  return [
    drift.some(({ wanted }) => wanted !== undefined) && 'Delete a label, and its beta twin, to have it set afresh.',
    unset && `The infra cluster has no value for ${unset}: have it set there, or delete the label and do without.`,
  ]
    .filter(Boolean)
    .join(' ');
}

/** Warnings about what a plan leaves as it is. */
export function standingNotices({ drift, unknown, unreportedIPs, refusedIPs }: SyncPlan): Notice[] {
  const notices: Notice[] = [];
  if (drift.length > 0) {
    const message = `${drift.map(describeDifference).join('; ')}. ${driftAdvice(drift)}`;
    notices.push({ reason: 'TopologyDrift', message });
  }
  if (unreportedIPs.length > 0) {
    const message = `The kubelet's --node-ip ${unreportedIPs.join(', ')} is kept, but the VMI does not report it.`;
    notices.push({ reason: 'NodeIPNotReported', message });
  }
  if (refusedIPs.length > 0) {
    const message = `The guest reports ${refusedIPs.join(', ')}, which is not its own, and so is not used.`;
    notices.push({ reason: 'AddressRefused', message });
  }
  if (unknown === 'ForeignVMI' || unknown === 'VMIAmbiguous')
    notices.push({ reason: unknown, message: WAIT_REASONS[unknown] });
  return notices;
}

/** Nothing for a Node that had no topology to change, unless `hadTopology` says that it lost it earlier. */
export function topologyChange(changes: readonly Difference[], hadTopology: boolean): Notice | undefined {
  const moves = Object.entries({ zone: ZONE[0], region: REGION[0] }).flatMap(([word, label]) =>
    changes.filter(({ key }) => key === label).map(({ is, wanted }) => ({ word, is, wanted })),
  );
  if (!moves.some(({ is }) => hadTopology || is !== undefined)) return undefined;
  const text = moves.map(({ word, is, wanted }) => `${word} from ${shown(is)} to ${shown(wanted)}`).join(', ');
  return {
    reason: 'TopologyChanged',
    message: `Changed ${text}. Pods and volumes that require the old value do not follow.`,
  };
}
