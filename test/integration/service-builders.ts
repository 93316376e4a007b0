import { expect } from 'chai';
import { addressOf, infraName, loadBalancer } from '../../hack/lab/balancers.ts';
import { CLUSTER_NAME } from '../../hack/lab/kubevirt/definition.ts';
import type { V1EndpointSlice, V1Service, V1ServiceSpec } from '../../hack/lab/objects.ts';
import { eventually } from '../../hack/lab/wait.ts';
import type { World } from '../support/world.ts';

export const FINALIZER = 'service.kubernetes.io/load-balancer-cleanup';
export const SERVICE_NAME = 'kubernetes.io/service-name';
const MANAGED_BY = 'endpointslice.kubernetes.io/managed-by';
export const WITH_SLICES = { loadBalancer: { selectorless: true, enableEPSController: true } };
export const WORKERS = { [CLUSTER_NAME]: 'lab', 'cluster.x-k8s.io/role': 'worker' };

export const labelsFor = (name: string, cluster = 'lab') => ({
  [CLUSTER_NAME]: cluster,
  'cluster.x-k8s.io/tenant-service-name': name,
  'cluster.x-k8s.io/tenant-service-namespace': 'default',
});

/** Each endpoint of some slices, as "address host ready". */
export const endpointsOf = (slices: V1EndpointSlice[]) =>
  slices.flatMap(({ endpoints }) =>
    (endpoints ?? []).map((e) => `${e.addresses.join()} ${e.nodeName} ${e.conditions?.ready ? 'ready' : 'unready'}`),
  );

/** Both sides of the LoadBalancer Services in the tenant's namespace `default`. */
export function servicesIn(world: World) {
  const tenant = () => world.tenant.services('default');
  const infra = () => world.infra.services(world.namespace);
  const slices = () => world.infra.endpointSlices(world.namespace);
  let barriers = 0;

  const create = (name: string, spec?: V1ServiceSpec, annotations?: Record<string, string>) =>
    tenant().create({ ...loadBalancer(name, spec), metadata: { name, annotations } });

  /** Waits for the infra Service to exist and pass a check. */
  const twin = (service: V1Service, check: (twin: V1Service) => unknown = () => true) =>
    eventually(async () => {
      const found = await infra().get(infraName(service));
      check(found);
      return found;
    });

  const slicesOf = (service: V1Service) =>
    slices().list({ labelSelector: `${SERVICE_NAME}=${infraName(service)},${MANAGED_BY}=kubevirt-eps-controller` });

  return {
    tenant,
    infra,
    slices,
    create,
    twin,
    slicesOf,

    /** Returns once the controller has served a Service made after all that came before. */
    barrier: async () => twin(await create(`barrier-${barriers++}`)),

    hasAddress: (name: string, ip: string) =>
      eventually(async () => expect(addressOf(await tenant().get(name))).to.equal(ip)),

    hasEndpoints: (service: V1Service, expected: string[], timeout?: number) =>
      eventually(async () => expect(endpointsOf(await slicesOf(service))).to.have.members(expected), { timeout }),

    /** Replaces the tenant's slice: one Pod on each Node given, where undefined names no Node. */
    async backends(name: string, nodes: (string | undefined)[], unready: string[] = []) {
      const collection = world.tenant.endpointSlices('default');
      const endpoints = nodes.map((nodeName, index) => ({
        addresses: [`10.32.0.${index + 1}`],
        nodeName,
        conditions: { ready: !unready.includes(nodeName ?? '') },
      }));
      if (await collection.find(name)) return collection.patch(name, { endpoints });
      const metadata = { name, labels: { [SERVICE_NAME]: name } };
      return collection.create({ metadata, addressType: 'IPv4', ports: [{ name: 'http', port: 8080 }], endpoints });
    },

    /** Leaves both sides as the Go controller does once it has served a Service. */
    async servedByUpstream(service: V1Service, ip: string, { cluster = 'lab', selectorless = false } = {}) {
      const { name = '', annotations } = service.metadata!;
      const { ports = [], externalTrafficPolicy, externalIPs, loadBalancerIP, healthCheckNodePort } = service.spec!;
      const status = { loadBalancer: { ingress: [{ ip }] } };
      await infra().create({
        metadata: { name: infraName(service), annotations, labels: labelsFor(name, cluster) },
        spec: {
          type: 'LoadBalancer',
          ports: ports.map(({ name, protocol, port, nodePort }) => ({ name, protocol, port, targetPort: nodePort })),
          selector: selectorless ? undefined : { ...WORKERS, [CLUSTER_NAME]: cluster },
          externalTrafficPolicy,
          externalIPs,
          loadBalancerIP,
          healthCheckNodePort,
        },
      });
      await tenant().patch(name, { metadata: { finalizers: [FINALIZER] } });
      await tenant().patchStatus(name, status);
      return infra().patchStatus(infraName(service), status);
    },

    /**
     * Gives the infra namespace a quota that is used up, and returns once admission refuses `trial` for it. The function
     * returned makes room: a quota that is deleted instead can stay in force for 30 s.
     */
    async fillQuota(resource: string, used: number, trial: () => Promise<unknown>) {
      const quotas = world.infra.of('v1', 'ResourceQuota', world.namespace);
      const hard = { [resource]: String(used) };
      await quotas.create({ metadata: { name: 'full' }, spec: { hard } });
      await quotas.patchStatus('full', { hard, used: hard });
      await eventually(async () => expect(await trial().catch(String)).to.include('exceeded quota'));
      return () => quotas.patchStatus('full', { hard: { [resource]: '10' } });
    },

    /** An infra Service whose tenant Service does not exist. */
    stray: (name: string, cluster = 'lab', tenantName = 'gone') =>
      infra().create({ ...loadBalancer(name), metadata: { name, labels: labelsFor(tenantName, cluster) } }),

    /** A slice of an infra Service, as the Go controller makes them unless another manager is named. */
    slice(owner: V1Service, ip: string, nodeName: string, manager = 'kubevirt-eps-controller') {
      const { name = '', uid = '', labels } = owner.metadata!;
      const reference = { apiVersion: 'v1', kind: 'Service', name, uid, controller: true, blockOwnerDeletion: true };
      return slices().create({
        metadata: {
          generateName: name,
          labels: { ...labels, [SERVICE_NAME]: name, [MANAGED_BY]: manager },
          ownerReferences: [reference],
        },
        addressType: 'IPv4',
        ports: owner.spec!.ports!.map(({ name, protocol, targetPort }) => ({
          name,
          protocol,
          port: Number(targetPort),
        })),
        endpoints: [{ addresses: [ip], nodeName, conditions: { ready: true, serving: true, terminating: false } }],
      });
    },
  };
}
