import { isDeepStrictEqual } from 'node:util';
import type { V1ServicePort } from '@kubernetes/client-node';
import type { Essentials } from '../../load-balancers.ts';
import { shortHash } from '../../names.ts';
import { makesPrivate } from '../../service-annotations.ts';
import { annotatedRanges, portKey } from '../../service-spec.ts';
import type { Labels } from '../../terms.ts';
import type { ServiceSettings } from '../settings.ts';
import { BASELINE_ANNOTATION, formatBaseline, mergeFields, parseBaseline } from './baseline.ts';
import { fieldRules } from './field-rules.ts';
import { actualFields, annotationField, patchFrom, RANGES_FIELD, type ServicePatch } from './fields.ts';
import {
  CLUSTER_UID_ANNOTATION,
  ORPHANED_AT_ANNOTATION,
  TENANT_ID_ANNOTATION,
  type InfraService,
} from './infra-service.ts';
import { hasRoute, reaimed } from './ports.ts';
import { invertsRanges, narrowed } from './source-ranges.ts';

// The writes that only close things. They are made whatever else is held back.

/** The ranges that keep out the clients whom the tenant does not want, if the infra Service admits any. */
export function narrowerRanges(
  asked: readonly string[],
  annotations: Labels,
  existing: InfraService,
  { infraAnnotations }: ServiceSettings,
): readonly string[] | undefined {
  if (asked.length === 0 || invertsRanges(annotations, existing.annotations, infraAnnotations)) return undefined;
  // Some load balancers read the annotation in place of an empty field. kube-proxy does not.
  const present = existing.sourceRanges ? existing.sourceRanges.split(',') : annotatedRanges(existing.annotations);
  const ranges = narrowed(present, asked, annotatedRanges(infraAnnotations).length > 0 ? 'present' : 'asked');
  return ranges.join() === existing.sourceRanges ? undefined : ranges;
}

/** Adds what says whose the Service is, and `others`, to a write. Returns whether any of it is news. */
export function addRecords(
  write: ServicePatch,
  existing: InfraService | undefined,
  { clusterUID }: ServiceSettings,
  tenantID: string | undefined,
  others: Record<string, string | undefined>,
): boolean {
  const outdated = Object.entries({
    ...others,
    [TENANT_ID_ANNOTATION]: tenantID ?? existing?.tenantID,
    [CLUSTER_UID_ANNOTATION]: clusterUID,
    [ORPHANED_AT_ANNOTATION]: undefined,
  }).filter(([key, value]) => existing?.annotations[key] !== value);
  for (const [key, value = null] of outdated) write.metadata.annotations[key] = value;
  return outdated.length > 0;
}

/** The traffic that a write ends, though the Service keeps the port, in words. */
export function closedBy({ spec }: ServicePatch, existing: InfraService): string[] {
  const routed = new Set(existing.ports.filter(hasRoute).map(portKey));
  const ports = ((spec.ports ?? []) as V1ServicePort[]).filter((port) => !hasRoute(port) && routed.has(portKey(port)));
  const ranges = spec[RANGES_FIELD] as string[] | null | undefined;
  const present = existing.sourceRanges ? existing.sourceRanges.split(',') : [];
  const some = (items: string[]): string => items.slice(0, 5).join(', ') + (items.length > 5 ? ' and more' : '');
  return [
    ...(ports.length > 0 ? [`to ${some(ports.map(portKey))}, which has no node port`] : []),
    ...(ranges && narrowed(present, ranges, 'asked') !== present ? [`from outside ${some(ranges)}`] : []),
  ];
}

/** For an infra Service that does not follow its tenant Service: nothing is added to it, and nothing left exposed. */
export function planRestriction(
  { nodePorts, ranges: asked, annotations }: Essentials,
  existing: InfraService,
  settings: ServiceSettings,
  tenantID: string | undefined,
): ServicePatch | undefined {
  const actual = actualFields(existing);
  const wanted = new Map(
    Object.entries(annotations)
      .filter(([key, value]) => makesPrivate(key, value) && !Object.hasOwn(settings.infraAnnotations, key))
      .map(([key, value]) => [annotationField(key), value]),
  );
  const record = existing.annotations[BASELINE_ANNOTATION];
  const stored = parseBaseline(record);
  const merge =
    typeof stored === 'object'
      ? mergeFields(wanted, actual, stored, fieldRules(settings, wanted, actual), (field) => wanted.has(field))
      : undefined;
  const write = patchFrom(merge?.writes ?? new Map());
  const ranges = narrowerRanges(asked ? asked.split(',') : [], annotations, existing, settings);
  if (ranges) write.spec[RANGES_FIELD] = ranges;
  if (ranges) merge?.baseline.seen.set(RANGES_FIELD, shortHash(JSON.stringify(ranges)));
  const ports = reaimed(existing.ports, nodePorts);
  if (!isDeepStrictEqual(ports, existing.ports)) write.spec.ports = ports;
  const baseline = merge ? formatBaseline(merge.baseline) : record;
  const recorded = addRecords(write, existing, settings, tenantID, { [BASELINE_ANNOTATION]: baseline });
  return (recorded || Object.keys(write.spec).length > 0) && !existing.deleting ? write : undefined;
}
