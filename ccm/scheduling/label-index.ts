import type { Effort } from './effort.ts';
import { groupBy, remembered } from './groups.ts';
import { matches, stepsOf, valueAt, type Labelled, type Term } from './selector.ts';

/** Finds what a term selects without trying everything. Each key is indexed at its first use. */
export class LabelIndex<T extends Labelled> {
  private readonly byKey = new Map<string, Map<string, T[]>>();

  constructor(
    private readonly items: readonly T[],
    private readonly effort: Effort,
  ) {}

  /** All that the term selects, and perhaps more. */
  candidates(term: Term): readonly T[] {
    let fewest: (readonly T[])[] = [this.items];
    let count = this.items.length;
    for (const { key, operator, values } of term) {
      if (operator !== 'In') continue;
      const byValue = remembered(this.byKey, key, () => {
        this.effort.spend(this.items.length);
        return groupBy(this.items, (item) => valueAt(item, key));
      });
      this.effort.spend(values.length);
      const lists = [...new Set(values)].map((value) => byValue.get(value) ?? []);
      const size = lists.reduce((sum, { length }) => sum + length, 0);
      if (size < count) [fewest, count] = [lists, size];
    }
    if (fewest.length === 1) return fewest[0] ?? [];
    this.effort.spend(count);
    return fewest.flat();
  }

  select(term: Term): T[] {
    const candidates = this.candidates(term);
    this.effort.spend(candidates.length * stepsOf(term));
    return candidates.filter((item) => matches(term, item));
  }
}
