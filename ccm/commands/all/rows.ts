import { inBlocks, table } from '../output.ts';
import type { Visit } from './visit.ts';

/** What each of the three commands says of a tenant. */
export interface TenantRow {
  namespace: string;
  name: string;
  profile: string | null;
  paused: boolean;
  /** Why it could not be read, if it could not. */
  error: string | null;
}

/** A tenant chooses much of this text, and has one line. */
const LONGEST_CELL = 200;

export function tenantRow({ target: { cluster }, fault }: Visit<unknown>): TenantRow {
  const { namespace, name, profile = null, paused } = cluster;
  return { namespace, name, profile, paused, error: fault ?? null };
}

/** Worst first, by the first of these scores that differs; the order by name is kept among equals. */
export function worstFirst<T>(rows: readonly T[], scores: (row: T) => number[]): T[] {
  const difference = (a: number[], b: number[]): number =>
    a.map((score, index) => (b[index] ?? 0) - score).find(Boolean) ?? 0;
  return rows.toSorted((a, b) => difference(scores(a), scores(b)));
}

/** One line a tenant, then the notes. */
export function overviewLines<T extends TenantRow>(
  rows: readonly T[],
  columns: Record<string, (row: T) => string | number | null>,
  notes: readonly string[],
): string[] {
  const cell = (value: string | number | null): string => {
    const text = String(value ?? '-');
    return text.length > LONGEST_CELL ? `${text.slice(0, LONGEST_CELL - 3)}...` : text;
  };
  const cells = rows.map((row) => [
    row.namespace,
    row.paused ? `${row.name} (paused)` : row.name,
    ...Object.values(columns).map((read) => cell(read(row))),
  ]);
  return inBlocks([rows.length > 0 ? table(['NAMESPACE', 'CLUSTER', ...Object.keys(columns)], cells) : [], notes]);
}

export const asWarning = (text: string): string => `Warning: ${text}`;
