import { isDeepStrictEqual } from 'node:util';
import type { Sink } from '../../../informers/cache/reflector.ts';
import type { RawObject } from '../../../informers/cache/store.ts';

export interface KeepingOptions<T> {
  held: () => Map<string, T>;
  /** Whether the watch would show this one; by default it shows all. */
  covers?: (item: T) => boolean;
  keyOf: (raw: RawObject) => string | undefined;
  /** Nothing if it is no longer wanted. */
  read: (raw: RawObject, held: T | undefined) => T | undefined;
  dropped?: (item: T) => void;
  changed: () => void;
}

/** Keeps a map true to a watch, without a cache of all that the watch shows. */
export function keeping<T>(options: KeepingOptions<T>): Sink<RawObject> {
  const { held, covers, keyOf, read, dropped, changed } = options;
  const wanted = (raw: RawObject | null): string | undefined => {
    const key = raw ? keyOf(raw) : undefined;
    return key !== undefined && held().has(key) ? key : undefined;
  };
  const put = (key: string, item: T | undefined): void => {
    const old = held().get(key);
    if (old === undefined || isDeepStrictEqual(old, item)) return;
    if (item === undefined) dropped?.(old);
    if (item === undefined) held().delete(key);
    else held().set(key, item);
    changed();
  };
  return {
    beginList() {
      const listed = new Map<string, T | undefined>();
      return {
        add(raw) {
          const key = wanted(raw);
          if (key !== undefined) listed.set(key, read(raw, held().get(key)));
        },
        finish() {
          for (const [key, item] of held()) if (!listed.has(key) && covers?.(item) !== false) put(key, undefined);
          for (const [key, item] of listed) put(key, item);
        },
      };
    },
    event(type, raw) {
      const key = wanted(raw);
      if (key !== undefined) put(key, type === 'DELETED' ? undefined : read(raw, held().get(key)));
    },
  };
}
