import { Subject } from 'rxjs';
import { messageOf } from '../api/errors.ts';
import { onAbort } from '../clock.ts';
import { inBackground } from '../crashes.ts';
import { InformerView, type Viewed } from './informer-view.ts';
import { Oversized, type Allowance, type MemoryBudget } from './memory-budget.ts';
import { hasLabels } from './query.ts';
import { Reflector, type ReflectorOptions, type Sink } from './reflector.ts';
import { isNewer, keyOf, Store, type Change, type Indexes, type RawObject, type Reader, type Stored } from './store.ts';
import type { CacheStatus, Source } from './view.ts';

export interface InformerOptions<R, T, I extends string> extends ReflectorOptions {
  /** Keeps the fields in use. An object that it throws on is skipped, and holds up no other. */
  trim: (raw: R) => T;
  indexes?: Indexes<T, I>;
  /** Keeps each namespace apart, to be read through `view({ namespace })`. */
  byNamespace?: boolean;
  /** Where what it holds is counted, and may be refused. */
  budget?: MemoryBudget;
  /**
   * Takes in a list page by page instead of swapping it in whole, which for a large cache would need its memory twice
   * and hold up the process. Until the list ends, the cache is not fresh and holds a mix of old and new.
   */
  inPlace?: boolean;
}

/** What the owner of a cache holds, whatever is in it. */
export interface Startable {
  readonly status: CacheStatus;
  /** With `once`, it lists and does not watch. */
  start(signal: AbortSignal, once?: boolean): void;
}

/** A cache that follows a collection. Its owner starts it, and hands out views. */
export class Informer<R extends RawObject, T extends Stored, I extends string = never> implements Startable {
  private readonly reflector: Reflector<R>;
  /** By namespace; or just one, under the empty name. */
  private readonly stores = new Map<string, Store<T, I>>();
  private readonly viewed: Viewed<T, I>;
  private readonly allowance?: Allowance;
  private readonly subject = new Subject<[namespace: string, change: Change<T>]>();
  /** Of every namespace. Without `byNamespace`, that is empty. */
  readonly changes = this.subject.asObservable();

  constructor(private readonly options: InformerOptions<R, T, I>) {
    this.allowance = options.budget?.allowance(options.resource);
    this.reflector = new Reflector<R>(options, {
      beginList: () => (options.inPlace ? this.listInPlace() : this.beginList()),
      event: (type, raw) => this.event(type, raw),
    });
    this.viewed = {
      options,
      reflector: this.reflector,
      stores: this.stores,
      storeOf: (part) => this.storeOf(part),
      absorb: (raw) => this.absorb(raw as R),
    };
  }

  get status(): CacheStatus {
    return this.view();
  }

  start(signal: AbortSignal, once = false): void {
    const { allowance } = this;
    if (allowance) onAbort(signal, () => allowance.end());
    inBackground(signal, this.reflector.run(signal, once));
  }

  /** What was last known in one namespace, for a quick look that needs no view. */
  reader(namespace: string): Reader<T, I> | undefined {
    return this.stores.get(namespace);
  }

  /** With `byNamespace`: those that hold, or lately held, an object. */
  namespaces(): string[] {
    return [...this.stores.keys()];
  }

  /** What was last known under one value of an index, in every namespace. */
  everywhere(index: I, value: string): T[] {
    return [...this.stores.values()].flatMap((store) => store.by(index, value));
  }

  /** To a view with `only`, other objects do not exist. `namespace` matters only with `byNamespace`. */
  view({ namespace, only }: { namespace?: string; only?: (item: T) => boolean } = {}): Source<T, I> {
    return new InformerView(this.viewed, (this.options.byNamespace && namespace) || '', only);
  }

  /** So that the next plan need not wait for the watch to bring what we have just been told. */
  private absorb(raw: R): T {
    const held = this.held(raw);
    if (held) return held;
    const item = this.options.trim(raw);
    this.allowance?.admit(item);
    if (hasLabels(raw, this.options) && this.reflector.isBehind(item.resourceVersion) && !this.isOlder(raw)) {
      this.storeOf(this.partOf(raw)).set(keyOf(item), item, 'answer');
    }
    return item;
  }

  private beginList(): ReturnType<Sink<R>['beginList']> {
    const parts = new Map<string, Map<string, T>>();
    this.allowance?.newList();
    return {
      add: (raw) => {
        const item = this.trim(raw);
        if (!item) return;
        this.allowance?.listed(item);
        const part = this.partOf(raw);
        parts.set(part, (parts.get(part) ?? new Map<string, T>()).set(keyOf(item), item));
      },
      finish: (via) => {
        this.allowance?.newList();
        for (const part of new Set([...this.stores.keys(), ...parts.keys()])) {
          this.storeOf(part).replace(parts.get(part) ?? new Map(), via);
          this.dropIfUnused(part);
        }
      },
    };
  }

  private listInPlace(): ReturnType<Sink<R>['beginList']> {
    const store = this.storeOf('');
    const unseen = new Set(store.keys());
    return {
      add: (raw) => {
        const item = this.trim(raw);
        if (!item) return;
        unseen.delete(keyOf(item));
        store.set(keyOf(item), item, 'list');
      },
      finish(via) {
        for (const key of unseen) store.set(key, undefined, via);
      },
    };
  }

  private event(type: string, raw: R): void {
    if ((type === 'MODIFIED' && this.held(raw)) || this.isOlder(raw)) return;
    const item = this.trim(raw);
    if (!item) return;
    const part = this.partOf(raw);
    if (type !== 'DELETED') {
      this.storeOf(part).set(keyOf(item), item, 'watch');
      return;
    }
    this.storeOf(part).set(keyOf(item), undefined, 'watch', item);
    this.dropIfUnused(part);
  }

  /** An object that cannot be read is unknown, not absent: what was last known of it stands in. */
  private trim(raw: R | null): T | undefined {
    const { api, log, resource, trim } = this.options;
    try {
      if (!raw) throw new Error('it is null');
      const item = trim(raw);
      this.allowance?.admit(item);
      return item;
    } catch (error) {
      const fields = { api: api.name, resource: resource.plural, name: raw?.metadata?.name, cause: messageOf(error) };
      if (!(error instanceof Oversized)) log.warn('Skipping a malformed object', fields);
      return raw ? this.cached(raw) : undefined;
    }
  }

  private cached(raw: R): T | undefined {
    const { namespace, name = '' } = raw.metadata ?? {};
    const store = this.stores.get(this.partOf(raw));
    return store?.get(keyOf({ namespace, name })) ?? store?.get(name);
  }

  /** Each of our writes arrives twice, as an answer and by watch; the second finds its version here. */
  private held(raw: R): T | undefined {
    const item = this.cached(raw);
    return item?.resourceVersion === raw.metadata?.resourceVersion ? item : undefined;
  }

  /** Answers and watch events overtake each other. */
  private isOlder(raw: R): boolean {
    return isNewer(this.cached(raw)?.resourceVersion, raw.metadata?.resourceVersion);
  }

  private partOf({ metadata }: R): string {
    return (this.options.byNamespace && metadata?.namespace) || '';
  }

  private storeOf(part: string): Store<T, I> {
    const store =
      this.stores.get(part) ??
      new Store<T, I>(this.options.indexes, this.allowance?.swapped, (change) => this.subject.next([part, change]));
    this.stores.set(part, store);
    return store;
  }

  private dropIfUnused(part: string): void {
    if (this.stores.get(part)?.unused) this.stores.delete(part);
  }
}
