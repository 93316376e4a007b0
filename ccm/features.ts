import type { Config } from './config/schema.ts';

/** Each controller's names for `--controllers`: the Go controller's, then the short one that other providers take. */
export const CONTROLLERS = {
  node: ['cloud-node-controller', 'cloud-node'],
  lifecycle: ['cloud-node-lifecycle-controller', 'cloud-node-lifecycle'],
  maintenance: ['host-maintenance-controller'],
  services: ['service-lb-controller', 'service'],
  endpoints: ['kubevirt_eps_controller'],
  /** KubeVirt has no routes, so this one does nothing. */
  routes: ['node-route-controller', 'route'],
};

/** Which controllers run. */
export type Features = Record<Exclude<keyof typeof CONTROLLERS, 'routes'>, boolean>;

/** By Kubernetes' rule: the first entry that names a controller decides, and otherwise `*` does. */
export function isSelected(controller: keyof typeof CONTROLLERS, selection: readonly string[]): boolean {
  const entry = selection.find((each) => CONTROLLERS[controller].includes(each.replace(/^-/, '')));
  return entry === undefined ? selection.includes('*') : !entry.startsWith('-');
}

export function featuresOf(selection: readonly string[], { instancesV2, loadBalancer }: Config): Features {
  return {
    node: instancesV2.enabled && isSelected('node', selection),
    lifecycle: instancesV2.enabled && isSelected('lifecycle', selection),
    maintenance: instancesV2.enabled && isSelected('maintenance', selection),
    services: loadBalancer.enabled && isSelected('services', selection),
    endpoints: loadBalancer.enabled && loadBalancer.enableEPSController && isSelected('endpoints', selection),
  };
}
