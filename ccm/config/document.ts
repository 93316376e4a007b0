import { readFileSync } from 'node:fs';
import { explain } from '../../informers/api/credential-files.ts';
import { messageOf } from '../../informers/api/errors.ts';
import { decodeText, yamlDocuments, YamlError } from '../../informers/text.ts';
import { UsageError } from './usage-error.ts';

const SIZE_LIMIT = 1 << 20;

export function readConfigFile(path: string): string {
  try {
    return decodeText(readFileSync(path));
  } catch (error) {
    throw new UsageError(explain(error as NodeJS.ErrnoException));
  }
}

/** YAML or JSON as maps, lists, nulls and text: no scalar is given a type yet. */
export function parseConfigText(text: string): unknown {
  if (text.length > SIZE_LIMIT) throw new UsageError('is over the limit of 1 MiB');
  let values: unknown[];
  try {
    const documents = [...yamlDocuments(text, { schema: 'failsafe', customTags: ['null'], merge: true })];
    values = documents.map((document) => document.toJS() as unknown).filter((value) => value !== null);
  } catch (error) {
    const detail = error instanceof YamlError && error.detail ? `: ${error.detail}` : '';
    throw new UsageError(`${messageOf(error)}${detail}`.slice(0, 300));
  }
  if (values.length > 1) throw new UsageError('holds several YAML documents; only one is read');
  return values[0] ?? {};
}
