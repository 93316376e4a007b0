import { setFlagsFromString } from 'node:v8';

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
