import type { Resource } from '../api/resource.ts';
import { keyOf, type Stored } from './store.ts';

/** The object is not cached, and whoever set the budget has been told. */
export class Oversized extends Error {}

export interface MemoryBudgetOptions {
  /** Bytes, for all objects together and for one. */
  total: number;
  largest?: number;
  /** The most objects of a kind, by its plural. */
  most?: Partial<Record<string, number>>;
  refused?(item: Stored, resource: Resource, bytes: number): void;
  /** Its owner is to stop the caches: they go on filling. `kind` is given if there are too many of one. */
  exceeded(kind?: string): void;
}

/** One cache's part of a budget. It counts as the larger of what it holds and the list that is to replace that. */
export interface Allowance {
  /** Throws `Oversized` for an object over the limit. */
  admit(item: Stored): void;
  swapped: (before?: Stored, after?: Stored) => void;
  newList(): void;
  listed(item: Stored): void;
  end(): void;
}

const WORD = 8;
const HEADER = 2 * WORD;
/** A store's key and its places in indexes. */
const ENTRY = 25 * WORD;

function bytesOf(value: unknown): number {
  // V8 keeps text in two bytes a character unless all of it fits in one.
  if (typeof value === 'string') return HEADER + value.length * (/[\u0100-\uffff]/.test(value) ? 2 : 1);
  if (typeof value !== 'object' || value === null) return 0;
  let bytes = HEADER;
  if (Symbol.iterator in value) for (const part of value as Iterable<unknown>) bytes += WORD + bytesOf(part);
  else for (const key in value) bytes += HEADER + key.length + WORD + bytesOf(value[key as keyof object]);
  return bytes;
}

/** About what a cached object takes up. */
const sizeOf = (item: Stored | undefined): number => (item ? ENTRY + bytesOf(item) : 0);

/** The memory that several caches may hold between them. */
export class MemoryBudget {
  private held = 0;
  private parent?: MemoryBudget;
  private child?: MemoryBudget;

  constructor(private readonly options: MemoryBudgetOptions) {}

  /** Above 1 once it is exceeded. */
  get used(): number {
    return (this.held + (this.child?.held ?? 0)) / this.options.total;
  }

  /** What is left over, for caches that can be done without. They are exceeded first, and never cause this one to be. */
  rest(exceeded: () => void): MemoryBudget {
    this.child = new MemoryBudget({ total: this.options.total, exceeded });
    this.child.parent = this;
    return this.child;
  }

  allowance(resource: Resource): Allowance {
    const { options } = this;
    const { largest, most } = options;
    const [stored, listed] = [
      { bytes: 0, count: 0 },
      { bytes: 0, count: 0 },
    ];
    let counted = 0;
    let ended = false;
    const recount = (): void => {
      const growth = (ended ? 0 : Math.max(stored.bytes, listed.bytes)) - counted;
      counted += growth;
      this.held += growth;
      if (growth <= 0) return;
      if (Math.max(stored.count, listed.count) > (most?.[resource.plural] ?? Infinity))
        options.exceeded(resource.plural);
      else this.check();
    };
    return {
      admit(item) {
        if (largest === undefined || sizeOf(item) <= largest) return;
        options.refused?.(item, resource, sizeOf(item));
        throw new Oversized(`${keyOf(item)} is too large to keep in memory`);
      },
      swapped(before, after) {
        stored.bytes += sizeOf(after) - sizeOf(before);
        stored.count += Number(after !== undefined) - Number(before !== undefined);
        recount();
      },
      newList() {
        listed.bytes = listed.count = 0;
        recount();
      },
      listed(item) {
        listed.bytes += sizeOf(item);
        listed.count++;
        recount();
      },
      end() {
        ended = true;
        recount();
      },
    };
  }

  private check(): void {
    if (this.held + (this.parent?.held ?? 0) > this.options.total) this.options.exceeded();
    else this.child?.check();
  }
}
