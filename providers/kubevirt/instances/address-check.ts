// Which of the addresses that a guest reports are its own.
import type { AddressReport } from '../../address-choice.ts';
import { familyOf } from '../../address.ts';
import { hasEnded, type LauncherPod } from '../launcher-pod.ts';
import type { AddressSettings } from '../settings.ts';
import { isUp, type Claim, type VmName } from './address-claims.ts';
import { chosenNetworks, POD_NETWORK, reportOf, type Network } from './networks.ts';
import type { Vmi } from './vmi.ts';

/** What the infra cluster says, which no guest can change. What may not be read is absent. */
export interface AddressFacts {
  /** Launcher Pods or hosts are being listed for the first time. */
  pending(): boolean;
  isHostAddress(address: string): boolean;
  /** Within the `podCIDRs` of some host. */
  isInPodRange(address: string): boolean;
  claimsOn(address: string): readonly Claim[];
  vmi(vm: VmName): Vmi | undefined;
  launchersOf(namespace: string, vmi: Vmi): readonly LauncherPod[];
}

/** `unknown`: the Pod on the VMI's host is not known. `ended`: the address was that of a Pod which it has left. */
type PodsWord = 'yes' | 'no' | 'ended' | 'unknown';

function podsWord(pods: readonly LauncherPod[], { host }: Vmi, address: string): PodsWord {
  const having = pods.filter(({ addresses }) => addresses.includes(address));
  if (having.some((pod) => !hasEnded(pod))) return 'yes';
  if (!pods.some((pod) => pod.host === host && pod.addresses.length > 0)) return 'unknown';
  return having.length > 0 ? 'ended' : 'no';
}

/** Whether the VM's own launcher Pod has this address, so that no other VM's claim on it matters. */
export function isVouched(vm: VmName, address: string, facts: AddressFacts): boolean {
  const vmi = facts.vmi(vm);
  return vmi !== undefined && podsWord(facts.launchersOf(vm.namespace, vmi), vmi, address) === 'yes';
}

const isBy = (claim: Claim, vm: VmName): boolean => claim.name === vm.name && claim.namespace === vm.namespace;

/** Other VMs' claims on this network, less those that their own Pods contradict. */
function rivals(
  vm: VmName,
  network: string,
  address: string,
  facts: AddressFacts,
): { turn: number; vouched: boolean }[] {
  return facts.claimsOn(address).flatMap((claim) => {
    if (claim.network !== network || isBy(claim, vm)) return [];
    const vmi = facts.vmi(claim);
    const word = vmi ? podsWord(facts.launchersOf(claim.namespace, vmi), vmi, address) : 'unknown';
    const isContradicted = network === POD_NETWORK && (word === 'no' || word === 'ended');
    return isContradicted ? [] : [{ turn: claim.turn, vouched: word === 'yes' }];
  });
}

/**
 * Whether a remembered address is now a host's, or another VMI's on the pod network. While the VM is up, only a launcher
 * Pod's word counts for that.
 */
export function isTaken(vm: VmName, address: string, facts: AddressFacts): boolean {
  if (facts.isHostAddress(address)) return true;
  const vmi = facts.vmi(vm);
  const isOffPodNetwork = (claim: Claim): boolean => isBy(claim, vm) && claim.network !== POD_NETWORK;
  const hasPodNetwork = !vmi || vmi.onPodNetwork || vmi.networks.each.some(({ pod }) => pod);
  if (isVouched(vm, address, facts)) return false;
  if (!hasPodNetwork || facts.claimsOn(address).some(isOffPodNetwork)) return false;
  return rivals(vm, POD_NETWORK, address, facts).some(({ vouched }) => vouched || !isUp(vmi));
}

/** A VMI's report under one tenant's settings, with the guest's word checked. */
export function checkedReport(
  namespace: string,
  vmi: Vmi,
  settings: AddressSettings,
  facts: AddressFacts,
): Pick<Vmi, 'addresses' | 'onPodNetwork'> {
  const vm = { namespace, name: vmi.name };
  const pods = facts.launchersOf(namespace, vmi);
  const isPods = (address: string): boolean =>
    facts.isInPodRange(address) || rivals(vm, POD_NETWORK, address, facts).some(({ vouched }) => vouched);
  const verdictOn = ({ id, pod }: Network, address: string): 'own' | 'overlapping' | 'disputed' | 'refused' => {
    const word = podsWord(pods, vmi, address);
    if (facts.isHostAddress(address) || (pod && (word === 'no' || word === 'ended'))) return 'refused';
    if (word === 'yes') return 'own';
    const turn = facts.claimsOn(address).find((claim) => claim.network === id && isBy(claim, vm))?.turn ?? Infinity;
    if (rivals(vm, id, address, facts).some((rival) => rival.vouched || rival.turn <= turn)) return 'disputed';
    return !pod && isPods(address) ? 'overlapping' : 'own';
  };

  const chosen = chosenNetworks(vmi.networks, settings);
  const [refused, disputed, overlapping] = [new Set<string>(), new Set<string>(), new Set<string>()];
  const isLeft = (address: string): boolean => !refused.has(address);
  const each = vmi.networks.each.map((network) => {
    if (!chosen.includes(network)) return network;
    for (const address of [...network.addresses, ...network.guesses]) {
      const verdict = verdictOn(network, address);
      if (verdict !== 'own') (verdict === 'refused' ? refused : disputed).add(address);
      if (verdict === 'overlapping') overlapping.add(address);
    }
    const wrong = new Set(network.addresses.filter((address) => refused.has(address)).map(familyOf));
    const current = pods.find((pod) => network.pod && pod.host === vmi.host && !hasEnded(pod));
    // The Pod's own address stands in for one that is refused.
    const standIns = [...wrong].flatMap((family) => current?.addresses.find((own) => familyOf(own) === family) ?? []);
    const [addresses, guesses] = [network.addresses, [...standIns, ...network.guesses]];
    return { ...network, addresses: addresses.filter(isLeft), guesses: guesses.filter(isLeft) };
  });
  const all = vmi.networks.all.filter((address) => isLeft(address) && !disputed.has(address));
  const { addresses, onPodNetwork } = reportOf({ ...vmi.networks, each, all }, settings);

  const onlyPods = chosen.length > 0 ? chosen.every(({ pod }) => pod) : onPodNetwork;
  const check: AddressReport['check'] = {
    frozen: facts.pending() || vmi.power === 'stopped',
    refused: [...refused].filter((address) => podsWord(pods, vmi, address) !== 'ended'),
    disputed: [...disputed],
    overlapping: [...overlapping],
    isPods,
    isLost: (address) =>
      isTaken(vm, address, facts) || ((onlyPods || refused.has(address)) && podsWord(pods, vmi, address) === 'no'),
  };
  return { addresses: { ...addresses, check }, onPodNetwork };
}
