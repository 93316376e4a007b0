import { merge, type Observable } from 'rxjs';
import type { Client } from '../../../informers/api/client.ts';
import { basedOn, type Current, type Evidence } from '../../../informers/cache/freshness.ts';
import type { Reader } from '../../../informers/cache/store.ts';
import { wakeUps, type Changed, type Source, type View } from '../../../informers/cache/view.ts';
import { Writer } from '../../../informers/cache/writer.ts';
import type { NodeIdentity } from '../../instances.ts';
import type { Backend, EndpointsState } from '../../load-balancers.ts';
import type { VmiIndex } from '../instances/match.ts';
import type { Vmi } from '../instances/vmi.ts';
import type { KubeVirtSettings } from '../settings.ts';
import { destinationsIn, destinationsOf, vmiBehind, type Destinations } from './destinations.ts';
import type { InfraService } from './infra-service.ts';
import { serviceNameOf, type InfraSlice } from './infra-slice.ts';
import { planSlices, type SlicePlan } from './slice-plan.ts';

export interface EndpointsOptions {
  services: View<InfraService>;
  /** Only those that carry our manager's and our cluster's labels. */
  slices: Source<InfraSlice, 'service'>;
  vmis: View<Vmi, VmiIndex>;
  client: Client;
  settings: KubeVirtSettings;
}

/** One load balancer, as fresh caches show it. */
type Observed = Current<{ service?: InfraService; slices: Current<InfraSlice>[]; vmis: Reader<Vmi, VmiIndex> }>;

const UNTOUCHED: EndpointsState = { leadsNowhere: false };

/** EndpointSlices for selectorless infra Services. Addresses come from VMIs alone: a tenant can forge a Node's. */
export class Endpoints {
  /** Names of load balancers. */
  readonly changes: Observable<Changed>;
  private readonly writer: Writer<InfraSlice>;

  constructor(private readonly options: EndpointsOptions) {
    this.writer = new Writer(options.slices, options.client);
    this.changes = merge(
      wakeUps(options.services, ({ name }) => [name]),
      wakeUps(options.slices, serviceNameOf),
    );
  }

  /** Every load balancer that has, or should have, endpoints of ours. */
  names(): string[] {
    const { services, slices } = this.options;
    return [...new Set([...services.keys(), ...slices.values().flatMap(serviceNameOf)])];
  }

  /** Whether the Node's instance is barred from being an endpoint, for lack of this cluster's label. */
  excludes(node: NodeIdentity): boolean {
    return vmiBehind(node, this.options.vmis, this.options.settings)?.unlabelled === true;
  }

  /** What `sync` would lead to. Like `sync` and `follow`, it gives nothing unless the provider's own caches are fresh. */
  inspect(name: string, backends: readonly Backend[]): EndpointsState | undefined {
    const observed = this.observe(name);
    return (
      observed && (this.plan(observed, destinationsOf(backends, observed.vmis, this.options.settings)) ?? UNTOUCHED)
    );
  }

  /** `backends` is absent when no tenant Service claims the load balancer. */
  async sync(
    name: string,
    wanted: Current<{ backends?: readonly Backend[] }>,
    signal: AbortSignal,
  ): Promise<EndpointsState | undefined> {
    const observed = this.observe(name);
    if (!observed) return undefined;
    const grounds = basedOn([wanted, observed], {});
    const { backends } = wanted;
    if (backends)
      return this.write(observed, destinationsOf(backends, observed.vmis, this.options.settings), grounds, signal);
    // An infra Service that no tenant Service claims keeps its slices until it is closed as an orphan.
    const kept = observed.service && observed.service.orphanedAt === undefined;
    for (const slice of kept ? [] : observed.slices) await this.writer.remove(slice, grounds, signal);
    return UNTOUCHED;
  }

  /** For when the backends are not known: the endpoints that exist stay, and follow their instances. */
  async follow(name: string, signal: AbortSignal): Promise<EndpointsState | undefined> {
    const observed = this.observe(name);
    if (!observed) return undefined;
    const destinations = observed.slices.length > 0 && destinationsIn(observed.slices, observed.vmis);
    return destinations ? this.write(observed, destinations, observed, signal) : UNTOUCHED;
  }

  private observe(name: string): Observed | undefined {
    const { options } = this;
    const [services, slices, vmis] = [options.services.fresh(), options.slices.fresh(), options.vmis.fresh()];
    if (!services || !slices || !vmis) return undefined;
    return basedOn([services, slices, vmis], { service: services.get(name), slices: slices.by('service', name), vmis });
  }

  private plan({ service, slices }: Observed, destinations: Destinations): SlicePlan<Current<InfraSlice>> | undefined {
    const now = this.options.client.clock.wall();
    return service && !service.deleting ? planSlices(service, destinations, slices, now) : undefined;
  }

  private async write(
    observed: Observed,
    destinations: Destinations,
    grounds: Evidence,
    signal: AbortSignal,
  ): Promise<EndpointsState> {
    const plan = this.plan(observed, destinations);
    if (!plan) return UNTOUCHED;
    for (const body of plan.create) await this.writer.create(body, signal);
    for (const { slice, patch } of plan.update) await this.writer.patch(slice, patch, signal);
    for (const slice of plan.remove) await this.writer.remove(slice, grounds, signal);
    return plan;
  }
}
