import type { Clock } from '../../../informers/clock.ts';

/** Tells how long a state has lasted, for those that are worth a word only if they do. */
export class Patience {
  private readonly began = new Map<string, { state: string; at: number }>();

  constructor(private readonly clock: Clock) {}

  /** What is left of `ms` since the key was first in this state; 0 once that is over. */
  left(key: string, state: string, ms: number): number {
    const known = this.began.get(key);
    const at = known?.state === state ? known.at : this.clock.now();
    this.began.set(key, { state, at });
    return Math.max(0, at + ms - this.clock.now());
  }

  forget(key: string): void {
    this.began.delete(key);
  }
}
