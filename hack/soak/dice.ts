import { createHash } from 'node:crypto';

/** Random choices that a seed fixes. */
export class Dice {
  private rolls = 0;

  constructor(readonly seed: string) {}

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

  choose<T>(items: readonly T[]): T {
    const item = this.pick(items);
    if (item === undefined) throw new Error('There is nothing to choose from');
    return item;
  }

  /** Gives every item once, in a random order, before it gives any again. So a short run has them all too. */
  deck<T>(items: readonly T[]): () => T {
    let left: T[] = [];
    return () => {
      if (left.length === 0) left = [...items];
      const item = this.choose(left);
      left.splice(left.indexOf(item), 1);
      return item;
    };
  }
}
