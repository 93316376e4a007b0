import { createClock } from '@sinonjs/fake-timers';
import type { Clock } from '../../../informers/clock.ts';

export const EPOCH = Date.parse('2026-01-01T00:00:00Z');

/** A clock that moves only in `tick`, which also lets promises settle. */
export function virtualClock(): Clock & { tick(ms?: number): Promise<unknown>; timers(): number } {
  const fake = createClock(0, 1_000_000);
  return {
    now: () => fake.now,
    wall: () => EPOCH + fake.now,
    after(ms, call) {
      const timer = fake.setTimeout(call, Math.min(Math.max(0, Math.ceil(ms)), 2 ** 31 - 1));
      return () => fake.clearTimeout(timer);
    },
    tick: (ms = 0) => fake.tickAsync(ms),
    timers: () => fake.countTimers(),
  };
}
