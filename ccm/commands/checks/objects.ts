import { NODE_CONTROLLER } from '../../controllers/node/descriptor.ts';
import { tenantNodes } from '../../controllers/node/nodes.ts';
import { nodePolicy, REGION, ZONE } from '../../controllers/node/policy.ts';
import { WAIT_REASONS } from '../../controllers/node/reasons.ts';
import { SERVICE_CONTROLLER } from '../../controllers/service/descriptors.ts';
import { tenantServices } from '../../controllers/service/services.ts';
import type { Tenant } from '../../tenant/tenant.ts';
import { someOf } from '../report.ts';
import { nodeRows, serviceRows, type NodeRow } from '../survey.ts';
import { fail, ok, warn, type Finding } from './finding.ts';

// What doctor finds in the caches.

/** The finding about some objects, if there are any. */
const about = (items: readonly { name: string }[], finding: (names: string) => Finding): Finding[] =>
  items.length > 0 ? [finding(someOf(items.map(({ name }) => name)))] : [];

export function checkNodes(tenant: Tenant): Finding[] {
  const nodes = tenant.parts.built(tenantNodes);
  if (!nodes) return [];
  const rows = nodeRows(tenant).filter(({ state }) => state !== 'unmanaged');
  const isStopped = ({ name }: NodeRow): boolean =>
    nodes.instances.existence(nodes.get(name)?.providerID ?? '').state === 'down';
  const unmatched = rows.filter(({ vmi }) => !vmi);
  const reasonOf = ({ name }: NodeRow): string | undefined => {
    const node = nodes.get(name);
    const lookup = node && nodes.instances.lookup(node);
    return lookup?.state === 'missing' ? lookup.reason : undefined;
  };
  const unmatchedFindings = Object.entries(WAIT_REASONS).flatMap(([reason, advice]) =>
    about(
      unmatched.filter((row) => reasonOf(row) === reason && !isStopped(row)),
      (names) => fail('nodes', `no VMI in ${nodes.instances.scope} (${reason}) for: ${names}`, advice),
    ),
  );
  const untested = warn(
    'nodes',
    `there is no Node yet to show that ${nodes.instances.scope} is the right one`,
    'Run doctor again once a worker has joined.',
  );
  return [
    ...(unmatched.length > 0
      ? unmatchedFindings
      : [rows.length > 0 ? ok('nodes', `every Node has a VMI (${rows.length})`) : untested]),
    ...about(
      rows.flatMap(({ name, vmi, state, reason }) =>
        vmi && state === 'waiting' ? { name: `${name} (${reason ?? ''})` } : [],
      ),
      (names) =>
        warn(
          'nodes',
          `still tainted: ${names}`,
          'A Queued Node is cleared as soon as the controller runs; the runbook explains the other reasons.',
        ),
    ),
    ...about(unmatched.filter(isStopped), (names) =>
      warn('nodes', `the VM is stopped for: ${names}`, 'Start the VM or delete it; its Node is kept meanwhile.'),
    ),
    ...about(
      rows.filter(({ state, zone }) => state === 'drifted' && zone),
      (names) =>
        warn(
          'nodes',
          `labels or addresses differ from the host or VMI on: ${names}`,
          'See `status`. Pods and volumes bound to a zone do not follow when its label changes.',
        ),
    ),
    ...about(
      rows.filter(({ maintenance }) => maintenance?.reason === 'DrainBlocked'),
      (names) =>
        warn(
          'maintenance',
          `the drain is blocked on: ${names}`,
          "The Node's HostMaintenance condition names the Pods; relax their disruption budgets.",
        ),
    ),
  ];
}

export function checkHosts(tenant: Tenant): Finding[] {
  const policy = nodePolicy(tenant.settings.config);
  if (!tenant.controllers.includes(NODE_CONTROLLER) || !policy.needsHost) return [];
  const hosts = [...tenant.cloud.hosts()].map(([name, { labels }]) => ({
    name,
    zone: labels[ZONE[0]],
    region: labels[REGION[0]],
  }));
  const unreadable = new Set(
    nodeRows(tenant).flatMap(({ host, reason }) => (host && reason === 'HostUnreadable' ? host : [])),
  );
  const labelled = policy.zones ? hosts : [];
  const findings = [
    ...about(
      [...unreadable].map((name) => ({ name })),
      (names) => fail('hosts', `cannot be read: ${names}`, WAIT_REASONS.HostUnreadable),
    ),
    ...about(
      labelled.filter(({ zone }) => !zone),
      (names) =>
        warn('hosts', `no zone on: ${names}`, `Label those that run VMs ${ZONE[0]}; a Node on one gets no zone.`),
    ),
    ...about(
      labelled.filter(({ zone, region }) => !region && !(zone && policy.defaultRegion)),
      (names) => warn('hosts', `no region on: ${names}`, `Label them ${REGION[0]}, or set topology.defaultRegion.`),
    ),
  ];
  return findings.length > 0 ? findings : [ok('hosts', `every host read (${hosts.length}) has what the config needs`)];
}

export function checkServices(tenant: Tenant): Finding[] {
  const rows = serviceRows(tenant);
  if (!rows || !tenant.controllers.includes(SERVICE_CONTROLLER)) return [];
  const orphans =
    tenant.parts
      .built(tenantServices)
      ?.orphans()
      .map((name) => ({ name })) ?? [];
  const { cloud, parts } = tenant;
  const nodes = parts.built(tenantNodes);
  const findings = [
    ...about(nodes?.all().filter((node) => cloud.endpoints?.excludes(node)) ?? [], (names) =>
      fail(
        'services',
        `these would get no traffic, since their VMIs lack this cluster's label: ${names}`,
        "Label each VMI, and its VM's template, cluster.x-k8s.io/cluster-name with the value of --cluster-name.",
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
      rows.filter(({ state }) => state === 'missing'),
      (names) =>
        warn(
          'services',
          `no infra Service of this cluster for: ${names}`,
          'One will be created. If it should exist already, check --cluster-name and the namespace first.',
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
