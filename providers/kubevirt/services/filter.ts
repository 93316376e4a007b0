import { isIP } from 'node:net';
import { canonical, isInCIDR } from '../../address.ts';
import { keyMatcher, OWN_PREFIX } from '../../names.ts';
import {
  ADDRESS_ANNOTATIONS,
  decidesExposure,
  HARMLESS_ANNOTATIONS,
  isChoice,
  makesPrivate,
  overturnedBy,
  RANGES_POLICY,
  spellingsOf,
} from '../../service-annotations.ts';
import { annotatedRanges, RANGES_ANNOTATION } from '../../service-spec.ts';
import type { ServiceSettings } from '../settings.ts';
import type { Refusal } from './baseline.ts';
import { annotationField, annotationIn, RANGES_ANNOTATION_FIELD, RANGES_FIELD } from './fields.ts';

// Which of a tenant's values may reach its infra Service.

/** In one annotation. Most load balancers take one for each family. */
const MOST_ADDRESSES = 16;

export const PINS = 'infraAnnotations';

/** The fields whose value is the operator's. The ranges' field would prevail over their annotation. */
export function pinnedFields({ infraAnnotations }: ServiceSettings): Set<string> {
  const ranges = annotatedRanges(infraAnnotations).length > 0 ? [RANGES_FIELD] : [];
  return new Set([...Object.keys(infraAnnotations).map(annotationField), ...ranges]);
}

/** The pinned annotations that a value of this field could overturn. */
export function pinsAgainst(field: string, { infraAnnotations }: ServiceSettings): string[] {
  const keys = field === 'loadBalancerIP' ? ADDRESS_ANNOTATIONS : overturnedBy(annotationIn(field) ?? '');
  return keys.filter((key) => Object.hasOwn(infraAnnotations, key));
}

/** Whether the field has a say in who can reach the load balancer. */
export const isExposure = (field: string): boolean =>
  ['loadBalancerIP', RANGES_FIELD, RANGES_ANNOTATION_FIELD].includes(field) ||
  decidesExposure(annotationIn(field) ?? '');

function addressRefusal(addresses: string, { allowedIPs }: ServiceSettings, unlisted = false): Refusal | undefined {
  const isAllowed = (text: string): boolean => {
    const address = isIP(text.trim()) ? canonical(text) : undefined;
    return address !== undefined && (allowedIPs ?? []).some((cidr) => isInCIDR(address, cidr));
  };
  const each = addresses.split(',', MOST_ADDRESSES + 1);
  if (each.length <= MOST_ADDRESSES && each.every(isAllowed)) return undefined;
  return {
    setting: 'loadBalancer.allowedIPs',
    explicit: allowedIPs !== undefined || unlisted,
    blocks: addresses !== '',
  };
}

function annotationRefusal(key: string, value: string, settings: ServiceSettings): Refusal | undefined {
  if (key.startsWith(OWN_PREFIX))
    return { setting: `the reserved prefix ${OWN_PREFIX}`, explicit: true, blocks: false };
  if (key === RANGES_ANNOTATION || makesPrivate(key, value) || (key === RANGES_POLICY && value === 'allow')) {
    return undefined;
  }
  const listed = spellingsOf(key).some(keyMatcher(settings.allowedAnnotations ?? HARMLESS_ANNOTATIONS));
  const explicit = settings.allowedAnnotations !== undefined;
  if (ADDRESS_ANNOTATIONS.includes(key)) return addressRefusal(value, settings, explicit && !listed);
  const blocks = value !== '' && isChoice(key);
  return listed ? undefined : { setting: 'loadBalancer.allowedAnnotations', explicit, blocks };
}

/** Why a tenant may not give a field this value, if it may not. */
export function refusalOf(field: string, value: string, settings: ServiceSettings): Refusal | undefined {
  if (pinsAgainst(field, settings).length > 0) return { setting: PINS, explicit: false, blocks: false };
  const key = annotationIn(field);
  if (key !== undefined) return annotationRefusal(key, value, settings);
  if (field === 'loadBalancerIP') return addressRefusal(value.replaceAll('"', ''), settings);
  if (field !== 'externalIPs' || settings.allowExternalIPs) return undefined;
  return { setting: 'loadBalancer.allowExternalIPs', explicit: settings.allowExternalIPs === false, blocks: false };
}
