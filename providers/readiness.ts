/** An endpoint's conditions. */
export interface Readiness {
  ready: boolean;
  serving: boolean;
  terminating: boolean;
}

/** Endpoints on one machine, taken together: it can take traffic if any of them can. */
export function bestOf(one: Readiness, other: Readiness = one): Readiness {
  return {
    ready: one.ready || other.ready,
    serving: one.serving || other.serving,
    terminating: one.terminating && other.terminating,
  };
}
