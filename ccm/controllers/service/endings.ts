import { basedOn, type Current, type Evidence } from '../../../informers/cache/freshness.ts';
import { isFresh, type View } from '../../../informers/cache/view.ts';
import { subscribeUntil } from '../../../informers/until.ts';
import type { LoadBalancers } from '../../../providers/kubevirt/services/load-balancers.ts';
import { claimsLoadBalancer, type TenantService } from './tenant-service.ts';

/** Of those with no load balancer in sight: a leader that was frozen may yet make one. */
const REMEMBERED = 1000;

/**
 * The Services that this process has seen deleted, by the name of their load balancer. The finalizer alone is not enough:
 * an API server can delete a Service in the very moment that it accepts one. A standby remembers too, for when it leads.
 */
export class Endings {
  /** UIDs, oldest first. */
  private readonly ended = new Map<string, string>();

  constructor(
    cache: View<TenantService>,
    private readonly loadBalancers: LoadBalancers,
    signal: AbortSignal,
  ) {
    subscribeUntil(signal, cache.changes, ({ before, after, via }) => {
      // A restore can bring one back.
      if (after) this.ended.delete(loadBalancers.nameOf(after));
      // A list shows only that a Service is missing. A live read of its successor can overtake the event, and hide it.
      const witnessed = via === 'watch' || (via === 'answer' && isFresh(cache));
      if (!before || before.uid === after?.uid) return;
      const hadEnded = before.deleting || (!before.wanted && !before.otherClass);
      if (!witnessed && !hadEnded) return;
      if (claimsLoadBalancer(before) || loadBalancers.get(loadBalancers.nameOf(before))) this.remember(before.uid);
    });
  }

  /** For a Service that a live read did not find. */
  add({ uid }: Current<{ uid: string }>): void {
    this.remember(uid);
  }

  has(name: string): boolean {
    return this.ended.has(name);
  }

  /** Grounds for removing a load balancer. They take a fresh cache, in which a Service that is back would be. */
  of(name: string, services: Evidence): Current<{ uid: string }> | undefined {
    const uid = this.ended.get(name);
    return uid === undefined ? undefined : basedOn([services], { uid });
  }

  private remember(uid: string): void {
    const { ended, loadBalancers } = this;
    ended.set(loadBalancers.nameOf({ uid }), uid);
    // Two for each new one, so that the map shrinks again after many have had to stay.
    const [first, second] = ended;
    for (const entry of [first, second]) {
      if (!entry || ended.size <= REMEMBERED) return;
      ended.delete(entry[0]);
      if (loadBalancers.get(entry[0])) ended.set(...entry);
    }
  }
}
