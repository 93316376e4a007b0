import { merge, type Observable } from 'rxjs';
import type { Client } from '../../../informers/api/client.ts';
import { hasCode } from '../../../informers/api/errors.ts';
import { wakeUps } from '../../../informers/cache/wake-ups.ts';
import { Writer } from '../../../informers/cache/writer.ts';
import type { Changed, LoadBalancerRequest } from '../../../providers/cloud.ts';
import type { Controller, Runtime } from '../../runtime/controller.ts';
import { StandingWarnings } from '../../runtime/events.ts';
import { planTenantService } from './plan.ts';
import type { Services } from './services.ts';
import { FINALIZER, type TenantService } from './tenant-service.ts';

export interface ServiceControllerOptions extends Runtime {
  services: Services;
  client: Client;
  pendingTimeout: number;
}

/** After a clean-up, the infra cache can lag the tenant's for a moment. */
const ORPHAN_PATIENCE = 5000;

/** Gives each LoadBalancer Service its load balancer and its address. It lives for one term as leader. */
export class ServiceController implements Controller {
  readonly name = 'service';
  readonly wakeUps: Observable<Changed>;
  private readonly options: ServiceControllerOptions;
  private readonly writer: Writer<TenantService>;
  private readonly warnings: StandingWarnings;
  private readonly formerlyOurs = new Set<string>();
  private readonly orphans = new Map<string, { since: number; reported: boolean }>();

  constructor(options: ServiceControllerOptions) {
    const { services } = options;
    this.options = options;
    this.writer = new Writer(services.informer, options.client);
    this.warnings = new StandingWarnings(options.recorder);
    this.wakeUps = merge(
      wakeUps(services.informer, (service) => services.keysOf(service)),
      services.loadBalancers.changes,
    );
  }

  keys(): string[] {
    return this.options.services.keys();
  }

  async reconcile(name: string, signal: AbortSignal): Promise<number | undefined> {
    const { services } = this.options;
    if (services.informer.state !== 'live' || !services.loadBalancers.live) return undefined;
    const service = services.claimant(name);
    if (!service) return this.reportIfOrphan(name);
    this.orphans.delete(name);
    if (service.request) return this.serve(name, service, service.request, signal);
    // A class means another controller, unless the Service was ours before a change of type that we missed.
    if (service.classed && services.loadBalancers.has(name)) this.formerlyOurs.add(name);
    if (!service.classed || this.formerlyOurs.has(name)) await this.cleanUp(service, signal);
    return undefined;
  }

  private async serve(
    name: string,
    service: TenantService,
    request: LoadBalancerRequest,
    signal: AbortSignal,
  ): Promise<number | undefined> {
    const { client, clock, pendingTimeout, recorder, services } = this.options;
    const state = services.loadBalancers.inspect(request);
    const plan = planTenantService(service, state, pendingTimeout, clock.wall());
    const { finalizers, ingress } = plan;
    // With the finalizer already on, no guarded write shows that the Service is still there: another leader may have
    // just cleaned up after it, and a new load balancer would be an orphan.
    if (!state.existing && !finalizers) {
      const now = await this.writer.read(service, signal);
      if (now?.uid !== service.uid || !now.request) return undefined;
    }
    this.warnings.set(service, plan.notices, name);
    const current = finalizers ? await this.writer.patch(service, { metadata: { finalizers } }, signal) : service;
    // Before the load balancer's own write, so that an edit which the infra cluster refuses holds back no address.
    if (ingress) {
      await this.writer.patch(current, { status: { loadBalancer: { ingress } } }, signal, { status: true });
      const addresses = ingress.map(({ ip, hostname }) => ip ?? hostname).join(', ');
      if (addresses && !client.dryRun) {
        recorder.normal(service, { reason: 'EnsuredLoadBalancer', message: `The load balancer is at ${addresses}.` });
      }
    }
    if (plan.ensure) await this.onInfra(service, () => services.loadBalancers.ensure(request, signal));
    return plan.overdueIn;
  }

  private async cleanUp(service: TenantService, signal: AbortSignal): Promise<void> {
    const { client, recorder, services } = this.options;
    // A load balancer that lingers wakes us when it goes.
    if (!(await this.onInfra(service, () => services.loadBalancers.remove(service, signal))) && !client.dryRun) return;
    let current = service;
    if (service.ingress.length > 0 && !service.deleting && !service.classed) {
      current = await this.writer.patch(service, { status: { loadBalancer: { ingress: null } } }, signal, {
        status: true,
      });
    }
    const finalizers = service.finalizers.filter((finalizer) => finalizer !== FINALIZER);
    await this.writer.patch(current, { metadata: { finalizers } }, signal);
    if (!client.dryRun)
      recorder.normal(service, { reason: 'DeletedLoadBalancer', message: 'The load balancer is gone.' });
  }

  /** Passes a refusal by the infra cluster on to the tenant, which cannot see it otherwise. */
  private async onInfra<T>(service: TenantService, work: () => Promise<T>): Promise<T> {
    try {
      return await work();
    } catch (error) {
      if (hasCode(error, 400, 403, 404, 413, 422, 500)) {
        // A server error can quote the infra cluster's inner workings, such as a webhook's address.
        const why = error.code === 500 ? 'HTTP 500' : error.message;
        this.options.recorder.warning(service, {
          reason: 'SyncLoadBalancerFailed',
          message: `The infra cluster refused: ${why}`,
        });
      }
      throw error;
    }
  }

  private reportIfOrphan(name: string): number | undefined {
    const { clock, log, services } = this.options;
    this.warnings.clear(name);
    this.formerlyOurs.delete(name);
    if (!services.loadBalancers.has(name)) {
      this.orphans.delete(name);
      return undefined;
    }
    const orphan = this.orphans.get(name) ?? { since: clock.now(), reported: false };
    this.orphans.set(name, orphan);
    const left = orphan.since + ORPHAN_PATIENCE - clock.now();
    if (left > 0) return left;
    if (!orphan.reported) log.warn('An infra Service has no tenant Service; leaving it', { service: name });
    orphan.reported = true;
    return undefined;
  }
}
