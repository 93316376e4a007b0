export interface Outgoing {
  method: string;
  /** Below the server's URL, with its query. */
  path: string;
  headers: Record<string, string>;
  body?: string;
}

/** Receives one response. `end` is called exactly once, with an error unless the body arrived whole. */
export interface Receiver {
  head(status: number, retryAfter: string | undefined): void;
  data(text: string): void;
  end(error?: Error): void;
}

/** A kept-alive way to one API server, which closes itself when the far side goes silent. */
export interface Channel {
  /** False once it takes no new requests. */
  readonly usable: boolean;
  /** How long a watch may last without hiding a dead connection. */
  watchSeconds(): number;
  /** Returns a function that cancels the request. */
  send(request: Outgoing, receiver: Receiver): () => void;
  close(reason: Error): void;
}
