import { isDeepStrictEqual } from 'node:util';
import { map, Subject, type Observable } from 'rxjs';
import type { Change } from '../../../informers/cache/store.ts';
import type { Changed } from '../../../informers/cache/view.ts';
import { mergeLasting } from '../../../informers/merge.ts';
import { subscribeUntil } from '../../../informers/until.ts';
import { pickKeys } from '../../../providers/names.ts';
import type { Labels } from '../../../providers/terms.ts';
import type { Controller, ReconcileContext } from '../../runtime/controller.ts';
import { AWAITING_FRESH_CACHES, done, type Outcome } from '../../runtime/outcome.ts';
import { CannotTell, Effort } from '../../scheduling/effort.ts';
import type { Place } from '../../scheduling/layout.ts';
import { lostSpread } from '../../scheduling/lost-spread.ts';
import { hostLabelsUnder } from '../../state/moving.ts';
import { tenantNodes, type Nodes } from '../../state/nodes.ts';
import { tenantStranding, type Stranding } from '../../state/stranding.ts';
import { isUninitialized, type TenantNode } from '../../state/tenant-node.ts';
import { tenantWorkloads, type WorkloadCaches } from '../../state/workload-caches.ts';
import type { ControllerContext } from '../descriptor.ts';
import { foresee, migrationOf } from './ahead.ts';
import { mismatch, spreadLost } from './notices.ts';

/** Of each kind. The metrics count all. */
const MOST_WARNED = 200;

// Besides the keys of findings, the queue has one for spread, and one for each Node that may be migrating.
const SPREAD = 'spread';
const AHEAD = 'ahead/';

/** Tells a tenant what the moves of its VMs strand. It writes nothing but Events. */
export class ZoneController implements Controller {
  readonly wakeUps: Observable<Changed>;
  private readonly nodes: Nodes;
  private readonly state: WorkloadCaches;
  private readonly stranding: Stranding;
  private readonly woken = new Subject<Changed>();
  private readonly warned = { Pod: new Set<string>(), PersistentVolumeClaim: new Set<string>() };
  /** The labels that Nodes had when spread was last judged. */
  private readonly formerLabels = new Map<string, Labels>();
  /** By Node, the target of the migration that has been judged. */
  private readonly foreseen = new Map<string, string>();
  private foreseeing: Promise<unknown> = Promise.resolve();

  constructor(private readonly context: ControllerContext) {
    const { signal, use } = context;
    this.nodes = use(tenantNodes);
    this.state = use(tenantWorkloads);
    this.stranding = use(tenantStranding);
    subscribeUntil(signal, this.nodes.cache.changes, (change) => this.noteMove(change));
    this.wakeUps = mergeLasting(
      this.woken,
      this.stranding.changes,
      this.state.trustChanges.pipe(map(() => 'all' as const)),
      this.nodes.wakeUps.pipe(map((names) => (names === 'all' ? names : names.map((name) => AHEAD + name)))),
    );
  }

  keys(): string[] {
    return [SPREAD, ...this.stranding.findings.keys(), ...this.nodes.cache.keys().map((name) => AHEAD + name)];
  }

  concerns(key: string): boolean {
    if (key === SPREAD) return this.formerLabels.size > 0;
    if (!key.startsWith(AHEAD)) return true;
    const name = key.slice(AHEAD.length);
    return this.foreseen.get(name) !== migrationOf(this.nodes, name)?.target;
  }

  async reconcile(key: string, ctx: ReconcileContext): Promise<Outcome> {
    if (this.state.loading) return AWAITING_FRESH_CACHES;
    if (key === SPREAD) await this.warnOfSpread(ctx);
    else if (!key.startsWith(AHEAD)) this.warnOfMismatch(key, ctx);
    else {
      // One at a time: a tenant can have any number of Nodes claim a VM that is migrating.
      const turn = this.foreseeing.then(() => this.warnAhead(key.slice(AHEAD.length), ctx));
      this.foreseeing = turn.catch(() => undefined);
      await turn;
    }
    return done();
  }

  private noteMove({ key, before, after }: Change<TenantNode>): void {
    if (!before || !after || before.uid !== after.uid || isUninitialized(before)) {
      this.formerLabels.delete(key);
      return;
    }
    const isHostLabel = hostLabelsUnder(this.nodes.policy);
    if (isDeepStrictEqual(pickKeys(before.labels, isHostLabel), pickKeys(after.labels, isHostLabel))) return;
    if (!this.formerLabels.has(key)) this.formerLabels.set(key, before.labels);
    this.woken.next([SPREAD]);
  }

  private warnOfMismatch(key: string, ctx: ReconcileContext): void {
    const found = this.stranding.findings.get(key);
    const warning = found && mismatch(found);
    if (warning) {
      const warned = this.warned['pod' in found ? 'Pod' : 'PersistentVolumeClaim'];
      if (warned.size < MOST_WARNED) warned.add(key);
      if (warned.has(key)) ctx.warn(warning.subject, [warning]);
      return;
    }
    ctx.clearWarnings();
    for (const warned of Object.values(this.warned)) warned.delete(key);
  }

  private async warnOfSpread(ctx: ReconcileContext): Promise<void> {
    const { layout: after, workloads, isHostLabel } = this.state.snapshot(new Effort());
    const former = new Map<string, Place>();
    for (const [name, labels] of this.formerLabels) {
      const node = after.get(name);
      if (node) former.set(name, { ...node, labels });
    }
    this.formerLabels.clear();
    const move = { before: after.with(former), after, nodes: [...former.keys()] };
    function* steps(): Generator<void> {
      let told = 0;
      for (const step of lostSpread(move, workloads, isHostLabel)) {
        for (const lost of step instanceof CannotTell ? [] : step) {
          if (told++ < MOST_WARNED) ctx.report({ warning: spreadLost(lost) });
        }
        yield;
      }
    }
    await this.state.pace.run(steps(), ctx.signal);
  }

  private async warnAhead(name: string, ctx: ReconcileContext): Promise<void> {
    const migration = migrationOf(this.nodes, name);
    ctx.clearWarnings();
    this.foreseen.delete(name);
    if (!migration) return;
    const notice = await foresee(name, this.context, ctx.signal);
    if (notice) ctx.warn(migration.node, [notice]);
    this.foreseen.set(name, migration.target);
  }
}
