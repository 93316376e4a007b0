import { isDeepStrictEqual } from 'node:util';
import type { LoadBalancerRequest, LoadBalancerState } from '../../load-balancers.ts';
import { keyMatcher, shortHash } from '../../names.ts';
import { essentialsOf } from '../../service-essentials.ts';
import { askedRanges } from '../../service-spec.ts';
import type { ServiceSettings } from '../settings.ts';
import {
  adopt,
  BASELINE_ANNOTATION,
  EMPTY_BASELINE,
  formatBaseline,
  mergeFields,
  parseBaseline,
  type Baseline,
  type FieldRules,
  type FieldValues,
} from './baseline.ts';
import { fieldRules } from './field-rules.ts';
import {
  actualFields,
  annotationIn,
  overruledFields,
  partOf,
  patchFrom,
  RANGES_FIELD,
  wantedFields,
  type ServicePatch,
} from './fields.ts';
import { isExposure, PINS } from './filter.ts';
import { abridged, LEAVING_KEY, TENANT_CLASS_ANNOTATION, type InfraService } from './infra-service.ts';
import { otherNotices, refusalNotices, tooManyPorts } from './notices.ts';
import { planPorts, reaimed } from './ports.ts';
import { addRecords, closedBy, narrowerRanges } from './restriction.ts';

export interface ServicePlan extends Omit<LoadBalancerState, 'existing' | 'settled'> {
  /** The body of a new Service or a patch for the existing one; absent when there is nothing to write. */
  write?: ServicePatch;
  /** The parts of `write` that could each be sent alone. */
  parts: string[];
}

export interface PlanOptions {
  /** The tenant's identity, to be recorded. */
  tenantID?: string;
  /** Its ports would take the tenant past `maxPorts`. */
  overLimit?: boolean;
  /** Plan only this part of the write. */
  part?: string;
}

/** The ports' `appProtocol` values came from the tenant, so one that it removes is removed. */
const APP_PROTOCOL_MARK = 'appProtocol';
/** Whoever wrote the record let aliases and private values past the operator's list. */
const ALIASES_MARK = 'aliases';

/**
 * A record without that mark has no hash of such an annotation, which would read as an edit, and sending it unasked
 * could move the address. So it is taken as seen, like any value at adoption.
 */
function withUnlistedSeen(
  record: Baseline,
  wanted: FieldValues,
  rules: FieldRules,
  { allowedAnnotations }: ServiceSettings,
): Baseline {
  if (record.marks.has(ALIASES_MARK) || !allowedAnnotations) return record;
  const listed = keyMatcher(allowedAnnotations);
  const unlisted = [...wanted].filter(([field, value]) => {
    const key = annotationIn(field);
    return key !== undefined && !listed(key) && !rules.pinned(field) && !rules.refusal(field, value);
  });
  const hashes = unlisted.map(([field, value]) => [field, shortHash(value)] as const);
  return { ...record, seen: new Map([...record.seen, ...hashes]) };
}

/** What must change on an infra Service, or be created, for it to follow its tenant Service. */
export function planService(
  request: LoadBalancerRequest,
  existing: InfraService | undefined,
  settings: ServiceSettings,
  { tenantID, overLimit, part }: PlanOptions = {},
): ServicePlan {
  const inPart = (field: string): boolean => part === undefined || partOf(field) === part;
  const wanted = wantedFields(request, settings, existing);
  const actual = existing ? actualFields(existing) : new Map<string, string>();
  const rules = fieldRules(settings, wanted, actual);
  const record = existing?.annotations[BASELINE_ANNOTATION];
  const stored = parseBaseline(record);
  const before =
    typeof stored === 'object'
      ? withUnlistedSeen(stored, wanted, rules, settings)
      : existing
        ? adopt(wanted, actual, rules)
        : EMPTY_BASELINE;

  // A tenant that swaps one safeguard for another that it may not have must not be left with neither.
  const blocked = [...wanted].some(
    ([field, value]) =>
      !rules.pinned(field) && rules.refusal(field, value)?.blocks && actual.get(field) !== abridged(value),
  );
  const isHeld = (field: string): boolean =>
    blocked && isExposure(field) && !rules.pinned(field) && (!wanted.has(field) || partOf(field) === RANGES_FIELD);
  const inForce = stored === 'newer' ? { ...rules, pinned: () => false, displaced: () => false } : rules;
  const merge = mergeFields(wanted, actual, before, inForce, (field) => inPart(field) && !isHeld(field));
  const { writes, baseline, differences, refusals, legacy } = merge;
  if (writes.has('externalTrafficPolicy') && differences.has('selector')) {
    writes.set('selector', wanted.get('selector'));
    differences.delete('selector');
  }
  if (existing && inPart(RANGES_FIELD) && !writes.has(RANGES_FIELD)) {
    const ranges = narrowerRanges(askedRanges(request), request.annotations, existing, settings);
    if (ranges) writes.set(RANGES_FIELD, JSON.stringify(ranges));
    if (ranges && writes.get(RANGES_FIELD) === wanted.get(RANGES_FIELD)) differences.delete(RANGES_FIELD);
    if (ranges && isHeld(RANGES_FIELD)) baseline.seen.set(RANGES_FIELD, shortHash(JSON.stringify(ranges)));
  }

  const write = patchFrom(writes);
  const hadAppProtocol = before.marks.has(APP_PROTOCOL_MARK);
  const hasAppProtocol = request.ports.some(({ appProtocol }) => appProtocol !== undefined);
  const ports = overLimit
    ? reaimed(existing?.ports ?? [], essentialsOf(request).nodePorts)
    : planPorts(request.ports, existing?.ports ?? [], hadAppProtocol || hasAppProtocol);
  if (inPart('ports') && !isDeepStrictEqual(ports, existing?.ports)) write.spec.ports = ports;
  if (inPart('selector') && existing?.selectorLeaving && write.spec.selector !== null) {
    write.spec.selector = { ...write.spec.selector, [LEAVING_KEY]: null };
  }
  if (!existing && settings.infraClass) write.spec.loadBalancerClass = settings.infraClass;
  const marks = new Set([ALIASES_MARK]);
  if (inPart('ports') && !overLimit ? hasAppProtocol : hadAppProtocol) marks.add(APP_PROTOCOL_MARK);
  const recorded = addRecords(write, existing, settings, tenantID, {
    [BASELINE_ANNOTATION]: stored === 'newer' ? record : formatBaseline({ ...baseline, marks }),
    [TENANT_CLASS_ANNOTATION]: request.class,
  });

  for (const field of overruledFields(request, settings, existing)) {
    refusals.set(field, { setting: PINS, explicit: true, blocks: false });
  }
  const fields = [...Object.keys(write.spec), ...writes.keys()].filter((field) => field !== 'sessionAffinityConfig');
  const possible = existing ? !existing.deleting : !blocked && !overLimit;
  const needed = possible && (fields.length > 0 || recorded);
  return {
    write: needed ? write : undefined,
    parts: [...new Set(fields.map(partOf))],
    differences: [...differences],
    legacy,
    closing: needed && existing ? closedBy(write, existing) : [],
    notices: [
      ...refusalNotices(refusals, existing !== undefined),
      ...(overLimit ? [tooManyPorts(settings.maxPorts, existing !== undefined)] : []),
      ...otherNotices(request, existing, [...differences]),
    ],
  };
}
