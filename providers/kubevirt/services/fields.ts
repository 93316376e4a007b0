import type { Patch } from '../../../informers/cache/writer.ts';
import type { LoadBalancerRequest } from '../../load-balancers.ts';
import { CLUSTER_LABEL, OWN_PREFIX, valueOf } from '../../names.ts';
import { annotatedRanges, askedRanges, LAST_APPLIED, RANGES_ANNOTATION, type SharedSpec } from '../../service-spec.ts';
import type { Labels } from '../../terms.ts';
import { ROLE_LABEL, type ServiceSettings } from '../settings.ts';
import type { FieldValues } from './baseline.ts';
import { abridged, TENANT_NAME_LABEL, TENANT_NAMESPACE_LABEL, type InfraService } from './infra-service.ts';
import { invertsRanges, narrowed } from './source-ranges.ts';

// A Service as a flat map of fields, so that one merge serves annotations, labels and spec alike.

const ANNOTATION = 'annotations.';
const LABEL = 'labels.';
export const RANGES_FIELD = 'loadBalancerSourceRanges';
export const RANGES_ANNOTATION_FIELD = ANNOTATION + RANGES_ANNOTATION;

export const annotationField = (key: string): string => ANNOTATION + key;
export const annotationIn = (field: string): string | undefined =>
  field.startsWith(ANNOTATION) ? field.slice(ANNOTATION.length) : undefined;
export const isLabelField = (field: string): boolean => field.startsWith(LABEL);

interface Source extends SharedSpec {
  annotations: Labels;
  labels: Labels;
  selector?: Labels;
  ipFamilyPolicy?: string;
}

function fieldsOf(source: Source): Map<string, string> {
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

/** The tenant can narrow the operator's ranges, and never go outside them. */
function rangesFor(
  request: LoadBalancerRequest,
  { infraAnnotations }: ServiceSettings,
  existing: InfraService | undefined,
): readonly string[] {
  const pinned = annotatedRanges(infraAnnotations);
  if (pinned.length > 0 && invertsRanges(request.annotations, existing?.annotations, infraAnnotations)) return pinned;
  return narrowed(pinned, askedRanges(request), 'present');
}

export const workerSelector = ({ clusterName }: ServiceSettings): Labels => ({
  [CLUSTER_LABEL]: clusterName,
  [ROLE_LABEL]: 'worker',
});

export function wantedFields(
  request: LoadBalancerRequest,
  settings: ServiceSettings,
  existing?: InfraService,
): FieldValues {
  const { clusterName, selectorless, enableEPSController } = settings;
  const ownSlices = selectorless || (enableEPSController && request.externalTrafficPolicy === 'Local');
  return fieldsOf({
    ...request,
    sourceRanges: rangesFor(request, settings, existing),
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
export function overruledFields(
  request: LoadBalancerRequest,
  settings: ServiceSettings,
  existing?: InfraService,
): string[] {
  const keys = Object.entries(settings.infraAnnotations)
    .filter(([key, value]) => key !== RANGES_ANNOTATION && (valueOf(request.annotations, key) ?? value) !== value)
    .map(([key]) => ANNOTATION + key);
  const granted = new Set(rangesFor(request, settings, existing));
  const lost = askedRanges(request).some((range) => !granted.has(range));
  return lost ? [...keys, RANGES_FIELD] : keys;
}

/** Each value is abridged. */
export function actualFields(service: InfraService): FieldValues {
  const { sourceRanges, externalIPs } = service;
  const fields = fieldsOf({ ...service, sourceRanges: sourceRanges ? sourceRanges.split(',') : [], externalIPs: [] });
  if (externalIPs) fields.set('externalIPs', externalIPs);
  const others = [...fields].filter(([field]) => !field.startsWith(ANNOTATION + OWN_PREFIX));
  return new Map(others.map(([field, value]) => [field, abridged(value)]));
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
