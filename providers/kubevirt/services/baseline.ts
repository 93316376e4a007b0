import { OWN_PREFIX, shortHash } from '../../names.ts';
import { abridged } from './infra-service.ts';

// Which of a tenant's values cross to its infra Service. A field crosses when the tenant edits it, never merely because
// the two sides differ: a difference is an edit that the Go controller ignored, or something that an operator wrote.

export const BASELINE_ANNOTATION = `${OWN_PREFIX}baseline`;

/** Values by field name, as text. A field that is not set has no entry. */
export type FieldValues = ReadonlyMap<string, string>;

export interface Baseline {
  /** For each field, a hash of the tenant's value when it last crossed, or at adoption. */
  seen: ReadonlyMap<string, string>;
  /** Fields whose value we put there. */
  copied: ReadonlySet<string>;
  /** Fields that had a value at adoption, other than someone else's annotations and labels. No filter removes these. */
  inherited: ReadonlySet<string>;
  /** Facts that belong to no one field. A record with none is written without this key. */
  marks: ReadonlySet<string>;
}

export const EMPTY_BASELINE: Baseline = { seen: new Map(), copied: new Set(), inherited: new Set(), marks: new Set() };

export function adopt(wanted: FieldValues, actual: FieldValues, rules: FieldRules): Baseline {
  const seen = new Map([...wanted].map(([field, value]) => [field, shortHash(value)]));
  const inherited = [...actual.keys()].filter((field) => wanted.has(field) || !rules.sharedWithOthers(field));
  return { ...EMPTY_BASELINE, seen, inherited: new Set(inherited) };
}

export function formatBaseline({ seen, copied, inherited, marks }: Baseline): string {
  const fields = [...seen.keys()].sort();
  return JSON.stringify({
    version: 1,
    seen: Object.fromEntries(fields.map((field) => [field, seen.get(field)])),
    copied: [...copied].sort(),
    inherited: [...inherited].sort(),
    marks: marks.size > 0 ? [...marks].sort() : undefined,
  });
}

/** `undefined` for a missing or damaged record; `newer` for one that a later release wrote. */
export function parseBaseline(text: string | undefined): Baseline | 'newer' | undefined {
  try {
    const { version, seen, copied, inherited, marks } = JSON.parse(text ?? '') as Record<string, unknown>;
    if (typeof version === 'number' && version > 1) return 'newer';
    if (version !== 1 || !Array.isArray(copied) || !Array.isArray(inherited)) return undefined;
    return {
      seen: new Map(Object.entries(seen as object).map(([field, hash]) => [field, String(hash)])),
      copied: new Set(copied.map(String)),
      inherited: new Set(inherited.map(String)),
      marks: new Set(Array.isArray(marks) ? marks.map(String) : []),
    };
  } catch {
    return undefined;
  }
}

export interface Refusal {
  /** What would have to change for the value to cross. */
  setting: string;
  /** The operator's own config excludes the value, rather than a default, so it is also taken off. */
  explicit: boolean;
  /** Without the value the load balancer would not be where, or as closed as, the tenant wants it. */
  blocks: boolean;
}

export interface FieldRules {
  refusal(field: string, value: string): Refusal | undefined;
  /** Whether the tenant's value must make way for a pinned one that is about to be written. */
  displaced(field: string): boolean;
  /** Whether the value is the operator's, which is written whatever the tenant or anyone else has set. */
  pinned(field: string): boolean;
  /** Whether a value that the tenant does not have is worth reporting. Most are the infra cluster's own doing. */
  reportedUnasked(field: string, inherited: boolean): boolean;
  /** Whether a value that neither we nor adoption account for belongs to someone else, rather than being a default. */
  sharedWithOthers(field: string): boolean;
}

export interface Merge {
  /** New values; `undefined` removes a field. */
  writes: Map<string, string | undefined>;
  baseline: Baseline & { seen: Map<string, string> };
  differences: Set<string>;
  refusals: Map<string, Refusal>;
  /** Fields whose value would be refused today, and stays. */
  legacy: string[];
}

/** Fields that are not `chosen` are left for later, with their baseline. The values of `actual` are abridged. */
export function mergeFields(
  wanted: FieldValues,
  actual: FieldValues,
  before: Baseline,
  rules: FieldRules,
  chosen: (field: string) => boolean,
): Merge {
  const [seen, copied, inherited] = [new Map(before.seen), new Set(before.copied), new Set(before.inherited)];
  const merge: Merge = {
    writes: new Map(),
    baseline: { ...before, seen, copied, inherited },
    differences: new Set(),
    refusals: new Map(),
    legacy: [],
  };
  const has = (field: string, value: string | undefined): boolean => actual.get(field) === (value && abridged(value));
  const write = (field: string, value: string | undefined): void => {
    if (!has(field, value)) merge.writes.set(field, value);
    if (value === undefined) {
      for (const record of [seen, copied, inherited]) record.delete(field);
    } else {
      seen.set(field, shortHash(value));
      copied.add(field);
    }
  };

  for (const field of new Set([...wanted.keys(), ...seen.keys(), ...inherited].sort())) {
    if (!chosen(field)) continue;
    const value = wanted.get(field);
    if (rules.pinned(field)) {
      inherited.delete(field);
      write(field, value);
      continue;
    }
    const ours = copied.has(field) || inherited.has(field);
    const refusal = value === undefined ? undefined : rules.refusal(field, value);
    if (refusal) {
      const present = ours ? actual.get(field) : undefined;
      const standing = has(field, value) ? refusal : present === undefined ? undefined : rules.refusal(field, present);
      const goes = ours && (rules.displaced(field) || (standing?.explicit === true && !inherited.has(field)));
      if (goes) write(field, undefined);
      else if (ours && standing) merge.legacy.push(field);
      if (goes || !has(field, value)) merge.refusals.set(field, refusal);
      continue;
    }
    const edited = seen.get(field) !== (value === undefined ? undefined : shortHash(value));
    const taken = !ours && actual.has(field) && rules.sharedWithOthers(field);
    if (edited && !taken) write(field, value);
    else if (value === undefined) {
      seen.delete(field);
      if (actual.has(field) && rules.reportedUnasked(field, inherited.has(field))) merge.differences.add(field);
    } else if (!has(field, value)) merge.differences.add(field);
  }
  return merge;
}
