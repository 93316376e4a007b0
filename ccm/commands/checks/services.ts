import { tenantNodes } from '../../state/nodes.ts';
import { SERVICE_CONTROLLER } from '../../controllers/service/descriptors.ts';
import { tenantServices } from '../../controllers/service/services.ts';
import type { Tenant } from '../../tenant/tenant.ts';
import { serviceRows, type ServiceRow } from '../survey.ts';
import { about, fail, ok, warn, type Finding } from './finding.ts';

// What doctor finds out about LoadBalancer Services.

const FIXES: Record<string, string> = {
  NoBackends: "See `status`. Check the Service's Pods, and that worker VMs run and are labelled as this cluster's.",
  NodePortMissing: 'Set allocateLoadBalancerNodePorts to true on each, or give every port a nodePort.',
  LoadBalancerTooLarge: '`status` names the limit. Make each Service smaller, or split it.',
  LoadBalancerLeftBehind: '`status` names the infra Service. Delete it, or put its class back in loadBalancer.classes.',
};

export function checkServices(tenant: Tenant): Finding[] {
  const rows = serviceRows(tenant);
  if (!rows || !tenant.controllers.includes(SERVICE_CONTROLLER)) return [];
  const orphans =
    tenant.sharedCaches
      .built(tenantServices)
      ?.orphans()
      .map((name) => ({ name })) ?? [];
  const { cloud, sharedCaches } = tenant;
  const nodes = sharedCaches.built(tenantNodes);
  const { infraClass } = tenant.settings.config.loadBalancer;
  const has = ({ obstacles }: ServiceRow, wanted: string): boolean =>
    obstacles?.some(({ reason }) => reason === wanted) === true;
  const keepsOtherClass = ({ infraService }: ServiceRow): boolean => {
    const existing = cloud.loadBalancers?.get(infraService);
    return infraClass !== '' && existing !== undefined && existing.class !== infraClass;
  };
  const findings = [
    ...about(nodes?.all().filter((node) => cloud.endpoints?.excludes(node)) ?? [], (names) =>
      fail(
        'services',
        `these would get no traffic, since their VMIs lack this cluster's label: ${names}`,
        "Label each VMI, and its VM's template, cluster.x-k8s.io/cluster-name with the cluster's name, as --cluster-name or a fleet's Cluster gives it.",
      ),
    ),
    ...rows
      .filter(({ differences }) => differences.length > 0)
      .map(({ name, infraService, differences }) =>
        warn(
          'services',
          `${name} differs from infra Service ${infraService} in ${differences.join(', ')}`,
          'The infra value stays. Edit the field on the tenant Service to send it, or on the infra Service to match.',
        ),
      ),
    ...about(
      rows.filter((row) => row.state === 'missing' && !has(row, 'LoadBalancerTooLarge')),
      (names) =>
        warn(
          'services',
          `no infra Service of this cluster for: ${names}`,
          "One will be created. If it should exist already, check the namespace and --cluster-name, or a fleet's Cluster, first.",
        ),
    ),
    ...Object.entries(FIXES).flatMap(([reason, fix]) =>
      about(
        rows.filter((row) => has(row, reason)),
        (names) => warn('services', `${reason} for: ${names}`, fix),
      ),
    ),
    ...about(rows.filter(keepsOtherClass), (names) =>
      warn(
        'services',
        `the infra Service does not have the class ${infraClass} for: ${names}`,
        'A class cannot change. To move one, delete its infra Service: it is made again, probably with another address.',
      ),
    ),
    ...about(orphans, (names) =>
      warn(
        'services',
        `infra Services with no tenant Service: ${names}`,
        "They are never deleted for you. Check the tenant's kubeconfig, then delete them by hand.",
      ),
    ),
  ];
  return findings.length > 0
    ? findings
    : [ok('services', `every LoadBalancer Service (${rows.length}) matches its infra Service`)];
}
