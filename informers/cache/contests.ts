import { hash } from 'node:crypto';
import type { Clock } from '../clock.ts';

/** The same write for this many `rounds`, with no pause of `truce` milliseconds, means that another writer is undoing it. */
interface Patience {
  rounds: number;
  truce: number;
}

const digestOf = (content: unknown): string => hash('sha256', JSON.stringify(content), 'base64');

/** A write was not sent, because something has undone it each time so far. */
export class Contested extends Error {
  constructor(
    /** The milliseconds until it may be tried again. */
    readonly retryAfter: number,
  ) {
    super('something keeps undoing this write; let only one controller make it');
  }
}

/** Notices when our writes are being undone, so that two controllers do not fight at full speed. */
export class Contests {
  /** The last write to each place, oldest first. */
  private readonly last = new Map<string, { digest: string; rounds: number; at: number }>();

  constructor(
    private readonly clock: Clock,
    private readonly patience: Patience = { rounds: 5, truce: 60_000 },
  ) {}

  /** For when we undo our own write. */
  forget(place: string): void {
    this.last.delete(place);
  }

  /** The milliseconds for which this write should be left undone; 0 if it may be made. */
  pause(place: string, content: unknown): number {
    const { rounds, truce } = this.patience;
    const now = this.clock.now();
    for (const [old, { at }] of this.last) {
      if (now < at + truce) break;
      this.last.delete(old);
    }
    const before = this.last.get(place);
    return before && before.rounds >= rounds && before.digest === digestOf(content) ? before.at + truce - now : 0;
  }

  /** Having to make the same write again means that it was undone. */
  wrote(place: string, content: unknown): void {
    const [before, digest] = [this.last.get(place), digestOf(content)];
    this.last.delete(place);
    this.last.set(place, { digest, rounds: before?.digest === digest ? before.rounds + 1 : 1, at: this.clock.now() });
  }

  /** Makes the write, or throws `Contested`. Only a write that the server answers with an object counts as a round. */
  async attempt<T>(place: string, content: unknown, write: () => Promise<T | undefined>): Promise<T | undefined> {
    const pause = this.pause(place, content);
    if (pause > 0) throw new Contested(pause);
    const answer = await write();
    if (answer !== undefined) this.wrote(place, content);
    return answer;
  }
}
