import { LRUCache } from 'lru-cache';

/** The characters of JSON in the labels, claims or placement rules of one object. */
export const LONGEST_SHAPE = 32 * 1024;
export const TOO_LONG = 'its labels or placement rules are too long to judge';

/** Replicas have equal labels and rules, which are then held once. They arrive together, so little need be remembered. */
export class Shapes {
  private readonly recent = new LRUCache<string, object>({
    maxSize: 2 * LONGEST_SHAPE,
    sizeCalculation: (_, source) => source.length + 256,
  });

  /** A recent value that was equal to this one, or else this one. */
  share<T extends object>(value: T): T {
    return this.once(JSON.stringify(value), () => value);
  }

  /** What was recently made from this text. */
  once<T extends object>(source: string, make: () => T): T {
    const known = this.recent.get(source) as T | undefined;
    if (known) return known;
    const made = make();
    this.recent.set(source, made);
    return made;
  }
}
