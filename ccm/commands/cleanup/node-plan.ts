import type { Patch } from '../../../informers/cache/writer.ts';
import { pickKeys, valueOf } from '../../../providers/names.ts';
import { parseConfig } from '../../config/load.ts';
import type { Config } from '../../config/schema.ts';
import {
  hasRecord,
  LEFT_BEHIND_RECORD,
  liftPatch,
  OUT_OF_SERVICE_RECORD,
  ownTaint,
} from '../../controllers/lifecycle/out-of-service/taint.ts';
import { SHUTDOWN_TAINT } from '../../controllers/lifecycle/plan.ts';
import { MAINTENANCE_REASONS, planMaintenance } from '../../controllers/maintenance/plan.ts';
import { neverCrosses, nodePolicy } from '../../state/node-policy.ts';
import { HOST_NAME_LABEL } from '../../scheduling/topology.ts';
import { LABELS_RECORD, MAINTENANCE_RECORD, readList, TAINTS_RECORD, writeList } from '../../state/node-records.ts';
import { planTaints } from '../../controllers/node/taints.ts';
import { MAINTENANCE_CONDITION, type TenantNode } from '../../state/tenant-node.ts';

export interface NodeCleanup {
  /** In words; empty if there is nothing to write. */
  remove: string[];
  /** The keys of the labels that go. */
  labels: string[];
  /** The cordon, taints and labels, with their records. */
  patch?: Patch;
  /** Whether the maintenance condition goes. */
  condition: boolean;
  /** Our cordon stays, since whoever is removing the Node relies on it. */
  keepsCordon: boolean;
}

let defaults: Config | undefined;
const NO_LOOKUP = { state: 'missing', reason: 'VMINotFound' } as const;

const annotationsIn = (patch: Patch | undefined): object => patch?.metadata?.annotations ?? {};
const specIn = (patch: Patch | undefined): Partial<Pick<TenantNode, 'taints'>> & { unschedulable?: null } =>
  patch?.spec ?? {};

/** Takes off a Node what our records say that we put there. Its zone, region and instance type stay, with their record. */
export function planNodeCleanup(node: TenantNode): NodeCleanup {
  // By default nothing is copied from hosts and maintenance is not shown, so under this the controllers' plans undo.
  defaults ??= parseConfig('').config;
  const maintenance = planMaintenance(node, NO_LOOKUP, { ...defaults.maintenance, action: 'none' }).patch;
  const { taints: unmarked = node.taints, unschedulable } = specIn(maintenance);
  // The shutdown taint has no record. On a Node with our providerID, nobody else would lift it.
  const isShutdown = (key: string): boolean =>
    key === SHUTDOWN_TAINT && node.providerID?.startsWith('kubevirt://') === true;
  const inService = unmarked.filter((taint) => taint !== ownTaint(node)?.taint && !isShutdown(taint.key));
  const { taints } = planTaints({ ...node, taints: inService }, undefined, nodePolicy(defaults), false);
  const lifted = node.taints.filter((taint) => !taints.includes(taint));

  const recorded = [...readList(node, LABELS_RECORD)];
  const isCopied = (key: string): boolean => key === HOST_NAME_LABEL || !neverCrosses(key);
  const labels = recorded.filter((key) => isCopied(key) && valueOf(node.labels, key) !== undefined);
  const annotations = {
    ...annotationsIn(maintenance),
    ...(hasRecord(node) && annotationsIn(liftPatch(node))),
    ...(LEFT_BEHIND_RECORD in node.annotations && { [LEFT_BEHIND_RECORD]: null }),
    ...writeList(node, TAINTS_RECORD, []),
    ...(recorded.some(isCopied) &&
      writeList(
        node,
        LABELS_RECORD,
        recorded.filter((key) => !isCopied(key)),
      )),
  };
  const condition = MAINTENANCE_REASONS.some((reason) => reason === node.maintenance?.reason);
  const marks = [
    ...(unschedulable === null ? ['cordon'] : []),
    ...lifted.map(({ key, effect }) => `taint ${key}:${effect}`),
    ...labels.map((key) => `label ${key}`),
  ];
  const records = Object.keys(annotations).filter((key) => key in node.annotations);
  const patch = {
    metadata: { annotations, labels: Object.fromEntries(labels.map((key) => [key, null])) },
    spec: { ...(unschedulable === null && { unschedulable }), ...(lifted.length > 0 && { taints }) },
  };
  return {
    remove: [
      ...(marks.length > 0 ? marks : records.map((key) => `outdated entries of ${key}`)),
      ...(condition ? [`condition ${MAINTENANCE_CONDITION}`] : []),
    ],
    labels,
    patch: records.length + lifted.length > 0 ? patch : undefined,
    condition,
    keepsCordon: node.unschedulable && unschedulable !== null && readList(node, MAINTENANCE_RECORD).has('cordon'),
  };
}

/** A Node that has opted out loses only the taints that say its VM is down, as it would under the controller. */
export function planOptedOutCleanup(node: TenantNode): NodeCleanup {
  const annotations = pickKeys(
    node.annotations,
    (key) => key === OUT_OF_SERVICE_RECORD && ownTaint(node) !== undefined,
  );
  return planNodeCleanup({ ...node, annotations, maintenance: undefined });
}
