import type { Observable } from 'rxjs';
import type { Client } from '../../../informers/api/client.ts';
import { ApiError, hasCode, isRefusal } from '../../../informers/api/errors.ts';
import type { Current, Evidence } from '../../../informers/cache/freshness.ts';
import { wakeUps, type CacheStatus, type Changed, type Source } from '../../../informers/cache/view.ts';
import { Writer } from '../../../informers/cache/writer.ts';
import type { Clock } from '../../../informers/clock.ts';
import type { Log } from '../../../informers/log.ts';
import type { LoadBalancerRequest, LoadBalancers, LoadBalancerState } from '../../load-balancers.ts';
import { CLUSTER_LABEL, type ServiceSettings } from '../settings.ts';
import type { ServicePatch } from './fields.ts';
import { clusterLabelOf, loadBalancerName, type InfraService } from './infra-service.ts';
import { retireSelector } from './selector.ts';
import { planService } from './service-plan.ts';

export interface LoadBalancersOptions {
  /** Only those labelled as this cluster's. */
  services: Source<InfraService>;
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
  private readonly services: Source<InfraService>;
  private readonly writer: Writer<InfraService>;
  private readonly settings: ServiceSettings;

  constructor(options: LoadBalancersOptions) {
    this.options = options;
    this.services = options.services;
    this.writer = new Writer(options.services, options.client);
    this.settings = options.settings;
    this.changes = wakeUps(options.services, ({ name }) => [name]);
  }

  get cache(): CacheStatus {
    return this.services;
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
      const body = { apiVersion: 'v1', kind: 'Service', metadata: { ...write.metadata, name }, spec };
      return this.writer.create(body, signal);
    };
    try {
      // Only a refusal tells which families the infra cluster has; it then gets to choose.
      await create(request.ipFamilies.slice(0, 1)).catch((error: unknown) => {
        if (!hasCode(error, 422) || !error.message.includes('spec.ipFamilies')) throw error;
        return create();
      });
    } catch (error) {
      if (!hasCode(error, 409)) throw error;
      const { found } = await this.writer.read({ name }, signal);
      if (!found || this.isOurs(found)) throw error;
      const message = `the infra Service ${name} exists and is not labelled ${CLUSTER_LABEL}=${clusterLabelOf(this.settings)}`;
      throw new ApiError(403, { message });
    }
  }

  async remove(service: Current<{ uid: string }>, signal: AbortSignal): Promise<Evidence | undefined> {
    const target = { name: this.nameOf(service) };
    let read = await this.writer.read(target, signal);
    if (read.found && this.isOurs(read.found) && !read.found.deleting) {
      await this.writer.remove(read.found, service, signal);
      read = await this.writer.read(target, signal);
    }
    if (!read.found) return read;
    if (this.isOurs(read.found)) return undefined;
    this.options.log.warn("An infra Service has another cluster's label; leaving it", { service: target.name });
    return read;
  }

  private isOurs(service: InfraService): boolean {
    return service.labels[CLUSTER_LABEL] === clusterLabelOf(this.settings);
  }
}
