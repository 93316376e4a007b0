import type { Api } from '../../../informers/api/api.ts';
import { childOf, onAbort, type Clock } from '../../../informers/clock.ts';
import type { MemoryShare } from '../descriptor.ts';
import { PAGE_SIZE } from './looks.ts';
import { OverLimit, Shapes } from '../../scheduling/limits.ts';
import { Reads } from './reads.ts';

/** A look that holds no more than this needs no turn. */
const SMALL_LOOK = 256 << 10;
/** Or a few tenants that are slow to answer would keep every turn. */
const LONGEST_TURN = 300_000;

class NeedsTurn extends Error {}

interface RoomOptions {
  api: Pick<Api, 'request'>;
  clock: Clock;
  signal: AbortSignal;
  memory?: MemoryShare;
  /** The bytes that are kept of earlier looks. */
  kept: () => number;
}

/** The memory for one tenant's looks. In a fleet they fit in its budget together, and a large one waits for its turn. */
export class Room {
  private readonly options: RoomOptions;
  private held = 0;

  constructor(options: RoomOptions) {
    this.options = options;
  }

  async within<T>(look: (reads: Reads) => Promise<T>): Promise<T> {
    const { api, clock, signal, memory } = this.options;
    if (!memory) return new Reads(api, signal, PAGE_SIZE).within(look);
    try {
      return await this.counted(look, memory, SMALL_LOOK, signal);
    } catch (error) {
      if (!(error instanceof NeedsTurn)) throw error;
    }
    // It begins again, so that it holds nothing while it waits.
    return memory.inTurn(signal, async () => {
      const turn = childOf(signal);
      const late = new OverLimit(`reading the Pods and volumes takes more than ${LONGEST_TURN / 60_000} minutes`);
      onAbort(
        turn.signal,
        clock.after(LONGEST_TURN, () => turn.abort(late)),
      );
      try {
        return await this.counted(look, memory, Infinity, turn.signal);
      } catch (error) {
        throw turn.signal.reason === late ? late : error;
      } finally {
        turn.abort();
      }
    });
  }

  private async counted<T>(
    look: (reads: Reads) => Promise<T>,
    memory: MemoryShare,
    most: number,
    signal: AbortSignal,
  ): Promise<T> {
    const kept = this.options.kept();
    let own = 0;
    let ended = false;
    const charge = (bytes: number): void => {
      // A page of another of its lists may have been on its way.
      if (ended) return;
      own += bytes;
      this.held += bytes;
      if (kept + this.held > memory.spare()) throw new OverLimit('the Pods and volumes do not fit in memoryBudget');
      if (own > most) throw new NeedsTurn();
    };
    try {
      return await new Reads(this.options.api, signal, PAGE_SIZE, new Shapes(charge)).within(look);
    } finally {
      ended = true;
      this.held -= own;
    }
  }
}
