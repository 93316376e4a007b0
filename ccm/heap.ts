// A `#!/usr/bin/env` line cannot carry V8's flags. Call these after the imports: once a flag has changed, Node.js
// compiles its own modules instead of using their cache.
import { setFlagsFromString } from 'node:v8';

/** One burst would otherwise grow the young generation for good, on Node.js 24 to 128 MiB. */
const FIXED_YOUNG_GENERATION = '--semi-space-growth-factor=1';

/** Makes V8 favour a small process, since one runs for every tenant. */
export function keepHeapSmall(): void {
  setFlagsFromString(FIXED_YOUNG_GENERATION);
  setFlagsFromString('--optimize-for-size');
  // The work is I/O in short bursts: the optimising compilers and helper threads cost more than they save.
  setFlagsFromString('--no-turbofan');
  setFlagsFromString('--no-maglev');
  setFlagsFromString('--no-parallel-scavenge');
}

/** For a fleet, which is busy enough to need the compilers, and whose heap V8 would let grow to four times its use. */
export function keepHeapTight(): void {
  setFlagsFromString(FIXED_YOUNG_GENERATION);
  setFlagsFromString('--heap-growing-percent=12');
}
