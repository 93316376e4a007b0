import { filter, map, merge, type Observable } from 'rxjs';
import type { Stored } from './store.ts';
import type { Informer } from './informer.ts';

/**
 * The keys to look at again: those that an object stood for before and after a change, and `all` whenever the cache
 * becomes or stops being trustworthy. A new subscriber gets `all` at once, unless the informer has yet to start.
 */
export function wakeUps<T extends Stored>(
  informer: Pick<Informer<T>, 'changes' | 'states'>,
  keysOf: (item: T) => readonly string[],
): Observable<readonly string[] | 'all'> {
  return merge(
    informer.changes.pipe(map(({ before, after }) => [before, after].flatMap((side) => (side ? keysOf(side) : [])))),
    informer.states.pipe(
      filter((state) => state !== 'starting'),
      map(() => 'all' as const),
    ),
  );
}
