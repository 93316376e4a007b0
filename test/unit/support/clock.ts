import { createClock } from '@sinonjs/fake-timers';
import type { Clock } from '../../../informers/clock.ts';

export const EPOCH = Date.parse('2026-01-01T00:00:00Z');

/** A clock that moves in `tick`, which also lets promises settle, and in `freeze`, after which timers fire late. */
export function virtualClock() {
  const fake = createClock(0, 1_000_000);
  const clock: Clock = {
    now: () => fake.now,
    wall: () => EPOCH + fake.now,
    after(ms, call) {
      const timer = fake.setTimeout(call, Math.min(Math.max(0, Math.ceil(ms)), 2 ** 31 - 1));
      return () => fake.clearTimeout(timer);
    },
  };
  return {
    ...clock,
    tick: (ms = 0) => fake.tickAsync(ms),
    freeze: (ms: number) => fake.jump(ms),
    timers: () => fake.countTimers(),
  };
}
