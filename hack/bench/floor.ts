import type { Api } from '../lab/api.ts';
import { addressOf, infraName } from '../lab/balancers.ts';
import { REGION, ZONE } from '../lab/hosts.ts';
import type { KubernetesObject, V1EndpointSlice, V1Node, V1Service } from '../lab/objects.ts';
import { CLUSTER_NAME } from '../lab/simulator.ts';
import type { Watch } from '../lab/watch.ts';

/** Where a worker runs. */
export interface Placement {
  host: string;
  zone: string;
  ip: string;
}

export const LAB_REGION = 'lab';

const nameOf = ({ metadata }: KubernetesObject): string => metadata?.name ?? '';
const guard = ({ metadata }: KubernetesObject): object => ({
  uid: metadata?.uid,
  resourceVersion: metadata?.resourceVersion,
});
const zoneLabels = (zone: string): object => ({ [ZONE]: zone, 'failure-domain.beta.kubernetes.io/zone': zone });
const endpointsOf = ({ ip, host }: Placement): V1EndpointSlice['endpoints'] => [
  { addresses: [ip], nodeName: host, conditions: { ready: true, serving: true, terminating: false } },
];

/** A bare client that is told every answer, reads nothing, and sends the writes that the controller has to send. */
export class Floor {
  constructor(
    private readonly infra: Api,
    private readonly tenant: Api,
    private readonly namespace: string,
    private readonly clusterName: string,
  ) {}

  async initialize(node: V1Node, { zone, ip }: Placement): Promise<void> {
    const name = nameOf(node);
    const status = { addresses: [{ type: 'InternalIP', address: ip }, ...(node.status?.addresses ?? [])] };
    const addressed = await this.tenant.nodes.patch(`${name}/status`, { metadata: guard(node), status });
    const labels = {
      ...zoneLabels(zone),
      [REGION]: LAB_REGION,
      'failure-domain.beta.kubernetes.io/region': LAB_REGION,
    };
    const annotations = {
      'ccm.kubevirt.io/initialized': 'true',
      'ccm.kubevirt.io/labels': Object.keys(labels).sort().join(),
    };
    await this.tenant.nodes.patch(name, {
      metadata: { ...guard(addressed), labels, annotations },
      spec: { providerID: `kubevirt://${name}`, taints: null },
    });
  }

  async relabel(node: V1Node, zone: string): Promise<void> {
    await this.tenant.nodes.patch(nameOf(node), { metadata: { ...guard(node), labels: zoneLabels(zone) } });
  }

  async reportMaintenance(node: V1Node): Promise<void> {
    const condition = { type: 'HostMaintenance', status: 'True', reason: 'VMIEvicted', lastTransitionTime: new Date() };
    const status = { conditions: [...(node.status?.conditions ?? []), condition] };
    await this.tenant.nodes.patch(`${nameOf(node)}/status`, { metadata: guard(node), status });
  }

  /** `assigned` is the one thing that it cannot be told in advance: when the infra Service has its address. */
  async serve(service: V1Service, assigned: Watch<V1Service>): Promise<void> {
    const [services, name] = [this.tenant.services('default'), nameOf(service)];
    const finalizers = ['service.kubernetes.io/load-balancer-cleanup'];
    const held = await services.patch(name, { metadata: { ...guard(service), finalizers } });
    const owner = { [CLUSTER_NAME]: this.clusterName };
    const labels = {
      ...owner,
      'cluster.x-k8s.io/tenant-service-name': name,
      'cluster.x-k8s.io/tenant-service-namespace': 'default',
    };
    await this.infra.services(this.namespace).create({
      metadata: { name: infraName(service), labels },
      spec: {
        type: 'LoadBalancer',
        selector: { ...owner, 'cluster.x-k8s.io/role': 'worker' },
        ports: service.spec?.ports?.map(({ name, port, nodePort }) => ({ name, port, targetPort: nodePort })),
      },
    });
    const ip = (): string | undefined => addressOf(assigned.items.get(`${this.namespace}/${infraName(service)}`));
    await assigned.until(ip);
    await services.patch(`${name}/status`, {
      metadata: guard(held),
      status: { loadBalancer: { ingress: [{ ip: ip() }] } },
    });
  }

  async createSlice(placement: Placement): Promise<void> {
    const slice = { metadata: { name: 'floor' }, addressType: 'IPv4', ports: [{ name: 'http', port: 30_000 }] };
    await this.infra.endpointSlices(this.namespace).create({ ...slice, endpoints: endpointsOf(placement) });
  }

  async moveEndpoint(placement: Placement): Promise<void> {
    await this.infra.endpointSlices(this.namespace).patch('floor', { endpoints: endpointsOf(placement) });
  }
}
