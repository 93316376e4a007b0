import type { V1Status } from '@kubernetes/client-node';
import { ApiError } from '../api/errors.ts';
import type { RawObject } from './store.ts';

export interface WatchEvent {
  type: string;
  object: RawObject;
}

/** A resumed watch could bring the same line again. */
export class Unreadable extends Error {}

/** Reads one line of a watch, and throws the error that it reports, if it does. */
export function parseEvent(line: string): WatchEvent {
  let event: WatchEvent;
  try {
    event = JSON.parse(line) as WatchEvent;
  } catch {
    throw new Unreadable('a watch event is not JSON');
  }
  if (event.type !== 'ERROR') return event;
  const status = event.object as V1Status;
  throw new ApiError(status.code ?? 500, status);
}
