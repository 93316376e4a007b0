import type { Observable } from 'rxjs';
import type { Client } from '../../../informers/client.ts';
import { ApiError, hasCode } from '../../../informers/errors.ts';
import type { Informer } from '../../../informers/informer.ts';
import { wakeUps } from '../../../informers/wake-ups.ts';
import { Writer } from '../../../informers/writer.ts';
import type { Changed, LoadBalancerRequest, LoadBalancers, LoadBalancerState } from '../../cloud.ts';
import { CLUSTER_LABEL, type ServiceSettings } from '../settings.ts';
import { clusterLabelOf, loadBalancerName, type InfraService } from './infra-service.ts';
import { planService } from './service-plan.ts';

/** A load balancer is a Service of type LoadBalancer in the infra namespace. */
export class KubeVirtLoadBalancers implements LoadBalancers {
  readonly changes: Observable<Changed>;
  readonly nameOf = loadBalancerName;
  private readonly services: Informer<InfraService>;
  private readonly writer: Writer<InfraService>;
  private readonly settings: ServiceSettings;

  /** `services` holds only those labelled as this cluster's. */
  constructor(services: Informer<InfraService>, client: Client, settings: ServiceSettings) {
    this.services = services;
    this.writer = new Writer(services, client);
    this.settings = settings;
    this.changes = wakeUps(services, ({ name }) => [name]);
  }

  get synced(): boolean {
    return this.services.state === 'live';
  }

  names(): string[] {
    return this.services.keys();
  }

  has(name: string): boolean {
    return this.services.get(name) !== undefined;
  }

  inspect(request: LoadBalancerRequest): LoadBalancerState {
    const existing = this.services.get(this.nameOf(request));
    const { write, differences, notices } = planService(request, existing, this.settings);
    return { existing, settled: !write, differences, notices };
  }

  async ensure(request: LoadBalancerRequest, signal: AbortSignal): Promise<void> {
    const name = this.nameOf(request);
    const existing = this.services.get(name);
    const { write } = planService(request, existing, this.settings);
    if (!write) return;
    if (existing) {
      await this.writer.patch(existing, write, signal);
      return;
    }
    const create = (ipFamilies?: readonly string[]): Promise<void> => {
      const spec = { ...write.spec, type: 'LoadBalancer', ipFamilies };
      return this.writer.create(
        { apiVersion: 'v1', kind: 'Service', metadata: { ...write.metadata, name }, spec },
        signal,
      );
    };
    try {
      // Only a refusal tells which families the infra cluster has; it then gets to choose.
      await create(request.ipFamilies.slice(0, 1)).catch((error: unknown) => {
        if (!hasCode(error, 422) || !error.message.includes('spec.ipFamilies')) throw error;
        return create();
      });
    } catch (error) {
      if (!hasCode(error, 409)) throw error;
      const found = await this.writer.read({ name }, signal);
      if (!found || this.isOurs(found)) throw error;
      const message = `the infra Service ${name} exists and is not labelled ${CLUSTER_LABEL}=${clusterLabelOf(this.settings)}`;
      throw new ApiError(403, { message });
    }
  }

  async remove(service: { uid: string }, signal: AbortSignal): Promise<boolean> {
    const target = { name: this.nameOf(service) };
    let found = await this.writer.read(target, signal);
    if (found && this.isOurs(found) && !found.deleting) {
      await this.writer.remove(found, signal);
      found = await this.writer.read(target, signal);
    }
    return !found || !this.isOurs(found);
  }

  private isOurs(service: InfraService): boolean {
    return service.labels[CLUSTER_LABEL] === clusterLabelOf(this.settings);
  }
}
