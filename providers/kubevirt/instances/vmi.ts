import { identify, type RawObject, type Stored } from '../../../informers/cache/store.ts';
import { addressIn, canonical, isCIDR, isInCIDR, usableAddresses } from '../../address.ts';
import type { Instance } from '../../instances.ts';
import { CLUSTER_LABEL, ROLE_LABEL, type AddressSettings } from '../settings.ts';

export const VMIS = { group: 'kubevirt.io', version: 'v1', plural: 'virtualmachineinstances' };
export const VMS = { group: 'kubevirt.io', version: 'v1', plural: 'virtualmachines' };
export const SCHEME = 'kubevirt://';

export interface Vmi extends Stored, Instance {
  cluster?: string;
  worker: boolean;
  hostname?: string;
  /** Its chosen interface is on the pod network, where addresses are reused. */
  onPodNetwork: boolean;
  /** KubeVirt says so, as when it is paused or its host is dead. */
  unready: boolean;
  deleting: boolean;
}

export interface Vm extends Stored {
  cluster?: string;
  deleting: boolean;
}

type Fields = Partial<Record<string, unknown>>;

// A custom resource is only as well-formed as its CRD makes it, so a field of the wrong type reads as absent.
const fields = (value: unknown): Fields => (typeof value === 'object' && value !== null ? value : {});
const list = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
const text = (value: unknown): string | undefined => (typeof value === 'string' && value ? value : undefined);

const POWER = new Map<unknown, Instance['power']>([
  [undefined, 'starting'],
  ['', 'starting'],
  ['Pending', 'starting'],
  ['Scheduling', 'starting'],
  ['Scheduled', 'starting'],
  ['Running', 'running'],
  ['Succeeded', 'stopped'],
  ['Failed', 'stopped'],
]);

const DEFAULT_GUEST_ADDRESSES = ['10.0.2.2', 'fd10:0:2::2'];

/** The guest's side of a masquerade binding: the second address of each of its networks. */
function masqueraded(spec: Fields, podNetwork: Fields | undefined): readonly string[] {
  const bindings = list(fields(fields(spec.domain).devices).interfaces).map(fields);
  if (!bindings.some((binding) => binding.masquerade && binding.name === podNetwork?.name)) return [];
  const { vmNetworkCIDR, vmIPv6NetworkCIDR } = fields(podNetwork?.pod);
  return DEFAULT_GUEST_ADDRESSES.map((fallback, index) => {
    const cidr = text(index === 0 ? vmNetworkCIDR : vmIPv6NetworkCIDR);
    return cidr && isCIDR(cidr) ? addressIn(cidr, 2) : fallback;
  });
}

type Addresses = Pick<Vmi, 'addresses' | 'reportedAddresses' | 'hiddenAddresses' | 'onPodNetwork'>;

function addressesOf(spec: Fields, status: Fields, settings: AddressSettings): Addresses {
  const networks = list(spec.networks).map(fields);
  const interfaces = list(status.interfaces).map((raw) => {
    const { name, ipAddress, ipAddresses } = fields(raw);
    const all = [ipAddress, ...list(ipAddresses)].flatMap((address) => text(address) ?? []);
    return { name: text(name), primary: text(ipAddress), addresses: usableAddresses(all) };
  });
  const podNetwork = networks.find((network) => network.pod);
  // Chosen by what is declared, not by what has an address now, so that a silent interface is not swapped for another.
  const usual = [...networks, ...interfaces].some(({ name }) => name === 'default')
    ? 'default'
    : text((podNetwork ?? networks[0] ?? interfaces.find(({ name }) => name))?.name);
  const chosen = settings.interfaces.length > 0 ? settings.interfaces : usual ? [usual] : [];

  // A Pod network may really hand out 10.0.2.2.
  const podIP = canonical(interfaces.find(({ name }) => name && name === podNetwork?.name)?.primary ?? '');
  const hidden = masqueraded(spec, podNetwork).filter((address) => address !== podIP);
  const visible = (from: typeof interfaces): string[] =>
    [...new Set(from.flatMap(({ addresses }) => addresses))].filter((address) => !hidden.includes(address));
  return {
    addresses: visible(chosen.flatMap((name) => interfaces.filter((entry) => entry.name === name))).filter(
      (address) => !settings.excludeCIDRs.some((cidr) => isInCIDR(address, cidr)),
    ),
    reportedAddresses: visible(interfaces),
    hiddenAddresses: hidden,
    onPodNetwork: networks.length === 0 || chosen[0] === podNetwork?.name,
  };
}

export function trimVm(raw: RawObject): Vm {
  const { labels, deletionTimestamp } = raw.metadata ?? {};
  return { ...identify(raw), cluster: text(labels?.[CLUSTER_LABEL]), deleting: Boolean(deletionTimestamp) };
}

export function trimVmi(raw: RawObject & { spec?: unknown; status?: unknown }, settings: AddressSettings): Vmi {
  const common = trimVm(raw);
  const { labels, annotations } = raw.metadata ?? {};
  const [spec, status] = [fields(raw.spec), fields(raw.status)];
  // Not `migrationState`: it names the target while the guest is still on the source, and after a failure too.
  const host = text(status.nodeName);
  const evicted = host !== undefined && status.evacuationNodeName === host;
  const { targetNode, completed, failed } = fields(status.migrationState);
  return {
    ...common,
    ...addressesOf(spec, status, settings),
    providerID: SCHEME + common.name,
    type:
      text(annotations?.['kubevirt.io/instancetype-name']) ??
      text(annotations?.['kubevirt.io/cluster-instancetype-name']),
    power: POWER.get(status.phase) ?? 'unknown',
    host,
    targetHost: completed || failed || targetNode === host ? undefined : text(targetNode),
    eviction: evicted ? (spec.evictionStrategy === 'External' ? 'stops' : 'migrates') : undefined,
    worker: labels?.[ROLE_LABEL] === 'worker',
    hostname: text(spec.hostname),
    unready: list(status.conditions)
      .map(fields)
      .some((each) => each.type === 'Ready' && each.status === 'False'),
  };
}

/** Whether KubeVirt would start the VM again by itself. */
export function alwaysRuns(raw: { spec?: unknown }): boolean {
  const { runStrategy, running } = fields(raw.spec);
  return runStrategy ? runStrategy === 'Always' : running === true;
}
