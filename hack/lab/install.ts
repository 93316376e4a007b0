// Puts every program that the lab can use in its cache, ahead of a timed run.
import { Programs, PROGRAMS } from './programs.ts';

const programs = new Programs();
for (const program of PROGRAMS) await programs.optional(program);
