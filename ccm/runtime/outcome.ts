import { isRefusal } from '../../informers/api/errors.ts';
import type { Notice } from '../../providers/terms.ts';
import type { Subject } from './recorder.ts';

/** How a reconcile ended. `again`: the milliseconds after which to look at the key, if nothing wakes it sooner. */
export type Outcome =
  | { kind: 'done'; again?: number }
  /** For something that will wake the key, such as a cache becoming fresh. */
  | { kind: 'waiting'; reason: string; again?: number }
  /** `refused`: the server will not take it as it is, so asking again soon is of no use. */
  | { kind: 'failed' | 'refused'; error: unknown; warning?: ObjectEvent };

/** What an Event says, and about whom. */
export interface ObjectEvent extends Notice {
  subject: Subject;
}

export const done = (again?: number): Outcome => ({ kind: 'done', again });
export const waitingFor = (reason: string, again?: number): Outcome => ({ kind: 'waiting', reason, again });
export const AWAITING_FRESH_CACHES = waitingFor('a cache is not fresh');

/** What a thrown error comes to. Call it yourself only to add a Warning for the tenant. */
export function faulted(error: unknown, warning?: ObjectEvent): Outcome {
  return { kind: isRefusal(error) ? 'refused' : 'failed', error, warning };
}
