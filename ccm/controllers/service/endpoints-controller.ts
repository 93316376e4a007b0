import { merge, type Observable } from 'rxjs';
import type { Changed, Endpoints, Notice } from '../../../providers/cloud.ts';
import type { Controller } from '../../runtime/controller.ts';
import { StandingWarnings, type Recorder } from '../../runtime/events.ts';
import type { Backends } from './backends.ts';

const EXCLUDED: Notice = {
  reason: 'EndpointsExcluded',
  message:
    "Some Nodes with endpoints get no traffic, because their VMIs lack this cluster's label. The infra cluster's operator can find them with doctor.",
};

/** Tells the provider which Nodes serve each load balancer. It lives for one term as leader. */
export class EndpointsController implements Controller {
  readonly name = 'endpointslice';
  readonly wakeUps: Observable<Changed>;
  private readonly endpoints: Endpoints;
  private readonly backends: Backends;
  private readonly warnings: StandingWarnings;

  constructor(endpoints: Endpoints, backends: Backends, recorder: Recorder) {
    this.endpoints = endpoints;
    this.backends = backends;
    this.warnings = new StandingWarnings(recorder);
    this.wakeUps = merge(endpoints.changes, backends.wakeUps);
  }

  keys(): string[] {
    return this.endpoints.names();
  }

  async reconcile(name: string, signal: AbortSignal): Promise<undefined> {
    if (!this.backends.synced) return;
    const service = this.backends.services.claimant(name);
    const backends = service && this.backends.of(service);
    const excluded = backends?.some(({ node }) => node && this.endpoints.excludes(node));
    if (service?.request && excluded) this.warnings.set(service, [EXCLUDED], name);
    else this.warnings.clear(name);
    await this.endpoints.sync(name, backends, signal);
  }
}
