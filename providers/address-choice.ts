import { familyOf, isInCIDR, usableAddresses } from './address.ts';

/** What an instance says of its addresses. It is often incomplete, or wrong, for a while. */
export interface AddressReport {
  /** For each interface that counts, in order. An empty list: it is declared, and says nothing that we believe. */
  byInterface: readonly (readonly string[])[];
  /** Better than no address, and worse than any known one. */
  guesses: readonly string[];
  /** Those of every interface. */
  all: readonly string[];
  /** Those that exist only behind the instance's NAT, and are the same in every guest. */
  hidden: readonly string[];
  excludedCIDRs: readonly string[];
  /** What the infra cluster says to all this. */
  check?: {
    /** The facts are still being read, or the guest has stopped, so no known address gives way. */
    frozen: boolean;
    /** Reported, not its own, and left out above. */
    refused: readonly string[];
    /** Reported, and by another instance no later. Each counts only where it is known already. */
    disputed: readonly string[];
    /** Those of the disputed that are off the pod network, and that the infra cluster would route to a Pod. */
    overlapping: readonly string[];
    isPods: (address: string) => boolean;
    /** Whether a known address is not its own any more, or never was. */
    isLost: (address: string) => boolean;
  };
}

/** The report without the disputed addresses that are not among the known. */
export function undisputed(report: AddressReport, known: readonly string[] = []): AddressReport {
  const disputed = report.check?.disputed.filter((address) => !known.includes(address)) ?? [];
  const without = (addresses: readonly string[]): string[] => addresses.filter((each) => !disputed.includes(each));
  return disputed.length > 0
    ? { ...report, byInterface: report.byInterface.map(without), guesses: without(report.guesses) }
    : report;
}

export const isExcluded = (address: string, cidrs: readonly string[]): boolean =>
  cidrs.some((cidr) => isInCIDR(address, cidr));

function chooseInFamily({ byInterface, guesses }: AddressReport, family: string, allKnown: string[]): string[] {
  const inFamily = (addresses: readonly string[]): string[] => addresses.filter((each) => familyOf(each) === family);
  const known = inFamily(allKnown);
  // A VIP that joins an interface does not displace its address, wherever the agent lists it.
  const rank = (address: string): number => (known.includes(address) ? known.indexOf(address) : known.length);
  const reported = byInterface.flatMap((addresses) => inFamily(addresses).sort((a, b) => rank(a) - rank(b)));
  if (reported.length === 0) return known.length > 0 ? known : inFamily(guesses);

  // Each silent interface keeps one known address in its place, before or after those that speak.
  const unreported = known.filter((address) => !reported.includes(address));
  const reports = byInterface.map(inFamily);
  const silentBefore = reports.findIndex((addresses) => addresses.length > 0);
  const silentAfter = reports.filter((addresses) => addresses.length === 0).length - silentBefore;
  // An interface with nothing but new addresses has replaced a known one, which is then no silent interface's.
  const replaced = reports.filter(
    (addresses) => addresses.length > 0 && !addresses.some((address) => known.includes(address)),
  ).length;
  // What came after an address that is still reported, as a VIP that has left did, is no earlier interface's.
  const ahead = Math.min(...reported.map(rank));
  const before = unreported.splice(0, Math.min(silentBefore, ahead, unreported.length - replaced));
  const room = Math.min(silentAfter, known.length - before.length - reported.length);
  return [...new Set([...before, ...reported, ...(room > 0 ? unreported.slice(-room) : [])])];
}

/**
 * The addresses to use, from a report and the last known good ones. A partial report is unknown, not new: what it is
 * silent on stays, family by family. Nodes and endpoints both choose by this, each with its own memory.
 */
export function chooseAddresses(said: AddressReport, lastKnown: readonly string[] = []): string[] {
  const { hidden, excludedCIDRs, check } = said;
  const known = usableAddresses(lastKnown).filter(
    (address) => !hidden.includes(address) && !isExcluded(address, excludedCIDRs) && !check?.isLost(address),
  );
  if (check?.frozen && known.length > 0) return known;
  const report = undisputed(said, known);
  const [v4, v6] = [chooseInFamily(report, 'IPv4', known), chooseInFamily(report, 'IPv6', known)];
  // The first address decides a Node's main family, so only a whole report may change the order of families.
  const reported = report.byInterface.flat();
  const isWhole = [...v4, ...v6].every((address) => reported.includes(address));
  const order = isWhole || known.length === 0 ? reported : known;
  return [...order.flatMap((address) => (familyOf(address) === 'IPv4' ? v4 : v6).shift() ?? []), ...v4, ...v6];
}
