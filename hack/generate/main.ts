// Writes the parts of the charts that follow from the program: their schemas' definitions, and what their roles grant.
import { writeFileSync } from 'node:fs';
import { generatedFiles } from './files.ts';

for (const [path, text] of await generatedFiles()) writeFileSync(path, text);
