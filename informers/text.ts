/** Decodes a file as editors save it: UTF-8 or UTF-16, with or without a byte order mark, and any line ending. */
export function decodeText(bytes: Buffer): string {
  const [first, second] = bytes;
  const bigEndian = (first === 0xfe && second === 0xff) || (first === 0 && second !== 0);
  const littleEndian = (first === 0xff && second === 0xfe) || (first !== 0 && second === 0);
  const encoding = bigEndian ? 'utf-16be' : littleEndian ? 'utf-16le' : 'utf-8';
  return new TextDecoder(encoding).decode(bytes).replace(/\r\n?/g, '\n');
}

/** What copying and editing do to a line, and the eye misses. */
const SLIPS: [RegExp, string][] = [
  [/^ *\t/, 'is indented with a tab'],
  [/\u00a0/, 'has a no-break space'],
  [/^`{3}/, 'is a Markdown fence'],
  [/^\s*\/\//, 'has a comment that starts with // and not #'],
];

/** A likely reason why this line is not YAML. */
export const slipIn = (line: string): string | undefined => SLIPS.find(([pattern]) => pattern.test(line))?.[1];
