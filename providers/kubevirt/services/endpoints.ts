import { merge, type Observable } from 'rxjs';
import type { Client } from '../../../informers/api/client.ts';
import { basedOn, type Current } from '../../../informers/cache/freshness.ts';
import { wakeUps, type Changed, type Source, type View } from '../../../informers/cache/view.ts';
import { Writer } from '../../../informers/cache/writer.ts';
import type { NodeIdentity } from '../../instances.ts';
import type { Backend, Endpoints } from '../../load-balancers.ts';
import { bestOf } from '../../readiness.ts';
import { SERVICE_NAME_LABEL } from '../../service-api.ts';
import { matchVmi, type VmiIndex } from '../instances/match.ts';
import type { Vmi } from '../instances/vmi.ts';
import type { KubeVirtSettings } from '../settings.ts';
import type { InfraService } from './infra-service.ts';
import { planSlices, type Destination, type InfraSlice } from './slice-plan.ts';

export const serviceNameOf = (slice: InfraSlice): string[] => [slice.labels[SERVICE_NAME_LABEL] ?? ''];

export interface EndpointsOptions {
  services: View<InfraService>;
  /** Only those that carry our manager's and our cluster's labels. */
  slices: Source<InfraSlice, 'service'>;
  vmis: View<Vmi, VmiIndex>;
  client: Client;
  settings: KubeVirtSettings;
}

/** EndpointSlices for selectorless infra Services. Addresses come from VMIs alone: a tenant can forge a Node's. */
export class KubeVirtEndpoints implements Endpoints {
  readonly changes: Observable<Changed>;
  private readonly options: EndpointsOptions;
  private readonly writer: Writer<InfraSlice>;

  constructor(options: EndpointsOptions) {
    this.options = options;
    this.writer = new Writer(options.slices, options.client);
    this.changes = merge(
      wakeUps(options.services, ({ name }) => [name]),
      wakeUps(options.slices, serviceNameOf),
    );
  }

  names(): string[] {
    const { services, slices } = this.options;
    return [...new Set([...services.keys(), ...slices.values().flatMap(serviceNameOf)])];
  }

  excludes(node: NodeIdentity): boolean {
    const { vmis, settings } = this.options;
    const match = matchVmi(node, vmis, settings.clusterName);
    return typeof match === 'object' && this.lacksLabel(match);
  }

  async sync(name: string, wanted: Current<{ backends?: readonly Backend[] }>, signal: AbortSignal): Promise<boolean> {
    const [services, slices, vmis] = [
      this.options.services.fresh(),
      this.options.slices.fresh(),
      this.options.vmis.fresh(),
    ];
    if (!services || !slices || !vmis) return false;
    const grounds = basedOn([wanted, services, vmis], {});
    const { backends } = wanted;
    const service = services.get(name);
    const existing = slices.by('service', name);
    if (!service && !backends) for (const slice of existing) await this.writer.remove(slice, grounds, signal);
    // An infra Service that no tenant Service claims is left as it is, slices and all.
    if (!service || !backends || service.deleting) return true;

    const plan = planSlices(service, this.destinationsOf(backends), existing);
    for (const body of plan.create) await this.writer.create(body, signal);
    for (const { slice, patch } of plan.update) await this.writer.patch(slice, patch, signal);
    for (const slice of plan.remove) await this.writer.remove(slice, grounds, signal);
    return true;
  }

  private lacksLabel({ cluster }: Vmi): boolean {
    return this.options.settings.clusterName !== undefined && cluster === undefined;
  }

  private destinationsOf(backends: readonly Backend[]): Destination[] {
    const { vmis, settings } = this.options;
    const { clusterName } = settings;
    const vmisOf = ({ node }: Backend): Vmi[] => {
      if (!node) return vmis.by('worker', settings.services.clusterName).filter(({ power }) => power === 'running');
      const match = matchVmi(node, vmis, clusterName);
      return typeof match === 'object' && !this.lacksLabel(match) ? [match] : [];
    };
    const destinations = new Map<Vmi, Destination>();
    for (const backend of backends) {
      for (const vmi of vmisOf(backend)) destinations.set(vmi, { vmi, ...bestOf(backend, destinations.get(vmi)) });
    }
    return [...destinations.values()];
  }
}
