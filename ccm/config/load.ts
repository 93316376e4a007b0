import { closest } from 'fastest-levenshtein';
import * as z from 'zod';
// Through `z.core`, the bundle would take in all of zod's locales.
import { toDotPath, type $ZodType } from 'zod/v4/core';
import { parseConfigText, readConfigFile } from './document.ts';
import { configSchema, type Config } from './schema.ts';
import { UsageError } from './usage-error.ts';

export interface LoadedConfig {
  config: Config;
  /** Keys that we do not know. They are no error, since the Go controller ignores them. */
  warnings: string[];
}

const MOST_REPORTED = 50;

export const isMap = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);
const inner = (schema: $ZodType): $ZodType => (schema instanceof z.ZodPrefault ? schema.unwrap() : schema);

/** Every key of the schema, sections included, as a dotted path. */
export function configKeys(schema: z.ZodObject = configSchema, prefix = ''): string[] {
  return Object.entries<$ZodType>(schema.shape).flatMap(([key, field]) => {
    const child = inner(field);
    return [prefix + key, ...(child instanceof z.ZodObject ? configKeys(child, `${prefix}${key}.`) : [])];
  });
}

/** The known key that an unknown one was most likely meant as: the same name elsewhere, or a neighbour's near it. */
function nearestKey(root: z.ZodObject, prefix: string, key: string, siblings: string[]): string {
  const name = key.slice(0, 100).toLowerCase();
  const elsewhere = configKeys(root).find((path) => `.${path.toLowerCase()}`.endsWith(`.${name}`));
  const nearest = closest(
    name,
    siblings.map((sibling) => sibling.toLowerCase()),
  );
  return elsewhere ?? prefix + (siblings.find((sibling) => sibling.toLowerCase() === nearest) ?? '');
}

/** Notes unknown keys, and drops empty values so that their defaults apply. */
function tidy(
  value: unknown,
  field: $ZodType,
  prefix: string,
  found: { root: z.ZodObject; warnings: string[]; faults: string[] },
): unknown {
  const schema = inner(field);
  if (!isMap(value)) return value;
  if (schema instanceof z.ZodRecord)
    return Object.fromEntries(Object.entries(value).map(([key, text]) => [key, text ?? '']));
  if (!(schema instanceof z.ZodObject)) return value;

  const shape = schema.shape as Record<string, $ZodType>;
  const known = Object.keys(shape);
  const result: Record<string, unknown> = {};
  for (const [key, child] of Object.entries(value)) {
    const unknown = `unknown key "${prefix}${key.slice(0, 100)}"`;
    // Whoever wrote one that is this close is relying on it.
    const meant = known.find((each) => each.toLowerCase() === key.replace(/[\s\p{Pi}\p{Pf}]/gu, '').toLowerCase());
    if (meant === key) result[key] = tidy(child, shape[key] ?? schema, `${prefix}${key}.`, found) ?? undefined;
    else if (meant) found.faults.push(`${unknown}; write "${meant}"`);
    else if (found.warnings.length < MOST_REPORTED)
      found.warnings.push(`${unknown}; the nearest known one is "${nearestKey(found.root, prefix, key, known)}"`);
  }
  return result;
}

/** Gives a document the types of a schema. Throws one error that lists every wrong value. */
export function interpret<S extends z.ZodObject>(
  root: S,
  document: unknown,
): { value: z.output<S>; warnings: string[] } {
  const found = { root, warnings: [] as string[], faults: [] as string[] };
  // A file is read once, so compiling a parser for it would only delay the start.
  const result = root.safeParse(tidy(document, root, '', found), { jitless: true });
  const issues = result.error?.issues.slice(0, MOST_REPORTED) ?? [];
  const faults = [
    ...found.faults,
    ...issues.map(({ path, message }) => `${toDotPath(path).slice(0, 200) || 'top level'}: ${message}`),
  ];
  if (!result.success || faults.length > 0) throw new UsageError(...faults);
  return { value: result.data, warnings: found.warnings };
}

export function parseConfig(text: string): LoadedConfig {
  const { value, warnings } = interpret(configSchema, parseConfigText(text));
  return { config: value, warnings };
}

/** Says where each cause of a `UsageError` was found. */
export function within<T>(place: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    if (!(error instanceof UsageError)) throw error;
    throw new UsageError(...error.message.split('\n').map((cause) => `${place}: ${cause}`));
  }
}

export function loadConfig(path: string): LoadedConfig {
  return within(`cloud config ${path}`, () => parseConfig(readConfigFile(path)));
}
