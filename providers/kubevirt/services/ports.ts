import type { V1ServicePort } from '@kubernetes/client-node';
import type { LoadBalancerRequest } from '../../load-balancers.ts';

const byNumber = ({ protocol = '', port }: V1ServicePort): string => `${protocol} ${port}`;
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
  const numbers = new Set(wanted.map(byNumber));
  const unchanged = new Map(existing.map((old) => [byNumber(old), old]));
  const renumbered = new Map(existing.filter((old) => !numbers.has(byNumber(old))).map((old) => [byName(old), old]));
  return wanted.map((entry) => {
    const { name, protocol, port, nodePort } = entry;
    const old = unchanged.get(byNumber(entry)) ?? renumbered.get(byName(entry));
    const appProtocol = entry.appProtocol ?? (ownAppProtocols ? undefined : old?.appProtocol);
    const planned: V1ServicePort = { ...old, name, protocol, port, appProtocol, targetPort: nodePort ?? port };
    if (name === undefined) delete planned.name;
    if (appProtocol === undefined) delete planned.appProtocol;
    return planned;
  });
}
