import { about, fail, ok, warn, type Finding } from '../../commands/checks/finding.ts';
import type { Explained } from '../../commands/refusals.ts';
import { nodeRows, type NodeRow } from '../../commands/survey.ts';
import { groupBy } from '../../scheduling/groups.ts';
import { REGION, ZONE } from '../../scheduling/topology.ts';
import { nodePolicy } from '../../state/node-policy.ts';
import { tenantNodes } from '../../state/nodes.ts';
import type { Tenant } from '../../tenant/tenant.ts';
import { NODE_CONTROLLER } from './descriptor.ts';
import { FOREIGN_PROVIDER_ID } from './notices.ts';
import { adviceFor, HOST_GONE, isGone, WAIT_REASONS } from './reasons.ts';

export function checkNodes(tenant: Tenant, { rows: all, doubts }: Explained): Finding[] {
  const nodes = tenant.sharedCaches.built(tenantNodes);
  if (!nodes) return [];
  const rows = all.filter(({ state }) => state !== 'unmanaged');
  const isStopped = ({ name }: NodeRow): boolean =>
    nodes.instances.existence(nodes.get(name)?.providerID ?? '').state === 'down';
  const unmatched = rows.filter(({ vmi }) => !vmi);
  const byAdvice = new Map<string, { reason: string; rows: NodeRow[] }>();
  for (const row of unmatched.filter((each) => !isStopped(each))) {
    const node = nodes.cache.get(row.name);
    const lookup = node && nodes.instances.lookup(node);
    if (!node || lookup?.state !== 'missing') continue;
    const advice = adviceFor(lookup.reason, node, lookup, tenant.settings);
    const group = byAdvice.get(advice) ?? { reason: lookup.reason, rows: [] };
    group.rows.push(row);
    byAdvice.set(advice, group);
  }
  const unmatchedFindings = [...byAdvice].flatMap(([advice, group]) =>
    about(group.rows, (names) =>
      fail('nodes', `no VMI in ${nodes.instances.scope} (${group.reason}) for: ${names}`, advice),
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
    ...[...groupBy(all, ({ answer }) => answer ?? undefined)].flatMap(([answer, refused]) =>
      about(refused, (names) => warn('nodes', `the write fails for ${names}: ${answer}`, WAIT_REASONS.WriteFailed)),
    ),
    ...doubts.map((doubt) => warn('nodes', doubt, "See the controller's log, or the Nodes' Events.")),
    ...about(
      all.filter(({ reason }) => reason === FOREIGN_PROVIDER_ID.reason),
      (names) => warn('nodes', `left tainted (${FOREIGN_PROVIDER_ID.reason}): ${names}`, FOREIGN_PROVIDER_ID.message),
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
  const missing = [...unreadable].map((name) => ({ name, gone: isGone(tenant.cloud.instances?.host(name)) }));
  const labelled = policy.zones ? hosts : [];
  const findings = [
    ...about(
      missing.filter(({ gone }) => !gone),
      (names) => fail('hosts', `cannot be read: ${names}`, WAIT_REASONS.HostUnreadable),
    ),
    ...about(
      missing.filter(({ gone }) => gone),
      (names) => fail('hosts', `no longer exist, and VMIs are still said to be on them: ${names}`, HOST_GONE),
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
