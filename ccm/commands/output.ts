import { printable } from '../telemetry/printable.ts';

/** What a command has to say, for people and for programs. */
export interface CommandOutput<Json = unknown> {
  lines: string[];
  json: Json;
  failed: boolean;
  /** The exit status, where there is more to tell than 0 and 1 can. */
  status?: number;
}

/** Columns as kubectl lays them out. */
export function table(header: readonly string[], rows: readonly (string | null | undefined)[][]): string[] {
  const cells = [header, ...rows].map((row) => row.map((cell) => printable(cell || '<none>')));
  const widths = header.map((_, column) => cells.reduce((most, row) => Math.max(most, row[column]?.length ?? 0), 0));
  return cells.map((row) =>
    row
      .map((cell, column) => cell.padEnd(widths[column] ?? 0))
      .join('   ')
      .trimEnd(),
  );
}

/** Blocks of lines, with an empty line between them. */
export const inBlocks = (blocks: readonly (readonly string[])[]): string[] =>
  blocks.flatMap((block) => (block.length > 0 ? ['', ...block] : [])).slice(1);

export const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`;

const MOST_NAMED = 10;

export function someOf(names: readonly string[]): string {
  const more = names.length > MOST_NAMED ? ` and ${names.length - MOST_NAMED} more` : '';
  return names.toSorted().slice(0, MOST_NAMED).join(', ') + more;
}
