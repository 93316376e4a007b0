import { onAbort, rootController, type Clock } from '../../informers/clock.ts';

export const timedOutAfter = (timeout: number): string => `timed out after ${timeout / 1000} s (--timeout)`;

/** Runs work under a signal that aborts when it is done, or after `timeout`. It rejects then, even if the work goes on. */
export async function within<T>(
  { clock, timeout }: { clock: Clock; timeout: number },
  work: (signal: AbortSignal) => Promise<T>,
  extra = 0,
): Promise<T> {
  const deadline = rootController();
  const timedOut = new Error(timedOutAfter(timeout));
  const late = new Promise<never>((_, reject) => {
    const cancel = clock.after(timeout + extra, () => reject(timedOut));
    onAbort(deadline.signal, cancel);
  });
  try {
    return await Promise.race([work(deadline.signal), late]);
  } finally {
    deadline.abort(timedOut);
  }
}
