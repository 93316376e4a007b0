import type { V1ServicePort } from '@kubernetes/client-node';
import type { Essentials, LoadBalancerRequest } from '../../load-balancers.ts';
import { portKey } from '../../service-spec.ts';

/** A target port by a name that no launcher Pod has. The Service keeps the port and its address, and reaches nothing. */
const NO_ROUTE = 'no-route';

export const hasRoute = ({ targetPort }: V1ServicePort): boolean => targetPort !== NO_ROUTE;

/** The same ports, each aimed at the tenant's node port for it, or at nothing. */
export const reaimed = (ports: readonly V1ServicePort[], nodePorts: Essentials['nodePorts']): V1ServicePort[] =>
  ports.map((port) => ({ ...port, targetPort: nodePorts[portKey(port)] ?? NO_ROUTE }));

const byName = ({ protocol = '', name = '' }: V1ServicePort): string => `${protocol} ${name}`;

/**
 * The tenant's ports, each keeping the node port and any other field that the infra cluster gave it. That includes
 * `appProtocol`, unless `ownAppProtocols` says that those are the tenant's.
 */
export function planPorts(
  wanted: LoadBalancerRequest['ports'],
  existing: readonly V1ServicePort[],
  ownAppProtocols: boolean,
): V1ServicePort[] {
  const numbers = new Set(wanted.map(portKey));
  const unchanged = new Map(existing.map((old) => [portKey(old), old]));
  const renumbered = new Map(existing.filter((old) => !numbers.has(portKey(old))).map((old) => [byName(old), old]));
  return wanted.map((entry) => {
    const { name, protocol, port, nodePort } = entry;
    const old = unchanged.get(portKey(entry)) ?? renumbered.get(byName(entry));
    const appProtocol = entry.appProtocol ?? (ownAppProtocols ? undefined : old?.appProtocol);
    const planned: V1ServicePort = { ...old, name, protocol, port, appProtocol, targetPort: nodePort ?? NO_ROUTE };
    if (name === undefined) delete planned.name;
    if (appProtocol === undefined) delete planned.appProtocol;
    return planned;
  });
}
