import { planMaintenance } from '../../../ccm/controllers/maintenance/plan.ts';
import { planNode } from '../../../ccm/controllers/node/plan.ts';
import { configOf, policyOf, trimmed } from './builders.ts';
import { mergePatch } from './merge-patch.ts';

export const planFor = (node, lookup, settings = {}, overdue = false) =>
  planNode(trimmed(node, settings), lookup, policyOf(settings), overdue);

/** The Node after the node controller's plan. */
export function synced(node, lookup, settings = {}, overdue = false) {
  const plan = planFor(node, lookup, settings, overdue);
  return plan.kind === 'wait' ? node : mergePatch(node, { ...plan.patch, status: { addresses: plan.addresses } });
}

export const maintenanceFor = (node, lookup, maintenance) =>
  planMaintenance(trimmed(node), lookup, configOf({ maintenance }).maintenance);

/** The Node after the maintenance controller's patch. */
export const maintained = (node, lookup, maintenance) =>
  mergePatch(node, maintenanceFor(node, lookup, maintenance).patch);
