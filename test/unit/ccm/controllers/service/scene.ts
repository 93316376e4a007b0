import { aNode, aVmi, CLUSTER } from '../../../support/builders.ts';
import { virtualTenant } from '../../../support/tenant.ts';

const WORKER = { [CLUSTER]: 'blue', 'cluster.x-k8s.io/role': 'worker' };
export const SLICES = { loadBalancer: { selectorless: true, enableEPSController: true } };

/** A tenant of the cluster `blue`, on a virtual clock. The Service `web` has the UID `web`, so its infra Service is `aweb`. */
export function serviceScene(config = {}, { leading = true, flags = [], ...more } = {}) {
  const only = '--controllers=service,kubevirt_eps_controller';
  const scene = virtualTenant(config, { leading, flags: ['--cluster-name=blue', only, ...flags], ...more });
  const { infra, tenant, clock } = scene;

  return {
    ...scene,
    service: (name: string, metadata = {}, spec = {}) =>
      tenant.put('services', {
        metadata: { name, namespace: 'default', uid: name, ...metadata },
        spec: {
          type: 'LoadBalancer',
          selector: { app: name },
          ipFamilies: ['IPv4'],
          ports: [{ port: 80, nodePort: 30_080 }],
          ...spec,
        },
      }),
    /** An infra Service for a tenant Service of this name. */
    balancer: (name: string, cluster = 'blue') =>
      infra.put('services', {
        metadata: { name: `a${name}`, labels: { [CLUSTER]: cluster, 'cluster.x-k8s.io/tenant-service-name': name } },
        spec: { type: 'LoadBalancer' },
      }),
    vmi: (index: number, fields = {}) =>
      infra.put(
        'virtualmachineinstances',
        aVmi({
          name: `w${index}`,
          labels: WORKER,
          interfaces: [{ name: 'default', ipAddress: `10.1.0.${index}` }],
          ...fields,
        }),
      ),
    node: (index: number, fields = {}) => tenant.put('nodes', aNode({ name: `w${index}`, ...fields })),
    backends: (name: string, nodes: string[]) =>
      tenant.put('endpointslices', {
        metadata: { name, namespace: 'default', labels: { 'kubernetes.io/service-name': name } },
        endpoints: nodes.map((nodeName) => ({ nodeName })),
      }),
    /** Each endpoint of a Service's first slice, as "address host ready". */
    endpoints(name: string) {
      const uid = infra.get('services', `a${name}`).metadata.uid;
      const slice = infra.get('endpointslices', `a${name}-${uid.slice(0, 5)}-ipv4-0`);
      return (slice?.endpoints ?? []).map(
        (e) => `${e.addresses} ${e.nodeName} ${e.conditions.ready ? 'ready' : 'unready'}`,
      );
    },
    exists: (name: string) => infra.get('services', `a${name}`) !== undefined,
    writes: () => infra.calls.filter(({ method }) => method !== 'GET'),
    reasons: () => scene.events().map(({ reason }) => reason),
    /** Makes one cache stale, while single requests still work. Resolves with the function that ends that. */
    async blind(api, plural: string) {
      api.intercept = ({ method, path }) => {
        if (method === 'GET' && path.includes(`/${plural}?`) && !path.includes('fieldSelector'))
          throw new Error('blind');
      };
      api.cutWatches(new Error('cut'), plural);
      await clock.tick();
      return () => {
        api.intercept = () => undefined;
        return clock.tick(10_000);
      };
    },
  };
}
