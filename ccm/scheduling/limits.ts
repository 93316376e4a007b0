/** The tenant has more, or more intricate, objects than we judge. The message names the limit. */
export class OverLimit extends Error {}

/** The characters of JSON in the placement rules of one Pod or volume. */
export const LONGEST_RULES = 32 * 1024;
const LARGEST_LOOK = 32 << 20;

/** Counts comparisons, since rules times Pods times Nodes is for the tenant to choose. */
export class Effort {
  private readonly limit: number;
  private spent = 0;

  constructor(limit: number) {
    this.limit = limit;
  }

  spend(steps: number): void {
    this.spent += steps;
    if (this.spent > this.limit) {
      throw new OverLimit(`the placement rules need more than ${this.limit.toLocaleString('en')} comparisons`);
    }
  }
}

/** The memory of one look. Replicas have equal rules, which are then held, and judged, once. */
export class Shapes {
  private readonly known = new Map<string, unknown>();
  private readonly charge?: (bytes: number) => void;
  private bytes = 0;

  /** `charge` hears of all that is held, and may throw. */
  constructor(charge?: (bytes: number) => void) {
    this.charge = charge;
  }

  /** The first value that was equal to this one. */
  share<T>(value: T): T {
    return this.once(JSON.stringify(value), () => value);
  }

  /** What was first made from this text. */
  once<T>(source: string, make: () => T): T {
    if (!this.known.has(source)) {
      this.hold(source.length * 3);
      this.known.set(source, make());
    }
    return this.known.get(source) as T;
  }

  hold(bytes: number): void {
    this.bytes += bytes;
    if (this.bytes > LARGEST_LOOK) throw new OverLimit(`the Pods and volumes need more than ${LARGEST_LOOK >> 20} MiB`);
    this.charge?.(bytes);
  }
}
