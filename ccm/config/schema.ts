import * as z from 'zod';
import { isCIDR } from '../../providers/address.ts';
import { isLabelKey, OWN_PREFIX } from '../../providers/names.ts';
import { duration, flag, integer, labelValue, listOf, namespace, oneOf, scalar, section, textThat } from './values.ts';

const seconds = (fallback: number): z.ZodPrefault<z.ZodType<number, string>> =>
  scalar('a number of seconds', (text) => {
    if (!/^[-+]?\d+(\.\d*)?$/.test(text)) return undefined;
    return Number(text) >= 1 ? Math.trunc(Number(text)) : fallback;
  }).prefault(String(fallback));
const keyPatterns = listOf(
  textThat('a key, prefix/* or *', (text) => text === '*' || isLabelKey(text.replace(/\/\*$/, '/x'))),
);
const cidrs = listOf(textThat('a CIDR, such as 192.0.2.0/24', isCIDR));
const isAnnotationKey = (key: string): boolean => isLabelKey(key.toLowerCase()) && !key.startsWith(OWN_PREFIX);
const A_CLASS = 'a loadBalancerClass, such as example.com/internal';
/** Kubernetes' controllers own these, and would remove ours or have theirs removed. */
const isReservedTaint = (key: string): boolean => /^node\.(cloudprovider\.)?kubernetes\.io\//.test(key);

export const configSchema = section({
  // The value is not quoted in the error: if it is a kubeconfig's content, it holds credentials.
  kubeconfig: z
    .string({ error: 'expected a path' })
    .regex(/^(?!\s*\{).{0,1024}$/, 'expected a path, not the content of a kubeconfig')
    .prefault(''),
  namespace: namespace.prefault(''),
  infraLabels: z
    .record(z.string().refine(isLabelKey), labelValue, {
      error: ({ code }) => (code === 'invalid_key' ? 'not a valid label key' : 'expected a map of labels'),
    })
    .prefault({}),
  infraAnnotations: z
    .record(z.string().refine(isAnnotationKey), z.string({ error: 'expected text' }), {
      error: ({ code }) =>
        code === 'invalid_key' ? `not a valid annotation key outside ${OWN_PREFIX}` : 'expected a map of annotations',
    })
    .prefault({}),
  instancesV2: section({
    enabled: flag.prefault('true'),
    zoneAndRegionEnabled: flag.prefault('true'),
  }).prefault({}),
  topology: section({
    onMigration: oneOf('follow', 'report').prefault('follow'),
    backfill: flag.prefault('true'),
    waitFor: duration.prefault('30s'),
    defaultRegion: labelValue.prefault(''),
    keepZone: oneOf('never', 'prefer').prefault('never'),
  }).prefault({}),
  nodes: section({
    otherProviderIDs: listOf(
      textThat('the start of a providerID, such as installer://', (text) => /^\S+$/.test(text)),
    ).prefault([]),
  }).prefault({}),
  addresses: section({
    interfaces: listOf(textThat('the name of an interface', (text) => text !== '')).prefault([]),
    excludeCIDRs: cidrs.prefault([]),
  }).prefault({}),
  lifecycle: section({
    deletionGracePeriod: duration.prefault('10s'),
    outOfServiceAfter: duration.prefault('0s'),
  }).prefault({}),
  host: section({
    labels: keyPatterns.prefault([]),
    taints: keyPatterns.prefault([]),
    exposeName: flag.prefault('false'),
  }).prefault({}),
  maintenance: section({
    action: oneOf('none', 'report', 'taint', 'cordon', 'drain').prefault('none'),
    triggers: listOf(oneOf('eviction', 'cordon')).prefault(['eviction', 'cordon']),
    taintKey: textThat(
      "a taint key that is not one of Kubernetes' own",
      (key) => isLabelKey(key) && !isReservedTaint(key),
    ).prefault(`${OWN_PREFIX}host-maintenance`),
    deleteVMIAfterDrain: flag.prefault('false'),
  }).prefault({}),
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
    classes: listOf(textThat(A_CLASS, isLabelKey)).prefault([]),
    infraClass: textThat(A_CLASS, (text) => text === '' || isLabelKey(text)).prefault(''),
  }).prefault({}),
});

/** Durations are milliseconds; the two `creationPoll` values stay seconds. */
export type Config = z.output<typeof configSchema>;
