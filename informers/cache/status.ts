import type { Observable } from 'rxjs';
import type { Resource } from '../api/resource.ts';
import type { Follower, FollowerOptions } from './follower.ts';
import type { Freshness } from './freshness.ts';
import type { RawObject } from './store.ts';
import type { CacheStatus } from './view.ts';

/** A class, since getters in an object literal cost a kilobyte each time, and a fleet has thousands of views. */
export class FollowerStatus<R extends RawObject> implements CacheStatus {
  readonly api: CacheStatus['api'];
  readonly freshnesses: Observable<Freshness>;
  private readonly follower: Follower<R>;
  private readonly options: FollowerOptions;
  private readonly namespace: string;

  /** `namespace` is empty for all that the follower follows. */
  constructor(follower: Follower<R>, options: FollowerOptions, namespace: string) {
    this.api = options.api;
    this.freshnesses = follower.freshnesses;
    this.follower = follower;
    this.options = options;
    this.namespace = namespace;
  }

  get resource(): Resource {
    const { options, namespace } = this;
    return namespace ? { ...options.resource, namespace } : options.resource;
  }

  get freshness(): Freshness {
    return this.follower.freshness;
  }

  get polled(): boolean {
    const { freshness } = this;
    return this.options.optional === true && freshness.state !== 'fresh' && freshness.denied === true;
  }

  renewIfQuiet(ms: number): void {
    this.follower.renewIfQuiet(ms);
  }
}
