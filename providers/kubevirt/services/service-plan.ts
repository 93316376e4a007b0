import { isDeepStrictEqual } from 'node:util';
import type { V1ServicePort } from '@kubernetes/client-node';
import type { LoadBalancerRequest } from '../../load-balancers.ts';
import type { Notice } from '../../terms.ts';
import type { ServiceSettings } from '../settings.ts';
import { adopt, BASELINE_ANNOTATION, EMPTY_BASELINE, formatBaseline, mergeFields, parseBaseline } from './baseline.ts';
import { actualFields, fieldRules, partOf, patchFrom, wantedFields, type ServicePatch } from './fields.ts';
import { LEAVING_KEY, type InfraService } from './infra-service.ts';

export interface ServicePlan {
  /** The body of a new Service or a patch for the existing one; absent when there is nothing to write. */
  write?: ServicePatch;
  /** The parts of `write` that could each be sent alone. */
  parts: string[];
  differences: string[];
  notices: Notice[];
}

/** The tenant's ports, each keeping the node port and any other field that the infra cluster gave it. */
function planPorts(request: LoadBalancerRequest, existing: readonly V1ServicePort[]): V1ServicePort[] {
  const sameNumber = (a: V1ServicePort, b: V1ServicePort): boolean => a.port === b.port && a.protocol === b.protocol;
  const renumbered = existing.filter((old) => !request.ports.some((port) => sameNumber(old, port)));
  return request.ports.map((wanted) => {
    const { name, protocol, port, nodePort } = wanted;
    const old =
      existing.find((entry) => sameNumber(entry, wanted)) ??
      renumbered.find((entry) => entry.name === name && entry.protocol === protocol);
    const planned: V1ServicePort = { ...old, name, protocol, port, targetPort: nodePort ?? port };
    if (name === undefined) delete planned.name;
    return planned;
  });
}

function noticesFor(request: LoadBalancerRequest, existing: InfraService | undefined, filtered: string[]): Notice[] {
  const notices: Notice[] = [];
  if (filtered.length > 0) {
    const message = `The infra cluster's operator does not let these reach the load balancer: ${filtered.join(', ')}`;
    notices.push({ reason: 'LoadBalancerFiltered', message });
  }
  if (request.ports.some((port) => port.nodePort === undefined)) {
    const message = 'The load balancer reaches Nodes through node ports: set allocateLoadBalancerNodePorts to true';
    notices.push({ reason: 'NodePortMissing', message });
  }
  const lacking = request.ipFamilies.filter((family) => existing && !existing.ipFamilies.includes(family));
  if (lacking.length > 0) {
    notices.push({ reason: 'IPFamilyUnavailable', message: `The load balancer has no ${lacking.join(' or ')}` });
  }
  return notices;
}

/** What must change on an infra Service, or be created, for it to follow its tenant Service; or one `part` of that. */
export function planService(
  request: LoadBalancerRequest,
  existing: InfraService | undefined,
  settings: ServiceSettings,
  part?: string,
): ServicePlan {
  const chosen = (field: string): boolean => part === undefined || partOf(field) === part;
  const rules = fieldRules(settings);
  const wanted = wantedFields(request, settings);
  const actual = existing ? actualFields(existing) : new Map<string, string>();
  const record = existing?.annotations[BASELINE_ANNOTATION];
  const stored = existing ? parseBaseline(record) : EMPTY_BASELINE;
  const before = typeof stored === 'object' ? stored : adopt(wanted, actual, rules);
  const { writes, baseline, differences, filtered } = mergeFields(wanted, actual, before, rules, chosen);
  if (writes.has('externalTrafficPolicy') && differences.includes('selector')) {
    writes.set('selector', wanted.get('selector'));
    differences.splice(differences.indexOf('selector'), 1);
  }

  const write = patchFrom(writes);
  const ports = planPorts(request, existing?.ports ?? []);
  if (chosen('ports') && !isDeepStrictEqual(ports, existing?.ports)) write.spec.ports = ports;
  if (chosen('selector') && existing?.selectorLeaving && write.spec.selector !== null) {
    write.spec.selector = { ...write.spec.selector, [LEAVING_KEY]: null };
  }
  const updated = stored === 'newer' ? record : formatBaseline(baseline);
  if (updated !== undefined && updated !== record) write.metadata.annotations[BASELINE_ANNOTATION] = updated;

  const notices = noticesFor(request, existing, filtered);
  if (differences.length > 0) {
    const message = `The load balancer keeps its own value of: ${differences.join(', ')}. Editing a field here sends it, unless the infra side set it first.`;
    notices.push({ reason: 'LoadBalancerDiffers', message });
  }
  const parts = [
    ...new Set(
      [...Object.keys(write.spec), ...writes.keys()].filter((field) => field !== 'sessionAffinityConfig').map(partOf),
    ),
  ];
  const needed = parts.length > 0 || updated !== record;
  return { write: needed && !existing?.deleting ? write : undefined, parts, differences, notices };
}
