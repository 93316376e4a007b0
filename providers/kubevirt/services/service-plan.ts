import { isDeepStrictEqual } from 'node:util';
import type { LoadBalancerRequest } from '../../load-balancers.ts';
import { shortHash } from '../../names.ts';
import type { Notice } from '../../terms.ts';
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
import {
  actualFields,
  fieldRules,
  overruledFields,
  partOf,
  patchFrom,
  RANGES_ANNOTATION_FIELD,
  RANGES_FIELD,
  wantedFields,
  type ServicePatch,
} from './fields.ts';
import { LEAVING_KEY, TENANT_CLASS_ANNOTATION, type InfraService } from './infra-service.ts';
import { planPorts } from './ports.ts';

export interface ServicePlan {
  /** The body of a new Service or a patch for the existing one; absent when there is nothing to write. */
  write?: ServicePatch;
  /** The parts of `write` that could each be sent alone. */
  parts: string[];
  differences: string[];
  notices: Notice[];
}

/** The ports' `appProtocol` values came from the tenant, so one that it removes is removed. */
const APP_PROTOCOL_MARK = 'appProtocol';
/** Whoever wrote the record read source ranges from their annotation too. */
const RANGES_MARK = 'annotatedRanges';

/**
 * A record can be older than our reading of source ranges from their annotation. Ranges that have not been edited since
 * are then taken as seen, like any value at adoption: to enforce them unasked could lock clients out.
 */
function withOldRangesSeen(
  record: Baseline,
  request: LoadBalancerRequest,
  wanted: FieldValues,
  rules: FieldRules,
): Baseline {
  const [ranges, annotation] = [wanted.get(RANGES_FIELD), wanted.get(RANGES_ANNOTATION_FIELD)];
  if (!ranges || !annotation || request.sourceRanges.length > 0 || record.seen.has(RANGES_FIELD)) return record;
  // A filtered annotation has no hash in the record, so an edit of it cannot be told.
  const unedited =
    !record.marks.has(RANGES_MARK) &&
    (!rules.allowed(RANGES_ANNOTATION_FIELD) || record.seen.get(RANGES_ANNOTATION_FIELD) === shortHash(annotation));
  return unedited ? { ...record, seen: new Map(record.seen).set(RANGES_FIELD, shortHash(ranges)) } : record;
}

function noticesFor(request: LoadBalancerRequest, existing: InfraService | undefined, filtered: string[]): Notice[] {
  const notices: Notice[] = [];
  if (filtered.length > 0) {
    const message = `The infra cluster's operator does not let these reach the load balancer: ${filtered.join(', ')}`;
    notices.push({ reason: 'LoadBalancerFiltered', message });
  }
  if (request.ports.some((port) => port.nodePort === undefined)) {
    const message = 'The load balancer reaches Nodes through node ports: set allocateLoadBalancerNodePorts to true';
    notices.push({ reason: 'NodePortMissing', message });
  }
  const lacking = request.ipFamilies.filter((family) => existing && !existing.ipFamilies.includes(family));
  if (lacking.length > 0) {
    notices.push({ reason: 'IPFamilyUnavailable', message: `The load balancer has no ${lacking.join(' or ')}` });
  }
  return notices;
}

/** What must change on an infra Service, or be created, for it to follow its tenant Service; or one `part` of that. */
export function planService(
  request: LoadBalancerRequest,
  existing: InfraService | undefined,
  settings: ServiceSettings,
  part?: string,
): ServicePlan {
  const chosen = (field: string): boolean => part === undefined || partOf(field) === part;
  const rules = fieldRules(settings);
  const wanted = wantedFields(request, settings);
  const actual = existing ? actualFields(existing) : new Map<string, string>();
  const record = existing?.annotations[BASELINE_ANNOTATION];
  const stored = parseBaseline(record);
  const before =
    typeof stored === 'object'
      ? withOldRangesSeen(stored, request, wanted, rules)
      : existing
        ? adopt(wanted, actual, rules)
        : EMPTY_BASELINE;
  const inForce = stored === 'newer' ? { ...rules, pinned: () => false } : rules;
  const { writes, baseline, differences, filtered } = mergeFields(wanted, actual, before, inForce, chosen);
  if (writes.has('externalTrafficPolicy') && differences.includes('selector')) {
    writes.set('selector', wanted.get('selector'));
    differences.splice(differences.indexOf('selector'), 1);
  }

  const write = patchFrom(writes);
  const hasAppProtocol = request.ports.some(({ appProtocol }) => appProtocol !== undefined);
  const ports = planPorts(request.ports, existing?.ports ?? [], before.marks.has(APP_PROTOCOL_MARK) || hasAppProtocol);
  if (chosen('ports') && !isDeepStrictEqual(ports, existing?.ports)) write.spec.ports = ports;
  if (chosen('selector') && existing?.selectorLeaving && write.spec.selector !== null) {
    write.spec.selector = { ...write.spec.selector, [LEAVING_KEY]: null };
  }
  const marks = new Set<string>();
  if (chosen('ports') ? hasAppProtocol : before.marks.has(APP_PROTOCOL_MARK)) marks.add(APP_PROTOCOL_MARK);
  // That mark is worth a write of its own only where no hash can stand in for it.
  const asItIs = rules.allowed(RANGES_ANNOTATION_FIELD) && formatBaseline({ ...baseline, marks }) === record;
  marks.add(RANGES_MARK);
  const records = {
    [BASELINE_ANNOTATION]: stored === 'newer' || asItIs ? record : formatBaseline({ ...baseline, marks }),
    [TENANT_CLASS_ANNOTATION]: request.class,
  };
  const outdated = Object.entries(records).filter(([key, value]) => existing?.annotations[key] !== value);
  for (const [key, value = null] of outdated) write.metadata.annotations[key] = value;
  if (!existing && settings.infraClass) write.spec.loadBalancerClass = settings.infraClass;

  const notices = noticesFor(request, existing, [...filtered, ...overruledFields(request, settings)]);
  if (differences.length > 0) {
    const message = `The load balancer keeps its own value of: ${differences.join(', ')}. Editing a field here sends it, unless the infra side set it first.`;
    notices.push({ reason: 'LoadBalancerDiffers', message });
  }
  const parts = [
    ...new Set(
      [...Object.keys(write.spec), ...writes.keys()].filter((field) => field !== 'sessionAffinityConfig').map(partOf),
    ),
  ];
  const needed = parts.length > 0 || outdated.length > 0;
  return { write: needed && !existing?.deleting ? write : undefined, parts, differences, notices };
}
