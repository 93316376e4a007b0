import * as z from 'zod';
import { isLabelKey, OWN_PREFIX } from '../../../providers/names.ts';
import {
  cidrs,
  duration,
  flag,
  integer,
  KEY_PATTERN,
  keyPatterns,
  labels,
  labelValue,
  listOf,
  NAME_PATTERN,
  scalar,
  section,
  textThat,
} from '../../config/values.ts';

const seconds = (fallback: number): z.ZodPrefault<z.ZodType<number, string>> =>
  scalar('a number of seconds', (text) => {
    if (!/^[-+]?\d+(\.\d*)?$/.test(text)) return undefined;
    return Number(text) >= 1 ? Math.trunc(Number(text)) : fallback;
  })
    .meta({ type: 'integer' })
    .prefault(String(fallback));
const annotationKey = z
  .string()
  .refine((key) => isLabelKey(key.toLowerCase()) && !key.startsWith(OWN_PREFIX))
  .meta({ pattern: `^([-.A-Za-z0-9]+/)?${NAME_PATTERN}$` });
const A_CLASS = 'a loadBalancerClass, such as example.com/internal';

export const SERVICE_CONFIG = {
  infraLabels: labels(labelValue).prefault({}),
  infraAnnotations: z
    .record(annotationKey, z.string({ error: 'expected text' }), {
      error: ({ code }) =>
        code === 'invalid_key' ? `not a valid annotation key outside ${OWN_PREFIX}` : 'expected a map of annotations',
    })
    .prefault({}),
  loadBalancer: section({
    enabled: flag.prefault('true'),
    creationPollInterval: seconds(5),
    creationPollTimeout: seconds(300),
    selectorless: flag.prefault('false'),
    enableEPSController: flag.prefault('false'),
    // Left unset, these three refuse what is new. Only the operator's own value takes off what has crossed.
    allowedAnnotations: keyPatterns.optional(),
    allowExternalIPs: flag.optional(),
    allowedIPs: cidrs.optional(),
    maxPorts: integer(1, 65_535).prefault('500'),
    deleteOrphansAfter: duration.prefault('24h'),
    classes: listOf(textThat(A_CLASS, isLabelKey).meta({ pattern: `^${KEY_PATTERN}$` })).prefault([]),
    infraClass: textThat(A_CLASS, (text) => text === '' || isLabelKey(text))
      .meta({ pattern: `^(${KEY_PATTERN})?$` })
      .prefault(''),
  }).prefault({}),
};
