/** Something cannot be judged. The message says why. */
export class CannotTell extends Error {}

/** About 20 ms, during which the process does nothing else. */
export const MOST_FOR_ONE = 400_000;

const tooIntricate = (limit: number): CannotTell =>
  new CannotTell(`the placement rules need more than ${limit.toLocaleString('en')} comparisons`);

/** Counts comparisons, since rules times Pods times Nodes is for the tenant to choose. */
export class Effort {
  private spent = 0;
  private until = Infinity;

  constructor(private readonly total = Infinity) {}

  spend(steps: number): void {
    this.spent += steps;
    if (this.spent > this.total) throw tooIntricate(this.total);
    if (this.spent > this.until) throw tooIntricate(MOST_FOR_ONE);
  }

  /** Judges one object. If that cannot be done, the reason is the result, and others can still be judged. */
  judge<T>(verdict: () => T): T | CannotTell {
    this.until = this.spent + MOST_FOR_ONE;
    try {
      return verdict();
    } catch (error) {
      if (error instanceof CannotTell && this.spent <= this.total) return error;
      throw error;
    } finally {
      this.until = Infinity;
    }
  }
}
