import type { Observable } from 'rxjs';
import { onAbort } from './clock.ts';
import { contained, crash } from './crashes.ts';

/** The one way to subscribe: every subscription ends with a signal, so none outlives its tenant or its term. */
export function subscribeUntil<T>(signal: AbortSignal, source: Observable<T>, next: (value: T) => void): void {
  if (signal.aborted) return;
  const subscription = source.subscribe({
    next: (value) => contained(signal, () => next(value)),
    error: (error: unknown) => crash(signal, error),
  });
  subscription.add(onAbort(signal, () => subscription.unsubscribe()));
}
