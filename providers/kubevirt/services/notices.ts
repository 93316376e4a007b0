import type { LoadBalancerRequest } from '../../load-balancers.ts';
import type { Notice } from '../../terms.ts';
import type { Refusal } from './baseline.ts';
import type { InfraService } from './infra-service.ts';

// What a tenant is told of its load balancer.

/** An Event's message is cut short, and must still name every setting. */
const NAMED = 4;

function bySetting(refusals: readonly (readonly [string, Pick<Refusal, 'setting'>])[]): string {
  const settings = [...new Set(refusals.map(([, { setting }]) => setting))];
  const parts = settings.map((setting) => {
    const fields = refusals.filter(([, refusal]) => refusal.setting === setting).map(([field]) => field.slice(0, 100));
    const more = fields.length > NAMED ? ` and ${fields.length - NAMED} more` : '';
    return `${setting} keeps out ${fields.slice(0, NAMED).join(', ')}${more}`;
  });
  return parts.join('; ');
}

export function refusalNotices(refusals: ReadonlyMap<string, Refusal>, exists: boolean): Notice[] {
  const blocking = [...refusals].filter(([, { blocks }]) => blocks);
  if (!exists && blocking.length > 0) {
    const message = `No load balancer is made, since the infra cluster's operator does not allow what this Service asks for: ${bySetting(blocking)}.`;
    return [{ reason: 'LoadBalancerRefused', message }];
  }
  const held = blocking.length > 0 ? ' Meanwhile it keeps its pool, address and access rules.' : '';
  const message = `The infra cluster's operator does not let everything reach the load balancer: ${bySetting([...refusals])}.${held}`;
  return refusals.size > 0 ? [{ reason: 'LoadBalancerFiltered', message }] : [];
}

export const tooManyPorts = (maxPorts: number, exists: boolean): Notice => ({
  reason: 'LoadBalancerRefused',
  message: `${exists ? 'The load balancer gets no new port' : 'No load balancer is made'}, since this cluster's would have more than loadBalancer.maxPorts (${maxPorts}) between them.`,
});

export function otherNotices(
  request: LoadBalancerRequest,
  existing: InfraService | undefined,
  differences: readonly string[],
): Notice[] {
  const notices: Notice[] = [];
  if (request.ports.some((port) => port.nodePort === undefined)) {
    const message = 'A port with no node port gets no traffic: set allocateLoadBalancerNodePorts to true';
    notices.push({ reason: 'NodePortMissing', message });
  }
  const lacking = request.ipFamilies.filter((family) => existing && !existing.ipFamilies.includes(family));
  if (lacking.length > 0) {
    notices.push({ reason: 'IPFamilyUnavailable', message: `The load balancer has no ${lacking.join(' or ')}` });
  }
  if (differences.length > 0) {
    const message = `The load balancer keeps its own value of: ${differences.join(', ')}. Editing a field here sends it, unless the infra side set it first.`;
    notices.push({ reason: 'LoadBalancerDiffers', message });
  }
  return notices;
}
