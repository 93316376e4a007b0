import { merge, Subject, type Observable } from 'rxjs';
import type { Api } from '../../../informers/api/api.ts';
import type { Client } from '../../../informers/api/client.ts';
import { Writer } from '../../../informers/cache/writer.ts';
import type { Changed } from '../../../providers/cloud.ts';
import type { Nodes } from '../node/nodes.ts';
import { MAINTENANCE_RECORD } from '../node/records.ts';
import { MAINTENANCE_CONDITION, type TenantNode } from '../node/tenant-node.ts';
import type { Controller, Runtime } from '../../runtime/controller.ts';
import { StandingWarnings } from '../../runtime/events.ts';
import type { Metrics } from '../../telemetry/metrics.ts';
import { Drain, EVICTION_RETRY } from './drain.ts';
import { MAINTENANCE_REASONS, planMaintenance, type Condition, type MaintenancePolicy } from './plan.ts';

export interface MaintenanceOptions extends Runtime {
  nodes: Nodes;
  api: Api;
  client: Client;
  policy: MaintenancePolicy;
}

/** From the Nodes' conditions, so that a standby reports the same as the leader. */
export function collectMaintenance(nodes: Nodes, metrics: Metrics): void {
  const reasons = nodes.all().flatMap(({ maintenance }) => maintenance?.reason ?? []);
  const count = (reason: string): number => reasons.filter((each) => each === reason).length;
  for (const reason of MAINTENANCE_REASONS) metrics.maintenance.set({ reason }, count(reason));
  metrics.drainsBlocked.set(count('DrainBlocked'));
}

/** Shows host maintenance on Nodes, for one term as leader. With `action: none` it still undoes what it once did. */
export class MaintenanceController implements Controller {
  readonly name = 'maintenance';
  readonly wakeUps: Observable<Changed>;
  private readonly options: MaintenanceOptions;
  private readonly writer: Writer<TenantNode>;
  private readonly warnings: StandingWarnings;
  private readonly drains = new Map<string, Drain>();
  private readonly progressed = new Subject<Changed>();

  constructor(options: MaintenanceOptions) {
    this.options = options;
    this.wakeUps = merge(options.nodes.wakeUps, this.progressed);
    this.writer = new Writer(options.nodes.informer, options.client);
    this.warnings = new StandingWarnings(options.recorder);
  }

  keys(): string[] {
    return this.options.nodes.informer.keys();
  }

  concerns(name: string): boolean {
    if (this.options.policy.action !== 'none') return true;
    const node = this.options.nodes.get(name);
    return (node?.maintenance ?? node?.annotations[MAINTENANCE_RECORD]) !== undefined;
  }

  async reconcile(name: string, signal: AbortSignal): Promise<number | undefined> {
    const progress = await this.options.nodes.inTurn(name, () => this.mark(name, signal));
    if (progress?.reason !== 'Drained') return this.drains.has(name) ? EVICTION_RETRY : undefined;
    if (this.options.policy.deleteVMIAfterDrain) return this.restart(name, signal);
    return undefined;
  }

  /** Brings the Node's taint, cordon and condition up to date, and returns the condition if it was just established. */
  private async mark(name: string, signal: AbortSignal): Promise<Condition | undefined> {
    const { nodes, policy } = this.options;
    let node = nodes.get(name);
    const plan = node && planMaintenance(node, nodes.instances.lookup(node), policy);
    if (plan?.condition !== 'drain') {
      this.drains.get(name)?.stop();
      this.drains.delete(name);
      this.warnings.clear(name);
    }
    if (!node || !plan) return undefined;
    // The cordon comes first, so that no evicted Pod's successor lands here.
    if (plan.patch) node = await this.writer.patch(node, plan.patch, signal);

    const condition = plan.condition === 'drain' ? (this.drainOf(name).advance() ?? 'keep') : plan.condition;
    if (condition === 'keep') return undefined;
    const wanted = condition === 'none' ? undefined : condition;
    await this.setCondition(node, wanted, signal);
    return wanted;
  }

  private drainOf(name: string): Drain {
    const drain = this.drains.get(name) ?? new Drain(name, this.options, () => this.progressed.next([name]));
    this.drains.set(name, drain);
    return drain;
  }

  private async setCondition(node: TenantNode, wanted: Condition | undefined, signal: AbortSignal): Promise<void> {
    const { client, clock, recorder } = this.options;
    const before = node.maintenance;
    if (before?.reason === wanted?.reason && before?.message === wanted?.message) return;
    const now = new Date(clock.wall()).toISOString();
    const fields = wanted
      ? { status: 'True', ...wanted, lastHeartbeatTime: now, ...(!before && { lastTransitionTime: now }) }
      : { $patch: 'delete' };
    // A strategic patch merges conditions by type, and so leaves the kubelet's alone.
    const conditions = [{ type: MAINTENANCE_CONDITION, ...fields }];
    await this.writer.patch(node, { status: { conditions } }, signal, { status: true, strategic: true });
    if (client.dryRun) return;

    if (!wanted) {
      recorder.normal(node, { reason: 'HostMaintenanceEnded', message: 'The Node is no longer in host maintenance.' });
      return;
    }
    const { reason, message } = wanted;
    const isOutcome = reason === 'Drained' || reason === 'DrainBlocked';
    if (!before || !isOutcome) recorder.warning(node, { reason: 'HostMaintenance', message: `${reason}: ${message}` });
    if (isOutcome) recorder[reason === 'Drained' ? 'normal' : 'warning'](node, wanted);
  }

  private async restart(name: string, signal: AbortSignal): Promise<number | undefined> {
    const { nodes, recorder } = this.options;
    const node = nodes.get(name);
    const lookup = node && nodes.instances.lookup(node);
    if (!node || lookup?.state !== 'found') return undefined;
    // A leftover Node that names the same VMI is empty from the start, and must not speak for the real one.
    const other = nodes.sharing(lookup.instance).find(({ maintenance }) => maintenance?.reason !== 'Drained');
    const { done, refusal } = other
      ? { done: false, refusal: `the Node ${other.name} names it too, and is not drained` }
      : await nodes.instances.restartElsewhere(lookup.instance, signal);
    this.warnings.set(node, refusal ? [{ reason: 'VMIKept', message: `The VMI is not deleted: ${refusal}.` }] : []);
    if (done)
      recorder.normal(node, { reason: 'VMIDeleted', message: 'The VMI was deleted, to start on another host.' });
    // Nothing here watches a VM's spec, so a refusal is checked again now and then.
    return refusal ? 60_000 : undefined;
  }
}
