import { NODE_CONTROLLER } from '../../controllers/node/descriptor.ts';
import { nodePolicy } from '../../state/node-policy.ts';
import { REGION, ZONE } from '../../scheduling/topology.ts';
import { HOST_GONE, isGone, WAIT_REASONS } from '../../controllers/node/reasons.ts';
import type { Tenant } from '../../tenant/tenant.ts';
import { nodeRows } from '../survey.ts';
import { about, fail, ok, warn, type Finding } from './finding.ts';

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
