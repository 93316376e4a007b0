import { map, Observable } from 'rxjs';
import type { Api } from '../api/api.ts';
import type { Resource } from '../api/resource.ts';
import type { Current, Freshness } from './freshness.ts';
import type { Change, IndexReader, RawObject, Reader } from './store.ts';

/** What health checks, metrics and commands know of a cache, whatever it holds. */
export interface CacheStatus {
  readonly api: Pick<Api, 'name' | 'server' | 'fault'>;
  readonly resource: Resource;
  readonly freshness: Freshness;
  /** Begins with the present value. */
  readonly freshnesses: Observable<Freshness>;
  /** Whether single reads stand in for it, since we may not watch. Nobody waits for it then. */
  readonly polled: boolean;
  /** If its watch has been quiet for `ms`, finds out whether it is dead, and then replaces it. */
  renewIfQuiet(ms: number): void;
}

/** A cache as its readers get it. Its own methods answer from what was last known, however old. */
export interface View<T, I extends string = never> extends IndexReader<T, I>, CacheStatus {
  readonly changes: Observable<Change<T>>;
  /** The same objects as grounds for action, or nothing unless the cache is fresh. Ask again after each `await`. */
  fresh(): Current<Reader<Current<T>, I>> | undefined;
}

/** A view that can also take in the answers to writes and live reads. Only a `Writer` should. */
export interface Source<T, I extends string = never> extends View<T, I> {
  absorb(raw: RawObject): T;
}

/** Keys whose objects changed, or `all` when a cache has just become, or stopped being, trustworthy. */
export type Changed = readonly string[] | 'all';

export const isFresh = ({ freshness }: CacheStatus): boolean => freshness.state === 'fresh';
/** Its first list is under way, and has not failed yet. */
export const isLoading = ({ freshness }: CacheStatus): boolean => freshness.state === 'unknown' && !freshness.cause;
export const isFilled = ({ freshness }: CacheStatus): boolean => freshness.state !== 'unknown';

/**
 * The keys to look at again: those that an object stood for before and after a change, and `all` at each change of
 * freshness. A new subscriber gets `all` at once, unless nothing has been tried yet.
 */
export function wakeUps<T>(
  view: Pick<View<T>, 'changes' | 'freshnesses'>,
  keysOf: (item: T) => readonly string[],
): Observable<Changed> {
  const keys = view.changes.pipe(
    map(({ before, after }) => [before, after].flatMap((side) => (side ? keysOf(side) : []))),
  );
  // Each operator costs a subscriber about 1 KiB, and a fleet has thousands of these.
  return new Observable<Changed>((subscriber) => {
    let last: string | undefined;
    keys.subscribe(subscriber);
    return view.freshnesses.subscribe((freshness) => {
      if (freshness.state !== 'fresh' && freshness.cause === undefined) return;
      const trust = freshness.state !== 'fresh' && freshness.denied ? 'denied' : freshness.state;
      if (trust === last) return;
      last = trust;
      subscriber.next('all');
    });
  });
}
