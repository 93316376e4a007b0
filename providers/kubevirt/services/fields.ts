import type { Patch } from '../../../informers/cache/writer.ts';
import type { LoadBalancerRequest } from '../../load-balancers.ts';
import { keyMatcher, OWN_PREFIX } from '../../names.ts';
import type { SharedSpec } from '../../service-spec.ts';
import type { Labels } from '../../terms.ts';
import { CLUSTER_LABEL, ROLE_LABEL, type ServiceSettings } from '../settings.ts';
import type { FieldRules, FieldValues } from './baseline.ts';
import { TENANT_NAME_LABEL, TENANT_NAMESPACE_LABEL, type InfraService } from './infra-service.ts';

// A Service as a flat map of fields, so that one merge serves annotations, labels and spec alike.

const ANNOTATION = 'annotations.';
const LABEL = 'labels.';
/** It describes the tenant's object, and would mislead a `kubectl apply` on the infra side. */
const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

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
    loadBalancerSourceRanges: some(source.sourceRanges),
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

export function wantedFields(request: LoadBalancerRequest, settings: ServiceSettings): FieldValues {
  const { clusterName, selectorless, enableEPSController } = settings;
  const ownSlices = selectorless || (enableEPSController && request.externalTrafficPolicy === 'Local');
  return fieldsOf({
    ...request,
    labels: {
      [TENANT_NAME_LABEL]: request.name,
      [TENANT_NAMESPACE_LABEL]: request.namespace,
      [CLUSTER_LABEL]: clusterName,
      ...settings.infraLabels,
    },
    selector: ownSlices ? undefined : { [CLUSTER_LABEL]: clusterName, [ROLE_LABEL]: 'worker' },
    // Never `RequireDualStack`, which a single-stack infra cluster would refuse.
    ipFamilyPolicy: request.ipFamilies.length > 1 ? 'PreferDualStack' : 'SingleStack',
  });
}

export function actualFields(service: InfraService): FieldValues {
  const fields = [...fieldsOf(service)];
  return new Map(fields.filter(([field]) => !field.startsWith(ANNOTATION + OWN_PREFIX)));
}

export function fieldRules(settings: ServiceSettings): FieldRules {
  const listed = keyMatcher(settings.allowedAnnotations);
  return {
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
