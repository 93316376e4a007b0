import { isDeepStrictEqual } from 'node:util';
import type { V1ObjectMeta } from '@kubernetes/client-node';
import { Subject, type Observable } from 'rxjs';

/** What a cache needs of every object. `namespace` is set only where one cache spans namespaces. */
export interface Stored {
  name: string;
  namespace?: string;
  uid: string;
  resourceVersion: string;
}

/** An object as the server sent it. */
export interface RawObject {
  metadata?: V1ObjectMeta;
}

/**
 * How a change was learnt. `answer`: from our own write or live read. `new-history`: from a list that does not continue
 * what the cache held, as after a restore or with another server; what it lacks has not been seen to end.
 */
export type Via = 'watch' | 'answer' | 'list' | 'new-history';

/** `before` or `after` is absent for an addition or a deletion. */
export interface Change<T> {
  key: string;
  via: Via;
  before?: T;
  after?: T;
  /** The object's final state, where a watch reported its deletion. */
  last?: T;
}

export interface Reader<T, I extends string = never> {
  get(key: string): T | undefined;
  keys(): string[];
  values(): T[];
  by(index: I, value: string): T[];
}

export interface IndexReader<T, I extends string> extends Reader<T, I> {
  /** The values that an index has. */
  indexed(index: I): string[];
}

export type Indexes<T, I extends string> = Record<I, (item: T) => readonly string[]>;

/** The common fields of a trimmed object. */
export function identify({ metadata }: RawObject): Stored {
  if (typeof metadata?.name !== 'string') throw new Error('it has no name');
  return { name: metadata.name, uid: metadata.uid ?? '', resourceVersion: metadata.resourceVersion ?? '' };
}

export function keyOf({ namespace, name }: Pick<Stored, 'namespace' | 'name'>): string {
  return namespace ? `${namespace}/${name}` : name;
}

/** Versions of one resource on one server are ordered integers. Any others compare as not newer. */
export function isNewer(a: string | undefined, b: string | undefined): boolean {
  if (!a || !b || !/^\d+$/.test(a) || !/^\d+$/.test(b)) return false;
  return a.length === b.length ? a > b : a.length > b.length;
}

/** Objects by key and by secondary indexes. A change is announced only if it touches a field that is kept. */
export class Store<T extends Stored, I extends string = never> implements IndexReader<T, I> {
  private readonly items = new Map<string, T>();
  /** Most index values name one object, so a Set is made only for the second. */
  private readonly indexes = new Map<string, Map<string, string | Set<string>>>();
  private readonly indexers: [string, (item: T) => readonly string[]][];
  private readonly subject = new Subject<Change<T>>();
  readonly changes: Observable<Change<T>> = this.subject.asObservable();

  /** `swapped` hears of every object that is put in or taken out, changed or not; `changed` of each change, first. */
  constructor(
    indexes?: Indexes<T, I>,
    private readonly swapped?: (before?: T, after?: T) => void,
    private readonly changed?: (change: Change<T>) => void,
  ) {
    this.indexers = Object.entries(indexes ?? {});
    for (const [name] of this.indexers) this.indexes.set(name, new Map());
  }

  /** Whether it holds nothing, and nobody is waiting for it to. */
  get unused(): boolean {
    return this.items.size === 0 && !this.subject.observed;
  }

  get(key: string): T | undefined {
    return this.items.get(key);
  }

  keys(): string[] {
    return [...this.items.keys()];
  }

  values(): T[] {
    return [...this.items.values()];
  }

  by(index: I, value: string): T[] {
    const keys = this.indexes.get(index)?.get(value) ?? [];
    return (typeof keys === 'string' ? [keys] : [...keys]).flatMap((key) => this.items.get(key) ?? []);
  }

  indexed(index: I): string[] {
    return [...(this.indexes.get(index)?.keys() ?? [])];
  }

  /** Stores an object, or with `undefined` removes it. */
  set(key: string, item: T | undefined, via: Via, last?: T): void {
    const change = this.store(key, item, via);
    if (change) this.announce(last ? { ...change, last } : change);
  }

  /** Swaps in a whole list. Subscribers hear of it only afterwards, so none sees a mix of old and new. */
  replace(items: ReadonlyMap<string, T>, via: Via): void {
    const gone = this.keys().filter((key) => !items.has(key));
    const changes = [...gone, ...items.keys()].map((key) => this.store(key, items.get(key), via));
    for (const change of changes) if (change) this.announce(change);
  }

  private announce(change: Change<T>): void {
    this.changed?.(change);
    this.subject.next(change);
  }

  private store(key: string, after: T | undefined, via: Via): Change<T> | undefined {
    const before = this.items.get(key);
    if (after) this.items.set(key, after);
    else this.items.delete(key);
    this.swapped?.(before, after);
    if (isDeepStrictEqual(before && { ...before, resourceVersion: after?.resourceVersion }, after)) return undefined;

    for (const [name, valuesOf] of this.indexers) {
      const index = this.indexes.get(name);
      if (!index) continue;
      for (const value of before ? valuesOf(before) : []) {
        const keys = index.get(value);
        if (keys === key || (keys instanceof Set && keys.delete(key) && keys.size === 0)) index.delete(value);
      }
      for (const value of after ? valuesOf(after) : []) {
        const keys = index.get(value) ?? key;
        index.set(value, keys === key ? key : (typeof keys === 'string' ? new Set([keys]) : keys).add(key));
      }
    }
    return { key, via, before, after };
  }
}
