import type { V1Service } from '../../hack/lab/objects.ts';
import type { servicesIn } from './service-builders.ts';

/** The cloud config under which version 0.2.0 served these Services. `released-services.json` is what it stored. */
export const CONFIG = { infraAnnotations: { 'metallb.universe.tf/address-pool': 'tenants' } };

const SERVICES = {
  pooled: [
    {},
    { 'loadbalancer.openstack.org/class': 'gold', 'external-dns.alpha.kubernetes.io/hostname': 'a.example' },
  ],
  rival: [{}, { 'metallb.io/address-pool': 'gold' }],
  addressed: [{ loadBalancerIP: '192.0.2.7' }, { 'lbipam.cilium.io/ips': '192.0.2.7' }],
  external: [{ externalIPs: ['192.0.2.9'] }],
  ssh: [{ allocateLoadBalancerNodePorts: false, ports: [{ name: 'ssh', port: 22, targetPort: 2222 }] }],
  // The Go controller served this one first, and never copied its ranges.
  ranged: [{ loadBalancerSourceRanges: ['198.51.100.0/24'] }],
  // This one is then deleted while no controller runs.
  lost: [{}],
} as const;

export async function createServices(lb: ReturnType<typeof servicesIn>): Promise<Record<string, V1Service>> {
  const created = {};
  for (const [index, [name, [spec, annotations]]] of Object.entries(SERVICES).entries()) {
    const ports = [{ name: 'http', port: 80, nodePort: 30_001 + index }];
    created[name] = await lb.create(name, { ports, ...spec }, annotations);
  }
  return created;
}
