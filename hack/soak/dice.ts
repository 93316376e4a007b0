import { createHash } from 'node:crypto';

/** Random choices that a seed fixes. */
export class Dice {
  private rolls = 0;

  constructor(private readonly seed: string) {}

  /** From 0 up to, but not including, `limit`. */
  below(limit: number): number {
    return createHash('sha256').update(`${this.seed}/${this.rolls++}`).digest().readUInt32BE() % limit;
  }

  oneIn(odds: number): boolean {
    return this.below(odds) === 0;
  }

  pick<T>(items: readonly T[]): T | undefined {
    return items[this.below(Math.max(items.length, 1))];
  }
}
