// A `#!/usr/bin/env` line cannot carry V8's flags. Call these after the imports: once a flag has changed, Node.js
// compiles its own modules instead of using their cache.
import { setFlagsFromString } from 'node:v8';

function favourMemory(): void {
  // One burst would otherwise grow the young generation for good, on Node.js 24 to 128 MiB.
  setFlagsFromString('--semi-space-growth-factor=1');
  // The work is I/O in short bursts: the optimising compilers and their threads cost more than they save.
  setFlagsFromString('--no-turbofan');
  setFlagsFromString('--no-maglev');
}

/** Makes V8 favour a small process, since one runs for every tenant. */
export function keepHeapSmall(): void {
  favourMemory();
  setFlagsFromString('--optimize-for-size');
  setFlagsFromString('--no-parallel-scavenge');
  // V8 otherwise lets at least 8 MiB of garbage gather, which is as much as is in use.
  setFlagsFromString('--incremental-marking-hard-trigger=35');
}

/** For a fleet, whose large heap V8 would let grow to several times what is in use. */
export function keepHeapTight(): void {
  favourMemory();
  setFlagsFromString('--heap-growing-percent=18');
}
