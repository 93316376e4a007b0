import { merge, type Observable } from 'rxjs';
import { hasCode } from '../../../informers/api/errors.ts';
import { basedOn } from '../../../informers/cache/freshness.ts';
import type { Changed } from '../../../informers/cache/view.ts';
import type { Endpoints } from '../../../providers/kubevirt/services/endpoints.ts';
import type { EndpointsState } from '../../../providers/load-balancers.ts';
import type { Notice } from '../../../providers/terms.ts';
import type { Controller, ReconcileContext } from '../../runtime/controller.ts';
import { AWAITING_FRESH_CACHES, done, faulted, waitingFor, type Outcome } from '../../runtime/outcome.ts';
import { needed } from '../../state/context.ts';
import type { ControllerContext } from '../descriptor.ts';
import { NO_BACKENDS, tenantBackends, type Backends } from './backends.ts';
import { infraFault } from './faults.ts';
import { Patience } from './patience.ts';
import type { TenantService } from './tenant-service.ts';

const EXCLUDED: Notice = {
  reason: 'EndpointsExcluded',
  message:
    "Some Nodes with endpoints get no traffic, because their VMIs lack this cluster's label. The infra cluster's operator can find them with doctor.",
};

/** The two clusters' caches can disagree for a moment, as when a Node joins. */
const NO_VM_PATIENCE = 3000;

/** Tells the provider which Nodes serve each load balancer. It lives for one term as leader. */
export class EndpointsController implements Controller {
  readonly wakeUps: Observable<Changed>;
  private readonly endpoints: Endpoints;
  private readonly backends: Backends;
  private readonly patience: Patience;
  /** Pods take their time to start, so they get as long as an address does. */
  private readonly noPodPatience: number;

  constructor({ clock, cloud, settings, use }: ControllerContext) {
    this.endpoints = needed(cloud.endpoints, 'endpoints');
    this.backends = use(tenantBackends);
    this.patience = new Patience(clock);
    this.noPodPatience = settings.config.loadBalancer.creationPollTimeout * 1000;
    this.wakeUps = merge(this.endpoints.changes, this.backends.wakeUps);
  }

  keys(): string[] {
    return this.endpoints.names();
  }

  async reconcile(name: string, ctx: ReconcileContext): Promise<Outcome> {
    const { endpoints } = this;
    const fresh = this.backends.fresh();
    const service = this.backends.services.claimant(name);
    try {
      if (!fresh) {
        const state = service && (await endpoints.follow(name, ctx.signal));
        return waitingFor('a cache is not fresh', state?.expiresIn);
      }
      // A quota bounds the load balancers, and nothing the Services that wait for one.
      const backends = service && (this.backends.services.loadBalancers.get(name) ? this.backends.of(service) : []);
      const state = await endpoints.sync(name, basedOn([fresh], { backends }), ctx.signal);
      if (!state) return AWAITING_FRESH_CACHES;
      const excluded = backends?.some(({ node, standIn }) => !standIn && endpoints.excludes(node)) === true;
      const again = Math.min(this.warn(name, service, state, excluded, ctx), state.expiresIn ?? Infinity);
      return done(again < Infinity ? again : undefined);
    } catch (error) {
      // A slice that is not found has only gone with its Service.
      return service && !hasCode(error, 404) ? infraFault(error, service) : faulted(error);
    }
  }

  /** Returns the milliseconds until there may be more to say. */
  private warn(
    name: string,
    service: TenantService | undefined,
    { leadsNowhere }: EndpointsState,
    excluded: boolean,
    ctx: ReconcileContext,
  ): number {
    const notices = excluded ? [EXCLUDED] : [];
    let left = 0;
    if (service?.wanted && leadsNowhere) {
      const cause = this.backends.causeOfNone(service);
      left = this.patience.left(name, cause, cause === 'vms' ? NO_VM_PATIENCE : this.noPodPatience);
      if (left === 0) notices.push(NO_BACKENDS[cause]);
    } else this.patience.forget(name);
    if (service?.wanted) ctx.warn(service, notices);
    else ctx.clearWarnings();
    return left || Infinity;
  }
}
