import { setFlagsFromString } from 'node:v8';

/** For a fleet, whose heap is large and lasts, and whose work is steady enough to be worth optimising. */
export function keepHeapTight(): void {
  setFlagsFromString('--semi-space-growth-factor=1');
  // V8 would otherwise let garbage grow to several times what is in use.
  setFlagsFromString('--heap-growing-percent=20');
}

/**
 * Makes V8 favour a small process, since one runs for every tenant. A `#!/usr/bin/env` line cannot carry these flags.
 * Call it after the imports: once a flag has changed, Node.js compiles its own modules instead of using their cache.
 */
export function keepHeapSmall(): void {
  // One burst would otherwise grow both generations for good.
  setFlagsFromString('--semi-space-growth-factor=1');
  setFlagsFromString('--optimize-for-size');
  // The work is I/O in short bursts: the optimising compilers and helper threads cost more than they save.
  setFlagsFromString('--max-optimized-bytecode-size=0');
  setFlagsFromString('--no-parallel-scavenge');
}
