import { setMaxListeners } from 'node:events';
import { contained, inheritOwner } from './crashes.ts';

/** Time, passed in so that tests can run on a virtual clock. All values are milliseconds. */
export interface Clock {
  /** Monotonic: for anything that must survive a step of the system time. */
  now(): number;
  /** Since the Unix epoch: for comparing with the API server's timestamps. */
  wall(): number;
  /** Returns a function that cancels the call. */
  after(ms: number, call: () => void): () => void;
}

/** Node.js fires a longer timer at once. */
const LONGEST_TIMER = 2 ** 31 - 1;

export const systemClock: Clock = {
  now: () => performance.now(),
  wall: () => Date.now(),
  after(ms, call) {
    const timer = setTimeout(call, Math.min(Math.max(0, Math.ceil(ms)), LONGEST_TIMER));
    return () => clearTimeout(timer);
  },
};

/** Calls back on abort, at once if that has happened. Returns a function that stops listening. */
export function onAbort(signal: AbortSignal, call: () => void): () => void {
  const listener = (): void => contained(signal, call);
  if (signal.aborted) call();
  else signal.addEventListener('abort', listener, { once: true });
  return () => signal.removeEventListener('abort', listener);
}

/** A controller that also aborts with its parent. Unlike `AbortSignal.any`, it lets go of the parent afterwards. */
export function childOf(parent: AbortSignal): AbortController {
  const child = new AbortController();
  setMaxListeners(0, child.signal);
  inheritOwner(child.signal, parent);
  const release = onAbort(parent, () => child.abort(parent.reason));
  onAbort(child.signal, release);
  return child;
}

/** A controller with no parent, to which any number may listen. */
export const rootController = (): AbortController => childOf(new AbortController().signal);

/** Resolves after `ms`, or early on abort. */
export function sleep(clock: Clock, ms: number, signal: AbortSignal): Promise<void> {
  if (signal.aborted) return Promise.resolve();
  return new Promise((resolve) => {
    const wake = (): void => {
      cancel();
      release();
      resolve();
    };
    const cancel = clock.after(ms, wake);
    const release = onAbort(signal, wake);
  });
}

/** Calls back every `ms` until abort. */
export function every(clock: Clock, ms: number, signal: AbortSignal, call: () => void): void {
  const tick = (): void => {
    cancel = clock.after(ms, tick);
    call();
  };
  let cancel = clock.after(ms, tick);
  onAbort(signal, () => cancel());
}

/** Doubles with each failure up to `cap`; the upper half is random, so that tenants do not retry in step. */
export function backoff(failures: number, base: number, cap: number): number {
  const ceiling = Math.min(cap, base * 2 ** (failures - 1));
  return (ceiling / 2) * (1 + Math.random());
}
