import type { V1Service, V1ServiceSpec } from './objects.ts';
import type { Api } from './api.ts';
import { ignoring } from './client.ts';
import { eventually } from './wait.ts';
import type { Watch } from './watch.ts';

export function loadBalancer(name: string, spec: V1ServiceSpec = {}): V1Service {
  return { metadata: { name }, spec: { type: 'LoadBalancer', ports: [{ name: 'http', port: 80 }], ...spec } };
}

/** The name of a tenant Service's infra Service. */
export const infraName = (service: V1Service): string =>
  `a${service.metadata?.uid ?? ''}`.replaceAll('-', '').slice(0, 32);

export const addressOf = (service: V1Service | undefined): string | undefined =>
  service?.status?.loadBalancer?.ingress?.[0]?.ip;

export function assignAddress(infra: Api, namespace: string, name: string, ip: string): Promise<V1Service> {
  return infra.services(namespace).patchStatus(name, { loadBalancer: { ingress: [{ ip }] } });
}

/** Stands in for the infra cluster's load balancer: each Service gets its loadBalancerIP, or else a new address. */
export function assignAddresses(infra: Api, namespace: string): Promise<Watch<V1Service>> {
  const served = new Set<string | undefined>();
  return infra.services(namespace).watch(({ type, object }) => {
    const { metadata: { name = '', uid } = {}, spec } = object;
    if (type === 'DELETED' || spec?.type !== 'LoadBalancer' || addressOf(object) || served.has(uid)) return;
    const ip = spec.loadBalancerIP ?? `198.18.${Math.floor(served.size / 250)}.${(served.size % 250) + 1}`;
    served.add(uid);
    const assign = async (): Promise<unknown> =>
      infra.closed || assignAddress(infra, namespace, name, ip).catch(ignoring(404));
    eventually(assign).catch(() => undefined);
  });
}
