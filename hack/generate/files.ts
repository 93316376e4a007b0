import { fileURLToPath } from 'node:url';
import { format, resolveConfig } from 'prettier';
import { needsTemplate } from './needs.ts';
import { schemas } from './schemas.ts';

const ROOT = new URL('../../', import.meta.url);
const pathOf = (file: string): string => fileURLToPath(new URL(file, ROOT));

/** What each generated file should hold, by its path. */
export async function generatedFiles(): Promise<Map<string, string>> {
  const files = new Map([[pathOf('deploy/chart/templates/_needs.tpl'), needsTemplate()]]);
  for (const [file, json] of Object.entries(schemas(ROOT))) {
    const filepath = pathOf(file);
    files.set(filepath, await format(json, { ...(await resolveConfig(filepath)), filepath }));
  }
  return files;
}
