import type { Change } from '../../../informers/cache/store.ts';
import type { Vm, Vmi } from '../instances/vmi.ts';
import { seal, unseal } from './seal.ts';

/** Unlike the last hosts, this record outlasts changes to the VM: an old copy can only add to the doubt. */
const CONTEXT = ['left-behind'];

/** The hosts of a VMI that this change ends, unless its host has said that the guest shut down. */
export function hostsLeftBy({ before, last, after }: Change<Vmi>): string[] {
  const states = (uid: string | undefined): Vmi[] =>
    [before, last, after].filter((vmi) => vmi !== undefined).filter((vmi) => vmi.uid === uid);
  return [...new Set([before?.uid, after?.uid])].map(states).flatMap((life) => {
    const [first, final] = [life[0], life.at(-1)];
    const hadEnded = first === before && first?.power === 'stopped';
    const goesOn = final === after && final?.power !== 'stopped';
    if (hadEnded || goesOn || final?.shutDown) return [];
    return life.flatMap(({ host, targetHost }) => [host ?? [], targetHost ?? []].flat());
  });
}

/**
 * By VM, the hosts on which a guest of its may have been left running, and since when. A successor that runs elsewhere
 * proves nothing about these: a disk that is shared admits both guests.
 */
export class LeftBehind {
  private readonly byVm = new Map<string, Map<string, number>>();
  /** The record last read for each VM. It is read once, or no host could ever be struck off. */
  private readonly records = new Map<string, string>();

  names(): string[] {
    return [...this.byVm.keys()];
  }

  of(name: string): ReadonlyMap<string, number> {
    return this.byVm.get(name) ?? new Map();
  }

  add(name: string, host: string, at: number): void {
    const hosts = this.byVm.get(name) ?? new Map<string, number>();
    this.byVm.set(name, hosts.set(host, Math.max(at, hosts.get(host) ?? at)));
  }

  strikeOff(name: string, host: string): void {
    const hosts = this.byVm.get(name);
    hosts?.delete(host);
    if (hosts?.size === 0) this.byVm.delete(name);
  }

  forget(name: string): void {
    this.byVm.delete(name);
    this.records.delete(name);
  }

  /** Takes in a record, which another process may have written, and gives the one that should stand. */
  merge(vm: Vm, record: string | undefined): string | undefined {
    if (record !== undefined && record !== this.records.get(vm.name)) {
      const recorded = unseal(record, vm, CONTEXT) as [string, number][] | undefined;
      for (const [host, at] of recorded ?? []) this.add(vm.name, host, at);
      if (recorded) this.records.set(vm.name, record);
    }
    const hosts = this.byVm.get(vm.name);
    return hosts && seal([...hosts].sort(), vm, CONTEXT);
  }
}
