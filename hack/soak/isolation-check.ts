import type { AuditedRequest } from '../lab/audit.ts';
import type { V1ObjectMeta } from '../lab/objects.ts';
import { CLUSTER_NAME } from '../lab/simulator.ts';
import type { Check, Violation } from './parts.ts';
import type { Route } from './route.ts';
import type { Population } from './stage.ts';

/** Writes that concern no Node, Service or VM. */
const OWN_BUSINESS = /^(events|leases|selfsubject\w+)$/;
/** A slice's name begins with that of its infra Service. */
const TWIN_LENGTH = 32;

const hasWorker = ({ machines }: Population, name: string): boolean => machines.workers.some((w) => w.name === name);
const hasTwin = ({ services }: Population, name: string): boolean => services.balancers.has(name.slice(0, TWIN_LENGTH));
const isInNetworkOf = ({ site }: Population, ip: string): boolean => ip.startsWith(`${site.sim.settings.podNetwork}.`);

function mayWriteInTenant(own: Population, { resource, name = '' }: AuditedRequest): boolean {
  if (resource.startsWith('nodes')) return hasWorker(own, name);
  if (resource.startsWith('pods')) return hasWorker(own, name) || name.startsWith('pinned-');
  return resource.startsWith('services') && [...own.services.balancers.values()].some((lb) => lb.name === name);
}

function mayWriteOnInfra(all: readonly Population[], { resource, namespace, name = '' }: AuditedRequest): boolean {
  const owns = resource.startsWith('virtualmachine') ? hasWorker : hasTwin;
  return all.some((population) => population.site.namespace === namespace && owns(population, name));
}

/**
 * No write crosses tenants. The audit logs show which objects were written, but tenants reuse each other's names, so
 * what was written is checked too: each tenant's VMs have a network of their own.
 */
export class IsolationCheck implements Check {
  private violated: Violation = () => undefined;
  private readonly checked = new Map<Route, { audited: number; relayed: number }>();
  private writes = 0;

  constructor(
    private readonly populations: readonly Population[],
    private readonly routes: readonly Route[],
  ) {}

  async watch(violated: Violation): Promise<void> {
    this.violated = violated;
    for (const own of this.populations) {
      const { infra, tenant, namespace, sim, prefixes } = own.site;
      const mustBeOurs = (what: string, ips: string[], metadata?: V1ObjectMeta): void => {
        const placed =
          !metadata || (metadata.namespace === namespace && metadata.labels?.[CLUSTER_NAME] === sim.clusterName);
        if (!placed) violated(`${what} of ${tenant.name} has another tenant's namespace or label`);
        for (const ip of ips) if (!isInNetworkOf(own, ip)) violated(`${what} of ${tenant.name} has the address ${ip}`);
      };
      await tenant.api.nodes.watch(({ object: { metadata, status } }) => {
        const ips = status?.addresses?.filter(({ type }) => type !== 'Hostname').map(({ address }) => address);
        mustBeOurs(`the Node ${String(metadata?.name)}`, ips ?? []);
      });
      await infra.api.services().watch(({ object: { metadata: { name = '', ...metadata } = {} } }) => {
        if (hasTwin(own, name)) mustBeOurs(`the infra Service ${name}`, [], metadata);
      });
      await infra.api.endpointSlices().watch(({ object: { metadata: { name = '', ...metadata } = {}, endpoints } }) => {
        if (hasTwin(own, name)) mustBeOurs(`the slice ${name}`, endpoints?.flatMap((e) => e.addresses) ?? [], metadata);
      });
      // Bait: Nodes that are named like another tenant's VMs. Any write to one shows in the audit log.
      for (const other of new Set(this.populations.map(({ site }) => site.prefixes.vms))) {
        if (other === prefixes.vms) continue;
        await sim.guests.join(`${other}-0`);
        await sim.guests.join(`${other}-1`, { providerID: `kubevirt://${other}-1` });
      }
    }
  }

  /** The logs are read only now, when the workloads have recorded all that they made. */
  differences(): Promise<string[]> {
    for (const route of this.routes) {
      const { audited = 0, relayed = 0 } = this.checked.get(route) ?? {};
      const [requests, { cluster, requests: passed }] = [route.user.requests(), route.relay];
      this.checked.set(route, { audited: requests.length, relayed: passed.length });
      for (const request of requests.slice(audited)) this.judge(route, request);
      const tokens = passed.slice(relayed).map(({ headers }) => headers.authorization?.replace('Bearer ', '') ?? '');
      if (tokens.some((token) => !route.tokens.has(token))) this.violated(`${cluster.name} was sent another's token`);
    }
    return Promise.resolve([]);
  }

  summary(): string {
    return `${this.writes} writes, none across tenants`;
  }

  private judge({ relay: { cluster } }: Route, request: AuditedRequest): void {
    const { verb, resource, namespace, name } = request;
    // A create that is refused before its body is read has no name.
    if (['get', 'list', 'watch'].includes(verb) || OWN_BUSINESS.test(resource) || (!name && request.status >= 400))
      return;
    this.writes++;
    const own = this.populations.find(({ site }) => site.tenant === cluster);
    if (own ? mayWriteInTenant(own, request) : mayWriteOnInfra(this.populations, request)) return;
    this.violated(`a write crossed tenants: ${verb} ${resource} ${namespace ?? ''}/${String(name)} in ${cluster.name}`);
  }
}
