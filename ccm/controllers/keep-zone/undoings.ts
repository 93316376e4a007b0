import type { Clock } from '../../../informers/clock.ts';

const MOST_UNDONE = 3;
/** Far longer than `Contests` waits, since a GitOps tool may come round only every few minutes or hours. */
const FORGIVEN_AFTER = 24 * 3_600_000;

interface Written {
  uid: string;
  zone: string | undefined;
  at: number;
  /** How many writes before this one were undone. */
  undone: number;
}

/** Notices that something keeps undoing what we write to a machine. We then leave it alone for the rest of the term. */
export class Undoings {
  private readonly clock: Clock;
  private readonly last = new Map<string, Written>();
  private readonly givenUp = new Map<string, string>();

  constructor(clock: Clock) {
    this.clock = clock;
  }

  /** For a machine that is not as it should be, which is with this zone or with none. */
  mayWrite(name: string, uid: string, zone: string | undefined): boolean {
    if (this.undone(name, uid, zone) >= MOST_UNDONE) this.givenUp.set(name, uid);
    return this.givenUp.get(name) !== uid;
  }

  wrote(name: string, uid: string, zone: string | undefined): void {
    this.last.set(name, { uid, zone, at: this.clock.now(), undone: this.undone(name, uid, zone) });
  }

  knows(name: string): boolean {
    return this.last.has(name);
  }

  forget(name: string): void {
    this.last.delete(name);
    this.givenUp.delete(name);
  }

  /** Having to make the same write again means that it was undone. */
  private undone(name: string, uid: string, zone: string | undefined): number {
    const last = this.last.get(name);
    if (last?.uid !== uid || this.clock.now() - last.at > FORGIVEN_AFTER) return 0;
    return last.undone + Number(last.zone === zone);
  }
}
