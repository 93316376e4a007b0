import type { V1LoadBalancerIngress } from '@kubernetes/client-node';
import { ApiError, Away, messageOf } from '../../../informers/api/errors.ts';
import { Contested } from '../../../informers/cache/contests.ts';
import { basedOn, type Current } from '../../../informers/cache/freshness.ts';
import { keyOf } from '../../../informers/cache/store.ts';
import type { Writer } from '../../../informers/cache/writer.ts';
import { sleep } from '../../../informers/clock.ts';
import type { LoadBalancerState } from '../../../providers/load-balancers.ts';
import type { ReconcileContext } from '../../runtime/controller.ts';
import { done, type Outcome } from '../../runtime/outcome.ts';
import type { ControllerContext } from '../descriptor.ts';
import { contestedNotice, infraFault } from './faults.ts';
import { planTenantService } from './plan.ts';
import type { Services } from './services.ts';
import type { TenantService } from './tenant-service.ts';

const CHECK_TRIES = 5;
const CHECK_PAUSE = 1000;
const STATUS = "the Service's status";

/** Whether a create that failed like this may have been carried out all the same. */
const mayHaveLanded = (error: unknown): boolean =>
  !(error instanceof Away || error instanceof Contested || (error instanceof ApiError && error.code < 500));

/** The writes for a Service that wants a load balancer: the finalizer, the address and the load balancer itself. */
export class Serving {
  /** Those whose status is left to another writer, for as long as we have no address to put there. */
  private readonly ceded = new Set<string>();

  constructor(
    private readonly context: ControllerContext,
    private readonly services: Services,
    private readonly writer: Writer<TenantService>,
  ) {}

  forget(name: string): void {
    this.ceded.delete(name);
  }

  async serve(name: string, service: Current<TenantService>, ctx: ReconcileContext): Promise<Outcome> {
    const { cloud, settings } = this.context;
    const { signal } = ctx;
    const state = this.services.stateOf(service);
    const plan = planTenantService(
      service,
      state,
      settings.config.loadBalancer.creationPollTimeout * 1000,
      cloud.time(),
    );
    const { finalizers, ingress, notices } = plan;
    // With the finalizer already on, no guarded write shows that the Service is still there: another leader may have
    // just cleaned up after it.
    if (plan.ensure && !state.existing && !finalizers) {
      const { found } = await this.writer.read(service, signal);
      if (found?.uid !== service.uid || !found.request) return done();
    }

    let again = plan.overdueIn;
    /** A fight over one thing holds back no other. */
    const unlessContested = (what: string, write: Promise<TenantService>): Promise<TenantService | undefined> =>
      write.catch((error: unknown) => {
        if (!(error instanceof Contested)) throw error;
        notices.push(contestedNotice(what));
        again = Math.min(again ?? Infinity, error.retryAfter);
        return undefined;
      });
    try {
      const finalized =
        finalizers &&
        (await unlessContested(
          "the Service's finalizers",
          this.writer.patch(service, { metadata: { finalizers } }, signal),
        ));
      if (state.existing?.ingress.length) this.ceded.delete(name);
      // Before the load balancer's own write, so that an edit which the infra cluster refuses holds back no address.
      if (ingress && this.ceded.has(name)) notices.push(contestedNotice(STATUS));
      else if (ingress) {
        const written = await unlessContested(STATUS, this.publish(finalized ?? service, ingress, ctx));
        if (!written && ingress.length === 0) this.ceded.add(name);
      }
    } finally {
      ctx.warn(service, notices);
    }
    if (!plan.ensure) return done(again);
    try {
      await this.ensure(name, service, state, signal);
    } catch (error) {
      if (!state.existing && mayHaveLanded(error)) await this.undoIfDeleted(name, service);
      return infraFault(error, service);
    }
    if (!state.existing) await this.undoIfDeleted(name, service);
    return done(again);
  }

  /** Traffic that ends is logged first, so that a dry run shows it too. */
  async ensure(
    name: string,
    service: Current<TenantService>,
    { closing }: LoadBalancerState,
    signal: AbortSignal,
  ): Promise<void> {
    const { loadBalancers, tenantID } = this.services;
    const request = service.request ?? service.essentials;
    for (const traffic of closing)
      this.context.log.info('Ending traffic', { service: name, of: keyOf(service), traffic });
    if (request) await loadBalancers.ensure(basedOn([service], request), tenantID, signal);
  }

  private async publish(
    service: TenantService,
    ingress: readonly V1LoadBalancerIngress[],
    ctx: ReconcileContext,
  ): Promise<TenantService> {
    const patch = { status: { loadBalancer: { ingress } } };
    const written = await this.writer.patch(service, patch, ctx.signal, { status: true });
    const addresses = ingress.map(({ ip, hostname }) => ip ?? hostname).join(', ');
    const message = `The load balancer is at ${addresses}.`;
    if (addresses) ctx.report({ normal: { subject: service, reason: 'EnsuredLoadBalancer', message } });
    return written;
  }

  /**
   * Follows each create. This process may have been frozen while another leader saw the Service off, and then only it can
   * know that the load balancer is nobody's. So this goes on even if the term has ended.
   */
  private async undoIfDeleted(name: string, service: TenantService): Promise<void> {
    const { clock, log } = this.context;
    const { endings, lifetime, loadBalancers } = this.services;
    for (let tries = 1; tries <= CHECK_TRIES && !lifetime.aborted; tries++) {
      try {
        const read = await this.writer.read(service, lifetime);
        if (read.found?.uid === service.uid) return;
        const ended = basedOn([read], { uid: service.uid });
        endings.add(ended);
        await loadBalancers.remove(ended, lifetime);
        return;
      } catch (error) {
        const fields = { service: name, cause: messageOf(error) };
        log[tries < CHECK_TRIES ? 'debug' : 'warn'](
          'Cannot make sure that a new infra Service is still wanted',
          fields,
        );
        await sleep(clock, CHECK_PAUSE, lifetime);
      }
    }
  }
}
