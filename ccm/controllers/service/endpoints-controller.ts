import { merge, type Observable } from 'rxjs';
import { basedOn } from '../../../informers/cache/freshness.ts';
import type { Changed } from '../../../informers/cache/view.ts';
import type { Endpoints } from '../../../providers/load-balancers.ts';
import type { Notice } from '../../../providers/terms.ts';
import type { Attempt, Controller } from '../../runtime/controller.ts';
import { AWAITING_FRESH_CACHES, done, type Outcome } from '../../runtime/outcome.ts';
import { needed, type ControllerContext } from '../descriptor.ts';
import { tenantBackends, type Backends } from './backends.ts';

const EXCLUDED: Notice = {
  reason: 'EndpointsExcluded',
  message:
    "Some Nodes with endpoints get no traffic, because their VMIs lack this cluster's label. The infra cluster's operator can find them with doctor.",
};

/** Tells the provider which Nodes serve each load balancer. It lives for one term as leader. */
export class EndpointsController implements Controller {
  readonly wakeUps: Observable<Changed>;
  private readonly endpoints: Endpoints;
  private readonly backends: Backends;

  constructor({ cloud, use }: ControllerContext) {
    this.endpoints = needed(cloud.endpoints, 'endpoints');
    this.backends = use(tenantBackends);
    this.wakeUps = merge(this.endpoints.changes, this.backends.wakeUps);
  }

  keys(): string[] {
    return this.endpoints.names();
  }

  async reconcile(name: string, attempt: Attempt): Promise<Outcome> {
    const fresh = this.backends.fresh();
    if (!fresh) return AWAITING_FRESH_CACHES;
    const service = this.backends.services.claimant(name);
    const backends = service && this.backends.of(service);
    const excluded = backends?.some(({ node }) => node && this.endpoints.excludes(node));
    if (service?.request && excluded) attempt.warn(service, [EXCLUDED]);
    else attempt.clearWarnings();
    const synced = await this.endpoints.sync(name, basedOn([fresh], { backends }), attempt.signal);
    return synced ? done() : AWAITING_FRESH_CACHES;
  }
}
