import { merge, type Observable } from 'rxjs';
import type { Client } from '../../../informers/api/client.ts';
import type { Informer } from '../../../informers/cache/informer.ts';
import { wakeUps } from '../../../informers/cache/wake-ups.ts';
import { Writer } from '../../../informers/cache/writer.ts';
import type { Backend, Changed, Endpoints, NodeIdentity } from '../../cloud.ts';
import { bestOf } from '../../readiness.ts';
import { SERVICE_NAME_LABEL } from '../../service-api.ts';
import { matchVmi, type VmiIndex } from '../instances/match.ts';
import type { Vmi } from '../instances/vmi.ts';
import type { KubeVirtSettings } from '../settings.ts';
import type { InfraService } from './infra-service.ts';
import { planSlices, type InfraSlice, type Target } from './slice-plan.ts';

export const serviceNameOf = (slice: InfraSlice): string[] => [slice.labels[SERVICE_NAME_LABEL] ?? ''];

export interface EndpointsOptions {
  services: Informer<InfraService>;
  /** Only those that carry our manager's and our cluster's labels. */
  slices: Informer<InfraSlice, 'service'>;
  vmis: Informer<Vmi, VmiIndex>;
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

  async sync(name: string, backends: readonly Backend[] | undefined, signal: AbortSignal): Promise<void> {
    const { services, slices, vmis } = this.options;
    if ([services, slices, vmis].some(({ state }) => state !== 'live')) return;
    const service = services.get(name);
    const existing = slices.by('service', name);
    if (!service && !backends) for (const slice of existing) await this.writer.remove(slice, signal);
    // An infra Service that no tenant Service claims is left as it is, slices and all.
    if (!service || !backends || service.deleting) return;

    const plan = planSlices(service, this.targetsOf(backends), existing);
    for (const body of plan.create) await this.writer.create(body, signal);
    for (const { slice, patch } of plan.update) await this.writer.patch(slice, patch, signal);
    for (const slice of plan.remove) await this.writer.remove(slice, signal);
  }

  private lacksLabel({ cluster }: Vmi): boolean {
    return this.options.settings.clusterName !== undefined && cluster === undefined;
  }

  private targetsOf(backends: readonly Backend[]): Target[] {
    const { vmis, settings } = this.options;
    const { clusterName } = settings;
    const vmisOf = ({ node }: Backend): Vmi[] => {
      if (!node) return vmis.by('worker', settings.services.clusterName).filter(({ power }) => power === 'running');
      const match = matchVmi(node, vmis, clusterName);
      return typeof match === 'object' && !this.lacksLabel(match) ? [match] : [];
    };
    const targets = new Map<Vmi, Target>();
    for (const backend of backends) {
      for (const vmi of vmisOf(backend)) targets.set(vmi, { vmi, ...bestOf(backend, targets.get(vmi)) });
    }
    return [...targets.values()];
  }
}
