// Kubernetes' rules for names and labels.
import { createHash } from 'node:crypto';

/** Our own labels, annotations and taints. */
export const OWN_PREFIX = 'ccm.kubevirt.io/';
/** Cluster API's label, which says whose a VM or an infra Service is. */
export const CLUSTER_LABEL = 'cluster.x-k8s.io/cluster-name';
export const HOSTNAME = 'kubernetes.io/hostname';

/** The two fields of an affinity. */
export const REQUIRED = 'requiredDuringSchedulingIgnoredDuringExecution';
export const PREFERRED = 'preferredDuringSchedulingIgnoredDuringExecution';

const DNS_LABEL = /^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/;
const LABEL_VALUE = /^([A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?)?$/;

export const isNamespace = (text: string): boolean => text.length <= 63 && DNS_LABEL.test(text);
export const isObjectName = (text: string): boolean =>
  text.length <= 253 && text.split('.').every((part) => DNS_LABEL.test(part));
export const isLabelValue = (text: string): boolean => LABEL_VALUE.test(text);

export function isLabelKey(text: string): boolean {
  const slash = text.indexOf('/');
  const name = text.slice(slash + 1);
  return name !== '' && isLabelValue(name) && (slash < 0 || isObjectName(text.slice(0, slash)));
}

export const shortHash = (text: string): string => createHash('sha256').update(text).digest('hex').slice(0, 10);

/** The text itself if a label can hold it; otherwise its start and a hash of the whole, so that names stay apart. */
export function asLabelValue(text: string): string {
  if (isLabelValue(text)) return text;
  const start = text.slice(0, 52).replace(/[^-\w.]/g, '-');
  return `${start}-${shortHash(text)}`.replace(/^[-_.]+/, '');
}

/** Matches keys against exact keys, `prefix/*` and `*`. */
export function keyMatcher(patterns: readonly string[]): (key: string) => boolean {
  return (key) =>
    patterns.some((pattern) => (pattern.endsWith('*') ? key.startsWith(pattern.slice(0, -1)) : key === pattern));
}

/** The entries of a map whose keys pass a test. */
export function pickKeys<V>(
  map: Readonly<Record<string, V>> | undefined,
  keep: (key: string) => boolean,
): Record<string, V> {
  return Object.fromEntries(Object.entries(map ?? {}).filter(([key]) => keep(key)));
}

/** A map's own value: a tenant may name a label `constructor`. */
export function valueOf<V>(map: Readonly<Record<string, V>>, key: string): V | undefined {
  return Object.hasOwn(map, key) ? map[key] : undefined;
}
