import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { parseAllDocuments, visit, type Document } from 'yaml';

/** UTF-8, or UTF-16 if a byte order mark says so. */
export const decodeText = (bytes: Uint8Array): string => legacyHookDecode(bytes);

/** Its message quotes nothing of the text, which may hold a credential. `detail` may. */
export class YamlError extends Error {
  constructor(
    text: string,
    offset: number,
    what: string,
    readonly detail?: string,
  ) {
    super(`line ${text.slice(0, offset).split('\n').length} ${what}`);
  }
}

/** To YAML a no-break space is a letter, so one outside quotes turns a key or a value into another, unseen. */
function refuseNoBreakSpaces(text: string, document: Document): void {
  const check = ([from = 0, to = 0]: readonly number[]): void => {
    const at = text.slice(from, to).search(/[\u00a0\u2007\u202f]/);
    if (at >= 0) throw new YamlError(text, from + at, 'has a no-break space; type a plain one, or quote the text');
  };
  visit(document, { Scalar: (_, { type, range }) => check((type === 'PLAIN' && range) || []) });
  for (const { pos } of document.errors) check(pos);
}

/** Throws on coming to a document that is not valid. */
export function* yamlDocuments(source: string, options: Parameters<typeof parseAllDocuments>[1]): Generator<Document> {
  // YAML counts a lone CR as a line break, and this parser does not.
  const text = source.replace(/\r\n?/g, '\n');
  const undecoded = text.search(/[\0\ufffd]/);
  if (undecoded >= 0) throw new YamlError(text, undecoded, 'is neither UTF-8 nor UTF-16 with a byte order mark');
  for (const document of parseAllDocuments(text, { ...options, prettyErrors: false, logLevel: 'silent' })) {
    refuseNoBreakSpaces(text, document);
    const [error] = document.errors;
    const what = error?.code === 'TAB_AS_INDENT' ? 'is indented with a tab' : 'is not valid YAML';
    if (error) throw new YamlError(text, error.pos[0], what, error.message);
    yield document;
  }
}
