import { keyOf } from '../../../informers/cache/store.ts';
import { tenantNodes } from '../../state/nodes.ts';
import { SERVICE_CONTROLLER } from './descriptors.ts';
import { DOUBTS } from './orphans.ts';
import { tenantServices, type Services } from './services.ts';
import type { Tenant } from '../../tenant/tenant.ts';
import { serviceRows, type ServiceRow } from '../../commands/survey.ts';
import { about, fail, ok, warn, type Finding } from '../../commands/checks/finding.ts';

// What doctor finds out about LoadBalancer Services.

const FIXES: Record<string, string> = {
  NoBackends: "See `status`. Check the Service's Pods, and that worker VMs run and are labelled as this cluster's.",
  NodePortMissing: 'Set allocateLoadBalancerNodePorts to true on each, or give every port a nodePort.',
  LoadBalancerTooLarge: '`status` names the limit. Make each Service smaller, or split it.',
  LoadBalancerRefused: '`status` names the setting that would allow each.',
  LoadBalancerLeftBehind: '`status` names the infra Service. Delete it, or put its class back in loadBalancer.classes.',
};

/** Without the controller's config, what it allows is not known. */
function checkFilters(services: Services, configured: boolean): Finding[] {
  return services
    .survey()
    .flatMap(({ service, closing, legacy, notices }) => [
      ...closing.map((traffic) =>
        warn(
          'services',
          `traffic will end for ${keyOf(service)}: ${traffic}`,
          'Its Service never asked for that traffic. To keep it, give the Service the node port or the source range.',
        ),
      ),
      ...about(configured ? legacy.map((name) => ({ name })) : [], (fields) =>
        warn(
          'services',
          `${keyOf(service)} keeps what would now be refused: ${fields}`,
          'It stays until the tenant removes it. To allow it or take it off, set loadBalancer.allowedAnnotations, allowedIPs or allowExternalIPs.',
        ),
      ),
      ...notices
        .filter(({ reason }) => reason === 'BackendsUnreachable')
        .map(() =>
          warn(
            'services',
            `${keyOf(service)} also leads to workers that have no pod network`,
            'Set loadBalancer.selectorless and enableEPSController.',
          ),
        ),
    ]);
}

function checkOrphans(services: Services): Finding[] {
  const orphans = services.orphans().flatMap((name) => {
    const orphan = services.loadBalancers.get(name);
    const proof = orphan && services.proofOf(orphan);
    return { name, doubt: typeof proof === 'string' ? proof : undefined, closed: orphan?.orphanedAt !== undefined };
  });
  const proved = orphans.filter(({ doubt }) => !doubt);
  const fix = 'It keeps its address for loadBalancer.deleteOrphansAfter, in case the Service is restored.';
  return [
    ...proved
      .filter(({ closed }) => !closed)
      .map(({ name }) =>
        warn('services', `traffic will end for an infra Service with no tenant Service: ${name}`, fix),
      ),
    ...about(
      proved.filter(({ closed }) => closed),
      (names) => warn('services', `closed infra Services with no tenant Service: ${names}`, fix),
    ),
    ...Object.entries(DOUBTS).flatMap(([key, why]) =>
      about(
        orphans.filter(({ doubt }) => doubt === key),
        (names) =>
          warn(
            'services',
            `infra Services with no tenant Service: ${names}`,
            `Each is left as it is, since ${why}. Check the tenant's kubeconfig, then delete it by hand.`,
          ),
      ),
    ),
  ];
}

export function checkServices(tenant: Tenant): Finding[] {
  const rows = serviceRows(tenant);
  if (!rows || !tenant.controllers.includes(SERVICE_CONTROLLER)) return [];
  const services = tenant.sharedCaches.built(tenantServices);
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
      rows.filter(
        (row) => row.state === 'missing' && !has(row, 'LoadBalancerTooLarge') && !has(row, 'LoadBalancerRefused'),
      ),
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
    ...(services ? [...checkFilters(services, tenant.settings.configured), ...checkOrphans(services)] : []),
  ];
  return findings.length > 0
    ? findings
    : [ok('services', `every LoadBalancer Service (${rows.length}) matches its infra Service`)];
}
