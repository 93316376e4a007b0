import { sleep, type Clock } from '../clock.ts';
import type { Api, ApiRequest } from './api.ts';
import { Bucket, type Rate } from './bucket.ts';
import { isAbsent } from './errors.ts';
import { labelsEqual, pathOf, type Resource } from './resource.ts';

export interface ClientOptions {
  api: Pick<Api, 'request'>;
  clock: Clock;
  /** A token bucket; none means no limit. */
  rate?: Rate;
  /** Makes each request urgent. */
  urgent?: boolean;
}

/** One kind of work's requests. Each has its own client, so one cannot use up another's rate limit. */
export class Client {
  readonly clock: Clock;
  readonly urgent: boolean;
  private readonly bucket?: Bucket;

  constructor(private readonly options: ClientOptions) {
    this.clock = options.clock;
    this.urgent = options.urgent === true;
    this.bucket = options.rate && new Bucket(options.rate, options.clock);
  }

  /** A live read; `undefined` only if the server says that this very object does not exist. */
  async get<T>(resource: Resource, name: string, signal: AbortSignal): Promise<T | undefined> {
    try {
      return await this.request<T>({ method: 'GET', path: pathOf(resource, name), signal });
    } catch (error) {
      if (isAbsent(error, name)) return undefined;
      throw error;
    }
  }

  /** A live read of the few objects that have these labels. */
  async list<T>(resource: Resource, labels: Readonly<Record<string, string>>, signal: AbortSignal): Promise<T[]> {
    const path = `${pathOf(resource)}?labelSelector=${encodeURIComponent(labelsEqual(labels))}`;
    return (await this.request<{ items: T[] | null }>({ method: 'GET', path, signal })).items ?? [];
  }

  /** Resolves with the server's answer, of which a dry run has none. */
  write<T>(request: ApiRequest): Promise<T | undefined> {
    return this.request(request);
  }

  async request<T>(request: ApiRequest): Promise<T> {
    const { api, clock } = this.options;
    this.bucket?.take(1);
    const wait = this.bucket?.waitFor(0) ?? 0;
    if (wait > 0) await sleep(clock, wait, request.signal);
    return api.request<T>(this.urgent ? { ...request, urgent: true } : request);
  }
}
