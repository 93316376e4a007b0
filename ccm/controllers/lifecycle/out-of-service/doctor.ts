import { warn, type Finding } from '../../../commands/checks/finding.ts';
import type { Tenant } from '../../../tenant/tenant.ts';
import { OUT_OF_SERVICE_CONTROLLER } from './descriptor.ts';
import { heedsTaint, TOO_OLD } from './version.ts';

export async function checkOutOfService(
  { api, controllers, settings }: Tenant,
  signal: AbortSignal,
): Promise<Finding[]> {
  const isOn = controllers.includes(OUT_OF_SERVICE_CONTROLLER) && settings.config.lifecycle.outOfServiceAfter > 0;
  if (!isOn || (await heedsTaint(api, signal))) return [];
  const fix = 'Upgrade the tenant. Until then, force-delete the Pods of a Node that has the taint.';
  return [warn('out-of-service', TOO_OLD, fix)];
}
