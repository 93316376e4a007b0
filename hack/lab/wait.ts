import { setTimeout as sleep } from 'node:timers/promises';

export interface Patience {
  timeout?: number;
  interval?: number;
  /** Completes "Timed out waiting for ...". */
  what?: string;
}

/** Polls `check` until it gives something other than false, null or undefined. An error ends the wait at once. */
export async function until<T>(
  check: () => T | Promise<T>,
  { timeout = 30_000, interval = 20, what = check.toString() }: Patience = {},
): Promise<Exclude<T, false | null | undefined>> {
  const deadline = performance.now() + timeout;
  for (;;) {
    const result = await check();
    if (result !== false && result !== null && result !== undefined)
      return result as Exclude<T, false | null | undefined>;
    if (performance.now() > deadline) throw new Error(`Timed out waiting for ${what}`);
    await sleep(interval);
  }
}

/** Retries `check` until it neither throws nor gives false. At the time-out its last error is thrown. */
export async function eventually<T>(
  check: () => T | Promise<T>,
  { timeout = 30_000, interval = 20, what = check.toString() }: Patience = {},
): Promise<T> {
  const deadline = performance.now() + timeout;
  for (let pause = interval; ; pause = Math.min(pause * 1.2, interval * 5)) {
    try {
      const result = await check();
      if (result === false) throw new Error(`Timed out waiting for ${what}`);
      return result;
    } catch (error) {
      if (performance.now() > deadline) throw error;
    }
    await sleep(pause);
  }
}

/** Runs `job` on every item, `width` at a time. */
export async function inParallel<T>(items: Iterable<T>, job: (item: T) => Promise<unknown>, width = 32): Promise<void> {
  const queue = [...items].values();
  await Promise.all(
    Array.from({ length: width }, async () => {
      for (const item of queue) await job(item);
    }),
  );
}
