import type { Observable } from 'rxjs';
import type { Resource } from '../api/resource.ts';
import type { Reflector, ReflectorOptions } from './reflector.ts';
import type { Freshness } from './freshness.ts';
import type { RawObject } from './store.ts';
import type { CacheStatus } from './view.ts';

/** A class, since getters in an object literal cost a kilobyte each time, and a fleet has thousands of views. */
export class ReflectorStatus<R extends RawObject> implements CacheStatus {
  readonly api: CacheStatus['api'];
  readonly freshnesses: Observable<Freshness>;

  /** `namespace` is empty for all that the reflector watches. */
  constructor(
    private readonly reflector: Reflector<R>,
    private readonly options: ReflectorOptions,
    private readonly namespace: string,
  ) {
    this.api = options.api;
    this.freshnesses = reflector.freshnesses;
  }

  get resource(): Resource {
    const { options, namespace } = this;
    return namespace ? { ...options.resource, namespace } : options.resource;
  }

  get freshness(): Freshness {
    return this.reflector.freshness;
  }

  get polled(): boolean {
    const { freshness } = this;
    return this.options.optional === true && freshness.state !== 'fresh' && freshness.denied === true;
  }

  renewIfQuiet(ms: number): void {
    this.reflector.renewIfQuiet(ms);
  }
}
