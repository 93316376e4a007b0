import { merge, type Observable } from 'rxjs';
import { hasCode } from '../../../informers/api/errors.ts';
import type { Current } from '../../../informers/cache/freshness.ts';
import { isFresh, wakeUps, type Changed } from '../../../informers/cache/view.ts';
import { Writer } from '../../../informers/cache/writer.ts';
import type { LoadBalancerRequest } from '../../../providers/load-balancers.ts';
import type { Attempt, Controller } from '../../runtime/controller.ts';
import { AWAITING_FRESH_CACHES, done, faulted, waitingFor, type Outcome } from '../../runtime/outcome.ts';
import type { ControllerContext } from '../descriptor.ts';
import { planTenantService } from './plan.ts';
import { tenantServices, type Services } from './services.ts';
import { FINALIZER, type TenantService } from './tenant-service.ts';

/** After a clean-up, the infra cache can lag the tenant's for a moment. */
const ORPHAN_PATIENCE = 5000;

/** Passes a refusal by the infra cluster on to the tenant, which cannot see it otherwise. */
function infraFault(error: unknown, subject: TenantService): Outcome {
  if (!hasCode(error, 400, 403, 404, 413, 422, 500)) return faulted(error);
  // A server error can quote the infra cluster's inner workings, such as a webhook's address.
  const message = `The infra cluster refused: ${error.code === 500 ? 'HTTP 500' : error.message}`;
  return faulted(error, { subject, reason: 'SyncLoadBalancerFailed', message });
}

/** Gives each LoadBalancer Service its load balancer and its address. It lives for one term as leader. */
export class ServiceController implements Controller {
  readonly wakeUps: Observable<Changed>;
  private readonly context: ControllerContext;
  private readonly services: Services;
  private readonly writer: Writer<TenantService>;
  private readonly formerlyOurs = new Set<string>();
  private readonly orphans = new Map<string, { since: number; reported: boolean }>();

  constructor(context: ControllerContext) {
    const services = context.use(tenantServices);
    this.context = context;
    this.services = services;
    this.writer = new Writer(services.cache, context.client);
    this.wakeUps = merge(
      wakeUps(services.cache, (service) => services.keysOf(service)),
      services.loadBalancers.changes,
    );
  }

  keys(): string[] {
    return this.services.keys();
  }

  async reconcile(name: string, attempt: Attempt): Promise<Outcome> {
    const { cache, loadBalancers } = this.services;
    const fresh = cache.fresh();
    if (!fresh || !isFresh(loadBalancers.cache)) return AWAITING_FRESH_CACHES;
    const [service] = fresh.by('loadBalancer', name);
    if (!service) return this.reportIfOrphan(name, attempt);
    this.orphans.delete(name);
    if (service.request) return this.serve(service, service.request, attempt);
    // A class means another controller, unless the Service was ours before a change of type that we missed.
    if (service.classed && loadBalancers.has(name)) this.formerlyOurs.add(name);
    return !service.classed || this.formerlyOurs.has(name) ? this.cleanUp(service, attempt) : done();
  }

  private async serve(service: TenantService, request: LoadBalancerRequest, attempt: Attempt): Promise<Outcome> {
    const { cloud, settings } = this.context;
    const { loadBalancers } = this.services;
    const { signal } = attempt;
    const state = loadBalancers.inspect(request);
    const pendingTimeout = settings.config.loadBalancer.creationPollTimeout * 1000;
    const plan = planTenantService(service, state, pendingTimeout, cloud.time());
    const { finalizers, ingress } = plan;
    // With the finalizer already on, no guarded write shows that the Service is still there: another leader may have
    // just cleaned up after it, and a new load balancer would be an orphan.
    if (!state.existing && !finalizers) {
      const { found } = await this.writer.read(service, signal);
      if (found?.uid !== service.uid || !found.request) return done();
    }
    attempt.warn(service, plan.notices);
    const current = finalizers ? await this.writer.patch(service, { metadata: { finalizers } }, signal) : service;
    // Before the load balancer's own write, so that an edit which the infra cluster refuses holds back no address.
    if (ingress) {
      await this.writer.patch(current, { status: { loadBalancer: { ingress } } }, signal, { status: true });
      const addresses = ingress.map(({ ip, hostname }) => ip ?? hostname).join(', ');
      const message = `The load balancer is at ${addresses}.`;
      if (addresses) attempt.did({ normal: { subject: service, reason: 'EnsuredLoadBalancer', message } });
    }
    try {
      if (plan.ensure) await loadBalancers.ensure(request, signal);
    } catch (error) {
      return infraFault(error, service);
    }
    return done(plan.overdueIn);
  }

  private async cleanUp(service: Current<TenantService>, attempt: Attempt): Promise<Outcome> {
    const { signal } = attempt;
    try {
      // A load balancer that lingers wakes us when it goes.
      if (!(await this.services.loadBalancers.remove(service, signal))) return waitingFor('the infra Service to go');
    } catch (error) {
      return infraFault(error, service);
    }
    let current: TenantService = service;
    if (service.ingress.length > 0 && !service.deleting && !service.classed) {
      const noAddress = { status: { loadBalancer: { ingress: null } } };
      current = await this.writer.patch(service, noAddress, signal, { status: true });
    }
    const finalizers = service.finalizers.filter((finalizer) => finalizer !== FINALIZER);
    await this.writer.patch(current, { metadata: { finalizers } }, signal);
    attempt.did({ normal: { subject: service, reason: 'DeletedLoadBalancer', message: 'The load balancer is gone.' } });
    return done();
  }

  private reportIfOrphan(name: string, attempt: Attempt): Outcome {
    const { clock, log } = this.context;
    attempt.clearWarnings();
    this.formerlyOurs.delete(name);
    if (!this.services.loadBalancers.has(name)) {
      this.orphans.delete(name);
      return done();
    }
    const orphan = this.orphans.get(name) ?? { since: clock.now(), reported: false };
    this.orphans.set(name, orphan);
    const left = orphan.since + ORPHAN_PATIENCE - clock.now();
    if (left > 0) return done(left);
    if (!orphan.reported) log.warn('An infra Service has no tenant Service; leaving it', { service: name });
    orphan.reported = true;
    return done();
  }
}
