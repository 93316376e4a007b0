import { filter, map, type Observable } from 'rxjs';
import type { Current, Evidence } from '../../../informers/cache/freshness.ts';
import { isFresh, wakeUps, type Changed } from '../../../informers/cache/view.ts';
import { Writer } from '../../../informers/cache/writer.ts';
import { mergeLasting } from '../../../informers/merge.ts';
import type { ReconcileContext, Controller } from '../../runtime/controller.ts';
import { AWAITING_FRESH_CACHES, done, waitingFor, type Outcome } from '../../runtime/outcome.ts';
import type { ControllerContext } from '../descriptor.ts';
import { infraFault } from './faults.ts';
import { ListingClient } from './listing-client.ts';
import { DOUBTS } from './orphans.ts';
import { Patience } from './patience.ts';
import { QuotaLine } from './quota-line.ts';
import { IDENTITY_SERVICE, tenantServices, type Services } from './services.ts';
import { Serving } from './serving.ts';
import {
  disownedNotice,
  FINALIZER,
  hasFinalizer,
  isDisowned,
  NO_ADDRESS,
  type TenantService,
} from './tenant-service.ts';

/** After a clean-up, the infra cache can lag the tenant's for a moment. */
const ORPHAN_PATIENCE = 5000;
/** Nodes and VMIs change too often for each change to wake every orphan that waits for a match. */
const NODE_POLL = 2000;

/** Gives each LoadBalancer Service its load balancer, and takes it away again. It lives for one term as leader. */
export class ServiceController implements Controller {
  readonly wakeUps: Observable<Changed>;
  private readonly services: Services;
  private readonly writer: Writer<TenantService>;
  private readonly serving: Serving;
  private readonly quotaLine: QuotaLine;
  private readonly patience: Patience;
  /** Those of Services with another's class, whose finalizer is nonetheless ours to take off. */
  private readonly formerlyOurs = new Set<string>();
  private readonly reportedOrphans = new Set<string>();

  constructor(private readonly context: ControllerContext) {
    const { clock, signal } = context;
    const services = context.use(tenantServices);
    this.services = services;
    this.writer = new Writer(services.cache, new ListingClient(context.client));
    this.serving = new Serving(context, services, this.writer);
    this.quotaLine = new QuotaLine(services.loadBalancers.removals, clock, signal);
    this.patience = new Patience(clock);
    this.wakeUps = mergeLasting(
      wakeUps(services.cache, (service) => services.keysOf(service)),
      services.cache.changes.pipe(
        filter(({ key, before, after }) => key === IDENTITY_SERVICE && before?.uid !== after?.uid),
        map(() => 'all' as const),
      ),
      services.loadBalancers.changes,
      this.quotaLine.wakeUps,
    );
  }

  keys(): string[] {
    return this.services.keys();
  }

  async reconcile(name: string, ctx: ReconcileContext): Promise<Outcome> {
    const { cache, loadBalancers } = this.services;
    const fresh = cache.fresh();
    if (!fresh || !isFresh(loadBalancers.cache)) return AWAITING_FRESH_CACHES;
    const [service] = fresh.by('loadBalancer', name);
    if (service || !loadBalancers.get(name)) {
      this.patience.forget(name);
      this.reportedOrphans.delete(name);
    }
    if (!service?.wanted) this.serving.forget(name);
    const outcome = await (service?.wanted
      ? this.serving.serve(name, service, ctx)
      : service
        ? this.retire(name, service, ctx)
        : this.sweep(name, fresh, ctx));
    this.quotaLine.note(name, outcome);
    return outcome;
  }

  /** For a Service that is being deleted, or is no longer a LoadBalancer of ours. */
  private async retire(name: string, service: Current<TenantService>, ctx: ReconcileContext): Promise<Outcome> {
    const { loadBalancers } = this.services;
    const { signal } = ctx;
    const existing = loadBalancers.get(name);
    const disowned = isDisowned(service, existing);
    ctx.warn(service, disowned ? [disownedNotice(name)] : []);
    if (disowned) {
      const state = this.services.stateOf(service);
      if (!state.settled) await this.serving.ensure(name, service, state, signal);
      return done();
    }
    if (service.otherClass && existing && hasFinalizer(service)) this.formerlyOurs.add(name);
    const ourFinalizer = hasFinalizer(service) && (!service.otherClass || this.formerlyOurs.has(name));
    if (!existing && !ourFinalizer) return done();
    try {
      // A load balancer that lingers wakes us when it goes.
      if (!(await loadBalancers.remove(service, signal))) return waitingFor('the infra Service to go');
    } catch (error) {
      return infraFault(error, service);
    }
    if (!ourFinalizer) return done();
    let current: TenantService = service;
    if (service.ingress.length > 0 && !service.deleting && !service.otherClass) {
      current = await this.writer.patch(service, NO_ADDRESS, signal, { status: true });
    }
    const finalizers = service.finalizers.filter((finalizer) => finalizer !== FINALIZER);
    await this.writer.patch(current, { metadata: { finalizers } }, signal);
    this.formerlyOurs.delete(name);
    ctx.report({ normal: { subject: service, reason: 'DeletedLoadBalancer', message: 'The load balancer is gone.' } });
    return done();
  }

  /** For a load balancer with no Service. It goes if we saw that Service end, and is otherwise an orphan. */
  private async sweep(name: string, fresh: Evidence, ctx: ReconcileContext): Promise<Outcome> {
    const { endings, loadBalancers } = this.services;
    ctx.clearWarnings();
    this.formerlyOurs.delete(name);
    const existing = loadBalancers.get(name);
    if (!existing) return done();
    const ended = endings.of(name, fresh);
    if (ended) {
      if (!(await loadBalancers.remove(ended, ctx.signal))) return waitingFor('the infra Service to go');
      ctx.report({ log: ['Removed the infra Service of a deleted Service', { service: name }] });
      return done();
    }
    const proof = this.services.proofOf(existing);
    if (typeof proof === 'string') return this.reportOrphan(name, proof);
    const due = await loadBalancers.settleOrphan(name, proof, this.context.cloud.time(), ctx.signal);
    const { log } = this.context;
    if (due?.step === 'close') log.warn('Ending traffic', { service: name, traffic: 'all: it has no tenant Service' });
    if (due?.step === 'delete') ctx.report({ log: ['Removed an orphaned infra Service', { service: name }] });
    return done(due?.again);
  }

  private reportOrphan(name: string, doubt: keyof typeof DOUBTS): Outcome {
    const left = this.patience.left(name, 'orphan', ORPHAN_PATIENCE);
    if (left === 0 && !this.reportedOrphans.has(name)) {
      this.context.log.warn('An infra Service has no tenant Service; leaving it', {
        service: name,
        why: DOUBTS[doubt],
      });
      this.reportedOrphans.add(name);
    }
    return done(doubt === 'noNode' || doubt === 'earlierCluster' ? NODE_POLL : left || undefined);
  }
}
