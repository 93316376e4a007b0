import { isDeepStrictEqual } from 'node:util';
import type { V1ServicePort } from '@kubernetes/client-node';
import { filter, map, type Observable } from 'rxjs';
import type { Client } from '../../../informers/api/client.ts';
import { ApiError, hasCode, isRefusal } from '../../../informers/api/errors.ts';
import { Contests } from '../../../informers/cache/contests.ts';
import { basedOn, type Current, type Evidence } from '../../../informers/cache/freshness.ts';
import type { MemoryBudget } from '../../../informers/cache/memory-budget.ts';
import { keyOf } from '../../../informers/cache/store.ts';
import { wakeUps, type CacheStatus, type Changed, type Source } from '../../../informers/cache/view.ts';
import { Writer } from '../../../informers/cache/writer.ts';
import type { Clock } from '../../../informers/clock.ts';
import type { Log } from '../../../informers/log.ts';
import { mergeLasting } from '../../../informers/merge.ts';
import { subscribeUntil } from '../../../informers/until.ts';
import { canonical } from '../../address.ts';
import type {
  Essentials,
  LoadBalancer,
  LoadBalancerRequest,
  LoadBalancerState,
  OrphanStep,
} from '../../load-balancers.ts';
import { CLUSTER_LABEL } from '../../names.ts';
import { essentialsOf } from '../../service-essentials.ts';
import type { ServiceSettings } from '../settings.ts';
import { workerSelector, type ServicePatch } from './fields.ts';
import { clusterLabelOf, isClosed, isOwnService, loadBalancerName, type InfraService } from './infra-service.ts';
import { settleOrphan } from './orphans.ts';
import { PortCount } from './port-count.ts';
import { reaimed } from './ports.ts';
import { closedBy, planRestriction } from './restriction.ts';
import { retireSelector } from './selector.ts';
import { planService, type ServicePlan } from './service-plan.ts';
import type { Workers } from './workers.ts';

export interface LoadBalancersOptions {
  /** Only those that pass `isOwnService`. */
  services: Source<InfraService, 'holds'>;
  workers: Workers;
  client: Client;
  settings: ServiceSettings;
  clock: Clock;
  log: Log;
  signal: AbortSignal;
}

type Request = LoadBalancerRequest | Essentials;

/** A patch less the node ports, which another writer's undoing of it can change each time. */
function meaningOf({ metadata, spec }: ServicePatch): unknown {
  const ports = (spec.ports as V1ServicePort[] | undefined)?.map((port) => ({ ...port, nodePort: undefined }));
  return [metadata, { ...spec, ports }];
}

/** This cluster's Services of type LoadBalancer in the infra namespace. Another cluster's there do not exist for it. */
export class LoadBalancers {
  /** Names of load balancers. */
  readonly changes: Observable<Changed>;
  /** Fires when a load balancer has gone. */
  readonly removals: Observable<unknown>;
  readonly nameOf = loadBalancerName;
  private readonly services: Source<InfraService, 'holds'>;
  private readonly writer: Writer<InfraService>;
  private readonly settings: ServiceSettings;
  /** Against something that keeps restoring what we delete. */
  private readonly deletions: Contests;
  private readonly ports: PortCount;
  /** Every scrape asks about every Service, and a large one takes milliseconds to plan. */
  private readonly states = new WeakMap<Request, { inputs: unknown[]; state: LoadBalancerState }>();

  constructor(private readonly options: LoadBalancersOptions) {
    this.services = options.services;
    this.writer = new Writer(options.services, options.client);
    this.settings = options.settings;
    this.deletions = new Contests(options.clock);
    this.ports = new PortCount(options.services, options.settings.maxPorts, options.signal);
    this.changes = mergeLasting(
      wakeUps(options.services, ({ name }) => [name]),
      mergeLasting(options.workers.changes, this.ports.freed).pipe(map(() => 'all' as const)),
    );
    this.removals = options.services.changes.pipe(filter(({ after }) => !after));
  }

  /** The cache behind the answers. */
  get cache(): CacheStatus {
    return this.services;
  }

  /** From now on, what the shared cache holds of them counts in the tenant's budget. */
  countIn(budget: MemoryBudget): void {
    const { swapped } = budget.allowance(this.services.resource);
    for (const service of this.services.values()) swapped(undefined, service);
    subscribeUntil(this.options.signal, this.services.changes, ({ before, after }) => swapped(before, after));
  }

  /** Every load balancer, wanted or not. */
  names(): string[] {
    return this.services.keys();
  }

  get(name: string): LoadBalancer | undefined {
    return this.services.get(name);
  }

  /** Other load balancers that were made for a Service of this name, or that hold an address which it asks for. */
  rivals(request: LoadBalancerRequest): string[] {
    // Many load balancers take the address from an annotation, each under a key of its own.
    const annotated = Object.values(request.annotations).flatMap((value) => value.slice(0, 100).split(',', 2));
    const wishes = [keyOf(request), request.loadBalancerIP ?? '', ...annotated.filter((text) => canonical(text))];
    const holders = wishes.flatMap((wish) => this.services.by('holds', wish.trim())).map(({ name }) => name);
    return [...new Set(holders)].filter((name) => name !== this.nameOf(request)).sort();
  }

