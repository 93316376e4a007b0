import { merged } from '../../informers/api/access.ts';
import { allNeeds } from '../../providers/needs.ts';
import { holds } from '../config/condition.ts';
import type { TenantSettings } from '../config/settings.ts';
import { leasePermissions } from '../runtime/election.ts';
import type { ControllerDescriptor, Need } from './descriptor.ts';
import { HOST_DRAIN_CONTROLLER } from './host-drain/descriptor.ts';
import { KEEP_ZONE_CONTROLLER } from './keep-zone/descriptor.ts';
import { LIFECYCLE_CONTROLLER } from './lifecycle/descriptor.ts';
import { OUT_OF_SERVICE_CONTROLLER } from './lifecycle/out-of-service/descriptor.ts';
import { MAINTENANCE_CONTROLLER } from './maintenance/descriptor.ts';
import { NODE_CONTROLLER } from './node/descriptor.ts';
import { PLACEMENT_CONTROLLER } from './placement/descriptor.ts';
import { ENDPOINTS_CONTROLLER, SERVICE_CONTROLLER } from './service/descriptors.ts';
import { ZONE_CONTROLLER } from './zones/descriptor.ts';

export const CONTROLLERS: readonly ControllerDescriptor[] = [
  NODE_CONTROLLER,
  LIFECYCLE_CONTROLLER,
  OUT_OF_SERVICE_CONTROLLER,
  MAINTENANCE_CONTROLLER,
  ZONE_CONTROLLER,
  KEEP_ZONE_CONTROLLER,
  PLACEMENT_CONTROLLER,
  HOST_DRAIN_CONTROLLER,
  SERVICE_CONTROLLER,
  ENDPOINTS_CONTROLLER,
];

/** What `--controllers` takes; some controllers share their names. KubeVirt has no routes, so the last does nothing. */
export const CONTROLLER_NAMES = [
  ...new Set(CONTROLLERS.map(({ aliases }) => aliases)),
  ['node-route-controller', 'route'],
];

/** By Kubernetes' rule: the first entry that names a controller decides, and otherwise `*` does. */
export function isSelected({ aliases }: ControllerDescriptor, selection: readonly string[]): boolean {
  const entry = selection.find((each) => aliases.includes(each.replace(/^-/, '')));
  return entry === undefined ? selection.includes('*') : !entry.startsWith('-');
}

export function controllersOn(settings: TenantSettings): ControllerDescriptor[] {
  return CONTROLLERS.filter((each) => holds(each.on, settings) && isSelected(each, settings.controllers));
}

/** All that a tenant's controllers and its election need. */
export function needsOf(settings: TenantSettings): Required<Omit<Need, 'when' | 'chartOnly'>> {
  const each = controllersOn(settings)
    .flatMap(({ needs }) => needs)
    .filter(({ when = {}, chartOnly }) => !chartOnly && [when].flat().some((one) => holds(one, settings)));
  const lease = settings.election.elect ? leasePermissions(settings.election) : [];
  return {
    sharedCaches: each.flatMap(({ sharedCaches = [] }) => sharedCaches),
    cloud: allNeeds(each.map(({ cloud = {} }) => cloud)),
    permissions: merged([...each.flatMap(({ permissions = [] }) => permissions), ...lease]),
  };
}

export const configWarningsOf = (settings: TenantSettings): string[] =>
  CONTROLLERS.flatMap((controller) => controller.configWarnings?.(settings) ?? []);
