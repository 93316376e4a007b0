import type { Resource } from '../api/resource.ts';
import { keyOf, type Stored } from './store.ts';

/** The object is not cached, and whoever set the budget has been told. */
export class Oversized extends Error {}

export interface MemoryBudgetOptions {
  /** Bytes, for all objects together and for one. */
  total: number;
  largest: number;
  refused(item: Stored, resource: Resource, bytes: number): void;
  /** Its owner is to stop the caches: they go on filling. */
  exceeded(): void;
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
  const parts = Symbol.iterator in value ? (value as Iterable<unknown>) : Object.entries(value).flat();
  let bytes = HEADER;
  for (const part of parts) bytes += WORD + bytesOf(part);
  return bytes;
}

/** About what a cached object takes up. */
const sizeOf = (item: Stored | undefined): number => (item ? ENTRY + bytesOf(item) : 0);

/** The memory that several caches may hold between them. */
export class MemoryBudget {
  private readonly options: MemoryBudgetOptions;
  private held = 0;

  constructor(options: MemoryBudgetOptions) {
    this.options = options;
  }

  /** Above 1 once it is exceeded. */
  get used(): number {
    return this.held / this.options.total;
  }

  allowance(resource: Resource): Allowance {
    const { options } = this;
    const bytes = { stored: 0, listed: 0, counted: 0 };
    let ended = false;
    const count = (stored: number, listed: number): void => {
      const counted = ended ? 0 : Math.max(stored, listed);
      this.held += counted - bytes.counted;
      Object.assign(bytes, { stored, listed, counted });
    };
    const check = (): void => {
      if (this.held > options.total) options.exceeded();
    };
    return {
      admit(item) {
        const size = sizeOf(item);
        if (size <= options.largest) return;
        options.refused(item, resource, size);
        throw new Oversized(`${keyOf(item)} is too large to keep in memory`);
      },
      swapped(before, after) {
        const growth = sizeOf(after) - sizeOf(before);
        count(bytes.stored + growth, bytes.listed);
        if (growth > 0) check();
      },
      newList: () => count(bytes.stored, 0),
      listed(item) {
        count(bytes.stored, bytes.listed + sizeOf(item));
        check();
      },
      end() {
        ended = true;
        count(0, 0);
      },
    };
  }
}
