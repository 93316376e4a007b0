import type { Patch } from '../../../informers/cache/writer.ts';
import type { LoadBalancerRequest } from '../../load-balancers.ts';
import { CLUSTER_LABEL, keyMatcher, OWN_PREFIX, valueOf } from '../../names.ts';
import { annotatedRanges, LAST_APPLIED, RANGES_ANNOTATION, type SharedSpec } from '../../service-spec.ts';
import type { Labels } from '../../terms.ts';
import { ROLE_LABEL, type ServiceSettings } from '../settings.ts';
import type { FieldRules, FieldValues } from './baseline.ts';
import { TENANT_NAME_LABEL, TENANT_NAMESPACE_LABEL, type InfraService } from './infra-service.ts';

// A Service as a flat map of fields, so that one merge serves annotations, labels and spec alike.

const ANNOTATION = 'annotations.';
const LABEL = 'labels.';
export const RANGES_FIELD = 'loadBalancerSourceRanges';
export const RANGES_ANNOTATION_FIELD = ANNOTATION + RANGES_ANNOTATION;

interface Source extends SharedSpec {
  annotations: Labels;
  labels: Labels;
  selector?: Labels;
  ipFamilyPolicy?: string;
}

function fieldsOf(source: Source): FieldValues {
  const some = (list: readonly string[]): string[] | undefined => (list.length > 0 ? [...list] : undefined);
  const spec = {
    externalTrafficPolicy: source.externalTrafficPolicy,
    selector: source.selector && Object.fromEntries(Object.entries(source.selector).sort()),
    [RANGES_FIELD]: some(source.sourceRanges),
    sessionAffinity: [source.sessionAffinity, source.affinitySeconds ?? null],
    loadBalancerIP: source.loadBalancerIP,
    externalIPs: some(source.externalIPs),
    ipFamilyPolicy: source.ipFamilyPolicy ?? 'SingleStack',
  };
  const fields = new Map<string, string>();
  for (const [name, value] of Object.entries(spec)) if (value !== undefined) fields.set(name, JSON.stringify(value));
  for (const [key, value] of Object.entries(source.labels)) fields.set(LABEL + key, value);
  for (const [key, value] of Object.entries(source.annotations)) {
    if (key !== LAST_APPLIED) fields.set(ANNOTATION + key, value);
  }
  return fields;
}

/** The field would prevail over an annotation of the operator's, so it is then the operator's too. */
function rangesFor(request: LoadBalancerRequest, { infraAnnotations }: ServiceSettings): readonly string[] {
  const choices = [annotatedRanges(infraAnnotations), request.sourceRanges, annotatedRanges(request.annotations)];
  return choices.find((ranges) => ranges.length > 0) ?? [];
}

export const workerSelector = ({ clusterName }: ServiceSettings): Labels => ({
  [CLUSTER_LABEL]: clusterName,
  [ROLE_LABEL]: 'worker',
});

export function wantedFields(request: LoadBalancerRequest, settings: ServiceSettings): FieldValues {
  const { clusterName, selectorless, enableEPSController } = settings;
  const ownSlices = selectorless || (enableEPSController && request.externalTrafficPolicy === 'Local');
  return fieldsOf({
    ...request,
    sourceRanges: rangesFor(request, settings),
    annotations: { ...request.annotations, ...settings.infraAnnotations },
    labels: {
      [TENANT_NAME_LABEL]: request.name,
      [TENANT_NAMESPACE_LABEL]: request.namespace,
      [CLUSTER_LABEL]: clusterName,
      ...settings.infraLabels,
    },
    selector: ownSlices ? undefined : workerSelector(settings),
    // Never `RequireDualStack`, which a single-stack infra cluster would refuse.
    ipFamilyPolicy: request.ipFamilies.length > 1 ? 'PreferDualStack' : 'SingleStack',
  });
}

/** Fields in which the tenant asks for something other than what `infraAnnotations` dictates. */
export function overruledFields(request: LoadBalancerRequest, settings: ServiceSettings): string[] {
  const keys = Object.entries(settings.infraAnnotations)
    .filter(([key, value]) => (valueOf(request.annotations, key) ?? value) !== value)
    .map(([key]) => ANNOTATION + key);
  const { sourceRanges } = request;
  const lost = sourceRanges.length > 0 && sourceRanges.join() !== rangesFor(request, settings).join();
  return lost ? [...keys, RANGES_FIELD] : keys;
}

export function actualFields(service: InfraService): FieldValues {
  const fields = [...fieldsOf(service)];
  return new Map(fields.filter(([field]) => !field.startsWith(ANNOTATION + OWN_PREFIX)));
}

export function fieldRules(settings: ServiceSettings): FieldRules {
  const listed = keyMatcher(settings.allowedAnnotations);
  const pinned = new Set(Object.keys(settings.infraAnnotations).map((key) => ANNOTATION + key));
  if (annotatedRanges(settings.infraAnnotations).length > 0) pinned.add(RANGES_FIELD);
  return {
    pinned: (field) => pinned.has(field),
    // The Go controller copied `externalIPs` and never withdrew them. kube-vip, for one, writes `loadBalancerIP` itself.
    reportedUnasked: (field, inherited) => field === 'selector' || (field === 'externalIPs' && inherited),
    allowed(field) {
      if (field === 'externalIPs') return settings.allowExternalIPs;
      const key = field.slice(ANNOTATION.length);
      return !field.startsWith(ANNOTATION) || (listed(key) && !key.startsWith(OWN_PREFIX));
    },
    sharedWithOthers: (field) => field.startsWith(ANNOTATION) || field.startsWith(LABEL),
  };
}

/** Fields that are written together when an edit has to be sent in parts. */
export function partOf(field: string): string {
  if (field === RANGES_ANNOTATION_FIELD) return RANGES_FIELD;
  return field === 'selector' ? 'externalTrafficPolicy' : (field.split('.', 1)[0] ?? field);
}

export interface ServicePatch extends Patch {
  metadata: { labels: Record<string, string | null>; annotations: Record<string, string | null> };
  spec: Record<string, unknown>;
}

/** Field values as a merge patch, which for a new Service is also its body. */
export function patchFrom(writes: ReadonlyMap<string, string | undefined>): ServicePatch {
  const patch: ServicePatch = { metadata: { labels: {}, annotations: {} }, spec: {} };
  for (const [field, value = null] of writes) {
    if (field.startsWith(ANNOTATION)) patch.metadata.annotations[field.slice(ANNOTATION.length)] = value;
    else if (field.startsWith(LABEL)) patch.metadata.labels[field.slice(LABEL.length)] = value;
    else if (field === 'sessionAffinity') {
      const [affinity, timeoutSeconds] = JSON.parse(value ?? '["None",null]') as [string, number | null];
      patch.spec.sessionAffinity = affinity;
      patch.spec.sessionAffinityConfig = timeoutSeconds === null ? null : { clientIP: { timeoutSeconds } };
    } else patch.spec[field] = JSON.parse(value ?? 'null');
  }
  return patch;
}
