import { isLabelValue, valueOf } from '../../providers/names.ts';
import type { Labels } from '../../providers/terms.ts';
import { fields, isFields, labelsIn, list, text, texts } from '../../providers/untrusted.ts';

// Label selectors and node selector terms, as kube-scheduler reads them.

export interface Requirement {
  key: string;
  operator: 'In' | 'NotIn' | 'Exists' | 'DoesNotExist' | 'Gt' | 'Lt';
  values: readonly string[];
}

/** All of these must hold. */
export type Term = readonly Requirement[];

/** Stands for `matchFields` on a Node's name. No label has such a key. */
export const NAME_FIELD = '(name)';

export interface Labelled {
  name: string;
  labels: Labels;
}

function integer(value: string | undefined): bigint | undefined {
  if (value === undefined || !/^\d{1,63}$/.test(value)) return undefined;
  return BigInt(value) < 2n ** 63n ? BigInt(value) : undefined;
}

export const valueAt = ({ name, labels }: Labelled, key: string): string | undefined =>
  key === NAME_FIELD ? name : valueOf(labels, key);

export function holds({ key, operator, values }: Requirement, object: Labelled): boolean {
  const value = valueAt(object, key);
  if (value === undefined) return operator === 'NotIn' || operator === 'DoesNotExist';
  if (operator === 'In') return values.includes(value);
  if (operator === 'NotIn') return !values.includes(value);
  if (operator === 'Exists' || operator === 'DoesNotExist') return operator === 'Exists';
  const [is, bound] = [integer(value), integer(values[0])];
  return is !== undefined && bound !== undefined && (operator === 'Gt' ? is > bound : is < bound);
}

export function matches(term: Term, object: Labelled): boolean {
  for (const requirement of term) if (!holds(requirement, object)) return false;
  return true;
}

/** What one match costs, for an `Effort`. */
export function stepsOf(term: Term): number {
  let steps = 1;
  for (const { operator, values } of term)
    steps += operator === 'Gt' || operator === 'Lt' ? 10 : 1 + (values.length >> 4);
  return steps;
}

export const equals = (key: string, value: string): Requirement => ({ key, operator: 'In', values: [value] });

export const allEqual = (labels: unknown): Term =>
  Object.entries(labelsIn(labels)).map(([key, value]) => equals(key, value));

function readRequirement(raw: unknown): Requirement | undefined {
  const { key: rawKey, operator, values: rawValues } = fields(raw);
  const [key, values] = [text(rawKey), texts(rawValues)];
  if (!values.every(isLabelValue)) return undefined;
  if (operator === 'In' || operator === 'NotIn') return values.length > 0 ? { key, operator, values } : undefined;
  if (operator === 'Exists' || operator === 'DoesNotExist') {
    return values.length === 0 ? { key, operator, values } : undefined;
  }
  const compares = operator === 'Gt' || operator === 'Lt';
  return compares && values.length === 1 && integer(values[0]) !== undefined ? { key, operator, values } : undefined;
}

function readField(raw: unknown): Requirement | undefined {
  const { key, operator, values } = fields(raw);
  const known = key === 'metadata.name' && (operator === 'In' || operator === 'NotIn');
  return known && texts(values).length === 1 ? { key: NAME_FIELD, operator, values: texts(values) } : undefined;
}

const allValid = (term: (Requirement | undefined)[]): Term | undefined =>
  term.every((requirement) => requirement !== undefined) ? term : undefined;

/** `undefined` selects nothing: the selector is absent or not valid. An empty one selects everything. */
export function readLabelSelector(raw: unknown): Term | undefined {
  if (!isFields(raw)) return undefined;
  return allValid([...allEqual(raw.matchLabels), ...list(raw.matchExpressions).map(readRequirement)]);
}

/** The terms that can match at all: one that is empty or not valid matches no Node. */
export function readNodeTerms(terms: unknown): Term[] {
  return list(terms).flatMap((raw) => {
    const { matchExpressions, matchFields } = fields(raw);
    const term = allValid([...list(matchExpressions).map(readRequirement), ...list(matchFields).map(readField)]);
    return term?.length ? [term] : [];
  });
}
