interface Doubtful {
  /** The wall time since which the cache has not been known to follow its server. */
  since: number;
  /** The server's last answer was 403. */
  denied?: boolean;
}

/** How far a cache can be trusted. `unknown`: it has never been filled. `stale`: it holds what was last known. */
export type Freshness =
  | { state: 'fresh' }
  | ({ state: 'unknown'; cause?: string } & Doubtful)
  | ({ state: 'stale'; cause: string } & Doubtful);

declare const CURRENT: unique symbol;

/**
 * A value that comes from a fresh cache or a live read, which nothing else can give. Whatever deletes, evicts or
 * releases asks for one, so a forgotten check does not compile.
 */
export type Current<T> = T & { readonly [CURRENT]: true };

/** Something current, whatever it is: the grounds for a step that cannot be taken back. */
export type Evidence = Current<object>;

/** A conclusion is as current as all that it was drawn from. */
export const basedOn = <T extends object>(_evidence: readonly [Evidence, ...Evidence[]], conclusion: T): Current<T> =>
  conclusion as Current<T>;
