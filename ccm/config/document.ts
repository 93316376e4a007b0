import { closeSync, openSync, readSync } from 'node:fs';
import { isScalar, LineCounter, parseAllDocuments, visit, type Document } from 'yaml';
import { messageOf } from '../../informers/api/errors.ts';
import { decodeText, slipIn } from '../../informers/text.ts';
import { UsageError } from './usage-error.ts';

const SIZE_LIMIT = 1 << 20;
const CAUSES: Partial<Record<string, string>> = {
  ENOENT: 'no such file',
  EISDIR: 'it is a folder',
  EACCES: 'permission denied',
};

/** Reads no further than the limit, whatever the file claims its size to be. */
export function readConfigFile(path: string): string {
  const buffer = Buffer.allocUnsafe(SIZE_LIMIT + 1);
  let size = 0;
  try {
    const file = openSync(path, 'r');
    try {
      for (let read = 1; read > 0 && size < buffer.length; size += read) {
        read = readSync(file, buffer, size, buffer.length - size, null);
      }
    } finally {
      closeSync(file);
    }
  } catch (error) {
    throw new UsageError(`cannot be read: ${CAUSES[(error as NodeJS.ErrnoException).code ?? ''] ?? messageOf(error)}`);
  }
  if (size > SIZE_LIMIT) throw new UsageError('is over the limit of 1 MiB');
  return decodeText(buffer.subarray(0, size));
}

/** The library's own check for this takes quadratic time. */
function refuseRepeatedKeys(document: Document, lines: LineCounter): void {
  visit(document, {
    Map(_, { items }) {
      const seen = new Set<unknown>();
      for (const { key } of items) {
        if (!isScalar(key)) continue;
        const { line } = lines.linePos(key.range?.[0] ?? 0);
        if (seen.has(key.value)) throw new UsageError(`line ${line}: the key "${String(key.value)}" is given twice`);
        if (key.value !== '<<') seen.add(key.value);
      }
    },
  });
}

/** YAML or JSON as maps, lists, nulls and text: no scalar is given a type yet. */
export function parseConfigText(source: string): unknown {
  // Text pasted from a web page or a word processor brings no-break spaces and curly quotes. Only those around a whole
  // key or value are YAML's: the others are part of a text, such as an annotation.
  const text = source
    .replace(/[\u00a0\u202f]/g, ' ')
    .replace(/((?:^|[:,[{-]) *)["\u201c\u201d]([^"\u201c\u201d\n]*)["\u201c\u201d](?=[ \t]*(?:$|[:,\]}#]))/gm, '$1"$2"')
    .replace(
      /((?:^|[:,[{-]) *)['\u2018\u2019]([^'\u2018\u2019\n]*)['\u2018\u2019](?=[ \t]*(?:$|[:,\]}#]))/gm,
      "$1'$2'",
    );
  const lines = new LineCounter();
  try {
    const documents = parseAllDocuments(text, {
      schema: 'failsafe',
      customTags: ['null'],
      merge: true,
      uniqueKeys: false,
      prettyErrors: false,
      logLevel: 'silent',
      lineCounter: lines,
    });
    const [fault] = documents.flatMap(({ errors }) => errors);
    if (fault) {
      const { line, col } = lines.linePos(fault.pos[0]);
      const slip = slipIn(text.split('\n')[line - 1] ?? '');
      throw new UsageError(
        slip ? `line ${line} ${slip}` : `line ${line}, column ${col}: ${fault.message.slice(0, 200)}`,
      );
    }
    for (const document of documents) refuseRepeatedKeys(document, lines);
    const values = documents
      .map((document) => document.toJS({ maxAliasCount: 100 }) as unknown)
      .filter((value) => value !== null);
    if (values.length > 1) throw new UsageError('holds several YAML documents; only one is read');
    return values[0] ?? {};
  } catch (error) {
    if (error instanceof UsageError) throw error;
    const cause = messageOf(error);
    if (/alias count/i.test(cause)) throw new UsageError('expands too many YAML aliases (the limit is 100)');
    throw new UsageError(error instanceof RangeError ? 'is nested too deeply' : cause.slice(0, 200));
  }
}
