import ipaddr from 'ipaddr.js';
import { familyOf } from '../../address.ts';
import { RANGES_POLICY } from '../../service-annotations.ts';
import type { Labels } from '../../terms.ts';

/** A range's leading bits, so that one holds another if it is a prefix of it. Text that is no range holds only itself. */
function bitsOf(range: string): string {
  if (!ipaddr.isValidCIDR(range.trim())) return `?${range.slice(0, 64)}?`;
  const [address, length] = ipaddr.parseCIDR(range.trim());
  const bytes = address.toByteArray().map((byte) => byte.toString(2).padStart(8, '0'));
  return bytes.join('').slice(0, length);
}

/** The clients that both lists admit. Each must be of the same one family. */
function intersection(first: readonly string[], second: readonly string[]): string[] {
  const all = [first, second].flatMap((ranges, side) => ranges.map((range) => ({ range, side, bits: bitsOf(range) })));
  // In this order a range comes straight before all that it holds.
  const sorted = all.toSorted((a, b) => (a.bits === b.bits ? b.side - a.side : a.bits < b.bits ? -1 : 1));
  const widest: (string | undefined)[] = [];
  const held = new Set<(typeof all)[number]>();
  for (const each of sorted) {
    const isIn = (side: number): boolean => widest[side] !== undefined && each.bits.startsWith(widest[side]);
    if (isIn(1 - each.side) && (each.side === 0 || !isIn(1))) held.add(each);
    if (!isIn(each.side)) widest[each.side] = each.bits;
  }
  return all.filter((each) => held.has(each)).map(({ range }) => range);
}

/**
 * `present`, less the clients outside `asked`. An empty list admits everyone, and to kube-proxy so does one that lacks
 * a family, so a family whose ranges have nothing in common gets those that `otherwise` names.
 */
export function narrowed(
  present: readonly string[],
  asked: readonly string[],
  otherwise: 'present' | 'asked',
): readonly string[] {
  if (present.length === 0) return asked;
  if (asked.length === 0 || present.join() === asked.join()) return present;
  const ranges = [...new Set(present.map(familyOf))].flatMap((family) => {
    const isOfFamily = (range: string): boolean => familyOf(range) === family;
    const lists = { present: present.filter(isOfFamily), asked: asked.filter(isOfFamily) };
    const common = lists.asked.length > 0 ? intersection(lists.present, lists.asked) : lists.present;
    return common.length > 0 ? common : lists[otherwise];
  });
  const kept = new Set(ranges);
  return present.every((range) => kept.has(range)) ? present : ranges;
}

/** Whether any of these makes source ranges a list of clients to keep out, where fewer would be wider. */
export const invertsRanges = (...annotations: (Labels | undefined)[]): boolean =>
  annotations.some((each) => each?.[RANGES_POLICY] === 'deny');
