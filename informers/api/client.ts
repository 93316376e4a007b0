import type { Api, ApiRequest } from './api.ts';
import { sleep, type Clock } from '../clock.ts';
import { isAbsent } from './errors.ts';
import type { Log } from '../log.ts';
import { labelsEqual, pathOf, type Resource } from './resource.ts';

export interface ClientOptions {
  api: Pick<Api, 'name' | 'request'>;
  clock: Clock;
  log: Log;
  /** Logs each write in place of making it. */
  dryRun?: boolean;
  /** A token bucket; none means no limit. */
  rate?: { qps: number; burst: number };
}

/** One controller's requests. Each has its own client, so one cannot use up another's rate limit. */
export class Client {
  private readonly options: ClientOptions;
  /** When the bucket would be full again if nothing more were taken. */
  private fullAt = -Infinity;

  constructor(options: ClientOptions) {
    this.options = options;
  }

  get dryRun(): boolean {
    return this.options.dryRun === true;
  }

  /** A live read; `undefined` only if the server says that this very object does not exist. */
  async get<T>(resource: Resource, name: string, signal: AbortSignal): Promise<T | undefined> {
    try {
      return await this.send<T>({ method: 'GET', path: pathOf(resource, name), signal });
    } catch (error) {
      if (isAbsent(error, name)) return undefined;
      throw error;
    }
  }

  /** A live read of the few objects that have these labels. */
  async list<T>(resource: Resource, labels: Readonly<Record<string, string>>, signal: AbortSignal): Promise<T[]> {
    const path = `${pathOf(resource)}?labelSelector=${encodeURIComponent(labelsEqual(labels))}`;
    return (await this.send<{ items: T[] | null }>({ method: 'GET', path, signal })).items ?? [];
  }

  /** Resolves with the server's answer, or with `undefined` in a dry run. */
  async write<T>(request: ApiRequest): Promise<T | undefined> {
    const { api, log } = this.options;
    if (!this.dryRun) return this.send<T>(request);
    const { method, path } = request;
    log.info('Dry run: not writing', { api: api.name, method, path, body: JSON.stringify(request.body) });
    return undefined;
  }

  private async send<T>(request: ApiRequest): Promise<T> {
    const { api, clock, rate } = this.options;
    if (rate) {
      const interval = 1000 / rate.qps;
      this.fullAt = Math.max(this.fullAt, clock.now()) + interval;
      const wait = this.fullAt - clock.now() - rate.burst * interval;
      if (wait > 0) await sleep(clock, wait, request.signal);
    }
    return api.request<T>(request);
  }
}
