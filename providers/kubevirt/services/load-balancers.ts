import type { Observable } from 'rxjs';
import type { Client } from '../../../informers/api/client.ts';
import type { Clock } from '../../../informers/clock.ts';
import { ApiError, hasCode, isRefusal } from '../../../informers/api/errors.ts';
import type { Informer } from '../../../informers/cache/informer.ts';
import type { Log } from '../../../informers/log.ts';
import { wakeUps } from '../../../informers/cache/wake-ups.ts';
import { Writer } from '../../../informers/cache/writer.ts';
import type { Changed, LoadBalancerRequest, LoadBalancers, LoadBalancerState } from '../../cloud.ts';
import { CLUSTER_LABEL, type ServiceSettings } from '../settings.ts';
import type { ServicePatch } from './fields.ts';
import { clusterLabelOf, loadBalancerName, type InfraService } from './infra-service.ts';
import { retireSelector } from './selector.ts';
import { planService } from './service-plan.ts';

export interface LoadBalancersOptions {
  /** Only those labelled as this cluster's. */
  services: Informer<InfraService>;
  client: Client;
  settings: ServiceSettings;
  clock: Clock;
  log: Log;
}

/** A load balancer is a Service of type LoadBalancer in the infra namespace. */
export class KubeVirtLoadBalancers implements LoadBalancers {
  readonly changes: Observable<Changed>;
  readonly nameOf = loadBalancerName;
  private readonly options: LoadBalancersOptions;
  private readonly services: Informer<InfraService>;
  private readonly writer: Writer<InfraService>;
  private readonly settings: ServiceSettings;

  constructor(options: LoadBalancersOptions) {
    this.options = options;
    this.services = options.services;
    this.writer = new Writer(options.services, options.client);
    this.settings = options.settings;
    this.changes = wakeUps(options.services, ({ name }) => [name]);
  }

  get live(): boolean {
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
    const { write, parts } = planService(request, existing, this.settings);
    if (!write) return;
    if (!existing) return this.create(name, request, write, signal);
    try {
      await this.update(existing, write, signal);
    } catch (error) {
      // One refused field must not keep back new ports or source ranges.
      for (const part of isRefusal(error) && parts.length > 1 ? parts : []) {
        const current = this.services.get(name);
        const alone = current && planService(request, current, this.settings, part).write;
        if (alone) await this.update(current, alone, signal).catch(() => undefined);
      }
      throw error;
    }
  }

  private async update(service: InfraService, patch: ServicePatch, signal: AbortSignal): Promise<void> {
    const { clock } = this.options;
    const leaving = patch.spec.selector === null && this.settings.enableEPSController;
    const current = leaving
      ? await retireSelector(service, this.writer, this.services.resource, clock, signal)
      : service;
    await this.writer.patch(current, patch, signal);
  }

  private async create(
    name: string,
    request: LoadBalancerRequest,
    write: ServicePatch,
    signal: AbortSignal,
  ): Promise<void> {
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
    if (!found || this.isOurs(found)) return !found;
    this.options.log.warn("An infra Service has another cluster's label; leaving it", { service: found.name });
    return true;
  }

  private isOurs(service: InfraService): boolean {
    return service.labels[CLUSTER_LABEL] === clusterLabelOf(this.settings);
  }
}
