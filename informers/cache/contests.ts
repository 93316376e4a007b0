import { hash } from 'node:crypto';
import type { Clock } from '../clock.ts';

/** The same write this often, with no pause of `TRUCE`, means that another writer is undoing it. */
const ROUNDS = 5;
const TRUCE = 60_000;

/** A write was not sent, because something has undone it each time so far. */
export class Contested extends Error {
  /** The milliseconds until it may be tried again. */
  readonly retryAfter: number;

  constructor(retryAfter: number) {
    super('something keeps undoing this write; let only one controller make it');
    this.retryAfter = retryAfter;
  }
}

/** Notices when our writes are being undone, so that two controllers do not fight at full speed. */
export class Contests {
  private readonly clock: Clock;
  /** The last write to each place, oldest first. */
  private readonly last = new Map<string, { digest: string; rounds: number; at: number }>();

  constructor(clock: Clock) {
    this.clock = clock;
  }

  /** For when we undo our own write. */
  forget(place: string): void {
    this.last.delete(place);
  }

  /** Makes the write, or throws `Contested`. Only a write that the server answers with an object counts as a round. */
  async attempt<T>(place: string, content: unknown, write: () => Promise<T | undefined>): Promise<T | undefined> {
    const now = this.clock.now();
    for (const [old, { at }] of this.last) {
      if (now < at + TRUCE) break;
      this.last.delete(old);
    }
    const digest = hash('sha256', JSON.stringify(content), 'base64');
    const before = this.last.get(place);
    const rounds = before?.digest === digest ? before.rounds : 0;
    if (before && rounds >= ROUNDS) throw new Contested(before.at + TRUCE - now);

    const answer = await write();
    if (answer === undefined) return undefined;
    this.last.delete(place);
    this.last.set(place, { digest, rounds: rounds + 1, at: this.clock.now() });
    return answer;
  }
}