  /** Given essentials alone, this and `ensure` only ever close things. */
  inspect(request: Request, tenantID: string | undefined): LoadBalancerState {
    const existing = this.services.get(this.nameOf(request));
    const inputs = [existing, tenantID, this.isOverLimit(request)];
    let known = this.states.get(request);
    if (!known || inputs.some((input, index) => input !== known?.inputs[index])) {
      const { write, differences, legacy, closing, notices } = this.plan(request, existing, tenantID);
      known = { inputs, state: { existing, settled: !write, differences, legacy, closing, notices } };
      this.states.set(request, known);
    }
    const selects = isDeepStrictEqual(existing?.selector, workerSelector(this.settings));
    return { ...known.state, notices: [...known.state.notices, ...(selects ? this.options.workers.notices : [])] };
  }

  /** Does nothing unless the provider's own cache is fresh. */
  async ensure(request: Current<Request>, tenantID: string | undefined, signal: AbortSignal): Promise<void> {
    const name = this.nameOf(request);
    const services = this.services.fresh();
    if (!services) return;
    const existing = services.get(name);
    const { write, parts } = this.plan(request, existing, tenantID);
    if (!write) return;
    if (!('ports' in request)) return existing && this.update(existing, write, signal);
    const ports = (write.spec.ports as unknown[] | undefined)?.length ?? 0;
    await this.ports.reserve(name, ports, async () => {
      if (!existing) return this.create(name, request, write, signal);
      try {
        await this.update(existing, write, signal);
      } catch (error) {
        if (isRefusal(error)) await this.updateInParts(request, parts.length > 1 ? parts : [], tenantID, signal);
        throw error;
      }
    });
  }

  /** Closes or deletes a load balancer that is proved to be nobody's, as is due at `now`. */
  async settleOrphan(
    name: string,
    because: Evidence,
    now: number,
    signal: AbortSignal,
  ): Promise<OrphanStep | undefined> {
    const service = this.services.fresh()?.get(name);
    const deleteAfter = this.settings.deleteOrphansAfter;
    return service && settleOrphan(service, { writer: this.writer, because, now, deleteAfter, signal });
  }

  private isOverLimit(request: Request): boolean {
    return 'ports' in request && !this.ports.fits(this.nameOf(request), request.ports.length);
  }

  private plan(request: Request, existing: InfraService | undefined, tenantID?: string, part?: string): ServicePlan {
    const overLimit = this.isOverLimit(request);
    if ('ports' in request) return planService(request, existing, this.settings, { tenantID, overLimit, part });
    const write = existing && planRestriction(request, existing, this.settings, tenantID);
    const closing = existing && write ? closedBy(write, existing) : [];
    return { write, parts: [], differences: [], legacy: [], closing, notices: [] };
  }

  /** One refused field must keep back no other, and refused ports must not leave the old ones aimed where they were. */
  private async updateInParts(
    request: LoadBalancerRequest,
    parts: readonly string[],
    tenantID: string | undefined,
    signal: AbortSignal,
  ): Promise<void> {
    const send = async (what: Request, part?: string): Promise<void> => {
      const current = this.services.get(this.nameOf(request));
      const write = current && this.plan(what, current, tenantID, part).write;
      if (write) await this.update(current, write, signal).catch(() => undefined);
    };
    for (const part of parts) await send(request, part);
    await send({ ...essentialsOf(request), ranges: '', annotations: {} });
  }

  private async update(service: InfraService, patch: ServicePatch, signal: AbortSignal): Promise<void> {
    const { clock } = this.options;
    const leaving = patch.spec.selector === null && this.settings.enableEPSController;
    const current = leaving
      ? await retireSelector(service, this.writer, this.services.resource, clock, signal)
      : service;
    await this.writer.patch(current, patch, signal, { meaning: meaningOf(patch) });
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
    this.deletions.forget(name);
    try {
      // Only a refusal tells which families the infra cluster has; it then gets to choose.
      await create(request.ipFamilies.slice(0, 1)).catch((error: unknown) => {
        if (!hasCode(error, 422) || !error.message.includes('spec.ipFamilies')) throw error;
        return create();
      });
    } catch (error) {
      if (!hasCode(error, 409)) throw error;
      const { found } = await this.writer.read({ name }, signal);
      if (!found || isOwnService(found, this.settings)) throw error;
      const message = `the infra Service ${name} exists and is not labelled as a load balancer of ${CLUSTER_LABEL}=${clusterLabelOf(this.settings)}`;
      throw new ApiError(403, { message });
    }
  }

  /** Resolves with evidence once the server itself says that the load balancer is gone. */
  async remove(ended: Current<{ uid: string }>, signal: AbortSignal): Promise<Evidence | undefined> {
    const name = this.nameOf(ended);
    const cached = this.services.fresh()?.get(name);
    let read = cached ? basedOn([cached], { found: cached }) : await this.writer.read({ name }, signal);
    const { found } = read;
    if (found && isOwnService(found, this.settings) && !found.deleting) {
      const remove = async (): Promise<true | undefined> =>
        (await this.writer.remove(found, ended, signal)) || undefined;
      await this.deletions.attempt(name, 'delete', remove);
      read = await this.writer.read({ name }, signal);
    }
    if (!read.found) return read;
    if (isOwnService(read.found, this.settings)) {
      // Its own finalizers can keep it for long after the tenant has given its node ports to another Service.
      const ports = reaimed(read.found.ports, {});
      if (!isClosed(read.found)) await this.writer.patch(read.found, { spec: { ports } }, signal);
      return undefined;
    }
    this.options.log.warn("An infra Service is not labelled as this cluster's; leaving it", { service: name });
    return read;
  }
}
