import { spellingsOf } from '../../service-annotations.ts';
import type { ServiceSettings } from '../settings.ts';
import type { FieldRules, FieldValues } from './baseline.ts';
import { annotationField, annotationIn, isLabelField } from './fields.ts';
import { pinnedFields, PINS, pinsAgainst, refusalOf } from './filter.ts';
import { abridged } from './infra-service.ts';

/** How the tenant's fields, `wanted`, are merged into those of one infra Service. */
export function fieldRules(settings: ServiceSettings, wanted: FieldValues, actual: FieldValues): FieldRules {
  const pinned = pinnedFields(settings);
  const has = (field: string, value: string): boolean => actual.get(field) === abridged(value);
  /** The value has crossed already, under an alias that the tenant is giving up. */
  const isRenamed = (field: string, value: string): boolean =>
    spellingsOf(annotationIn(field) ?? '')
      .map(annotationField)
      .some((alias) => !wanted.has(alias) && has(alias, value));
  return {
    pinned: (field) => pinned.has(field),
    refusal(field, value) {
      const refusal = refusalOf(field, value, settings);
      return refusal && (refusal.explicit || refusal.setting === PINS || !isRenamed(field, value))
        ? refusal
        : undefined;
    },
    // One that stood beside the pin all along stays, since taking it off could move the address.
    displaced: (field) =>
      pinsAgainst(field, settings).some((key) => !has(annotationField(key), settings.infraAnnotations[key] ?? '')),
    // The Go controller copied `externalIPs` and never withdrew them. kube-vip, for one, writes `loadBalancerIP` itself.
    reportedUnasked: (field, inherited) => field === 'selector' || (field === 'externalIPs' && inherited),
    sharedWithOthers: (field) => annotationIn(field) !== undefined || isLabelField(field),
  };
}
