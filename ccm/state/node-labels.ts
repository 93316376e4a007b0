import type { Host, Instance } from '../../providers/instances.ts';
import { asLabelValue, valueOf } from '../../providers/names.ts';
import type { Labels } from '../../providers/terms.ts';
import { HOST_NAME_LABEL, REGION, TOPOLOGY_LABELS, ZONE } from '../scheduling/topology.ts';
import { INSTANCE_TYPE, neverCrosses, type NodePolicy } from './node-policy.ts';
import { INITIALIZED_RECORD, LABELS_RECORD, readList } from './node-records.ts';
import { isUninitialized, type TenantNode } from './tenant-node.ts';

/** What is known of a Node's place. Whatever is absent here is unknown, and removes nothing. */
export interface Placement {
  instance?: Instance;
  host?: Host;
}

/** A label or taint whose value on the Node is not the one that its place calls for. */
export interface Difference {
  key: string;
  is?: string;
  wanted?: string;
}

export interface LabelPlan {
  labels: Labels;
  owned: Set<string>;
  /** Differences that stay. */
  drift: Difference[];
}

const PRIMARY_OF = new Map<string, string>([ZONE, REGION, INSTANCE_TYPE].map(([primary, beta]) => [beta, primary]));

/** A zone or region with an equal beta twin, which is how the Go controller leaves them. */
function twinned(labels: Labels): string[] {
  return [ZONE, REGION].filter(([primary, beta]) => labels[primary] && labels[primary] === labels[beta]).flat();
}

/** The labels whose right value is known, `undefined` meaning that there should be none. A twin follows its primary. */
function wantedLabels(
  { instance, host }: Placement,
  recorded: Set<string>,
  policy: NodePolicy,
): Map<string, string | undefined> {
  const wanted = new Map<string, string | undefined>();
  for (const key of recorded) {
    if (!neverCrosses(key) && (host || !policy.copiesLabel(key))) wanted.set(key, undefined);
  }
  for (const [key, value] of Object.entries(host?.labels ?? {})) if (policy.copiesLabel(key)) wanted.set(key, value);
  if (host && policy.zones) {
    const zone = host.labels[ZONE[0]] || undefined;
    const region = host.labels[REGION[0]] || (zone && policy.defaultRegion) || undefined;
    for (const key of ZONE) wanted.set(key, zone);
    for (const key of REGION) wanted.set(key, region);
  }
  if (instance) for (const key of INSTANCE_TYPE) wanted.set(key, instance.type && asLabelValue(instance.type));
  if (!policy.exposeName) wanted.set(HOST_NAME_LABEL, undefined);
  else if (instance?.host) wanted.set(HOST_NAME_LABEL, asLabelValue(instance.host));
  return wanted;
}

/** Until it has had its host's labels once, the host's zone and region replace any that are there. */
export const awaitsHost = (node: TenantNode): boolean =>
  isUninitialized(node) || node.annotations[INITIALIZED_RECORD] === 'without-host';

/** Whether labels and taints that the Node lacks are added. */
export const mayAddTo = (node: TenantNode, { backfill }: NodePolicy): boolean =>
  backfill || isUninitialized(node) || INITIALIZED_RECORD in node.annotations || twinned(node.labels).length > 0;

export function planLabels(node: TenantNode, placement: Placement, policy: NodePolicy): LabelPlan {
  const [first, mayAdd] = [awaitsHost(node), mayAddTo(node, policy)];
  const labels = new Map(Object.entries(node.labels));
  const owned = readList(node, LABELS_RECORD);
  const wanted = wantedLabels(placement, owned, policy);
  const claimTwins = (from: Labels): void => {
    if (wanted.has(ZONE[0])) for (const key of twinned(from)) owned.add(key);
  };
  const put = (key: string, value: string | undefined): void => {
    if (value === undefined) {
      labels.delete(key);
      owned.delete(key);
    } else {
      labels.set(key, value);
      owned.add(key);
    }
  };

  const drift: Difference[] = [];
  claimTwins(node.labels);
  for (const [key, value] of wanted) {
    const is = valueOf(node.labels, key);
    const primary = PRIMARY_OF.get(key);
    const topology = TOPOLOGY_LABELS.includes(key);
    if (first && topology && value !== undefined) put(key, value);
    else if (is === undefined) {
      // A twin is added only beside a label of ours: beside another's it would make that one look like ours.
      if (primary) put(key, owned.has(primary) ? labels.get(primary) : undefined);
      else if (mayAdd || owned.has(key)) put(key, value);
    } else if (is === value) continue;
    else if (owned.has(key) && (policy.follow || !topology)) put(key, value);
    else if ((value !== undefined || owned.has(key)) && !drift.some((other) => other.key === primary)) {
      drift.push({ key, is, wanted: value });
    }
  }
  const result = Object.fromEntries(labels);
  claimTwins(result);
  return { labels: result, owned, drift };
}
