// Our term in a VM's node affinity, and the record of it. Nothing else in the affinity is ever changed.
import { isDeepStrictEqual } from 'node:util';
import type { RawObject } from '../../../informers/cache/store.ts';
import type { Patch } from '../../../informers/cache/writer.ts';
import { OWN_PREFIX, PREFERRED } from '../../names.ts';
import { fields, list, someText, type Fields } from '../../untrusted.ts';
import { ownersOfTerms } from './ownership.ts';

/** Hosts that have this zone under this label. */
export interface ZonePreference {
  key: string;
  zone: string;
}

/** The zone; then, if the VM came with an empty `affinity` or an empty part of one, `,empty=` and the name of that. */
export const KEPT_ZONE_RECORD = `${OWN_PREFIX}kept-zone`;

/** True of every host. It tells our term from one of the VM's own for the same zone, with or without the record. */
const MARK = { key: KEPT_ZONE_RECORD, operator: 'DoesNotExist' };

type RawVm = RawObject & { spec?: unknown };

const termFor = ({ key, zone }: ZonePreference): object => ({
  weight: 100,
  preference: { matchExpressions: [{ key, operator: 'In', values: [zone] }, MARK] },
});
const expressionsOf = (term: unknown): Fields[] => list(fields(fields(term).preference).matchExpressions).map(fields);
const isOurs = (term: unknown): boolean => expressionsOf(term).some(({ key }) => key === MARK.key);
const termsOf = (affinity: unknown): unknown[] => list(fields(fields(affinity).nodeAffinity)[PREFERRED]);

export const templateAffinity = ({ spec }: RawVm): unknown => fields(fields(fields(spec).template).spec).affinity;

/** What our term asks for, in the affinity of a VMI or of a VM's template. */
export function preferenceIn(affinity: unknown): ZonePreference | undefined {
  const ours = termsOf(affinity).find(isOurs);
  if (!ours) return undefined;
  const [{ key, values } = {}] = expressionsOf(ours);
  return { key: someText(key) ?? '', zone: someText(list(values)[0]) ?? '' };
}

export function recordOf({ metadata }: RawObject): { zone: string; empty?: string } | undefined {
  const record = metadata?.annotations?.[KEPT_ZONE_RECORD];
  if (typeof record !== 'string') return undefined;
  const [zone = '', ...marks] = record.split(',');
  return { zone, empty: marks.find((mark) => mark.startsWith('empty='))?.slice('empty='.length) };
}

/** The part that is there and holds nothing, which an undo must leave. Helm charts often write one. */
function emptyPartOf(affinity: unknown): string | undefined {
  const { nodeAffinity } = fields(affinity);
  if (isDeepStrictEqual(affinity, {})) return 'affinity';
  if (isDeepStrictEqual(nodeAffinity, {})) return 'nodeAffinity';
  return isDeepStrictEqual(fields(nodeAffinity)[PREFERRED], []) ? 'preferred' : undefined;
}

/** The merge patch for `affinity` that removes our term, and each part that is there only to hold it. */
function withoutOurs(affinity: unknown, empty: string | undefined): object | null {
  const others = termsOf(affinity).filter((term) => !isOurs(term));
  const holdsMore = (part: unknown): boolean => Object.keys(fields(part)).length > 1;
  if (others.length > 0 || empty === 'preferred') return { nodeAffinity: { [PREFERRED]: others } };
  if (holdsMore(fields(affinity).nodeAffinity) || empty === 'nodeAffinity') {
    return { nodeAffinity: { [PREFERRED]: null } };
  }
  return holdsMore(affinity) || empty === 'affinity' ? { nodeAffinity: null } : null;
}

/** The patch that gives a VM this preference, or none of ours; nothing if it is so already. */
export function planPreference(vm: RawVm, wanted: ZonePreference | undefined): Patch | undefined {
  const affinity = templateAffinity(vm);
  const terms = termsOf(affinity);
  if (wanted && ownersOfTerms(vm).applied) return terms.some(isOurs) ? undefined : planPreference(vm, undefined);
  const empty = terms.some(isOurs) ? recordOf(vm)?.empty : emptyPartOf(affinity);
  const record = wanted ? `${wanted.zone}${empty ? `,empty=${empty}` : ''}` : null;
  const ours = wanted ? [termFor(wanted)] : [];
  const metadata = { annotations: { [KEPT_ZONE_RECORD]: record } };
  if (isDeepStrictEqual(terms.filter(isOurs), ours)) {
    return record === (vm.metadata?.annotations?.[KEPT_ZONE_RECORD] ?? null) ? undefined : { metadata };
  }
  const change = wanted
    ? { nodeAffinity: { [PREFERRED]: [...terms.filter((term) => !isOurs(term)), ...ours] } }
    : withoutOurs(affinity, empty);
  return { metadata, spec: { template: { spec: { affinity: change } } } };
}
