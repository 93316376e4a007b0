import { isDeepStrictEqual } from 'node:util';
import { every, type Clock } from '../clock.ts';
import { inBackground } from '../crashes.ts';
import type { Endpoint } from './endpoint.ts';

/** Where a connection's credentials come from. */
export interface EndpointSource {
  /** Whatever it starts must end when `signal` aborts. */
  load(signal: AbortSignal): Promise<Endpoint>;
  /** The server answered 401 to what was last loaded. */
  rejected(): void;
  /** Calls back, until abort, when `load` has something new. A source without it is loaded every 2 s. */
  onChange?(call: () => void, signal: AbortSignal): void;
}

export interface CurrentEndpointOptions {
  source: EndpointSource;
  clock: Clock;
  signal: AbortSignal;
  onChange: (before: Endpoint | undefined, after: Endpoint) => void;
  /** A later load failed, and the last good endpoint stays. */
  onFailure: (error: unknown) => void;
}

const POLL_INTERVAL = 2000;

/** The last endpoint that a source gave. Loads never overlap, so an older one cannot replace a newer. */
export class CurrentEndpoint {
  value?: Endpoint;
  firstNamespace?: string;
  loading?: Promise<void>;

  constructor(private readonly options: CurrentEndpointOptions) {
    const { source, clock, signal, onFailure } = options;
    const refresh = (): void => {
      if (!this.loading && !signal.aborted) inBackground(signal, this.load().catch(onFailure));
    };
    if (source.onChange) {
      // A load that is under way may have read what was there before the change.
      source.onChange(() => inBackground(signal, Promise.allSettled([this.loading]).then(refresh)), signal);
    } else every(clock, POLL_INTERVAL, signal, refresh);
  }

  load(): Promise<void> {
    return (this.loading ??= this.read().finally(() => (this.loading = undefined)));
  }

  private async read(): Promise<void> {
    const after = await this.options.source.load(this.options.signal);
    const before = this.value;
    if (isDeepStrictEqual(before, after)) return;
    this.value = after;
    this.firstNamespace ??= after.namespace;
    this.options.onChange(before, after);
  }
}
