import { keyOf } from '../../informers/cache/store.ts';
import { HOST_NAME_LABEL, REGION, ZONE } from './topology.ts';
import type { LostSpread } from './lost-spread.ts';
import { valueAt, type Labelled, type Requirement } from './selector.ts';

// Rules and labels in words, for Events and for the commands.

const SHORT_KEYS = new Map<string, string>([
  ...ZONE.map((key) => [key, 'zone'] as const),
  ...REGION.map((key) => [key, 'region'] as const),
  [HOST_NAME_LABEL, 'host'],
]);
const MOST_LISTED = 3;

const keyInWords = (key: string): string => SHORT_KEYS.get(key) ?? key;

export function listed(items: Iterable<string>, separator = ', '): string {
  const all = [...new Set(items)];
  const more = all.length > MOST_LISTED ? ` and ${all.length - MOST_LISTED} more` : '';
  return all.slice(0, MOST_LISTED).join(separator) + more;
}

function requirementInWords({ key, operator, values }: Requirement): string {
  const name = keyInWords(key);
  const phrases = {
    In: `${name} ${listed(values, ' or ')}`,
    NotIn: `a ${name} other than ${listed(values, ' or ')}`,
    Exists: `a ${name} label`,
    DoesNotExist: `no ${name} label`,
    Gt: `${name} above ${values.join()}`,
    Lt: `${name} below ${values.join()}`,
  };
  return phrases[operator];
}

/** As in "needs zone a". */
export const needsInWords = (unmet: readonly Requirement[]): string => listed(unmet.map(requirementInWords), ' and ');

/** As in "has zone b". */
export function hasInWords(node: Labelled, unmet: readonly Requirement[]): string {
  const inWords = ({ key }: Requirement): string => {
    const value = valueAt(node, key);
    return value === undefined ? `no ${keyInWords(key)} label` : `${keyInWords(key)} ${value}`;
  };
  return listed(unmet.map(inWords), ' and ');
}

/** What has happened to a Pod's spread, to follow its name. */
export function spreadInWords(lost: LostSpread): string {
  const key = keyInWords(lost.key);
  if (lost.kind === 'skew') return `has a skew of ${lost.skew} by ${key}, and allows ${lost.maxSkew}`;
  if (lost.kind === 'unlabelled') return `is spread by ${key}, and its Node has no such label`;
  return `shares ${key} ${lost.domain} with ${keyOf(lost.other)}, against an anti-affinity`;
}

/** `localeCompare` with options would build one for each comparison. Made on first use, since it loads locale data. */
let collator: Intl.Collator | undefined;

export const inOrder = (a: string, b: string): number =>
  (collator ??= new Intl.Collator('en', { numeric: true })).compare(a, b);
