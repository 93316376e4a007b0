import { Subject, type Observable } from 'rxjs';
import { keyOf, type Change } from '../../../informers/cache/store.ts';
import { onAbort, type Clock } from '../../../informers/clock.ts';
import { familyOf } from '../../address.ts';
import { POD_NETWORK } from './networks.ts';
import type { Vmi } from './vmi.ts';

export interface VmName {
  namespace: string;
  name: string;
}

/** A guest's word that it has an address on a network. */
export interface Claim extends VmName {
  network: string;
  address: string;
  /** The lower was made first. Those that came in one list are equal. */
  turn: number;
}

/** After failed starts KubeVirt waits up to five minutes, and then the guest has to boot. */
export const RESTART_GRACE = 600_000;
/** On one network. A guest's further addresses are checked like any other, and keep nobody else from having them. */
const MOST_CLAIMS = 32;

export const isUp = (vmi: Vmi | undefined): boolean => vmi?.power === 'running' || vmi?.power === 'unknown';

/** Which VM has said that it has which address, in every namespace that the process watches. */
export class AddressClaims {
  private readonly byAddress = new Map<string, readonly Claim[]>();
  private readonly byVm = new Map<string, readonly Claim[]>();
  /** For each VM that is down and still has claims, the way to cancel their end. */
  private readonly lapses = new Map<string, () => void>();
  private readonly subject = new Subject<string>();
  /** Addresses on which a claim has been made or has ended. */
  readonly changes: Observable<string> = this.subject.asObservable();
  private turn = 0;

  constructor(private readonly clock: Clock) {}

  endWith(signal: AbortSignal): void {
    onAbort(signal, () => {
      for (const cancel of this.lapses.values()) cancel();
    });
  }

  on(address: string): readonly Claim[] {
    return this.byAddress.get(address) ?? [];
  }

  /** What a report is silent on stays claimed. A pod address ends with its Pod; any other outlasts a restart. */
  follow(vm: VmName, { before, after, via }: Change<Vmi>): void {
    const turn = via === 'watch' || via === 'answer' ? ++this.turn : this.turn;
    const old = this.byVm.get(keyOf(vm)) ?? [];
    const live = after?.power === 'stopped' ? undefined : after;
    const reported = (live?.networks.each ?? []).flatMap(({ id: network, addresses, guesses }) =>
      [...addresses, ...guesses].slice(0, MOST_CLAIMS).map(
        (address) =>
          old.find((claim) => claim.address === address && claim.network === network) ?? {
            namespace: vm.namespace,
            name: vm.name,
            network,
            address,
            turn,
          },
      ),
    );
    const hasSamePod = live !== undefined && live.uid === before?.uid && live.host === before.host;
    const isAttached = (network: string): boolean =>
      network === POD_NETWORK ? hasSamePod : !live || live.networks.each.some(({ id }) => id === network);
    const isReplaced = ({ network, address }: Claim): boolean =>
      live?.networks.each.some(
        ({ id, addresses }) => id === network && addresses.some((each) => familyOf(each) === familyOf(address)),
      ) === true;
    const kept = old.filter((claim) => !reported.includes(claim) && isAttached(claim.network) && !isReplaced(claim));
    this.set(vm, [...reported, ...kept].slice(0, MOST_CLAIMS * Math.max(1, live?.networks.each.length ?? old.length)));

    const key = keyOf(vm);
    if (isUp(after)) this.cancelLapse(key);
    else if (this.byVm.has(key) && !this.lapses.has(key)) {
      this.lapses.set(
        key,
        this.clock.after(RESTART_GRACE, () => this.release(vm)),
      );
    }
  }

  /** For a VM that will not be back. */
  release(vm: VmName): void {
    this.cancelLapse(keyOf(vm));
    this.set(vm, []);
  }

  private cancelLapse(key: string): void {
    this.lapses.get(key)?.();
    this.lapses.delete(key);
  }

  private set(vm: VmName, claims: readonly Claim[]): void {
    const old = this.byVm.get(keyOf(vm)) ?? [];
    const [gone, added] = [old.filter((each) => !claims.includes(each)), claims.filter((each) => !old.includes(each))];
    if (claims.length > 0) this.byVm.set(keyOf(vm), claims);
    else this.byVm.delete(keyOf(vm));
    for (const claim of gone) {
      const rest = this.on(claim.address).filter((each) => each !== claim);
      if (rest.length > 0) this.byAddress.set(claim.address, rest);
      else this.byAddress.delete(claim.address);
    }
    for (const claim of added) this.byAddress.set(claim.address, [...this.on(claim.address), claim]);
    for (const { address } of [...gone, ...added]) this.subject.next(address);
  }
}
