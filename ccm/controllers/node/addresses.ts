import type { V1NodeAddress } from '@kubernetes/client-node';
import { chooseAddresses, undisputed, type AddressReport } from '../../../providers/address-choice.ts';
import { canonical, familyOf, usableAddresses } from '../../../providers/address.ts';
import { PROVIDED_IP_ANNOTATION, type TenantNode } from '../../state/tenant-node.ts';

export interface AddressPlan {
  /** The whole new list; absent if it needs no write. */
  addresses?: V1NodeAddress[];
  /** The kubelet's `--node-ip` addresses that the VMI does not report. */
  unreported: string[];
  /** What the guest reports in place of any address of its own. */
  refused: readonly string[];
}

export const isInternal = ({ type }: V1NodeAddress): boolean => type === 'InternalIP';

/** As in Kubernetes' cloud-provider library, a `--node-ip` leaves no room for others; but a hidden one gives way. */
function withNodeIPs(nodeIPs: string[], chosen: string[], { hidden }: AddressReport): string[] {
  if (nodeIPs.every((ip) => hidden.includes(ip))) return chosen;
  return nodeIPs.flatMap((ip) =>
    hidden.includes(ip) ? (chosen.find((each) => familyOf(each) === familyOf(ip)) ?? []) : ip,
  );
}

/** A separate network may overlap the infra cluster's pod network, so only a known address outside that prevails. */
function allowingOverlap(report: AddressReport, current: readonly string[]): AddressReport {
  const { check } = report;
  if (!check?.overlapping.length) return report;
  const settled = current.filter((address) => !check.isPods(address)).map(familyOf);
  const disputed = check.disputed.filter(
    (address) => !check.overlapping.includes(address) || settled.includes(familyOf(address)),
  );
  return { ...report, check: { ...check, disputed } };
}

/**
 * The Node's own addresses are its memory, so that survives a restart. `ours`: we initialised the Node. On any other the
 * kubelet may be the author, and only a dead address is replaced.
 */
export function planAddresses(node: TenantNode, said: AddressReport, ours: boolean): AddressPlan {
  const current = node.addresses.filter(isInternal).map(({ address }) => address);
  const report = allowingOverlap(said, usableAddresses(current));
  const nodeIPs = usableAddresses(node.annotations[PROVIDED_IP_ANNOTATION]?.split(',') ?? []);
  const families = report.byInterface.flat().map(familyOf);
  const { refused = [], disputed = [], isLost } = report.check ?? {};
  const explained = [...report.all, ...report.hidden, ...disputed];
  const unreported = nodeIPs.filter((ip) => families.includes(familyOf(ip)) && !explained.includes(ip));
  // A VIP beside the guest's own address is left out without a word.
  const hasOwn = undisputed(report, current).byInterface.flat().length > 0;
  const findings = { unreported, refused: hasOwn ? [] : [...refused, ...disputed].slice(0, 5) };

  const chosen = chooseAddresses(report, current);
  const wanted = withNodeIPs(nodeIPs, chosen, report);
  const first = canonical(current[0] ?? '') ?? '';
  const needed =
    ours || isLost?.(first) === true || (wanted.length > 0 && ![...wanted, ...chosen, ...report.all].includes(first));
  if (!needed || wanted.join() === current.join()) return findings;
  const others = node.addresses.filter((address) => !isInternal(address));
  return { addresses: [...wanted.map((address) => ({ type: 'InternalIP', address })), ...others], ...findings };
}

/** For a Node whose instance is away: its addresses without those that are now another's, if any is. */
export function withoutTaken(node: TenantNode, isTaken: (address: string) => boolean): V1NodeAddress[] | undefined {
  const left = node.addresses.filter((each) => !isInternal(each) || !isTaken(canonical(each.address) ?? ''));
  return left.length < node.addresses.length ? left : undefined;
}
