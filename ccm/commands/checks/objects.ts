import { NODE_CONTROLLER } from '../../controllers/node/descriptor.ts';
import { tenantNodes } from '../../controllers/node/nodes.ts';
import { nodePolicy, REGION, ZONE } from '../../controllers/node/policy.ts';
import { WAIT_REASONS } from '../../controllers/node/reasons.ts';
import type { Tenant } from '../../tenant/tenant.ts';
import { nodeRows, type NodeRow } from '../survey.ts';
import { about, fail, ok, warn, type Finding } from './finding.ts';

// What doctor finds in the caches.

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
