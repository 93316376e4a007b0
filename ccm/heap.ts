// Imported first, before anything has filled the heap. These are V8 flags, which a `#!/usr/bin/env` line cannot carry.
import { setFlagsFromString } from 'node:v8';

// A burst of short-lived objects would otherwise grow the young generation to 48 MiB, and it would stay there.
setFlagsFromString('--semi-space-growth-factor=1');
