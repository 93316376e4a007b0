import { OWN_PREFIX } from '../../providers/names.ts';
import type { Labels } from '../../providers/terms.ts';

/** Each label with its beta twin. */
export const ZONE = ['topology.kubernetes.io/zone', 'failure-domain.beta.kubernetes.io/zone'] as const;
export const REGION = ['topology.kubernetes.io/region', 'failure-domain.beta.kubernetes.io/region'] as const;
export const TOPOLOGY_LABELS: readonly string[] = [...ZONE, ...REGION];
export const HOST_NAME_LABEL = `${OWN_PREFIX}host`;

export const zoneOf = ({ labels }: { labels: Labels }): string | undefined => labels[ZONE[0]] || undefined;
