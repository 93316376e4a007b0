import { addressOf, infraName } from '../lab/balancers.ts';
import { CLUSTER_NAME } from '../lab/kubevirt/definition.ts';
import type { V1EndpointSlice, V1Service } from '../lab/objects.ts';
import { differ, named } from './compare.ts';
import type { Check, Site, Violation } from './parts.ts';
import type { Replica } from './replica.ts';
import type { Balancer, Services } from './services.ts';

const slicesOf = (slices: V1EndpointSlice[], twin: string): V1EndpointSlice[] =>
  slices.filter(({ metadata }) => metadata?.labels?.['kubernetes.io/service-name'] === twin);

const readyEndpoints = (slices: V1EndpointSlice[], twin: string): string[] =>
  slicesOf(slices, twin)
    .flatMap(({ endpoints }) => endpoints ?? [])
    .flatMap(({ addresses, nodeName, conditions }) =>
      conditions?.ready ? `${addresses.join()} ${nodeName ?? ''}` : [],
    )
    .sort();

/** Where an infra Service leads, by its own ports or its slices', other than to node ports of its own tenant Service. */
function strayRoutes(twin: V1Service, services: V1Service[], slices: V1EndpointSlice[]): string[] {
  const name = twin.metadata?.name ?? '';
  const own = services.find((service) => infraName(service) === name)?.spec?.ports?.map(({ nodePort }) => nodePort);
  const routes = [
    ...(twin.spec?.ports ?? []).map(({ targetPort }) => targetPort),
    ...slicesOf(slices, name).flatMap(({ ports }) => (ports ?? []).map(({ port }) => port)),
  ];
  return routes
    .filter((port) => typeof port === 'number' && !own?.includes(port))
    .map((port) => `the infra Service ${name} leads to port ${String(port)}, which is no node port of its Service`);
}

/**
 * Every wanted Service is served. No infra Service leads to a node port that is not its Service's, or outlives a
 * Service whose end the leader was told of.
 */
export class ServiceCheck implements Check {
  /** When each tenant Service went, by the name of its infra Service. */
  private readonly ends = new Map<string, number>();
  /** Infra Services that the controller must close, and may not yet delete, as of the last look. */
  private orphans: Balancer[] = [];
  private swept = 0;

  constructor(
    private readonly site: Site,
    private readonly services: Services,
    private readonly replicas: readonly Replica[],
  ) {}

  async watch(violated: Violation): Promise<void> {
    const { infra, tenant, namespace } = this.site;
    await tenant.api.services('default').watch(({ type, object, listed }) => {
      if (type === 'DELETED' && !listed) this.ends.set(infraName(object), performance.now());
    });
    await infra.api.services(namespace).watch(({ type, object: { metadata } }) => {
      const { name, state = 'deleted' } = this.services.balancers.get(metadata?.name ?? '') ?? {};
      if (type !== 'DELETED' || state === 'deleted' || this.services.doomed.has(metadata?.uid)) return;
      violated(`${String(name)}: its infra Service was deleted, though nobody deleted the tenant's`);
    });
  }

  async differences(): Promise<string[]> {
    const { infra, tenant, namespace, sim } = this.site;
    const [services, twins, slices, vmis] = await Promise.all([
      tenant.api.services('default').list({ labelSelector: 'component!=apiserver' }),
      infra.api.services(namespace).list({ labelSelector: `${CLUSTER_NAME}=${sim.clusterName}` }),
      infra.api.endpointSlices(namespace).list(),
      sim.vmis.list(),
    ]);
    const { wanted } = this.services;
    const unserved = wanted.flatMap(({ name, port, backends, ...balancer }) => {
      const [service, twin] = [named(services, name), named(twins, balancer.twin)];
      const actual = {
        address: addressOf(service),
        ports: twin?.spec?.ports?.map((p) => [p.port, p.targetPort]),
        endpoints: readyEndpoints(slices, balancer.twin),
      };
      return differ(`the Service ${name}`, actual, {
        address: addressOf(twin) ?? 'an address',
        ports: [[port, service?.spec?.ports?.[0]?.nodePort ?? 'no-route']],
        endpoints: backends.flatMap(({ name, ip, host }) => (named(vmis, name) ? `${ip} ${host.name}` : [])).sort(),
      });
    });
    const lingering = services
      .filter((service) => !wanted.some(({ twin }) => twin === infraName(service)))
      .map(({ metadata }) => `the deleted Service ${String(metadata?.name)} is still there`);
    return [
      ...unserved,
      ...lingering,
      ...twins.flatMap((twin) => strayRoutes(twin, services, slices)),
      ...(await this.leftOver(twins)),
    ];
  }

  /** Deletes the orphans, as an operator would. */
  async settled(): Promise<void> {
    for (const balancer of this.orphans) {
      balancer.state = 'deleted';
      await this.site.infra.api.services(this.site.namespace).delete(balancer.twin);
      this.swept++;
    }
  }

  summary(): string {
    return `${this.services.balancers.size} Services, of which ${this.swept} left an orphan by ending unseen`;
  }

  private async leftOver(twins: V1Service[]): Promise<string[]> {
    const { tenant, labels, namespace, sim } = this.site;
    const leads = await Promise.all(this.replicas.map((replica) => replica.leads(labels)));
    const leader = this.replicas[leads.indexOf(true)];
    if (!leader) return [`no replica leads ${tenant.name}`];
    const servedSince = leader.servedSince(`${namespace}/${sim.clusterName}`);
    this.orphans = [];
    return twins.flatMap(({ metadata: { name: twin = '' } = {} }) => {
      const [balancer, end] = [this.services.balancers.get(twin), this.ends.get(twin)];
      if (!balancer) return `the infra Service ${twin} belongs to no Service that there ever was`;
      if (balancer.state === 'wanted') return [];
      if (end !== undefined && end > servedSince && leader.wasWatching(tenant, 'services', end)) {
        return `the infra Service ${twin} is left over, though ${leader.name} was told of the end of ${balancer.name}`;
      }
      this.orphans.push(balancer);
      return [];
    });
  }
}
