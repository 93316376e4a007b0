import { map, type Observable } from 'rxjs';
import type { Changed } from '../../../informers/cache/view.ts';
import { mergeLasting } from '../../../informers/merge.ts';
import type { ReconcileContext, Controller } from '../../runtime/controller.ts';
import type { Terms } from '../../runtime/election.ts';
import { done, type Outcome } from '../../runtime/outcome.ts';
import type { SetGauge } from '../../telemetry/meter.ts';
import type { ControllerContext } from '../descriptor.ts';
import { Initialiser } from './initialiser.ts';
import { tenantNodes, type Nodes } from '../../state/nodes.ts';
import { FOREIGN_PROVIDER_ID } from './notices.ts';
import { Resyncer } from './resyncer.ts';
import { Waiting } from './waiting.ts';

/** Gives a Node with the taint to the initialiser, and any other to the resyncer. */
export class NodeController implements Controller {
  readonly wakeUps: Observable<Changed>;
  private readonly nodes: Nodes;
  private readonly terms: Terms;
  private readonly waiting: Waiting;
  private readonly initialiser: Initialiser;
  private readonly resyncer: Resyncer;

  constructor(context: ControllerContext) {
    this.nodes = context.use(tenantNodes);
    this.terms = context.terms;
    this.waiting = new Waiting(this.nodes, context);
    this.initialiser = new Initialiser(this.waiting, context);
    this.resyncer = new Resyncer(context);
    this.wakeUps = mergeLasting(this.nodes.wakeUps, context.terms.pipe(map(() => 'all' as const)));
  }

  keys(): string[] {
    return this.nodes.cache.keys();
  }

  isUrgent(name: string): boolean {
    return this.waiting.get(name) !== undefined;
  }

  reconcile(name: string, ctx: ReconcileContext): Promise<Outcome> {
    return this.nodes.inTurn(name, async () => {
      const node = this.nodes.cache.get(name);
      const wait = this.waiting.get(name);
      if (!wait) this.nodes.matches.forget(name);
      if (!node || !this.nodes.isManaged(node)) {
        this.resyncer.forget(name);
        if (node && this.terms.value && this.nodes.wouldMatch(node)) ctx.warn(node, [FOREIGN_PROVIDER_ID]);
        else ctx.clearWarnings();
        return done();
      }
      return wait ? this.initialiser.initialise(node, wait, ctx) : this.resyncer.resync(node, ctx);
    });
  }

  measure(set: SetGauge): void {
    this.waiting.measure(set);
    this.resyncer.measure(set);
  }
}
