import { counted, inBlocks, table } from '../output.ts';
import { strandedTable, type StrandedRow } from '../stranded.ts';
import type { Kept, Subject } from './chore.ts';

export interface Item extends Subject {
  remove: string[];
  state: 'listed' | 'removed' | 'failed';
  error: string | null;
}

/** What `cleanup` found and did; also its JSON. */
export interface Cleanup {
  ok: boolean;
  items: Item[];
  kept: Kept[];
  stranded: StrandedRow[];
  strandedUnknown: string[];
  refusals: string[];
  unknown: string[];
  warnings: string[];
}

function conclusionOf({ items, refusals, unknown }: Cleanup): string {
  const count = (state: Item['state']): number => items.filter((item) => item.state === state).length;
  const objects = (state: Item['state']): string => counted(count(state), 'object');
  const more = unknown.length > 0 ? ' There may be more.' : '';
  if (refusals.length > 0) return 'Nothing was changed.';
  if (items.length === 0) return `Nothing to remove.${more}`;
  if (count('listed') > 0) return `Nothing was changed. Add --yes to clean ${objects('listed')}.${more}`;
  const failed = count('failed') > 0 ? ` ${count('failed')} failed; it is safe to run this again.` : '';
  return `Cleaned ${objects('removed')}.${failed}${more}`;
}

export function cleanupLines(cleanup: Cleanup): string[] {
  const { items, kept, stranded, strandedUnknown, refusals, unknown, warnings } = cleanup;
  const acted = items.some(({ state }) => state !== 'listed');
  const itemRows = items.map(({ kind, name, remove, state }) => [
    kind,
    name,
    ...(acted ? [state] : []),
    remove.join(', '),
  ]);
  const header = [acted ? 'STRANDED' : 'WOULD BE STRANDED', 'NODE', 'NEEDS'];
  return inBlocks([
    items.length > 0 ? table(['KIND', 'NAME', ...(acted ? ['RESULT', 'WHAT'] : ['TO REMOVE'])], itemRows) : [],
    strandedTable({ rows: stranded, unknown: strandedUnknown }, header),
    [
      ...kept.map(({ kind, name, why }) => `Kept on ${kind} ${name}: ${why}`),
      ...warnings.map((warning) => `Warning: ${warning}`),
      ...unknown.map((fault) => `Unknown: ${fault}`),
      ...items.flatMap(({ kind, name, error }) => (error === null ? [] : `Failed on ${kind} ${name}: ${error}`)),
      ...refusals.map((refusal) => `Refused: ${refusal}`),
      conclusionOf(cleanup),
    ],
  ]);
}
