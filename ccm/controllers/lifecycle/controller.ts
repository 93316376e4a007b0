import type { Observable } from 'rxjs';
import type { Client } from '../../../informers/api/client.ts';
import { Writer } from '../../../informers/cache/writer.ts';
import type { Changed, Notice } from '../../../providers/cloud.ts';
import type { Nodes } from '../node/nodes.ts';
import { WAIT_REASONS } from '../node/reasons.ts';
import { hasTaint, type TenantNode } from '../node/tenant-node.ts';
import type { Controller, Runtime } from '../../runtime/controller.ts';
import { StandingWarnings } from '../../runtime/events.ts';
import { planLifecycle, SHUTDOWN_TAINT, type LifecyclePlan } from './plan.ts';

export interface LifecycleOptions extends Runtime {
  nodes: Nodes;
  client: Client;
  gracePeriod: number;
}

/** Nothing wakes a held Node when another gets its VMI, so it is looked at again; that costs no request. */
const RECHECK = 2000;
const MATCH_MEMORY = 500;

/** Taints the Nodes of stopped VMs and deletes those of deleted ones. It lives for one term as leader. */
export class LifecycleController implements Controller {
  readonly name = 'lifecycle';
  readonly wakeUps: Observable<Changed>;
  private readonly options: LifecycleOptions;
  private readonly writer: Writer<TenantNode>;
  private readonly warnings: StandingWarnings;
  private readonly goneSince = new Map<string, { uid: string; at: number }>();
  private readonly held = new Set<string>();
  /** Nodes for which any of the above may hold something. */
  private readonly unready = new Set<string>();
  private match = { at: -Infinity, any: false };

  constructor(options: LifecycleOptions) {
    this.options = options;
    this.wakeUps = options.nodes.wakeUps;
    this.writer = new Writer(options.nodes.informer, options.client);
    this.warnings = new StandingWarnings(options.recorder);
    options.metrics.onScrape(options.signal, () => options.metrics.deletionsHeld.set(this.held.size));
  }

  keys(): string[] {
    return this.options.nodes.informer.keys();
  }

  concerns(name: string): boolean {
    const node = this.options.nodes.get(name);
    return !node?.ready || hasTaint(node, SHUTDOWN_TAINT) || this.unready.has(name);
  }

  async reconcile(name: string, signal: AbortSignal): Promise<number | undefined> {
    const { nodes, log, client } = this.options;
    const [node, plan] = this.plan(name);
    if (node?.ready === false) this.unready.add(name);
    else this.unready.delete(name);
    if (plan.kind !== 'delete') this.goneSince.delete(name);
    if (plan.kind === 'hold') this.held.add(name);
    else this.held.delete(name);
    if (!node) {
      this.warnings.clear(name);
      return undefined;
    }
    this.warnings.set(node, this.noticesFor(plan));
    if (plan.kind === 'delete') return this.remove(node, signal);
    if (plan.kind !== 'taints') return plan.kind === 'hold' ? RECHECK : undefined;

    await nodes.inTurn(name, async () => {
      const [fresh, again] = this.plan(name);
      if (!fresh || again.kind !== 'taints') return;
      await this.writer.patch(fresh, { spec: { taints: again.taints } }, signal);
      if (!client.dryRun)
        log.info(fresh.ready ? 'Removed a taint' : 'Tainted Node', { node: name, taint: SHUTDOWN_TAINT });
    });
    return undefined;
  }

  private plan(name: string): [TenantNode | undefined, LifecyclePlan] {
    const { nodes } = this.options;
    const node = nodes.get(name);
    if (!node?.providerID) return [undefined, { kind: 'none' }];
    return [node, planLifecycle(node, nodes.instances.existence(node.providerID), () => this.anyNodeMatches())];
  }

  /** Remembered briefly: with a wrong namespace every Node asks, and every answer looks at every Node. */
  private anyNodeMatches(): boolean {
    const { nodes, clock } = this.options;
    if (clock.now() - this.match.at > MATCH_MEMORY) {
      this.match = { at: clock.now(), any: nodes.all().some((node) => nodes.instances.lookup(node).state === 'found') };
    }
    return this.match.any;
  }

  private noticesFor({ kind }: LifecyclePlan): Notice[] {
    if (kind === 'foreign') return [{ reason: 'ForeignVMI', message: WAIT_REASONS.ForeignVMI }];
    if (kind !== 'hold') return [];
    const message = `This Node has no VM in ${this.options.nodes.instances.scope}, but no other Node has a VMI there either, so it is kept. Check \`namespace\` in the cloud config; if that is right, delete the Node by hand.`;
    return [{ reason: 'DeletionHeld', message }];
  }

  private async remove(node: TenantNode, signal: AbortSignal): Promise<number | undefined> {
    const { clock, gracePeriod, metrics, nodes, recorder } = this.options;
    const known = this.goneSince.get(node.name);
    const gone = known?.uid === node.uid ? known : { uid: node.uid, at: clock.now() };
    this.goneSince.set(node.name, gone);
    const left = gone.at + gracePeriod - clock.now();
    if (left > 0) return left;

    if (!(await nodes.instances.confirmGone(node.providerID ?? '', signal))) {
      this.goneSince.delete(node.name);
      return RECHECK;
    }
    // Guarded by the version that was NotReady, so a Node that came back meanwhile stays.
    if (await this.writer.remove(node, signal)) {
      metrics.deletions.inc();
      recorder.normal(node, {
        reason: 'DeletingNode',
        message: 'The Node was deleted, because its VM no longer exists.',
      });
    }
    return undefined;
  }
}
