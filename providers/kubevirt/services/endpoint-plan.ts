import { chooseAddresses, undisputed } from '../../address-choice.ts';
import { familyOf, isInCIDR, usableAddresses } from '../../address.ts';
import type { Readiness } from '../../readiness.ts';
import type { Vmi } from '../instances/vmi.ts';
import type { Destination, Destinations } from './destinations.ts';
import type { Entry } from './infra-slice.ts';

// Which endpoints a load balancer should have, and for how long an address that is no longer reported stays one.

/** A migration gives the VMI another Pod. Its old address is soon someone else's, and KubeVirt soon reports the new. */
export const MOVE_GRACE = 10_000;

const ownAddresses = ({ addresses }: Vmi): string[] => undisputed(addresses).byInterface.flat();

/** Finds the name of the VMI that an existing endpoint stands for. The Go controller's have no `targetRef`. */
export function claimantIn({ present, awaited }: Destinations): (entry: Entry) => string | undefined {
  const vmis = present.map(({ vmi }) => vmi);
  const byUid = new Map(vmis.map(({ uid, name }) => [uid, name]));
  const byAddress = new Map(vmis.flatMap((vmi) => vmi.addresses.all.map((address) => [address, vmi.name] as const)));
  const silent = vmis.filter((vmi) => ownAddresses(vmi).length === 0);
  const unknown = new Map<string, string[]>();
  /** A host's silent VMIs cannot be told apart, so each takes one of its unknown addresses until it speaks. */
  const silentFor = (address: string, host: string | undefined): string | undefined => {
    const key = `${familyOf(address)} ${host ?? ''}`;
    const addresses = [...new Set([...(unknown.get(key) ?? []), address])];
    unknown.set(key, addresses);
    return silent.filter((vmi) => vmi.host === host)[addresses.indexOf(address)]?.name;
  };
  const heirs = new Set([...awaited, ...vmis.filter((vmi) => !vmi.onPodNetwork).map(({ name }) => name)]);
  return ({ endpoint: { targetRef, nodeName, addresses }, note }) => {
    if (!targetRef) return byAddress.get(addresses[0] ?? '') ?? silentFor(addresses[0] ?? '', nodeName);
    return byUid.get(targetRef.uid ?? '') ?? (note?.vmi && heirs.has(note.vmi) ? note.vmi : undefined);
  };
}

/** Holds the address of a VM that is between two VMIs. It gets no traffic. */
const parked = ({ endpoint, note }: Entry): Entry => ({
  endpoint: { ...endpoint, conditions: { ready: false, serving: false, terminating: true } },
  note,
});

/** For how much longer a migration that has just succeeded explains why its VMI is unready. */
export const settlesIn = ({ migratedAt = -Infinity }: Vmi, now: number): number =>
  Math.abs(now - migratedAt) < MOVE_GRACE ? migratedAt + MOVE_GRACE - now : 0;

function conditionsOf(
  { vmi, ready, serving, terminating }: Destination,
  old: Entry | undefined,
  now: number,
): Readiness {
  // A VMI's readiness is its Pod's, and a migration changes Pods. What did not serve before is not made to by that.
  const isMoving =
    (vmi.migration === 'running' || settlesIn(vmi, now) > 0) && old?.endpoint.conditions?.serving !== false;
  // A guest that is shutting down still answers, and KubeVirt calls it unready for that reason alone.
  const answers = vmi.power === 'running' && (vmi.deleting || isMoving || !vmi.unready);
  return {
    ready: ready && answers && !vmi.deleting,
    serving: serving && answers,
    terminating: terminating || vmi.deleting || vmi.power === 'stopped',
  };
}

/** With several chosen interfaces, the address in use need not be the first one's. */
function isPodAddress({ onPodNetwork, networks }: Vmi, address: string, old: Entry | undefined): boolean {
  if (onPodNetwork) return true;
  const network = networks.each.find(({ addresses, guesses }) => [...addresses, ...guesses].includes(address));
  return network ? network.pod : !old?.note?.vmi && networks.each.some(({ pod }) => pod);
}

/** A slice does not say which interface an address was on. One from the same subnet is taken to be on the same. */
const isNeighbour = (address: string, of: string): boolean =>
  isInCIDR(address, `${of}/${familyOf(of) === 'IPv4' ? 24 : 64}`);

function entryFor(destination: Destination, family: string, old: Entry | undefined, now: number): Entry | undefined {
  const { vmi } = destination;
  if (!vmi.host) return old?.note?.vmi ? parked(old) : undefined;
  const [last] = old?.endpoint.addresses ?? [];
  const wasPods = last !== undefined && isPodAddress(vmi, last, old);
  const moved = !wasPods || !old ? undefined : old.endpoint.nodeName === vmi.host ? old.note?.moved : now;
  const inGrace = moved !== undefined && Math.abs(now - moved) < MOVE_GRACE;
  const remembered = last && (moved === undefined || inGrace || vmi.addresses.all.includes(last)) ? [last] : [];
  // A slice holds one address of a VMI. Those of its other interfaces are no news, and must not displace it.
  const pods = vmi.networks.each.flatMap(({ pod, addresses }) => (pod && wasPods ? addresses : []));
  const others = ownAddresses(vmi).filter(
    (each) => !pods.includes(each) && !usableAddresses(remembered).some((of) => isNeighbour(each, of)),
  );
  const address = chooseAddresses(vmi.addresses, [...remembered, ...others]).find((each) => familyOf(each) === family);
  if (!address) return undefined;
  return {
    endpoint: {
      addresses: [address],
      conditions: conditionsOf(destination, old, now),
      nodeName: vmi.host,
      // No name: the Go controller would not recognise the endpoint by it, and crashes on a slice of none that it knows.
      targetRef: { kind: 'VirtualMachineInstance', uid: vmi.uid },
    },
    note: !isPodAddress(vmi, address, old) ? { vmi: vmi.name } : inGrace && address === last ? { moved } : undefined,
  };
}

export const isReady = ({ endpoint }: Entry): boolean => endpoint.conditions?.ready === true;

/** One family's endpoints, by the name of their VMI. `known` has those that exist, likewise. */
export function planEndpoints(
  { present, awaited }: Destinations,
  family: string,
  known: ReadonlyMap<string | undefined, Entry>,
  now: number,
): Map<string, Entry> {
  const entriesFor = (lastResort: boolean): (readonly [string, Entry])[] =>
    present.flatMap((destination) => {
      if (destination.lastResort !== lastResort) return [];
      const { name } = destination.vmi;
      const entry = entryFor(destination, family, known.get(name), now);
      return entry ? [[name, entry] as const] : [];
    });
  const [usual, spare] = [entriesFor(false), entriesFor(true)];
  const anyReady = (entries: typeof usual): boolean => entries.some(([, entry]) => isReady(entry));
  const needsSpare = usual.length === 0 || (!anyReady(usual) && anyReady(spare));

  const entries = new Map(needsSpare ? [...usual, ...spare] : usual);
  const taken = new Set([...entries.values()].flatMap(({ endpoint }) => endpoint.addresses));
  for (const name of awaited) {
    const old = known.get(name);
    // An address that has passed to another VM is no longer held for this one.
    if (old && !taken.has(old.endpoint.addresses[0] ?? '')) entries.set(name, parked(old));
  }
  return entries;
}
