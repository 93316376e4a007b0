export interface Outgoing {
  method: string;
  /** Below the server's URL, with its query. */
  path: string;
  headers: Record<string, string | string[]>;
  body?: string;
  /** For a watch: the time limit that the server was given. */
  watchSeconds?: number;
}

export interface Head {
  status: number;
  retryAfter?: string;
  date?: string;
}

/** The request was lost in a routine way, and it is safe to send it again. */
export class Repeatable extends Error {}

/** Receives one response. `end` is called exactly once, with an error unless the body arrived whole. */
export interface Receiver {
  head(head: Head): void;
  data(text: string): void;
  end(error?: Error): void;
}

/** A kept-alive way to one API server, which closes itself when the far side goes silent. */
export interface Channel {
  /** False once it takes no new requests. */
  readonly usable: boolean;
  /** How many requests and watches it can carry at once. */
  readonly capacity: number;
  /** How long a watch may last without hiding a dead connection. */
  watchSeconds(): number;
  /** Returns a function that cancels the request. */
  send(request: Outgoing, receiver: Receiver): () => void;
  close(reason: Error): void;
}
