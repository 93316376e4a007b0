import type { LineReader } from './transport/exchange.ts';

export interface ApiRequest {
  method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  path: string;
  signal: AbortSignal;
  body?: unknown;
  contentType?: string;
  accept?: string;
  deadline?: number;
  /** A 429 or 5xx concerns this object alone (an eviction's disruption budget), not the server as a whole. */
  refusalIsLocal?: boolean;
}

export interface WatchRequest extends Omit<LineReader, 'lifetime'> {
  /** With a query, to which the connection adds a time limit that suits its protocol. */
  path: string;
  signal: AbortSignal;
  accept?: string;
}

/** One API server, as informers and clients see it. */
export interface Api {
  /** `tenant` or `infra`, for logs and metrics. */
  readonly name: string;
  /** The server's URL; empty until credentials are loaded. */
  readonly server: string;
  /** The wall time at which the server was last heard. */
  readonly lastContact: number;
  /** Why the server is away, if it is. */
  readonly fault?: string;
  /** Resolves once credentials are loaded and the server is not known to be away. */
  available(): Promise<void>;
  /** Fails at once with `Away` during an outage. */
  request<T>(request: ApiRequest): Promise<T>;
  /** Resolves when the server ends the watch. */
  watch(request: WatchRequest): Promise<void>;
}
