import type { LineReader } from './transport/exchange.ts';

export interface ApiRequest {
  method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  path: string;
  signal: AbortSignal;
  body?: unknown;
  contentType?: string;
  accept?: string;
  /** In milliseconds. Without it a read gets 10 s and a write 65 s. */
  deadline?: number;
  /** The most characters of an answer to take; past it the request fails with `TooLarge`. */
  longestAnswer?: number;
  /** Told the length of each piece of the answer as it arrives. It must not throw. */
  received?: (characters: number) => void;
  /** A 429 or 5xx concerns this object alone (an eviction's disruption budget), and never counts against others. */
  refusalIsLocal?: boolean;
  /** For the Lease and a new Node: room is kept for it, whatever other requests are doing. */
  urgent?: boolean;
}

export interface WatchRequest extends Omit<LineReader, 'seconds'>, Pick<ApiRequest, 'received'> {
  /** With a query, to which the connection adds a time limit that suits its protocol. */
  path: string;
  signal: AbortSignal;
  accept?: string;
  urgent?: boolean;
  /** The most characters of one event to take; past it the watch fails with `TooLarge`. */
  longestAnswer?: number;
  /** Replaces that time limit. */
  seconds?: number;
}

/** `expired`: it lasted until its time limit. `ended`: the server ended it sooner, as when it shuts down. */
export type WatchEnd = 'expired' | 'ended';

/** One API server, as informers and clients see it. */
export interface Api {
  /** `tenant` or `infra`, for logs and metrics. */
  readonly name: string;
  /** The server's URL; empty until credentials are loaded. */
  readonly server: string;
  /** Why the server is away, if it is. */
  readonly fault?: string;
  /** Resolves once credentials are loaded and the server is not known to be away. */
  available(): Promise<void>;
  /** Fails at once with `Away` during an outage, and while requests like this one are paused. */
  request<T>(request: ApiRequest): Promise<T>;
  /** Resolves when the server ends the watch. */
  watch(request: WatchRequest): Promise<WatchEnd>;
  /** The wall time by the server's own clock, which is the one behind its objects' timestamps. */
  serverTime(): number;
}
