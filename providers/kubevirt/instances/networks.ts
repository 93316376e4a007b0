import { isExcluded, type AddressReport } from '../../address-choice.ts';
import { addressIn, isCIDR, usableAddresses } from '../../address.ts';
import { fields, list, someText, type Fields } from '../../untrusted.ts';
import type { AddressSettings } from '../settings.ts';

// Which of the addresses in a VMI's status belong to which of its networks, and which of them can be believed.

export const POD_NETWORK = '';

export interface Network {
  name: string;
  /** The same for every VMI that is on it: `POD_NETWORK`, or its attachment's namespace and name. */
  id: string;
  pod: boolean;
  addresses: readonly string[];
  guesses: readonly string[];
}

/** The same for every tenant, whatever its settings. */
export interface Networks extends Pick<AddressReport, 'all' | 'hidden'> {
  /** The one that counts by default comes first. */
  each: readonly Network[];
}

interface Entry {
  name?: string;
  device?: string;
  mac?: string;
  addresses: string[];
}

const NONE: readonly string[] = [];
const DEFAULT_GUEST_ADDRESSES = ['10.0.2.2', 'fd10:0:2::2'];
/** Not the devices of the tenant's network plugin, which the agent reports as well. */
const NETWORK_CARD = /^(eth|en[opsx]|em|bond|team)[\da-f][\w.]*$/;

/** The guest's side of a masquerade binding: the second address of each of its networks. */
function masqueraded(spec: Fields, podNetwork: Fields | undefined): readonly string[] {
  const bindings = list(fields(fields(spec.domain).devices).interfaces).map(fields);
  if (!bindings.some((binding) => binding.masquerade && binding.name === podNetwork?.name)) return NONE;
  const { vmNetworkCIDR, vmIPv6NetworkCIDR } = fields(podNetwork?.pod);
  return DEFAULT_GUEST_ADDRESSES.map((fallback, index) => {
    const cidr = someText(index === 0 ? vmNetworkCIDR : vmIPv6NetworkCIDR);
    return cidr && isCIDR(cidr) ? addressIn(cidr, 2) : fallback;
  });
}

/** An alias, such as `eth0:1`, has its device's MAC, and can take that device's place in the report. */
const isAlias = ({ device }: Entry): boolean => device?.includes(':') === true;
const addressesIn = (entries: Entry[]): readonly string[] =>
  entries.length > 0 ? [...new Set(entries.flatMap(({ addresses }) => addresses))] : NONE;

/** The entry with no name that must be this network's device, as with SR-IOV; nothing if two could be. */
function standIn(named: Entry[], entries: Entry[], isOnlyCard: boolean): Entry[] {
  const nameless = entries.filter((entry) => !entry.name && !isAlias(entry) && entry.addresses.length > 0);
  const isSameDevice = (entry: Entry): boolean =>
    named.some(({ mac, device }) => (mac && mac === entry.mac) || (device && device.split(':')[0] === entry.device));
  const same = nameless.filter(isSameDevice);
  const candidates =
    same.length > 0 || !isOnlyCard ? same : nameless.filter(({ device }) => !device || NETWORK_CARD.test(device));
  return candidates.length === 1 ? candidates : [];
}

export function networksOf(spec: Fields, status: Fields, namespace = ''): Networks {
  const declared = list(spec.networks).map(fields);
  const podNetwork = declared.find((network) => network.pod);
  const hidden = masqueraded(spec, podNetwork);
  const entries = list(status.interfaces).map((raw): Entry => {
    const { name, interfaceName, mac, ipAddress, ipAddresses } = fields(raw);
    const addresses = usableAddresses([ipAddress, ...list(ipAddresses)].flatMap((address) => someText(address) ?? []));
    return {
      name: someText(name),
      device: someText(interfaceName),
      mac: someText(mac)?.toLowerCase(),
      addresses: addresses.filter((address) => !hidden.includes(address)),
    };
  });
  // By what is declared, not by what has an address now, so that a silent interface is not swapped for another.
  const names = [...declared, ...entries].flatMap(({ name }) => someText(name) ?? []);
  const usual = names.includes('default') ? 'default' : someText(podNetwork?.name);
  const each = [...new Set(usual ? [usual, ...names] : names)].map((name): Network => {
    const pod = declared.length === 0 || name === podNetwork?.name;
    const named = entries.filter((entry) => entry.name === name);
    const own = named.filter((entry) => !isAlias(entry) && entry.addresses.length > 0);
    // Behind a masquerade, the guest's own devices have no address that anyone else could reach.
    const natted = pod && hidden.length > 0;
    const believed = own.length > 0 || natted ? own : standIn(named, entries, !pod && declared.length === 1);
    const attachment = someText(fields(declared.find((each) => each.name === name)?.multus).networkName) ?? name;
    const id = pod ? POD_NETWORK : attachment.includes('/') ? attachment : `${namespace}/${attachment}`;
    return {
      name,
      id,
      pod,
      addresses: addressesIn(believed),
      guesses: natted ? NONE : addressesIn(named.filter(isAlias)),
    };
  });
  return { each, all: addressesIn(entries), hidden };
}

export const DEFAULT_ADDRESS_SETTINGS: AddressSettings = { interfaces: NONE, excludeCIDRs: NONE };

export const chosenNetworks = ({ each }: Networks, { interfaces }: AddressSettings): Network[] =>
  interfaces.length > 0
    ? interfaces.flatMap((name) => each.filter((network) => network.name === name))
    : each.slice(0, 1);

/** What counts under one tenant's settings. */
export function reportOf(
  networks: Networks,
  settings: AddressSettings,
): { addresses: AddressReport; onPodNetwork: boolean } {
  const [{ each, all, hidden }, { excludeCIDRs }] = [networks, settings];
  const chosen = chosenNetworks(networks, settings);
  const allowed = (addresses: readonly string[]): readonly string[] =>
    excludeCIDRs.length > 0 ? addresses.filter((address) => !isExcluded(address, excludeCIDRs)) : addresses;
  const byInterface = chosen.map(({ addresses }) => allowed(addresses));
  const guesses = allowed(chosen[0]?.guesses ?? NONE);
  return {
    addresses: { byInterface, guesses, all, hidden, excludedCIDRs: excludeCIDRs },
    onPodNetwork: chosen[0]?.pod ?? each.every(({ pod }) => pod),
  };
}
