import { onAbort, sleep, type Clock } from '../../clock.ts';
import { inBackground } from '../../crashes.ts';
import type { Channel } from './channel.ts';

const MOST_LINKS = 16;
/** The rest of `MOST_LINKS` are opened only for urgent requests. */
const ORDINARY_LINKS = 14;
const RESERVED_STREAMS = 10;
const SPARE_IDLE = 30_000;
const REDIAL_PAUSE = 1000;

/** No channel is open, and the attempt to open one failed. */
export class Unreachable extends Error {}

/** A channel in the pool. */
export interface Link {
  readonly channel: Channel;
  /** Requests and watches in flight. */
  active: number;
  /** How many answers have begun: a sign of life that a proxy's pings cannot fake. */
  answers: number;
  /** No check of this link starts before this time. */
  checkAfter: number;
  /** We closed it ourselves, so its end says nothing of the server. */
  retired?: boolean;
  cancelIdle?: () => void;
}

export interface Demand {
  urgent?: boolean;
  signal: AbortSignal;
  /** How long to wait for room. */
  patience: number;
}

interface Waiter {
  urgent: boolean;
  settle(outcome: Link | Error): void;
}

function hasRoom({ channel, active }: Link, urgent: boolean): boolean {
  const reserved = Math.min(RESERVED_STREAMS, Math.floor(channel.capacity / 4));
  // The last reserved stream is for the check of the link itself.
  const kept = urgent ? Number(reserved > 1) : reserved;
  return active < channel.capacity - kept;
}

/** The channels to one server: one as a rule, and more while that one is full. */
export class Pool {
  private readonly links = new Set<Link>();
  private readonly waiters = new Set<Waiter>();
  private dialling = false;

  constructor(
    private readonly open: () => Promise<Channel>,
    private readonly clock: Clock,
    private readonly signal: AbortSignal,
  ) {
    onAbort(signal, () => {
      for (const waiter of this.waiters) waiter.settle(signal.reason as Error);
      this.retireAll(new Error('stopping'));
    });
  }

  /** The links that take new requests, oldest first. */
  get usable(): Link[] {
    return [...this.links].filter(({ channel }) => channel.usable);
  }

  /** Resolves with a link on which one stream is ours until `release`. */
  take({ urgent = false, signal, patience }: Demand): Promise<Link> {
    const link = this.withRoom(urgent);
    if (link) return Promise.resolve(this.hold(link));
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      this.signal.throwIfAborted();
      const waiter: Waiter = {
        urgent,
        settle: (outcome) => {
          this.waiters.delete(waiter);
          cancel();
          stopListening();
          if ('channel' in outcome) resolve(this.hold(outcome));
          else reject(outcome);
        },
      };
      const cancel = this.clock.after(patience, () => {
        waiter.settle(new Error(`no connection with room for the request in ${patience / 1000} s`));
      });
      const stopListening = onAbort(signal, () => {
        reject(signal.reason as Error);
        waiter.settle(new Error('cancelled'));
      });
      this.waiters.add(waiter);
      this.serve();
    });
  }

  hold(link: Link): Link {
    link.active++;
    link.cancelIdle?.();
    return link;
  }

  release(link: Link): void {
    link.active--;
    this.serve();
    this.closeIfSpare(link);
  }

  add(channel: Channel): Link {
    const link = { channel, active: 0, answers: 0, checkAfter: 0 };
    this.links.add(link);
    if (this.signal.aborted) this.retire(link, new Error('stopping'));
    this.serve();
    for (const other of this.links) this.closeIfSpare(other);
    return link;
  }

  retire(link: Link, reason: Error): void {
    link.retired = true;
    link.cancelIdle?.();
    this.links.delete(link);
    link.channel.close(reason);
  }

  retireAll(reason: Error): void {
    for (const link of this.links) this.retire(link, reason);
  }

  /** The oldest is filled first, so that the others fall idle. */
  private withRoom(urgent: boolean): Link | undefined {
    return this.usable.find((link, index) => (urgent || index < ORDINARY_LINKS) && hasRoom(link, urgent));
  }

  private closeIfSpare(link: Link): void {
    if (link.active > 0 || link.retired) return;
    if (!link.channel.usable) this.retire(link, new Error('the connection has ended'));
    else if (this.links.size > 1) {
      link.cancelIdle?.();
      link.cancelIdle = this.clock.after(SPARE_IDLE, () => {
        if (this.usable.some((other) => other !== link)) this.retire(link, new Error('not needed'));
      });
    }
  }

  private serve(): void {
    for (const urgent of [true, false]) {
      for (const waiter of this.waiters) {
        if (waiter.urgent !== urgent) continue;
        const link = this.withRoom(urgent);
        if (link) waiter.settle(link);
        else {
          if (!this.dialling && this.usable.length < (urgent ? MOST_LINKS : ORDINARY_LINKS))
            inBackground(this.signal, this.grow());
          break;
        }
      }
    }
  }

  private async grow(): Promise<void> {
    this.dialling = true;
    try {
      this.add(await this.open());
    } catch (cause) {
      // A server that refuses one more connection still serves those that it has.
      if (this.usable.length > 0) await sleep(this.clock, REDIAL_PAUSE, this.signal);
      else for (const waiter of this.waiters) waiter.settle(new Unreachable('no connection', { cause }));
    }
    this.dialling = false;
    this.serve();
  }
}
