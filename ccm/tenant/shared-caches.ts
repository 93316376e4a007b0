import { Informer, type Startable } from '../../informers/cache/informer.ts';
import type { CacheStatus } from '../../informers/cache/view.ts';
import type { SharedCache, TenantContext } from '../state/context.ts';

/** The caches that one tenant's controllers share. */
export class SharedCaches {
  readonly context: TenantContext;
  private readonly made = new Map<SharedCache<unknown>, unknown>();
  private readonly informers: Startable[] = [];
  private once = false;

  constructor(base: Omit<TenantContext, 'watch' | 'watchUntil' | 'use'>, wanted: readonly SharedCache<unknown>[]) {
    const { api, budget, clock, log } = base;
    this.context = {
      ...base,
      watch: (options) => {
        const informer = new Informer({ ...options, api, clock, log, budget });
        this.informers.push(informer);
        return informer.view();
      },
      watchUntil: (signal, options) => {
        const informer = new Informer({ budget, ...options, api, clock, log });
        informer.start(signal, this.once);
        return informer.view();
      },
      use: (cache) => this.use(cache),
    };
    for (const cache of wanted) this.use(cache);
  }

  get caches(): CacheStatus[] {
    return this.informers.map(({ status }) => status);
  }

  /** A shared cache, if a controller that is on needs it. */
  built<T>(cache: SharedCache<T>): T | undefined {
    return this.made.get(cache) as T | undefined;
  }

  /** With `once`, the caches list and do not watch. */
  start(once = false): void {
    this.once = once;
    for (const informer of this.informers) informer.start(this.context.signal, once);
  }

  private use<T>(cache: SharedCache<T>): T {
    if (!this.made.has(cache)) this.made.set(cache, cache(this.context));
    return this.made.get(cache) as T;
  }
}
