import { isLabelKey, isLabelValue, valueOf } from '../../providers/names.ts';

/** A label selector, as kubectl's `-l` takes it. It is applied in the process, to objects that are all watched. */
export interface Selector {
  text: string;
  matches(labels: Readonly<Record<string, string>>): boolean;
}

type Requirement = (labels: Readonly<Record<string, string>>) => boolean;

const TERM = /^(!)?\s*([^\s!=()]+)(?:\s*(==|!=|=)\s*(\S*)|\s+(in|notin)\s*\(([^()]*)\))?$/;

function requirementFrom(term: string): Requirement | undefined {
  const [, not, key = '', sign, value = '', word, list] = TERM.exec(term.trim()) ?? [];
  const operator = sign ?? word;
  const values = list?.split(',').map((each) => each.trim()) ?? [value];
  if (!isLabelKey(key) || !values.every(isLabelValue) || (not && operator)) return undefined;
  const negated = Boolean(not) || operator === '!=' || operator === 'notin';
  return (labels) => {
    const found = valueOf(labels, key);
    return (found !== undefined && (!operator || values.includes(found))) !== negated;
  };
}

/** `undefined` for text that is no selector. Empty text selects everything. */
export function parseSelector(text: string): Selector | undefined {
  if (text.length > 4096) return undefined;
  const requirements = text.trim() === '' ? [] : text.split(/,(?![^()]*\))/).map(requirementFrom);
  if (!requirements.every((each) => each !== undefined)) return undefined;
  return { text, matches: (labels) => requirements.every((holds) => holds(labels)) };
}
