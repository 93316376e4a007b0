import { Observable } from 'rxjs';
import type { Resource } from '../api/resource.ts';
import type { Current, Freshness } from './freshness.ts';
import type { Reflector, ReflectorOptions } from './reflector.ts';
import { keyOf, type Change, type RawObject, type Reader, type Store, type Stored } from './store.ts';
import type { CacheStatus, Source } from './view.ts';

/** What all views of one informer have in common. */
export interface Viewed<T extends Stored, I extends string> {
  options: ReflectorOptions;
  reflector: Pick<Reflector<RawObject>, 'freshness' | 'freshnesses' | 'renewIfQuiet'>;
  stores: ReadonlyMap<string, Store<T, I>>;
  /** Makes the store if there is none yet. */
  storeOf(namespace: string): Store<T, I>;
  absorb(raw: RawObject): T;
}

/** A class, since closures would cost kilobytes each time, and a fleet has thousands of views. */
export class InformerView<T extends Stored, I extends string> implements Source<T, I> {
  /** `namespace` is empty for all that the informer watches. */
  constructor(
    private readonly informer: Viewed<T, I>,
    private readonly namespace: string,
    private readonly only?: (item: T) => boolean,
  ) {}

  get api(): CacheStatus['api'] {
    return this.informer.options.api;
  }

  get resource(): Resource {
    const { informer, namespace } = this;
    return namespace ? { ...informer.options.resource, namespace } : informer.options.resource;
  }

  get freshness(): Freshness {
    return this.informer.reflector.freshness;
  }

  get freshnesses(): Observable<Freshness> {
    return this.informer.reflector.freshnesses;
  }

  get polled(): boolean {
    const { freshness } = this;
    return this.informer.options.optional === true && freshness.state !== 'fresh' && freshness.denied === true;
  }

  get changes(): Observable<Change<T>> {
    return new Observable((subscriber) => {
      const { changes } = this.informer.storeOf(this.namespace);
      if (!this.only) return changes.subscribe(subscriber);
      return changes.subscribe((change) => {
        const [before, after] = [this.one(change.before), this.one(change.after)];
        if (before ?? after) subscriber.next({ ...change, before, after });
      });
    });
  }

  renewIfQuiet(ms: number): void {
    this.informer.reflector.renewIfQuiet(ms);
  }

  get(key: string): T | undefined {
    return this.one(this.store?.get(key));
  }

  keys(): string[] {
    return this.values().map(keyOf);
  }

  values(): T[] {
    return this.some(this.store?.values());
  }

  by(index: I, value: string): T[] {
    return this.some(this.store?.by(index, value));
  }

  indexed(index: I): string[] {
    return this.store?.indexed(index) ?? [];
  }

  fresh(): Current<Reader<Current<T>, I>> | undefined {
    return this.freshness.state === 'fresh' ? (this as Reader<T, I> as Current<Reader<Current<T>, I>>) : undefined;
  }

  absorb(raw: RawObject): T {
    return this.informer.absorb(raw);
  }

  private get store(): Store<T, I> | undefined {
    return this.informer.stores.get(this.namespace);
  }

  private one(item: T | undefined): T | undefined {
    return item && (!this.only || this.only(item)) ? item : undefined;
  }

  private some(items: T[] = []): T[] {
    return this.only ? items.filter(this.only) : items;
  }
}
